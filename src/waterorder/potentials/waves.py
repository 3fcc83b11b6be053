"""Plane waves as a real basis for an Ewald sum, in which summing over sites is one matrix product.

The functions are cas(2π l u) cas(2π m v) cas(2π n w), where u, v, w are fractional coordinates and cas = cos + sin.
Differentiating cas(2π l u) turns l into -l, so a derivative is a reversal of one axis.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from waterorder.core.lanes import horner

Derivatives = Sequence[tuple[int, int, int]]

# sin(2πx)/x in powers of x², for |x| ≤ 1/2, to single precision. XLA's own sine does not vectorise on a CPU.
_SINE = np.polynomial.Chebyshev.interpolate(lambda s: 2 * np.pi * np.sinc(2 * np.sqrt(s)), 6, domain=[0, 0.25])
_SINE_POWERS: np.ndarray = _SINE.convert(kind=np.polynomial.Polynomial).coef


class WavesAtSites(NamedTuple):
    waves: Sequence[Float[Array, "harmonic site"]]  # along each axis

    def spread(self, derivatives: Derivatives, amounts: Float[Array, "derivative site"]) -> Float[Array, "l m n"]:
        """The transpose of `sample`."""
        (first, second, third), sites = self.waves, amounts.shape[-1]
        others = lax.optimization_barrier((second[:, None] * third).reshape(-1, sites))
        weighted = (amounts[:, None] * first).reshape(-1, sites)
        columns = lax.optimization_barrier(jnp.pad(weighted, ((0, -len(weighted) % 8), (0, 0))).T)  # whole SIMD vectors
        parts = (
            lax.optimization_barrier(jnp.matmul(others, columns, precision="highest"))
            .T[: len(weighted)]
            .reshape(-1, *map(len, self.waves))
        )
        terms = []
        for part, orders in zip(parts, derivatives, strict=True):
            for axis, order in enumerate(orders):
                part = _derivative(order, part, axis)
            terms.append(part)
        return sum(terms[1:], terms[0])

    def sample(self, derivatives: Derivatives, function: Float[Array, "l m n"]) -> Float[Array, "derivative site"]:
        def factor(axis: int, order: int) -> Array:
            return lax.optimization_barrier(_derivative(order, self.waves[axis], 0))

        rows = lax.optimization_barrier(jnp.moveaxis(function, 0, -1))
        orders = sorted({orders[0] for orders in derivatives})
        started = {(order,): jnp.matmul(rows, factor(0, order), precision="highest") for order in orders}
        return contracted(derivatives, lax.optimization_barrier(started), factor)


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
        waves = [_cas(_harmonics(size).astype(dtype)[:, None] * centred[axis]) for axis, size in enumerate(self.shape)]
        return WavesAtSites(lax.optimization_barrier(waves))


def contracted(
    derivatives: Derivatives, partial: dict[tuple[int, ...], Array], factor: Callable[[int, int], Array]
) -> Float[Array, "derivative site"]:
    """Finish sampling a function one axis at a time, so that derivatives share what they can.

    `partial` holds the sums over the first axes, by their orders. `factor(axis, order)` is the basis at the sites.
    """
    for axis in range(len(next(iter(partial))), 3):
        values, partial = partial, {}
        for orders in sorted({orders[: axis + 1] for orders in derivatives}):
            terms = list(map(jnp.multiply, values[orders[:-1]], factor(axis, orders[-1])))
            partial[orders] = lax.optimization_barrier(sum(terms[1:], terms[0]))
    return jnp.stack([partial[orders] for orders in derivatives])


def _harmonics(size: int) -> np.ndarray:
    return np.arange(size) - size // 2


def _derivative(order: int, waves: Array, axis: int) -> Array:
    """Of waves whose harmonics run along this axis."""
    if not order:
        return waves
    rates = 2 * np.pi * _harmonics(waves.shape[axis]).reshape(-1, *[1] * (waves.ndim - axis - 1))
    return rates.astype(waves.dtype) * jnp.flip(waves, axis) if order == 1 else -(rates**2).astype(waves.dtype) * waves


def _cas(turns: Array) -> Array:
    x = turns + 0.125
    if x.dtype == jnp.float64:
        return 2**0.5 * jnp.sin(2 * np.pi * x)
    x -= jnp.round(x)
    return x * horner(2**0.5 * _SINE_POWERS, x * x)
