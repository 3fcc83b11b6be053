"""Plane waves as a real basis for an Ewald sum, in which summing over sites is one matrix product.

The functions are cas(2π l u) cas(2π m v) cas(2π n w), where u, v, w are fractional coordinates and cas = cos + sin.
Differentiating cas(2π l u) turns l into -l, so a derivative is a reversal of one axis.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from waterorder.potentials.ewald_split import horner

Derivatives = Sequence[tuple[int, int, int]]

# sin(2πx)/x in powers of x², for |x| ≤ 1/2, to single precision. XLA's own sine does not vectorise on a CPU.
_SINE = np.polynomial.Chebyshev.interpolate(lambda s: 2 * np.pi * np.sinc(2 * np.sqrt(s)), 6, domain=[0, 0.25])
_SINE_POWERS: np.ndarray = _SINE.convert(kind=np.polynomial.Polynomial).coef


class WavesAtSites(NamedTuple):
    first: Float[Array, "l site"]
    others: Float[Array, "m*n site"]
    shape: tuple[int, ...]

    def spread(self, derivatives: Derivatives, amounts: Float[Array, "derivative site"]) -> Float[Array, "l m n"]:
        """The transpose of `sample`."""
        weighted = (amounts[:, None] * self.first).reshape(-1, amounts.shape[-1])
        parts = jnp.matmul(weighted, self.others.T, precision="highest").reshape(-1, *self.shape)
        terms = [(-1) ** sum(orders) * _derivative(parts[index], orders) for index, orders in enumerate(derivatives)]
        return sum(terms[1:], terms[0])

    def sample(self, derivatives: Derivatives, function: Float[Array, "l m n"]) -> Float[Array, "derivative site"]:
        functions = jnp.stack(lax.optimization_barrier([_derivative(function, orders) for orders in derivatives]))
        partial = jnp.matmul(functions.reshape(-1, len(self.others)), self.others, precision="highest")
        return jnp.sum(partial.reshape(-1, *self.first.shape) * self.first, axis=1)


class Waves(NamedTuple):
    highest: tuple[int, ...]  # harmonic along each lattice vector

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(2 * highest + 1 for highest in self.highest)

    @property
    def capacity(self) -> np.ndarray:
        """The widest band that loses no mode, in harmonics."""
        return np.array(self.highest) + 1.001

    def indices(self) -> Sequence[np.ndarray]:
        return np.meshgrid(*map(_harmonics, self.shape), indexing="ij", sparse=True)

    def weights(self, spectrum: Array) -> Float[Array, "4 l m n"]:
        """The spectrum's part that is even in all indices, then those odd in (l, m), in (l, n) and in (m, n)."""
        same, l, m, n = spectrum, *(jnp.flip(spectrum, axis) for axis in range(3))  # noqa: E741
        return jnp.stack([same + l + m + n, same - l - m + n, same - l + m - n, same + l - m - n]) / 4

    def convolve(self, weights: Array, sources: Array) -> Array:
        even, lm, ln, mn = weights
        odd = lm * jnp.flip(sources, (0, 1)) + ln * jnp.flip(sources, (0, 2)) + mn * jnp.flip(sources, (1, 2))
        return even * sources - odd

    def at(self, fractions: Float[Array, "3 site"], dtype: DTypeLike) -> WavesAtSites:
        centred = lax.optimization_barrier((fractions - jnp.round(fractions)).astype(dtype))
        first, second, third = lax.optimization_barrier(
            [_cas(_harmonics(size).astype(dtype)[:, None] * centred[axis]) for axis, size in enumerate(self.shape)]
        )
        others = lax.optimization_barrier((second[:, None] * third).reshape(-1, fractions.shape[1]))
        return WavesAtSites(first, others, self.shape)


def _harmonics(size: int) -> np.ndarray:
    return np.arange(size) - size // 2


def _derivative(function: Array, orders: tuple[int, int, int]) -> Array:
    for axis, order in enumerate(orders):
        rates = 2 * np.pi * _harmonics(function.shape[axis]).reshape([-1 if a == axis else 1 for a in range(3)])
        if order:
            function = (-(rates**order)).astype(function.dtype) * (jnp.flip(function, axis) if order == 1 else function)
    return function


def _cas(turns: Array) -> Array:
    x = turns + 0.125
    if x.dtype == jnp.float64:
        return 2**0.5 * jnp.sin(2 * np.pi * x)
    x -= jnp.round(x)
    return x * horner(2**0.5 * _SINE_POWERS, x * x)
