"""One frame of a trajectory, with its elements and its cell."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from waterorder.core.errors import InputError
from waterorder.io.trajectories.snapshot import LENGTH_UNITS

_APART = 30.0  # Å between images along a direction that is not periodic


@dataclass
class Frame:
    where: str  # names it in a message
    index: int  # in the whole trajectory, from 0
    positions: np.ndarray
    numbers: np.ndarray  # atomic numbers; 0 for what is no element
    masses: np.ndarray  # Da
    names: np.ndarray  # or types, as the source has them
    residues: np.ndarray | None  # their names
    charges: np.ndarray | None  # e, if the file or the topology has them
    indices: np.ndarray  # of the atoms in the source
    cell: np.ndarray | None  # None for a cluster
    periodic: tuple[bool, ...]
    velocities: np.ndarray | None
    unwrapped: np.ndarray | None  # the positions without folding, if the file states them
    vectors: dict[str, np.ndarray]  # further ones per atom, such as centroids
    scalars: dict[str, float]
    units: dict[str, str]
    settings: dict[str, Any]  # that a file of our own records
    whole: bool  # known to be whole molecules in O, H, H order
    length_unit: float  # Å: what the source's unit was taken to be
    diverged: bool = False  # it follows an overlap in which the run took another course

    def search_cell(self) -> np.ndarray | None:
        """The cell for finding neighbours: along a direction that is not periodic, its images are out of reach."""
        if self.cell is None or all(self.periodic):
            return self.cell
        cell, closed = completed(self.cell, self.periodic), ~np.array(self.periodic)
        cell[closed] *= np.ptp(self.positions @ cell[closed].T, axis=0)[:, None] + _APART
        return cell

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Name this frame in any complaint about its contents."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.where}: {error}{self._unit_hint(getattr(error, 'ratio', 0))}") from None

    def _unit_hint(self, ratio: float) -> str:
        """What to do about lengths that are `ratio` times what they should be."""
        if ratio > 1 and self.names[0] == "W":  # Martini's beads lie as far apart in Å as molecules do in bohr
            return ""
        for unit, size in LENGTH_UNITS.items():
            if abs(ratio * size / self.length_unit - 1) < 0.15 and size != self.length_unit:
                return f" The unit seems to be {unit}: if so, use `length_unit={unit}`, with any `cell` in Å."
        return ""


def completed(cell: np.ndarray, periodic: tuple[bool, ...]) -> np.ndarray:
    """The periodic vectors, with unit normals in place of the others."""
    cell, kept = cell.copy(), np.array(periodic)
    cell[~kept] = np.linalg.svd(cell[kept])[2][kept.sum() :]
    return cell
