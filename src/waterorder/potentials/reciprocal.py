"""The reciprocal-space half of an Ewald sum in any cell, as real matrix products.

A periodic function is held as its coefficients in the products cas(2π l u) cas(2π m v) cas(2π n w), where u, v, w are
fractional coordinates and cas = cos + sin. Since the basis factorises, summing over sites is one matrix product.
Differentiating cas(2π l u) turns l into -l, so a derivative is a reversal of one axis.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from waterorder.potentials.splitting import Split, horner

Coefficients = Float[Array, "*function l m n"]

# sin(2πx)/x in powers of x², for |x| ≤ 1/2, to single precision. XLA's own sine does not vectorise on a CPU.
_SINE = np.polynomial.Chebyshev.interpolate(lambda s: 2 * np.pi * np.sinc(2 * np.sqrt(s)), 6, domain=[0, 0.25])
_SINE_POWERS = _SINE.convert(kind=np.polynomial.Polynomial).coef


def orders_for(split: Split, cell: np.ndarray) -> tuple[int, ...]:
    """The highest harmonic along each lattice vector that lies within the split's band."""
    return tuple(int(n) for n in split.wave_number * np.linalg.norm(cell, axis=1) / (2 * np.pi))


def invert(cell: Float[Array, "3 3"]) -> tuple[Float[Array, "3 3"], Array]:
    """The inverse and the volume, by cofactors: far quicker than a call to LAPACK."""
    cofactors = jnp.cross(jnp.roll(cell, -1, axis=0), jnp.roll(cell, -2, axis=0))
    determinant = jnp.sum(cell[0] * cofactors[0])
    return cofactors.T / determinant, jnp.abs(determinant)


class Waves(NamedTuple):
    """The basis functions at some sites."""

    first: Float[Array, "l site"]
    others: Float[Array, "m*n site"]
    shape: tuple[int, ...]

    def spread(self, amounts: Float[Array, "function site"]) -> Coefficients:
        """The coefficients of point sources at the sites."""
        weighted = (amounts[:, None] * self.first).reshape(-1, amounts.shape[-1])
        return jnp.matmul(weighted, self.others.T, precision="highest").reshape(-1, *self.shape)

    def sample(self, coefficients: Coefficients) -> Float[Array, "function site"]:
        """The functions' values at the sites."""
        partial = jnp.matmul(coefficients.reshape(-1, len(self.others)), self.others, precision="highest")
        return jnp.sum(partial.reshape(-1, *self.first.shape) * self.first, axis=1)


class Lattice(NamedTuple):
    """The modes of one cell, and the smooth interaction among them."""

    inverse: Float[Array, "3 3"]
    weights: Float[Array, "4 l m n"]  # the spectrum's part even in all indices, then odd in (l, m), (l, n), (m, n)
    complete: Array  # whether the modes cover the band, which ends when a cell has grown

    @classmethod
    def of(cls, cell: Array, split: Split, orders: tuple[int, ...], dtype: DTypeLike) -> "Lattice":
        inverse, volume = invert(cell)
        indices = np.meshgrid(*(np.arange(-n, n + 1) for n in orders), indexing="ij", sparse=True)
        squared = sum((2 * np.pi * sum(row[a] * indices[a] for a in range(3))) ** 2 for row in inverse)
        spectrum = lax.optimization_barrier((split.spectrum(jnp.asarray(squared)) / volume).astype(dtype))
        same, l, m, n = spectrum, *(jnp.flip(spectrum, axis) for axis in range(3))  # noqa: E741
        weights = jnp.stack([same + l + m + n, same - l - m + n, same - l + m - n, same + l - m - n]) / 4
        complete = jnp.all(split.wave_number * jnp.linalg.norm(cell, axis=1) < 2 * np.pi * (np.array(orders) + 1.001))
        return cls(inverse, lax.optimization_barrier(weights), complete)

    def waves(self, sites: Float[Array, "3 site"]) -> Waves:
        shape, dtype = self.weights.shape[1:], self.weights.dtype
        fractions = sum(self.inverse[c, :, None] * sites[c] for c in range(3))
        fractions = lax.optimization_barrier((fractions - jnp.round(fractions)).astype(dtype))
        first, second, third = lax.optimization_barrier(
            [_cas(_harmonics(size, dtype)[:, None] * fractions[axis]) for axis, size in enumerate(shape)]
        )
        return Waves(first, lax.optimization_barrier((second[:, None] * third).reshape(-1, sites.shape[1])), shape)

    def potential(self, sources: Coefficients) -> Coefficients:
        even, lm, ln, mn = self.weights
        odd = lm * jnp.flip(sources, (0, 1)) + ln * jnp.flip(sources, (0, 2)) + mn * jnp.flip(sources, (1, 2))
        return lax.optimization_barrier(even * sources - odd)

    def gradient(self, function: Coefficients) -> Coefficients:
        """The Cartesian gradient of a function."""
        inverse = self.inverse.astype(function.dtype)[:, :, None, None, None]
        return lax.optimization_barrier(sum(inverse[:, axis] * _derivative(function, axis) for axis in range(3)))

    def dipole_sources(self, waves: Waves, dipoles: Float[Array, "3 site"]) -> Coefficients:
        """Minus the divergence of the dipole density."""
        inverse = self.inverse.astype(dipoles.dtype)
        spread = waves.spread(sum(inverse[c, :, None] * dipoles[c] for c in range(3)))
        return lax.optimization_barrier(-sum(_derivative(spread[axis], axis) for axis in range(3)))


def _harmonics(size: int, dtype: DTypeLike) -> np.ndarray:
    return (np.arange(size) - size // 2).astype(dtype)


def _derivative(function: Coefficients, axis: int) -> Coefficients:
    """The derivative along a fractional coordinate."""
    harmonics = _harmonics(function.shape[axis], function.dtype).reshape([-1 if a == axis else 1 for a in range(3)])
    return -2 * np.pi * harmonics * jnp.flip(function, axis)


def _cas(turns: Array) -> Array:
    x = turns + 0.125
    if x.dtype == jnp.float64:
        return 2**0.5 * jnp.sin(2 * np.pi * x)
    x -= jnp.round(x)
    return x * horner(2**0.5 * _SINE_POWERS, x * x)
