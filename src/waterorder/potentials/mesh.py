"""B-splines on a mesh as the basis of an Ewald sum, at a cost of N log N (Essmann et al., J. Chem. Phys. 103, 8577).

Fields and their gradients are exact derivatives of the splines, so forces remain the gradient of the energy.
"""

import math
from collections.abc import Sequence
from functools import cache
from itertools import count
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int
from numpy.polynomial import Polynomial, polynomial

from waterorder.potentials.waves import Derivatives, contracted

_WINDOWS = lax.ScatterDimensionNumbers((1, 2, 3), (), (0, 1, 2))


class SplinesAtSites(NamedTuple):
    corners: Int[Array, "3 site"]  # the first mesh point of each site's support
    splines: Sequence[Float[Array, "3 point site"]]  # and their first and second derivatives
    shape: tuple[int, ...]

    def spread(self, derivatives: Derivatives, amounts: Float[Array, "derivative site"]) -> Float[Array, "l m n"]:
        """The transpose of `sample`."""
        order, splines = self.splines[0].shape[1], self.splines
        windows = []
        for last in sorted({orders[2] for orders in derivatives}):
            planes = [
                amount * splines[i][0, :, None] * splines[j][1]
                for amount, (i, j, k) in zip(amounts, derivatives, strict=True)
                if k == last
            ]
            plane = lax.optimization_barrier(sum(planes[1:], planes[0]))
            plane, line = lax.optimization_barrier((plane.transpose(2, 0, 1), splines[last][2].T))
            windows.append(plane[..., None] * line[:, None, None])
        mesh = jnp.zeros([size + order for size in self.shape], amounts.dtype)
        mesh = lax.scatter_add(mesh, self.corners.T, sum(windows[1:], windows[0]), _WINDOWS, mode="promise_in_bounds")
        for axis, size in enumerate(self.shape):  # what overhangs belongs at the start
            body, overhang = jnp.split(mesh, [size], axis)
            mesh = lax.optimization_barrier(body.at[(slice(None),) * axis + (slice(order),)].add(overhang))
        return mesh

    def sample(self, derivatives: Derivatives, function: Float[Array, "l m n"]) -> Float[Array, "derivative site"]:
        order = self.splines[0].shape[1]
        mesh = lax.optimization_barrier(jnp.pad(function, (0, order), mode="wrap"))
        strides = np.array([mesh[0].size, mesh.shape[2], 1], np.int32)
        offsets = np.tensordot(strides, np.indices([order] * 3, np.int32), 1)[..., None]
        starts = lax.optimization_barrier(sum(self.corners[axis] * strides[axis] for axis in range(3)))
        values = mesh.ravel().at[starts + offsets].get(mode="promise_in_bounds", wrap_negative_indices=False)
        return contracted(derivatives, {(): lax.optimization_barrier(values)}, lambda axis, n: self.splines[n][axis])


class Mesh(NamedTuple):
    shape: tuple[int, ...]
    order: int  # of the splines
    oversampling: float  # mesh points per half of the shortest wave

    @classmethod
    def covering(cls, harmonics: np.ndarray, order: int, oversampling: float) -> "Mesh":
        sizes = (_fast_size(max(order, math.ceil(2 * oversampling * highest))) for highest in harmonics)
        return cls(tuple(sizes), order, oversampling)

    @property
    def capacity(self) -> np.ndarray:
        """The widest band that keeps the accuracy, in harmonics."""
        return 1.04 * np.array(self.shape) / (2 * self.oversampling)

    def indices(self) -> Sequence[np.ndarray]:
        first, second = (np.fft.fftfreq(size, 1 / size) for size in self.shape[:2])
        return np.meshgrid(first, second, np.arange(self.shape[2] // 2 + 1), indexing="ij", sparse=True)

    def weights(self, spectrum: Array) -> Array:
        """The spectrum, less the smoothing that spreading and sampling each add."""
        for size, index in zip(self.shape, self.indices(), strict=True):
            spectrum *= (size / np.sinc(index / size) ** (2 * self.order)).astype(spectrum.dtype)
        return spectrum

    def convolve(self, weights: Array, sources: Array) -> Array:
        return jnp.fft.irfftn(weights * jnp.fft.rfftn(sources), self.shape)

    def at(self, fractions: Float[Array, "3 site"], dtype: DTypeLike) -> SplinesAtSites:
        sizes = np.array(self.shape)[:, None]
        corners = jnp.clip((fractions * sizes).astype(jnp.int32), 0, sizes.astype(np.int32) - 1)
        corners, within = lax.optimization_barrier((corners, (fractions * sizes - corners).astype(dtype)[:, None]))
        splines = []
        for derivative in range(3):
            value = jnp.zeros_like(within)
            for coefficients in polynomial.polyder(_pieces(self.order), derivative)[::-1]:
                value = value * within + coefficients.astype(dtype)[:, None]
            splines.append(lax.optimization_barrier(value * (sizes[..., None] ** derivative).astype(dtype)))
        return SplinesAtSites(corners, splines, self.shape)


def _fast_size(least: int) -> int:
    """The next number with no prime factor above 5."""
    return next(size for size in count(least) if 30 ** size.bit_length() % size == 0)


@cache
def _pieces(order: int) -> np.ndarray:
    """Over (power, point): the weight of each point, as a polynomial in a site's place within its mesh cell."""

    def piece(point: int) -> Polynomial:
        knots = range(order - point)
        terms = [(-1) ** k * math.comb(order, k) * Polynomial([order - 1 - point - k, 1]) ** (order - 1) for k in knots]
        return sum(terms[1:], terms[0]) / math.factorial(order - 1)

    return np.column_stack([piece(point).coef for point in range(order)])
