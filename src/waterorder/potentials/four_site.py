"""What the built-in force fields share: a monomer surface, charges on H, H and M, and van der Waals terms."""

from collections.abc import Callable
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Scalar

from waterorder.core import machine_code, runtime
from waterorder.core.compiling import renewed
from waterorder.core.system import System, by_molecule
from waterorder.potentials.columns import Columns, Partners
from waterorder.potentials.contract import Cell, Field, Positions, Potential, Status
from waterorder.potentials.description import Precision
from waterorder.potentials.electrostatics import Coulomb, Thole
from waterorder.potentials.induction import PREDICTOR, History
from waterorder.potentials.interaction import Charges, Lattice, Polarisation, interaction
from waterorder.potentials.pairs import Listed, PairList, no_pairs
from waterorder.potentials.search import Search
from waterorder.potentials.sizing import ACCURACY, DYNAMICS, OXYGEN_REACH, Accuracy, Periodic, check_size
from waterorder.potentials.terms import Forces
from waterorder.potentials.van_der_waals import VanDerWaals

_LEAST_SHARE = 192  # molecules that are worth a core of their own
_MOST_PARTS = 8  # each has a whole mesh, and all must lie within reach of a 32-bit index
BOND_RANGE = (0.5, 2.0)  # Å; outside it a monomer surface means nothing


class Model(NamedTuple):
    """The definition of a four-site model, in eV, Å and e."""

    # From the two O-H lengths and the cosine between them, each molecule's energy and any changing hydrogen charges.
    monomer: Callable[[Float[Array, "2 molecule"], Array], tuple[Array, Float[Array, "2 molecule"] | None]]
    hydrogen_weight: float  # M = O + weight (mean of the hydrogens - O)
    coulomb_constant: float
    van_der_waals: tuple[VanDerWaals, ...]
    charge: float | None = None  # of each hydrogen. A model has either this, or changing charges and the next two.
    thole: Thole | None = None
    polarizability: float | None = None  # Å³


class Carry(NamedTuple):
    pairs: PairList | None
    history: History | None
    spectra: tuple[Array, list[Array]] | None  # the last cell, and each Ewald sum's weights in it


class Molecules(NamedTuple):
    """All that follows from each molecule's own geometry."""

    sites: Float[Array, "3 site molecule"]  # H, H, M, and then O unless that is M
    charges: Charges | None
    energy: Scalar


class FourSite(Potential):
    """A four-site model for atoms ordered O, H, H."""

    model: Model = eqx.field(static=True)
    accuracy: Accuracy = eqx.field(static=True)
    periodic: Periodic | None = eqx.field(static=True)
    parts: int = eqx.field(static=True)  # of the loops, for as many cores of a CPU, or 0 for array operations

    @classmethod
    def for_system(
        cls, name: str, model: Model, system: System, cell: np.ndarray | None, precision: Precision
    ) -> "FourSite":
        """A force field for this water in a cell of about this size."""
        check_size(name, system, cell)
        accuracy, parts = ACCURACY[precision], int(machine_code.available())
        periodic = None if cell is None else Periodic.of(model.van_der_waals, accuracy, system.molecules, cell, parts)
        return cls(model, accuracy, periodic, parts)

    def for_dynamics(self, cell: np.ndarray | None) -> "FourSite":
        """One run has the cores to itself, while quenches take a frame each."""
        if self.periodic is None:
            return self
        coarser = self.accuracy == ACCURACY["single"] and not self.model.polarizability
        parts = self.parts and max(1, min(runtime.threads(), self.periodic.molecules // _LEAST_SHARE, _MOST_PARTS))
        return self._resized(DYNAMICS if coarser else self.accuracy, cell, parts, 0)

    def enlarged(self, positions: np.ndarray, cell: np.ndarray | None) -> "FourSite":
        return self._resized(self.accuracy, cell, self.parts, 1)

    def _resized(self, accuracy: Accuracy, cell: np.ndarray | None, parts: int, growth: int) -> "FourSite":
        if (old := self.periodic) is None or cell is None:
            return self
        periodic = Periodic.of(self.model.van_der_waals, accuracy, old.molecules, cell, parts, old.growth + growth)
        return FourSite(self.model, accuracy, periodic, parts)

    def start(self, positions: Positions, cell: Cell) -> Carry:
        pairs, history, spectra, dtype = None, None, None, self.accuracy.dtype
        if self.model.polarizability:
            history = jnp.zeros((len(PREDICTOR), 3, len(by_molecule(positions))), dtype)
        if self.periodic is not None:
            pairs = no_pairs(search) if isinstance(search := self.periodic.search, Search) else None
            spectra = jnp.zeros((3, 3)), [jnp.zeros((4, *each.mesh.waves.shape), dtype) for each in self.periodic.sums]
        return Carry(pairs, history, spectra)

    def forget(self, carry: Carry) -> Carry:
        if carry.history is None:
            return carry
        return carry._replace(history=jnp.broadcast_to(carry.history[0], carry.history.shape))

    def __call__(self, positions: Positions, cell: Cell, carry: Carry, *, virial: bool = False) -> Field:
        model, dtype = self.model, self.accuracy.dtype
        molecules, pull_back, bonds_intact = jax.vjp(self.molecules, positions, has_aux=True)
        molecules = lax.optimization_barrier(molecules)
        pairs, (lattices, spectra) = self._pairs(molecules.sites, cell, carry.pairs), self._lattices(cell, carry)
        coulomb, *splits = (lattices[n].sum.split if lattices else None for n in range(1 + len(model.van_der_waals)))
        kernels = Coulomb(model.thole, coulomb, np.dtype(dtype).itemsize)
        dispersion = list(zip(model.van_der_waals, splits, strict=True))
        polarisation = None
        if model.polarizability and carry.history is not None:
            polarisation = Polarisation(model.polarizability, carry.history, self.accuracy.dipole_tolerance)
        between = interaction(
            Forces(kernels, model.coulomb_constant, model.charge, dispersion, virial),
            pairs,
            lattices,
            lax.optimization_barrier((molecules.sites + pairs.offsets[:, None]).astype(dtype)),
            None if molecules.charges is None else molecules.charges.astype(dtype),
            polarisation,
        )
        potentials = None if between.charge_derivatives is None else jnp.float64(between.charge_derivatives)
        on_charges = None if potentials is None else -potentials
        (forces,) = pull_back(Molecules(jnp.float64(between.site_forces), on_charges, jnp.array(-1.0)))
        energy, induced = molecules.energy + between.energy, between.induced

        def strained_energy(strain: Array) -> Scalar:
            """What `between.virial` leaves out. The energy is stationary in the dipoles, so they stay as they are."""
            stretch = jnp.eye(3) + strain
            strained, _ = self.molecules(positions @ stretch)
            total = strained.energy + (0 if potentials is None else jnp.sum(potentials * strained.charges))
            for number, (lattice, sources) in enumerate(zip(lattices, between.sources, strict=True)):
                smooth = lattice.sum.potential(lattice.sum.weights(lattice.cell @ stretch, np.float64), sources)
                total += 0.5 * (1 if number else model.coulomb_constant) * jnp.sum(sources * smooth)
            return total

        complete = jnp.array([pairs.complete, *(each.sum.covers(each.cell) for each in lattices)]).all()
        faults = {
            Status.NOT_FINITE: ~jnp.isfinite(energy + forces.sum()),
            Status.BROKEN_MOLECULE: ~bonds_intact,
            Status.DIPOLES_UNCONVERGED: jnp.array(False) if induced is None else ~induced.converged,
            Status.OVERFLOW: ~complete,
        }
        kept = pairs.pairs if isinstance(pairs, Listed) and cell is not None else None
        return Field(
            energy,
            forces,
            Carry(kept, None if induced is None else induced.history, spectra),
            sum((fault * jnp.int32(flag) for flag, fault in faults.items()), jnp.int32(0)),
            None if between.virial is None else between.virial - jax.grad(strained_energy)(jnp.zeros((3, 3))),
        )

    def molecules(self, positions: Positions) -> tuple[Molecules, Array]:
        """The molecules, and whether all their bonds are within range."""
        atoms = lax.optimization_barrier(by_molecule(positions).transpose(2, 1, 0))
        oxygens, hydrogens = atoms[:, :1], atoms[:, 1:]
        x, y, z = bonds = hydrogens - oxygens
        lengths = jnp.sqrt(x * x + y * y + z * z)
        cosine = (x[0] * x[1] + y[0] * y[1] + z[0] * z[1]) / (lengths[0] * lengths[1])
        energies, charges = self.model.monomer(*lax.optimization_barrier((lengths, cosine)))
        weight = self.model.hydrogen_weight
        m_sites = [oxygens + weight / 2 * (bonds[:, :1] + bonds[:, 1:])] if weight else []
        sites = jnp.concatenate([hydrogens, *m_sites, oxygens], axis=1)
        charges = None if charges is None else jnp.concatenate([charges, -(charges[:1] + charges[1:])])
        return Molecules(sites, charges, energies.sum()), jnp.all((lengths > BOND_RANGE[0]) & (lengths < BOND_RANGE[1]))

    def _pairs(self, sites: Array, cell: Cell, old: PairList | None) -> Listed | Partners:
        centres = lax.optimization_barrier(0.5 * sites[:, -1] + 0.25 * (sites[:, 0] + sites[:, 1]))
        if self.periodic is None or cell is None:
            cluster = Columns.of_cluster(centres.shape[1])
            return cluster.find(centres, None, jnp.inf) if self.parts else Listed.of_cluster(centres)
        x, y, z = sites - centres[:, None]
        extents = 2 * jnp.sqrt(lax.optimization_barrier(x * x + y * y + z * z).max(axis=1))
        size = jnp.maximum(extents[:3].max(), extents[-1] + OXYGEN_REACH)
        search, reach = self.periodic.search, self.accuracy.cutoff + size - self.accuracy.slack
        if isinstance(search, Columns):
            return search.find(centres, cell, reach)
        assert old is not None
        return Listed.renewing(old, search, centres, cell, reach)

    def _lattices(self, cell: Cell, carry: Carry) -> tuple[list[Lattice], tuple[Array, list[Array]] | None]:
        if self.periodic is None or cell is None or carry.spectra is None:
            return [], None
        sums, changed = self.periodic.sums, jnp.any(carry.spectra[0] != cell)
        spectra = renewed(carry.spectra, changed, lambda: (cell, [s.weights(cell, self.accuracy.dtype) for s in sums]))
        return [Lattice(each, weights, cell) for each, weights in zip(sums, spectra[1], strict=True)], spectra
