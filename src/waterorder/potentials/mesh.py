"""B-splines on a mesh, which stand in for plane waves at the sites (Essmann et al., J. Chem. Phys. 103, 8577).

Fields and their gradients are exact derivatives of the splines, so forces remain the gradient of the energy. The mesh
overhangs the cell, and a matrix for each axis takes it to the waves. That is quicker than an FFT, since it computes
only the band that is kept.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int
from numpy.polynomial import Polynomial, polynomial

from waterorder.core.lanes import LANES
from waterorder.potentials.waves import Derivatives, Waves, contracted

_WINDOWS = lax.ScatterDimensionNumbers((1, 2, 3), (), (0, 1, 2))


class Mesh(NamedTuple):
    waves: Waves
    points: tuple[int, ...]  # along each lattice vector
    order: int  # of the splines
    parts: int  # for as many cores of a CPU, or 0 for array operations

    @classmethod
    def covering(cls, harmonics: np.ndarray, order: int, oversampling: float, parts: int) -> "Mesh":
        """With so many points for each half of the shortest wave."""
        points = tuple(max(order, math.ceil(2 * oversampling * highest)) for highest in harmonics)
        return cls(Waves(tuple(map(int, harmonics))), points, order, parts)

    @property
    def width(self) -> int:
        """The lanes that hold a spline."""
        return 2 ** (self.order - 1).bit_length()

    @property
    def shape(self) -> tuple[int, ...]:
        """With the overhang, with equal slabs for the parts along the second axis, and with rows of whole vectors."""
        sides = zip(self.points, (self.order, self.order, self.width), (1, self.parts or 1, LANES), strict=True)
        return tuple(-(-(points + overhang - 1) // unit) * unit for points, overhang, unit in sides)

    def transform(self, axis: int) -> Float[np.ndarray, "harmonic point"]:
        """The waves at the points, less the smoothing that the splines add."""
        rates = self.waves.indices()[axis].reshape(-1, 1) / self.points[axis]
        turns = rates * np.arange(self.shape[axis])
        return 2**0.5 * np.sin(2 * np.pi * (turns + 0.125)) / np.sinc(rates) ** self.order

    def spline(self, axis: int, derivative: int) -> Float[np.ndarray, "power point"]:
        """Each point's weight, or a derivative, as a polynomial in a site's place within its mesh cell."""
        return polynomial.polyder(_pieces(self.order), derivative) * self.points[axis] ** derivative

    def at(self, fractions: Float[Array, "3 site"], dtype: Any) -> "SplinesAtSites":
        sizes = np.array(self.points, np.int32)[:, None]
        corners = jnp.clip((fractions * sizes).astype(jnp.int32), 0, sizes - 1)
        return SplinesAtSites(self, corners, (fractions * sizes - corners).astype(dtype))


class SplinesAtSites(NamedTuple):
    """In array operations, for a GPU. `mesh_loops.py` does the same for a CPU."""

    mesh: Mesh
    corners: Int[Array, "3 site"]  # the first mesh point of each site's support
    within: Float[Array, "3 site"]

    def spread(self, derivatives: Derivatives, amounts: Float[Array, "derivative site"]) -> Float[Array, "l m n"]:
        """The transpose of `sample`."""
        windows = sum(
            (amount * self._spline(0, i)[:, None, None] * self._spline(1, j)[:, None] * self._spline(2, k))
            for amount, (i, j, k) in zip(amounts, derivatives, strict=True)
        )
        values = jnp.zeros(self.mesh.shape, amounts.dtype)
        values = lax.scatter_add(
            values, self.corners.T, jnp.moveaxis(windows, -1, 0), _WINDOWS, mode="promise_in_bounds"
        )
        return self._transformed("abc,la,mb,nc->lmn", values)

    def sample(self, derivatives: Derivatives, function: Float[Array, "l m n"]) -> Float[Array, "derivative site"]:
        places = self.corners[:, None, None, None] + np.indices([self.mesh.order] * 3, np.int32)[..., None]
        values = self._transformed("lmn,la,mb,nc->abc", function).at[tuple(places)].get(mode="promise_in_bounds")
        return contracted(derivatives, {(): values}, self._spline)

    def _spline(self, axis: int, derivative: int) -> Float[Array, "point site"]:
        return jnp.polyval(
            self.mesh.spline(axis, derivative)[::-1, :, None].astype(self.within.dtype), self.within[axis]
        )

    def _transformed(self, indices: str, values: Array) -> Array:
        matrices = (self.mesh.transform(axis).astype(values.dtype) for axis in range(3))
        return jnp.einsum(indices, values, *matrices, precision="highest")


@cache
def _pieces(order: int) -> np.ndarray:
    def piece(point: int) -> Polynomial:
        knots = range(order - point)
        terms = [(-1) ** k * math.comb(order, k) * Polynomial([order - 1 - point - k, 1]) ** (order - 1) for k in knots]
        return sum(terms[1:], terms[0]) / math.factorial(order - 1)

    return np.column_stack([piece(point).coef for point in range(order)])
