"""How far things moved between two frames, however the file wraps them and however the cell changed."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from waterorder.core.cell import volume, widths
from waterorder.neighbours import compact_cell, shortest_images

_ROUNDING = 0.01  # Å, in .xtc and .gro files
_SAME = np.eye(3)


class Lattice(NamedTuple):
    cell: np.ndarray  # the most compact one
    inverse: np.ndarray
    widths: np.ndarray
    volume: float


def lattice_of(cell: np.ndarray) -> Lattice:
    """It is worked out once for all that look at a frame: for a small cell it costs more than they do."""
    return _lattice(np.asarray(cell, float).tobytes())


@lru_cache(maxsize=16)
def _lattice(numbers: bytes) -> Lattice:
    cell = compact_cell(np.frombuffer(numbers).reshape(3, 3))
    return Lattice(cell, np.linalg.inv(cell), widths(cell), volume(cell))


def rounding_of(positions: np.ndarray) -> float:
    """The step to which a file has rounded these coordinates, in Å, or zero if it is too fine to matter."""
    scaled = positions / _ROUNDING
    return _ROUNDING * bool(abs(scaled - scaled.round()).max() < 0.01)


def displacements(
    before: np.ndarray, old: np.ndarray | None, after: np.ndarray, new: np.ndarray | None, shortest: bool = True
) -> np.ndarray:
    """The motion through the cell, without the cell's own stretching, which a barostat imposes on everything.

    Differences of unwrapped positions would count that stretching, the more the further a molecule has strayed (von
    Bülow et al., J. Chem. Phys. 153, 021101). The cells may be two bases of a lattice, as after a LAMMPS flip.
    """
    if old is not None and new is not None and not np.array_equal(old, new):
        start, end = lattice_of(old), lattice_of(new)
        basis = np.rint(end.cell @ start.inverse)
        if (basis == _SAME).all():
            before = before @ (start.inverse @ end.cell)
        else:
            related = abs(np.linalg.det(basis)).round() == 1
            before = before @ (np.linalg.solve(basis @ start.cell, end.cell) if related else np.linalg.solve(old, new))
    return folded(after - before, new) if shortest else after - before


def folded(vectors: np.ndarray, cell: np.ndarray | None) -> np.ndarray:
    """`shortest_images`, quickly where all of them are short."""
    if cell is None:
        return vectors
    lattice, flat = lattice_of(cell), vectors.reshape(-1, 3)
    flat = flat - np.rint(flat @ lattice.inverse) @ lattice.cell
    short = 12 * abs(flat).max(initial=0) ** 2 < lattice.cell[0] @ lattice.cell[0]
    return (flat if short else shortest_images(flat, cell)).reshape(vectors.shape)
