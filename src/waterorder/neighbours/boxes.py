"""Points sorted into boxes, for kernels that visit every pair within a long range and need no list of them."""

import itertools
from functools import cache
from typing import NamedTuple

import numpy as np

from waterorder.core.cell import inverse, widths


class Boxes(NamedTuple):
    """Only a pair's nearest image is found, so the range must not exceed half of the cell's width."""

    fractions: np.ndarray  # (3, point) in the cell, box after box
    starts: np.ndarray  # of each box among the points, and then their number
    touching: np.ndarray  # (pair, 2) each pair of boxes that touch, once
    cell: np.ndarray  # lower triangular, in units of `unit`


def boxed(points: np.ndarray, cell: np.ndarray, reach: float, unit: float) -> tuple[np.ndarray, Boxes]:
    """The order of the points, and their boxes. The cell must be compact."""
    fractions = points @ inverse(cell)
    fractions -= np.floor(fractions)
    grid = np.minimum(widths(cell) // reach, np.cbrt(len(points))).astype(int)
    grid[grid < 4] = 1  # with fewer, every box would be a neighbour of every other
    boxes = np.minimum((fractions * grid).astype(int), grid - 1) @ [grid[1] * grid[2], grid[2], 1]
    order = np.argsort(boxes, kind="stable")
    return order, Boxes(
        np.ascontiguousarray(fractions[order].T, np.float32),
        np.searchsorted(boxes[order], np.arange(grid.prod() + 1)),
        _touching(tuple(grid)),
        np.linalg.cholesky(cell @ cell.T / unit**2).astype(np.float32),
    )


@cache
def _touching(grid: tuple[int, ...]) -> np.ndarray:
    places = np.indices(grid).reshape(3, -1)
    shifts = itertools.product(*([-1, 0, 1] if size > 1 else [0] for size in grid))
    others = [np.ravel_multi_index(tuple(places + np.array(shift)[:, None]), grid, mode="wrap") for shift in shifts]
    pairs = np.stack(np.broadcast_arrays(np.arange(places.shape[1])[:, None], np.transpose(others)), axis=-1)
    return pairs[pairs[..., 0] <= pairs[..., 1]]
