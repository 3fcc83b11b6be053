"""Periodic cells. A cell is a 3 x 3 array whose rows are the lattice vectors, in Å, in any orientation."""

from functools import lru_cache

import numpy as np


def widths(cell: np.ndarray) -> np.ndarray:
    """The distances between opposite faces."""
    return _reciprocal(np.asarray(cell, float).tobytes())[1].copy()


def inverse(cell: np.ndarray) -> np.ndarray:
    """What positions are multiplied by to give fractions of the cell."""
    return _reciprocal(np.asarray(cell, float).tobytes())[0].copy()


@lru_cache(64)  # each frame asks a dozen times
def _reciprocal(numbers: bytes) -> tuple[np.ndarray, np.ndarray]:
    inverted = np.linalg.inv(np.frombuffer(numbers).reshape(3, 3))
    return inverted, 1 / np.sqrt((inverted * inverted).sum(axis=0))


def volume(cell: np.ndarray) -> float:
    return float(abs(np.linalg.det(cell)))


def is_similar(cell: np.ndarray | None, other: np.ndarray | None) -> bool:
    """Whether two cells differ by under 3%, so that buffers sized for one serve the other. None is a cluster's."""
    if cell is None or other is None:
        return cell is other
    return bool(np.all(abs(cell - other) <= 0.03 * np.linalg.norm(other, axis=1, keepdims=True)))
