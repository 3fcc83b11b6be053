"""What the built-in force fields share: a monomer surface, charges on H, H and M, and van der Waals terms."""

from collections.abc import Callable
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Scalar

from waterorder.core.compiling import renewed
from waterorder.core.system import System, by_molecule
from waterorder.potentials.contract import Cell, Field, Positions, Potential, Status
from waterorder.potentials.description import Precision
from waterorder.potentials.electrostatics import Charges, Electrostatics, Thole, Vectors
from waterorder.potentials.induction import PREDICTOR, History, Induced, induce
from waterorder.potentials.pairs import PairList, all_pairs, cartesian, find_pairs, no_pairs
from waterorder.potentials.reciprocal import Lattice
from waterorder.potentials.sizing import ACCURACY, DYNAMICS, OXYGEN_REACH, Accuracy, Periodic, check_size
from waterorder.potentials.van_der_waals import VanDerWaals

BOND_RANGE = (0.5, 2.0)  # Å; outside it a monomer surface means nothing


class Model(NamedTuple):
    """The definition of a four-site model, in eV, Å and e."""

    # From the two O-H lengths and the cosine between them, each molecule's energy and its two hydrogen charges.
    monomer: Callable[[Float[Array, "2 molecule"], Array], tuple[Array, Float[Array, "2 #molecule"]]]
    hydrogen_weight: float  # M = O + weight (mean of the hydrogens - O)
    coulomb_constant: float
    van_der_waals: tuple[VanDerWaals, ...]
    thole: Thole | None = None
    polarizability: float | None = None  # Å³


class Carry(NamedTuple):
    pairs: PairList | None
    history: History | None


class Molecules(NamedTuple):
    """All that follows from each molecule's own geometry."""

    sites: Float[Array, "3 site molecule"]  # H, H, M, O
    charges: Charges
    energy: Scalar


class Interaction(NamedTuple):
    """The energy between molecules, and its derivatives."""

    energy: Scalar
    site_forces: Float[Array, "3 site molecule"]
    charge_derivatives: Charges
    induced: Induced | None
    complete: Array  # whether the reciprocal lattices were large enough


class FourSite(Potential):
    """A four-site model for atoms ordered O, H, H."""

    model: Model = eqx.field(static=True)
    accuracy: Accuracy = eqx.field(static=True)
    periodic: Periodic | None = eqx.field(static=True)

    @classmethod
    def for_system(
        cls, name: str, model: Model, system: System, cell: np.ndarray | None, precision: Precision
    ) -> "FourSite":
        """A force field for this water in a cell of about this size."""
        check_size(name, system, cell)
        accuracy, terms = ACCURACY[precision], model.van_der_waals
        return cls(model, accuracy, None if cell is None else Periodic.of(terms, accuracy, system.molecules, cell))

    def for_dynamics(self, cell: np.ndarray | None) -> "FourSite":
        coarser = self.accuracy == ACCURACY["single"] and not self.model.polarizability
        return self._resized(DYNAMICS, cell, 0) if coarser else self

    def enlarged(self, positions: np.ndarray, cell: np.ndarray | None) -> "FourSite":
        return self._resized(self.accuracy, cell, 1)

    def _resized(self, accuracy: Accuracy, cell: np.ndarray | None, growth: int) -> "FourSite":
        if self.periodic is None or cell is None:
            return self
        (molecules,), growth = self.periodic.search.counts, self.periodic.growth + growth
        return FourSite(self.model, accuracy, Periodic.of(self.model.van_der_waals, accuracy, molecules, cell, growth))

    def start(self, positions: Positions, cell: Cell) -> Carry:
        pairs, history = None if self.periodic is None else no_pairs(self.periodic.search), None
        if self.model.polarizability:
            history = jnp.zeros((len(PREDICTOR), 3, len(by_molecule(positions))), self.accuracy.dtype)
        return Carry(pairs, history)

    def forget(self, carry: Carry) -> Carry:
        if carry.history is None:
            return carry
        return carry._replace(history=jnp.broadcast_to(carry.history[0], carry.history.shape))

    def __call__(self, positions: Positions, cell: Cell, carry: Carry, *, virial: bool = False) -> Field:
        molecules, pull_back, bonds_intact = jax.vjp(self.molecules, positions, has_aux=True)
        molecules = lax.optimization_barrier(molecules)
        pairs, covered = self._update_pairs(molecules.sites, cell, carry.pairs)
        interaction = self.interaction(molecules, cell, pairs, carry.history)
        charge_derivatives = interaction.charge_derivatives[:, : molecules.charges.shape[1]]  # unused if they are fixed
        (forces,) = pull_back(Molecules(interaction.site_forces, -charge_derivatives, jnp.array(-1.0)))
        energy, induced = molecules.energy + interaction.energy, interaction.induced

        def strained_energy(strain: Array) -> Scalar:
            # The energy is stationary in the dipoles, so they stay as they are.
            stretch = jnp.eye(3) + strain
            strained, _ = self.molecules(positions @ stretch)
            strained_cell = None if cell is None else cell @ stretch
            return strained.energy + self.interaction(strained, strained_cell, pairs, None, induced).energy

        faults = {
            Status.NOT_FINITE: ~jnp.isfinite(energy + forces.sum()),
            Status.BROKEN_MOLECULE: ~bonds_intact,
            Status.DIPOLES_UNCONVERGED: jnp.array(False) if induced is None else ~induced.converged,
            Status.OVERFLOW: ~(covered & interaction.complete),
        }
        return Field(
            energy,
            forces,
            Carry(None if cell is None else pairs, None if induced is None else induced.history),
            sum((fault * jnp.int32(flag) for flag, fault in faults.items()), jnp.int32(0)),
            -jax.grad(strained_energy)(jnp.zeros((3, 3))) if virial else None,
        )

    def molecules(self, positions: Positions) -> tuple[Molecules, Array]:
        """The molecules, and whether all their bonds are within range."""
        atoms = lax.optimization_barrier(by_molecule(positions).transpose(2, 1, 0))
        oxygens, hydrogens = atoms[:, :1], atoms[:, 1:]
        x, y, z = bonds = hydrogens - oxygens
        lengths = jnp.sqrt(x * x + y * y + z * z)
        cosine = (x[0] * x[1] + y[0] * y[1] + z[0] * z[1]) / (lengths[0] * lengths[1])
        energies, charges = self.model.monomer(*lax.optimization_barrier((lengths, cosine)))
        m_sites = oxygens + self.model.hydrogen_weight / 2 * (bonds[:, :1] + bonds[:, 1:])
        sites = jnp.concatenate([hydrogens, m_sites, oxygens], axis=1)
        charges = jnp.concatenate([charges, -(charges[:1] + charges[1:])])
        return Molecules(sites, charges, energies.sum()), jnp.all((lengths > BOND_RANGE[0]) & (lengths < BOND_RANGE[1]))

    def _update_pairs(self, sites: Array, cell: Cell, pairs: PairList | None) -> tuple[PairList, Array]:
        """A list for these sites, and whether it holds every interacting pair."""
        if self.periodic is None or cell is None or pairs is None:
            return all_pairs(sites.shape[-1]), jnp.array(True)
        search, centres = self.periodic.search, 0.5 * sites[:, 3] + 0.25 * (sites[:, 0] + sites[:, 1])
        extents = jnp.sqrt(jnp.sum((sites - centres[:, None]) ** 2, axis=0))
        size = jnp.maximum(2 * extents[:3].max(), 2 * extents[3].max() + OXYGEN_REACH)
        reach, old = self.periodic.coulomb.split.cutoff + size - self.accuracy.slack, pairs
        current = old.margin(centres, cell, reach) > 0
        pairs = renewed(old, ~current, lambda: find_pairs(search, centres, cell, old.radius, reach))
        return pairs, pairs.radius >= reach

    def interaction(
        self, molecules: Molecules, cell: Cell, pairs: PairList, history: History | None, induced: Induced | None = None
    ) -> Interaction:
        """The energy between molecules, with the dipoles `induced` or else those solved for from `history`."""
        model, dtype = self.model, self.accuracy.dtype
        sites, charges = molecules.sites, molecules.charges.astype(dtype)
        if self.periodic is None or cell is None:
            sites = (sites - sites[:, 2:3].mean(axis=2, keepdims=True)).astype(dtype)
            partners = lax.optimization_barrier(pairs.gather(sites))
            lattices: list[Lattice | None] = [None] * (1 + len(model.van_der_waals))
        else:
            sites = lax.optimization_barrier((sites + cartesian(pairs.wraps, cell)[:, None]).astype(dtype))
            shifts = cartesian(pairs.images.astype(dtype), cell.astype(dtype))
            partners = lax.optimization_barrier(pairs.gather(sites) + lax.optimization_barrier(shifts)[:, None])
            lattices = [Lattice(each, cell, dtype) for each in (self.periodic.coulomb, *self.periodic.dispersion)]

        electrostatics = Electrostatics(sites[:, :3], partners[:, :3], pairs, model.thole, lattices[0])
        response = electrostatics.of_charges(charges)
        if model.polarizability and history is not None:
            tolerance = self.accuracy.dipole_tolerance
            charge_field = electrostatics.field_at_m(response)
            induced = induce(model.polarizability, charge_field, electrostatics.dipole_field, history, tolerance)
        if induced is not None:
            response = jax.tree.map(jnp.add, response, electrostatics.of_dipoles(induced.dipoles))
        potential, field = electrostatics.at_sites(response)
        energies, forces = 0.5 * jnp.sum(charges * potential, axis=0), charges * field
        if induced is not None and model.polarizability:
            dipoles: Vectors = induced.dipoles
            energies += 0.5 * jnp.sum(dipoles * (dipoles / model.polarizability - field[:, 2]), axis=0)
            on_dipoles = electrostatics.force_on_dipoles(charges, dipoles, response.smooth)
            forces = jnp.concatenate([forces[:, :2], forces[:, 2:] + on_dipoles[:, None]], axis=1)

        energy = model.coulomb_constant * jnp.sum(energies, dtype=jnp.float64)
        forces = jnp.pad(model.coulomb_constant * forces, ((0, 0), (0, 1), (0, 0)))
        for term, lattice in zip(model.van_der_waals, lattices[1:], strict=True):
            term_energy, term_forces = term(sites, partners, lattice)
            energy, forces = energy + term_energy, forces + term_forces
        return Interaction(
            energy,
            forces.astype(jnp.float64),
            model.coulomb_constant * potential.astype(jnp.float64),
            induced,
            jnp.array([lattice.complete for lattice in lattices if lattice], bool).all(),
        )
