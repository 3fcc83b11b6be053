"""Whether any two points nearly touch. Every frame is asked, so it costs a small part of a search for neighbours."""

import numpy as np

from waterorder.core.cell import inverse, widths
from waterorder.core.loops import kernel


def may_clash(points: np.ndarray, cell: np.ndarray | None, cutoff: float) -> bool:
    """False only if no two points, and no point and its image, are closer than the cutoff."""
    cell = np.diag(np.ptp(points, axis=0) + 3 * cutoff) if cell is None else np.ascontiguousarray(cell, float)
    grid = np.minimum(widths(cell) / (2 * cutoff), 1e6).astype(np.int64)
    if not grid.all():
        return True
    last, before = np.full(4 << len(points).bit_length(), -1, np.int32), np.empty(len(points), np.int32)
    return _any_pair(points @ inverse(cell), cell, grid, cutoff, last, before)


@kernel
def _any_pair(
    fractions: np.ndarray, cell: np.ndarray, grid: np.ndarray, cutoff: float, last: np.ndarray, before: np.ndarray
) -> bool:
    """Bins are two cutoffs wide, so eight of them hold all that is near a point: along each axis its own and the nearer
    neighbour. They are hashed, so that vacuum costs nothing. `last` and `before` link the earlier points of each.
    """
    keys = np.empty((3, 2), np.int64)
    for i in range(len(fractions)):
        for axis, factor in enumerate((1, 7919, 15_485_863)):
            size = grid[axis]
            place = (fractions[i, axis] - np.floor(fractions[i, axis])) * size
            own = min(int(place), size - 1)
            other = own + (1 if place - own > 0.5 else -1)
            keys[axis, 0], keys[axis, 1] = factor * own, factor * (other + size * ((other < 0) - (other == size)))
        for corner in range(7, -1, -1):
            slot = (keys[0, corner & 1] + keys[1, corner >> 1 & 1] + keys[2, corner >> 2]) & (len(last) - 1)
            j = last[slot]
            while j >= 0:
                u, v, w = (
                    fractions[j, 0] - fractions[i, 0],
                    fractions[j, 1] - fractions[i, 1],
                    fractions[j, 2] - fractions[i, 2],
                )
                u, v, w, square = u - np.rint(u), v - np.rint(v), w - np.rint(w), 0.0
                for axis in range(3):
                    square += (u * cell[0, axis] + v * cell[1, axis] + w * cell[2, axis]) ** 2
                if square < cutoff * cutoff:
                    return True
                j = before[j]
        before[i], last[slot] = last[slot], i
    return False
