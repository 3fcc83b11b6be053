"""Periodic cells. A cell is a 3 x 3 array whose rows are the lattice vectors, in Å, in any orientation."""

import numpy as np


def widths(cell: np.ndarray) -> np.ndarray:
    """The distances between opposite faces."""
    return 1 / np.linalg.norm(np.linalg.inv(cell), axis=0)


def volume(cell: np.ndarray) -> float:
    return float(abs(np.linalg.det(cell)))
