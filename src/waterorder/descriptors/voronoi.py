"""The periodic Voronoi cells of the oxygens, from Voro++ through pyvoro2."""

import gc
import struct
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from operator import iconcat, itemgetter

import numpy as np

from waterorder.core.cell import volume as cell_volume
from waterorder.core.errors import InputError, SimulationError
from waterorder.core.loops import kernel
from waterorder.descriptors.frame import Frame

BLOCK = 4.6  # Å: the edge of Voro++'s bins at which it is fastest for water
BATCH = 64  # cells whose lists fit in the processor's cache

_pause = threading.Lock()


def voronoi_cells(frame: Frame) -> dict[str, np.ndarray]:
    """Each cell's volume V, area S, density 1/V, asphericity S³/36πV², and numbers of faces, edges and vertices."""
    assert frame.cell is not None
    frame.at_least(1)  # refuses oxygens that coincide
    table = np.full((4, len(frame.oxygens)), np.nan)
    with _collector_paused():
        cells = _tessellate(frame.oxygens, frame.cell)
        while cells:
            _measure(cells[-BATCH:], table)
            del cells[-BATCH:]
    volume, area, edges, vertices = table
    if not abs(volume.sum() / cell_volume(frame.cell) - 1) < 1e-7:
        raise SimulationError("Voro++ gave cells that do not fill the box. Leave out the voro_* descriptors.")
    values = {"volume": volume, "area": area, "rho": 1 / volume, "eta": area**3 / (36 * np.pi * volume**2)}
    return values | {"faces": 2 - vertices + edges, "edges": edges, "vertices": vertices}  # Euler's formula


@contextmanager
def _collector_paused() -> Iterator[None]:
    # pyvoro2 returns some fifty lists for each cell. They hold no cycles, yet the garbage collector would scan them
    # again and again, for several times as long as the tessellation takes.
    with _pause:
        collecting = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if collecting:
                gc.enable()


def _tessellate(oxygens: np.ndarray, cell: np.ndarray) -> list[dict]:
    # pyvoro2.compute spends far longer on checks and conversions in Python than its binding does in Voro++.
    from pyvoro2 import _core

    # Voro++ wants a lower-triangular cell, and the points inside the brick that its diagonal spans. That may mirror
    # the frame, which changes no descriptor.
    lower = np.linalg.cholesky(cell @ cell.T)
    points, sides = oxygens @ np.linalg.solve(cell, lower), lower.diagonal()
    for axis in 2, 1, 0:
        points -= np.floor(points[:, axis, None] / sides[axis] + 1e-14) * lower[axis]
    points = points.clip(0, sides * (1 - 1e-15))
    edge = max(BLOCK, (sides.prod() / len(points)) ** (1 / 3))  # with much vacuum, one bin for each molecule
    blocks = np.maximum(np.rint(sides / edge), 1).astype(int).tolist()
    ids, capacity, outputs = np.arange(len(points), dtype=np.int32), 8, (True, True, False)  # vertices, adjacency
    try:
        if np.count_nonzero(lower) == 3:
            bounds = [(0, side) for side in sides]
            return _core.compute_box_standard(points, ids, bounds, blocks, (True,) * 3, capacity, outputs)
        return _core.compute_periodic_standard(points, ids, lower[np.tril_indices(3)], blocks, capacity, outputs)
    except ValueError as error:
        raise InputError(f"Voro++ cannot work in this cell: {error}. Leave out the voro_* descriptors.") from None


def _measure(cells: list[dict], table: np.ndarray) -> None:
    """Enter the volumes, areas and numbers of edges and vertices of some cells in their molecules' columns."""
    molecules, volumes, corners, adjacency = zip(
        *map(itemgetter("id", "volume", "vertices", "adjacency"), cells), strict=True
    )
    links = _joined(adjacency)  # the neighbours of each vertex
    vertices, degrees = _array([*map(len, corners)], "q"), _array([*map(len, links)], "q")
    positions, adjacent = _array(_joined(_joined(corners)), "d").reshape(-1, 3), _array(_joined(links), "q")
    first_edge, used = np.zeros(len(degrees) + 1, np.int64), np.zeros(len(adjacent), bool)
    degrees.cumsum(out=first_edge[1:])
    _surfaces(_array(molecules, "q"), _array(volumes, "d"), vertices, positions, first_edge, adjacent, used, table)


def _joined(lists: Iterable[list]) -> list:
    return reduce(iconcat, lists, [])


def _array(numbers: Sequence[float], code: str) -> np.ndarray:
    return np.frombuffer(struct.pack(f"{len(numbers)}{code}", *numbers), code)  # faster than numpy.array


@kernel
def _surfaces(
    molecules: np.ndarray,
    volumes: np.ndarray,
    vertices: np.ndarray,
    corners: np.ndarray,
    first_edge: np.ndarray,
    adjacent: np.ndarray,
    used: np.ndarray,
    table: np.ndarray,
) -> None:
    # Voro++ lists a vertex's edges in their order around it, so leaving each vertex by the edge after the one that
    # led there traces a face. Its area is that of a fan of triangles from its first vertex.
    end = 0
    for cell in range(len(molecules)):
        base, end, area = end, end + vertices[cell], 0.0
        for apex in range(base, end):
            x, y, z = corners[apex, 0], corners[apex, 1], corners[apex, 2]
            for edge in range(first_edge[apex], first_edge[apex + 1]):
                if used[edge]:
                    continue
                vertex, ax, ay, az, nx, ny, nz = apex, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
                while not used[edge]:
                    used[edge] = True
                    previous, vertex = vertex, base + adjacent[edge]
                    bx, by, bz = corners[vertex, 0] - x, corners[vertex, 1] - y, corners[vertex, 2] - z
                    nx, ny, nz = nx + ay * bz - az * by, ny + az * bx - ax * bz, nz + ax * by - ay * bx
                    ax, ay, az = bx, by, bz
                    edge = first_edge[vertex]
                    for other in range(edge, first_edge[vertex + 1] - 1):
                        edge = other + 1 if base + adjacent[other] == previous else edge
                area += np.sqrt(nx * nx + ny * ny + nz * nz) / 2
        i = molecules[cell]
        table[0, i], table[1, i] = volumes[cell], area
        table[2, i], table[3, i] = (first_edge[end] - first_edge[base]) // 2, vertices[cell]
