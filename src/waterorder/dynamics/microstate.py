"""All that changes during a run, and so all that a restart must hold."""

from typing import Any, NamedTuple

import equinox as eqx
from jaxtyping import Array, Float, Scalar

from waterorder.core.system import by_molecule
from waterorder.potentials.contract import Cell, Field, Positions


class Counts(eqx.Module):
    molecules: int = eqx.field(static=True)  # of water, whose atoms come first
    freedoms: int = eqx.field(static=True)


class Microstate(NamedTuple):
    """With ring polymers, the positions and momenta are those of the centroids."""

    positions: Positions  # Å, never wrapped
    momenta: Positions  # eV fs/Å
    masses: Float[Array, "atom 1"]  # eV fs²/Å²; infinite for a frozen atom
    cell: Cell
    field: Field  # the potential energy, and the forces that act between two drifts
    chain: Float[Array, "2 link"]  # the thermostat's coordinates, and its rates in 1/fs
    barostat_energy: Scalar  # what the accepted moves of the cell took out of the potential energy
    counts: Counts
    monomer: Any = None  # the coefficients of the surface that inner steps follow
    ring: Any = None  # the ring polymers' other modes

    @property
    def kinetic_energy(self) -> Scalar:
        return 0.5 * (self.momenta**2 / self.masses).sum()

    def waters(self, per_atom: Any) -> Any:
        """The water's part of values over (..., atom, 3), over (..., molecule, site, 3)."""
        return by_molecule(per_atom[..., : 3 * self.counts.molecules, :])
