"""A mesh's splines on a CPU, a row of points at a time."""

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
    parts: int

    def spread(self, derivatives: Derivatives, amounts: Float[Array, "derivative site"]) -> Float[Array, "l m n"]:
        """The transpose of `sample`. Each part has its own mesh until the first axis is transformed."""
        mesh, sites, dtype, parts = self.mesh, amounts.shape[1], amounts.dtype, self.parts
        (x, y, z), (l, m, n), points = mesh.shape, mesh.waves.shape, range(mesh.order)  # noqa: E741
        wide = -(-n // LANES) * LANES

        def spread(k: Kernel, fractions: Memory, amounts: Memory, *rest: Memory) -> None:
            along_x, along_y, along_z, values, first, second, third = rest
            values += k.part * (x * y * z)
            for point in k.range(0, x * y * z, LANES):
                values[point, LANES] = 0
            for site in k.range(*k.share(sites)):
                corner, spline = self._splines(fractions, site, values)
                planes: dict[int, list[Value]] = {}
                for number, (dx, dy, dz) in enumerate(derivatives):
                    row = amounts[number * sites + site] * spline(2, dz)
                    planes[dx] = [
                        old + spline(1, dy)[j] * row for j, old in enumerate(planes.get(dx, [0] * len(points)))
                    ]
                for i, j in product(points, repeat=2):
                    where = (i * y + j) * z, mesh.width
                    corner[where] = sum((spline(0, dx)[i] * plane[j] for dx, plane in planes.items()), corner[where])
            first, second, third = (each + k.part * size for each, size in zip(rest[-3:], sizes[1:], strict=True))
            _multiply(k, along_x, values, first, l, x, y * z)
            for plane in k.range(0, l):
                _multiply(k, along_y, first + plane * (y * z), second, m, y, z)
                _multiply(k, second, along_z, third + plane * (m * wide), m, z, wide)

        sizes = x * y * z, l * y * z, m * z, l * m * wide
        matrices = mesh.transform(0), mesh.transform(1), np.pad(mesh.transform(2).T, ((0, 0), (0, wide - n)))
        inputs = [self.fractions, amounts, *(matrix.astype(dtype) for matrix in matrices)]
        *_, waves = machine_code.call(spread, inputs, [((parts, size), dtype) for size in sizes], parts)
        return sum(waves[1:], waves[0]).reshape(l, m, wide)[..., :n]

    def sample(self, derivatives: Derivatives, function: Float[Array, "l m n"]) -> Float[Array, "derivative site"]:
        mesh, sites, dtype, parts = self.mesh, self.fractions.shape[1], function.dtype, self.parts
        (x, y, z), (l, m, n), points = mesh.shape, mesh.waves.shape, range(mesh.order)  # noqa: E741

        def sample(k: Kernel, fractions: Memory, function: Memory, *rest: Memory) -> None:
            along_x, along_y, along_z, *_, samples = rest
            first, second, values = (each + k.part * size for each, size in zip(rest[3:6], sizes, strict=True))
            for plane in k.range(0, l):
                _multiply(k, function + plane * (m * n), along_z, first, m, n, z)
                _multiply(k, along_y, first, second + plane * (y * z), y, m, z)
            _multiply(k, along_x, second, values, x, l, y * z)
            for site in k.range(*k.share(sites)):
                corner, spline = self._splines(fractions, site, values)
                rows = dict.fromkeys(((dx, dy) for dx, dy, _ in derivatives), 0)
                for j in points:
                    column = [corner[(i * y + j) * z, mesh.width] for i in points]
                    summed = {dx: sum(spline(0, dx)[i] * column[i] for i in points) for dx in {dx for dx, _ in rows}}
                    rows = {(dx, dy): row + spline(1, dy)[j] * summed[dx] for (dx, dy), row in rows.items()}
                for number, (dx, dy, dz) in enumerate(derivatives):
                    samples[number * sites + site] = (rows[dx, dy] * spline(2, dz)).sum()

        sizes = m * z, l * y * z, x * y * z
        matrices = mesh.transform(0).T, mesh.transform(1).T, mesh.transform(2)
        inputs = [self.fractions, function, *(matrix.astype(dtype) for matrix in matrices)]
        outputs = [*(((parts, size), dtype) for size in sizes), ((len(derivatives), sites), dtype)]
        return machine_code.call(sample, inputs, outputs, parts)[-1]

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


def _multiply(k: Kernel, left: Memory, right: Memory, result: Memory, rows: int, inner: int, columns: int) -> None:
    """A matrix product whose columns are whole vectors. The last block along each side overlaps the one before."""
    high, wide = min(_ROWS, rows), min((2 if columns in (16, 32) else 3) * LANES, columns)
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
                result[(row + i) * columns + column + j] = total[0, LANES]
