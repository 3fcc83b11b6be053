"""Neighbours in any periodic cell, or in a cluster (`cell=None`), at a cost linear in the number of points.

Points may lie outside the cell. Every periodic image counts as a neighbour, a point's own images included.
"""

from typing import NamedTuple

import numpy as np

from waterorder.core.cell import inverse, widths
from waterorder.core.errors import InputError
from waterorder.neighbours import tree
from waterorder.neighbours.lattice import compact_cell

__all__ = ["Nearest", "Pairs", "compact_cell", "nearest", "shortest_images", "within"]


class Nearest(NamedTuple):
    """Each point's neighbours, nearest first. Where a cluster has too few, the index is -1 and the rest NaN."""

    index: np.ndarray  # type: ignore[assignment]  # (point, neighbour)
    vector: np.ndarray  # (point, neighbour, 3) Å, from the point to the neighbour
    distance: np.ndarray  # (point, neighbour) Å


class Pairs(NamedTuple):
    """Rows start[i]:start[i + 1] hold the neighbours of point i, nearest first."""

    start: np.ndarray  # (point + 1,)
    centre: np.ndarray  # (pair,) the point
    index: np.ndarray  # type: ignore[assignment]  # (pair,) its neighbour
    vector: np.ndarray  # (pair, 3) Å, from the point to the neighbour
    distance: np.ndarray  # (pair,) Å


def nearest(points: np.ndarray, cell: np.ndarray | None, count: int, others: np.ndarray | None = None) -> Nearest:
    """The `count` nearest of `others` (default: the other points), however far away they are."""
    if count < 1:
        raise ValueError("count must be at least 1")
    size = len(points)
    index, vector, distance, _ = _Search(points, cell, others).run(np.inf, count * np.arange(size + 1))
    return Nearest(index.reshape(size, count), vector.reshape(size, count, 3), distance.reshape(size, count))


def within(points: np.ndarray, cell: np.ndarray | None, cutoff: float, others: np.ndarray | None = None) -> Pairs:
    """All of `others` (default: the other points) that are closer than the cutoff."""
    if not 0 <= cutoff < np.inf:
        raise ValueError("cutoff must be finite and not negative")
    search, start = _Search(points, cell, others), np.zeros(len(points) + 1, np.int64)
    counts = search.run(cutoff, start)[-1]
    np.cumsum(counts, out=start[1:])
    return Pairs(start, np.repeat(np.arange(len(points)), counts), *search.run(cutoff, start)[:-1])


def shortest_images(vectors: np.ndarray, cell: np.ndarray | None) -> np.ndarray:
    """The shortest periodic image of each vector (..., 3)."""
    if cell is None:
        return vectors
    cell = compact_cell(cell)
    flat = vectors.reshape(-1, 3)
    flat = flat - np.rint(flat @ inverse(cell)) @ cell
    doubtful = np.einsum("ij,ij->i", flat, flat) > cell[0] @ cell[0] / 4
    if doubtful.any():
        flat[doubtful] = -nearest(flat[doubtful], cell, 1, others=np.zeros((1, 3))).vector[:, 0]
    return flat.reshape(vectors.shape)


class _Search:
    def __init__(self, points: np.ndarray, cell: np.ndarray | None, others: np.ndarray | None) -> None:
        self.periodic, self.same = cell is not None, others is None
        self.cell = np.zeros((3, 3)) if cell is None else compact_cell(cell)
        self.widths = np.zeros(3) if cell is None else widths(self.cell)
        self.queries, self.fractions = self._wrap(points)
        targets = self.queries if others is None else self._wrap(others)[0]
        if not len(targets):  # no image will bring a neighbour
            self.cell = np.zeros((3, 3))
        self.tree = tree.build(targets)

    def _wrap(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        points = np.array(points, dtype=float, order="C")
        if points.ndim != 2 or points.shape[1] != 3:
            raise InputError(f"Positions must have the shape (n, 3), not {points.shape}.")
        if not np.abs(points).max(initial=0) < 1e12:
            raise InputError("Some positions are NaN, infinite or beyond 1e12 Å.")
        if not self.periodic:
            return points, np.zeros_like(points)
        fractions = points @ inverse(self.cell)
        whole = np.floor(fractions)
        return points - whole @ self.cell, fractions - whole

    def run(self, cutoff: float, start: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        rows = start[-1]
        found = np.empty(rows, np.int64), np.empty((rows, 3)), np.empty(rows), np.empty(len(start) - 1, np.int64)
        geometry = self.cell, self.widths, self.queries, self.fractions
        tree.search(*self.tree, *geometry, self.same, float(cutoff), start, *found)
        return found
