"""Constant pressure by Monte Carlo moves of the cell (Åqvist et al., Chem. Phys. Lett. 384, 288).

A move stretches the cell and carries with it each water molecule's centre of mass, and each other atom. The moves obey
detailed balance for V^N exp(-(U + PV)/kT) dV at any step size, and need neither a virial nor a compressibility.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Scalar

from waterorder.dynamics.microstate import Microstate
from waterorder.potentials.search import inverse


class Move(NamedTuple):
    """One attempt, with its random numbers drawn."""

    growth: Float[Array, " 3"]  # of the logarithm of each lattice vector's length
    pressure: Scalar
    credit: Scalar  # eV: it is accepted if U + PV rises by less

    def tried(self, state: Microstate) -> Microstate:
        assert state.cell is not None
        stretched = jnp.exp(self.growth)[:, None] * state.cell
        masses, waters = state.waters(state.masses), state.waters(state.positions)
        centres = jnp.broadcast_to((masses * waters).sum(1, keepdims=True) / masses.sum(1, keepdims=True), waters.shape)
        carried = state.positions.at[: 3 * len(waters)].set(centres.reshape(-1, 3))
        strain = inverse(state.cell) @ (stretched - state.cell)
        return state._replace(positions=state.positions + carried @ strain, cell=stretched)

    def decided(self, old: Microstate, new: Microstate) -> Microstate:
        """A trial that failed is passed on, so that its fault is seen."""
        rise = new.field.energy - old.field.energy
        work = self.pressure * abs(_determinant(old.cell)) * jnp.expm1(self.growth.sum())
        # No time has passed for a history of dipoles.
        new = new._replace(field=new.field._replace(carry=old.field.carry), barostat_energy=old.barostat_energy - rise)
        taken = (rise + work < self.credit) | (new.field.status != 0)
        return jax.tree.map(lambda after, before: jnp.where(taken, after, before), new, old)


class Barostat(NamedTuple):
    pressure: float  # eV/Å³
    thermal_energy: float  # kT, in eV
    seed: int
    per_axis: bool = False  # whether each lattice vector changes its length alone, as a crystal needs
    interval: int = 20  # steps between moves
    # eV: a molecule's volume times the modulus of water that has no time to relax, 20 GPa. It only sizes the moves.
    stiffness: float = 3.7

    def move(self, state: Microstate, step: int) -> Move:
        """The move after a step. Its random numbers follow from the seed and the step, so a restart repeats it."""
        rng, atoms = np.random.default_rng([self.seed, step]), len(state.masses)
        growth = 2.4 * rng.normal() * np.sqrt(self.thermal_energy / (self.stiffness * atoms / 3))  # of ln V
        shares = np.eye(3)[rng.integers(3)] if self.per_axis else np.full(3, 1 / 3)
        entropy = (atoms - 2 * state.counts.molecules + 1) * growth  # the moves are symmetric in ln V, hence the 1
        return Move(growth * shares, self.pressure, self.thermal_energy * (entropy + rng.exponential()))  # type: ignore[arg-type]


def _determinant(cell: Array | None) -> Scalar:
    assert cell is not None
    return cell[0] @ jnp.cross(cell[1], cell[2])
