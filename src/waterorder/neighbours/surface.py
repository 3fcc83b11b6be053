"""Which molecules lie at a surface: of vacuum, of a bubble, or of anything else that keeps water out.

Only a sum over each molecule's 47 or so neighbours is needed. Taking it straight from a grid is several times faster
than listing those neighbours, which would cost as much as all the descriptors.
"""

import numpy as np

from waterorder.core.cell import inverse, widths
from waterorder.core.loops import kernel
from waterorder.neighbours import compact_cell

RANGE = 7.0  # Å
LOPSIDED = 1.1  # Å
FEWEST_NEIGHBOURS = 22


def at_surface(oxygens: np.ndarray, cell: np.ndarray | None) -> np.ndarray:
    """Which molecules have their neighbours within 7 Å mostly to one side, or under half the usual number of them.

    The centre of those neighbours lies about 0.3 Å from a molecule in the bulk, and 2.6 Å from one in a sharp, flat
    surface. The count catches films and wires, which are exposed on opposite sides.
    """
    points = oxygens if cell is None else _with_images(oxygens, compact_cell(cell))
    bins = ((points - points.min(axis=0)) / RANGE).astype(np.int64) + 1
    _, ny, nz = bins.max(axis=0) + 2
    keys = bins @ [ny * nz, nz, 1]
    order = np.argsort(keys)
    occupied, place = np.unique(keys[: len(oxygens)], return_inverse=True)
    # The 27 bins around each occupied one are nine runs of three in the sorted points.
    middles = occupied[:, None] + [(x * ny + y) * nz for x in (-1, 0, 1) for y in (-1, 0, 1)]
    runs = np.searchsorted(keys[order], middles[..., None] + [-1, 2])
    sums = np.zeros((len(oxygens), 4))
    _sum_neighbours(points[: len(oxygens)].copy(), points[order], place, runs, sums)
    count = sums[:, 3] - 1  # less the molecule itself
    return (count < FEWEST_NEIGHBOURS) | (np.linalg.norm(sums[:, :3], axis=1) > LOPSIDED * count)


def _with_images(points: np.ndarray, cell: np.ndarray) -> np.ndarray:
    """The points wrapped into the cell, followed by all their images within range of it."""
    fractions = points @ inverse(cell)
    fractions -= np.floor(fractions)
    for axis, margin in enumerate(RANGE / widths(cell)):
        parts = [fractions]
        for shift in range(1, int(margin) + 2):
            step = shift * np.eye(3)[axis]
            parts.append(fractions[fractions[:, axis] + shift < 1 + margin] + step)
            parts.append(fractions[fractions[:, axis] - shift > -margin] - step)
        fractions = np.concatenate(parts)
    return fractions @ cell


@kernel
def _sum_neighbours(
    centres: np.ndarray, points: np.ndarray, place: np.ndarray, runs: np.ndarray, sums: np.ndarray
) -> None:
    """Per centre: the sum of the vectors to the points within range, and their number."""
    for i in range(len(centres)):
        x = y = z = count = 0.0
        for run in range(9):
            for p in range(runs[place[i], run, 0], runs[place[i], run, 1]):
                dx, dy, dz = points[p, 0] - centres[i, 0], points[p, 1] - centres[i, 1], points[p, 2] - centres[i, 2]
                inside = 1.0 * (dx * dx + dy * dy + dz * dz < RANGE * RANGE)
                x, y, z, count = x + inside * dx, y + inside * dy, z + inside * dz, count + inside
        sums[i, 0], sums[i, 1], sums[i, 2], sums[i, 3] = x, y, z, count
