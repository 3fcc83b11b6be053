"""A mesh's splines on a CPU, a row of points at a time."""

import math
from collections.abc import Callable
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Float

from waterorder.core import machine_code
from waterorder.core.lanes import LANES, Kernel, Memory, Value, minimum
from waterorder.potentials.mesh import Mesh
from waterorder.potentials.waves import Derivatives

_ROWS = 4  # of a matrix product, that are worked on at once


class SplineLoops(NamedTuple):
    mesh: Mesh
    fractions: Float[Array, "3 site"]  # from 0 to 1

    def spread(self, derivatives: Derivatives, amounts: Float[Array, "derivative site"]) -> Float[Array, "l m n"]:
        """The transpose of `sample`. Each part spreads on a mesh of its own."""
        mesh, sites, points = self.mesh, amounts.shape[1], range(self.mesh.order)
        (_, y, z), size = mesh.shape, math.prod(mesh.shape)

        def spread(k: Kernel, fractions: Memory, amounts: Memory, values: Memory) -> None:
            values += k.part * size
            for point in k.range(0, size, LANES):
                values[point, LANES] = 0
            for site in k.range(*k.share(sites)):
                corner, spline = self._splines(fractions, site, values)
                planes = {dx: [0] * mesh.order for dx, _, _ in derivatives}
                for number, (dx, dy, dz) in enumerate(derivatives):
                    row = amounts[number * sites + site] * spline(2, dz)
                    planes[dx] = [old + spline(1, dy)[j] * row for j, old in enumerate(planes[dx])]  # type: ignore[misc]
                for i, j in product(points, repeat=2):
                    where = (i * y + j) * z, mesh.width
                    corner[where] = sum((spline(0, dx)[i] * plane[j] for dx, plane in planes.items()), corner[where])

        outputs = [((mesh.parts, size), amounts.dtype)]
        return _to_waves(mesh, *machine_code.call(spread, [self.fractions, amounts], outputs, mesh.parts))

    def sample(self, derivatives: Derivatives, function: Float[Array, "l m n"]) -> Float[Array, "derivative site"]:
        mesh, sites, points, (_, y, z) = self.mesh, self.fractions.shape[1], range(self.mesh.order), self.mesh.shape

        def sample(k: Kernel, fractions: Memory, values: Memory, samples: Memory) -> None:
            for site in k.range(*k.share(sites)):
                corner, spline = self._splines(fractions, site, values)
                rows = dict.fromkeys(((dx, dy) for dx, dy, _ in derivatives), 0)
                for j in points:
                    column = [corner[(i * y + j) * z, mesh.width] for i in points]
                    summed = {dx: sum(spline(0, dx)[i] * column[i] for i in points) for dx in {dx for dx, _ in rows}}
                    rows = {(dx, dy): row + spline(1, dy)[j] * summed[dx] for (dx, dy), row in rows.items()}
                for number, (dx, dy, dz) in enumerate(derivatives):
                    samples[number * sites + site] = (rows[dx, dy] * spline(2, dz)).sum()

        outputs = [((len(derivatives), sites), function.dtype)]
        return machine_code.call(sample, [self.fractions, _to_points(mesh, function)], outputs, mesh.parts)[0]

    def _splines(self, fractions: Memory, site: Value, values: Memory) -> tuple[Memory, Callable[[int, int], Value]]:
        """The first point of a site's support, and the weights of its points along an axis, or their derivative."""
        mesh, corner, within = self.mesh, 0, []
        for axis, points in enumerate(mesh.points):
            place = fractions[axis * self.fractions.shape[1] + site] * points
            index = place.index(0, points - 1)
            corner = corner * mesh.shape[axis] + index
            within.append(place - index.converted("sitofp", place.kind))

        @cache
        def spline(axis: int, derivative: int) -> Value:
            *lower, highest = np.pad(mesh.spline(axis, derivative), ((0, 0), (0, mesh.width - mesh.order)))
            value = within[axis].alike(highest)
            for coefficients in reversed(lower):
                value = value * within[axis] + coefficients
            return value

        return values + corner, spline


def _to_waves(mesh: Mesh, values: Float[Array, "part point"]) -> Float[Array, "l m n"]:
    """Each part transforms its slab of the meshes' sum."""
    (x, y, z), (l, m, n), parts, dtype = mesh.shape, mesh.waves.shape, mesh.parts, values.dtype  # noqa: E741
    thick, wide = y // parts, -(-n // LANES) * LANES
    slab = thick * z
    sizes = x * slab, l * slab, m * z, l * m * wide

    def to_waves(k: Kernel, values: Memory, along_x: Memory, along_y: Memory, along_z: Memory, *rest: Memory) -> None:
        total, first, second, waves = (each + k.part * size for each, size in zip(rest, sizes, strict=True))
        if parts > 1:
            for plane in k.range(0, x):
                for point in k.range(0, slab, LANES):
                    copies = (values + (part * x + plane) * (y * z) + k.part * slab for part in range(parts))
                    total[plane * slab + point] = sum(copy[point, LANES] for copy in copies)
        _multiply(k, along_x, total if parts > 1 else values, first, (l, x, slab))
        for plane in k.range(0, l):
            _multiply(k, along_y + k.part * (m * thick), first + plane * slab, second, (m, thick, z))
            _multiply(k, second, along_z, waves + plane * (m * wide), (m, z, wide))

    along_y = np.stack(np.hsplit(mesh.transform(1), parts))
    along_z = np.pad(mesh.transform(2).T, ((0, 0), (0, wide - n)))
    matrices = [matrix.astype(dtype) for matrix in (mesh.transform(0), along_y, along_z)]
    *_, waves = machine_code.call(to_waves, [values, *matrices], [((parts, size), dtype) for size in sizes], parts)
    return sum(waves[1:], waves[0]).reshape(l, m, wide)[..., :n]


def _to_points(mesh: Mesh, function: Float[Array, "l m n"]) -> Float[Array, "x y z"]:
    (x, y, z), (l, m, n), parts, dtype = mesh.shape, mesh.waves.shape, mesh.parts, function.dtype  # noqa: E741
    thick = y // parts
    slab = thick * z

    def to_points(k: Kernel, waves: Memory, along_x: Memory, along_y: Memory, along_z: Memory, *rest: Memory) -> None:
        first, second, values = (each + k.part * size for each, size in zip(rest, (m * z, l * slab, slab), strict=True))
        for plane in k.range(0, l):
            _multiply(k, waves + plane * (m * n), along_z, first, (m, n, z))
            _multiply(k, along_y + k.part * (thick * m), first, second + plane * slab, (thick, m, z))
        _multiply(k, along_x, second, values, (x, l, slab), y * z)

    matrices = [matrix.astype(dtype) for matrix in (mesh.transform(0).T, mesh.transform(1).T, mesh.transform(2))]
    outputs = [(shape, dtype) for shape in ((parts, m * z), (parts, l * slab), mesh.shape)]
    return machine_code.call(to_points, [function, *matrices], outputs, parts)[-1]


def _multiply(k: Kernel, left: Memory, right: Memory, result: Memory, sides: tuple[int, ...], stride: int = 0) -> None:
    """A matrix product whose columns are whole vectors. The last block along each side overlaps the one before."""
    rows, inner, columns = sides
    high, wide = min(_ROWS, rows), min((2 if columns == 4 * LANES else 3) * LANES, columns)
    block = list(product(range(high), range(0, wide, LANES)))
    for column in k.range(0, columns, wide):
        column = minimum(column, columns - wide)
        for row in k.range(0, rows, high):
            row, totals = minimum(row, rows - high), [k.local(result.kind, LANES) for _ in block]
            for step in k.range(0, inner):
                a, b = left + (row * inner + step), right + (step * columns + column)
                for total, (i, j) in zip(totals, block, strict=True):
                    total[0, LANES] += a[i * inner] * b[j, LANES]
            for total, (i, j) in zip(totals, block, strict=True):
                result[(row + i) * (stride or columns) + column + j] = total[0, LANES]
