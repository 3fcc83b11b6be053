"""The most compact cell of a lattice, in which the cost of a search does not depend on how skewed the given one is."""

from functools import lru_cache

import numpy as np

from waterorder.core.errors import InputError


def compact_cell(cell: np.ndarray) -> np.ndarray:
    """The three shortest vectors that span the same lattice (Minkowski's reduced basis), shortest first."""
    cell = np.array(cell, dtype=float)
    if cell.shape != (3, 3) or not np.isfinite(cell).all():
        raise InputError(f"A cell must be three finite vectors, not {cell.tolist()}.")
    return _compact(cell.tobytes()).copy()


@lru_cache(64)  # a frame's searches all ask for the same one
def _compact(numbers: bytes) -> np.ndarray:
    cell = np.frombuffer(numbers).reshape(3, 3).copy()
    gram = (cell @ cell.T).tolist()
    if abs(np.linalg.det(cell)) <= 1e-12 * (gram[0][0] * gram[1][1] * gram[2][2]) ** 0.5:
        raise InputError(f"The cell {cell.tolist()} has no volume: its three vectors must not lie in a plane.")
    while step := _shortening(gram):
        i, j, k, times_j, times_k = step
        cell[i] += times_j * cell[j] + times_k * cell[k]
        gram = (cell @ cell.T).tolist()
    return cell[sorted(range(3), key=lambda i: gram[i][i])]


def _shortening(gram: list[list[float]]) -> tuple[int, int, int, int, int] | None:
    """Multiples of vectors j and k that make vector i shorter, if there are any."""
    for i, j, k in (0, 1, 2), (1, 2, 0), (2, 0, 1):
        along_j, along_k = -round(gram[i][j] / gram[j][j]), -round(gram[i][k] / gram[k][k])
        for p, q in (along_j, 0), (0, along_k), (1, 1), (1, -1), (-1, 1), (-1, -1):
            change = p * (p * gram[j][j] + 2 * gram[i][j]) + q * (q * gram[k][k] + 2 * gram[i][k] + 2 * p * gram[j][k])
            if change < -1e-12 * gram[i][i]:
                return i, j, k, p, q
    return None
