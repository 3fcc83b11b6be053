"""How far things moved between two frames, however the file wraps them and however the cell changed."""

import numpy as np

from waterorder.neighbours import shortest_images

_ROUNDING = 0.01  # Å, in .xtc and .gro files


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
        basis = np.rint(new @ np.linalg.inv(old))
        before = before @ np.linalg.solve(basis @ old if abs(np.linalg.det(basis)).round() == 1 else old, new)
    return shortest_images(after - before, new) if shortest else after - before
