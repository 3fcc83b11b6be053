"""The periodic Voronoi cells of the oxygens, from Voro++ through pyvoro2."""

import gc
from itertools import chain
from operator import itemgetter

import numpy as np

from waterorder.descriptors.frame import Frame
from waterorder.errors import SimulationError
from waterorder.neighbours.compiled import kernel

BLOCK = 4.6  # Å: the edge of Voro++'s bins at which it is fastest for water


def voronoi_cells(frame: Frame) -> dict[str, np.ndarray]:
    """Each cell's volume V, area S, density 1/V, asphericity S³/36πV², and numbers of faces, edges and vertices."""
    assert frame.cell is not None
    frame.at_least(1)  # refuses oxygens that coincide
    # pyvoro2 returns some fifty lists for each cell. They hold no cycles, yet the collector would scan them again
    # and again, for four times as long as the tessellation takes.
    collecting = gc.isenabled()
    gc.disable()
    try:
        molecule, volume, vertices, corners, degrees, adjacent = _flatten(_tessellate(frame.oxygens, frame.cell))
    finally:
        if collecting:
            gc.enable()
    if len(molecule) != len(frame.oxygens) or abs(volume.sum() / abs(np.linalg.det(frame.cell)) - 1) > 1e-7:
        raise SimulationError("Voro++ gave cells that do not fill the box. Leave out the voro_* descriptors.")
    first_vertex, first_edge = (np.concatenate([[0], counts.cumsum()]) for counts in (vertices, degrees))
    area, edges = np.zeros(len(volume)), np.diff(first_edge[first_vertex]) // 2
    _surface_areas(corners, first_vertex, first_edge, adjacent, np.zeros(len(adjacent), bool), area)
    values = {"volume": volume, "area": area, "rho": 1 / volume, "eta": area**3 / (36 * np.pi * volume**2)}
    values |= {"faces": 2 - vertices + edges, "edges": edges, "vertices": vertices}  # Euler's formula
    order = molecule.argsort()
    return {name: value[order] for name, value in values.items()}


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
    if np.count_nonzero(lower) == 3:
        bounds = [(0, side) for side in sides]
        return _core.compute_box_standard(points, ids, bounds, blocks, (True,) * 3, capacity, outputs)
    return _core.compute_periodic_standard(points, ids, lower[np.tril_indices(3)], blocks, capacity, outputs)


def _flatten(cells: list[dict]) -> tuple[np.ndarray, ...]:
    """Per cell its molecule, volume and vertex count; per vertex its position and degree; then the vertices' links."""
    molecule, volume, corners, adjacency = zip(
        *map(itemgetter("id", "volume", "vertices", "adjacency"), cells), strict=True
    )
    vertices = np.fromiter(map(len, corners), np.int64, len(cells))
    total = vertices.sum()
    degrees = np.fromiter(map(len, chain.from_iterable(adjacency)), np.int64, total)
    positions = np.fromiter(chain.from_iterable(chain.from_iterable(corners)), float, 3 * total).reshape(-1, 3)
    adjacent = np.fromiter(chain.from_iterable(chain.from_iterable(adjacency)), np.int64, degrees.sum())
    return np.array(molecule), np.array(volume), vertices, positions, degrees, adjacent


@kernel
def _surface_areas(
    corners: np.ndarray,
    first_vertex: np.ndarray,
    first_edge: np.ndarray,
    adjacent: np.ndarray,
    used: np.ndarray,
    area: np.ndarray,
) -> None:
    # Voro++ lists a vertex's edges in their order around it, so leaving each vertex by the edge after the one that
    # led there traces a face. Its area is that of a fan of triangles from its first vertex.
    for cell in range(len(area)):
        base = first_vertex[cell]
        for apex in range(base, first_vertex[cell + 1]):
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
                area[cell] += np.sqrt(nx * nx + ny * ny + nz * nz) / 2
