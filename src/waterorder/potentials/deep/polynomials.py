"""A polynomial basis on the interval from -1 to 1 whose sums over neighbours are small matrix products.

Term k is a product of Chebyshev polynomials, one for each digit of k in base four: for k = 27, T₁₆ T₈ T₃. The first
k terms span what T₀ ... T_{k-1} span, but need neither a long recurrence nor all to be stored.
"""

from functools import cache, partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from numpy.polynomial import chebyshev

from waterorder.potentials.deep.model import Column

SIZES = (16, 20, 24, 32, 48, 64, 80, 96, 128, 192, 256, 384, 512)  # each is at most 8 times a power of four
_UNROLLED = 32  # up to so many terms, a polynomial is written out


def _factors(x: Any, size: int, xp: Any) -> list[Any]:
    """The polynomials of each digit, highest first, along a new axis before the last. The highest may reach 7."""
    terms = [xp.ones_like(x), x]
    while len(terms) < (size if size <= 8 else 5):
        terms.append(2 * x * terms[-1] - terms[-2])
    if size <= 8:
        return [xp.stack(terms, axis=-2)]
    return [*_factors(terms[4], size // 4, xp), xp.stack(terms[:4], axis=-2)]


def _product(high: Any, low: Any) -> Any:
    return (high[..., :, None, :] * low[..., None, :, :]).reshape(*low.shape[:-2], -1, low.shape[-1])


def basis(x: np.ndarray, size: int) -> Float[np.ndarray, "... point term"]:
    return reduce(_product, _factors(x, size, np)).mT


def nodes(size: int) -> np.ndarray:
    return chebyshev.chebpts1(size)


@cache
def interpolation(size: int) -> Float[np.ndarray, "term node"]:
    """From a function's values on the nodes to its coefficients."""
    return np.linalg.inv(basis(nodes(size), size))


@cache
def from_chebyshev(size: int) -> Float[np.ndarray, "term order"]:
    return interpolation(size) @ chebyshev.chebvander(nodes(size), size - 1)


@cache
def _derivative(size: int) -> Float[np.ndarray, "term term"]:
    """Column k holds the coefficients of the derivative of term k."""
    return from_chebyshev(size)[:, :-1] @ chebyshev.chebder(np.linalg.inv(from_chebyshev(size)))


def sums(size: int, x: Column, columns: Float[Array, "centre column slot"]) -> Float[Array, "centre column term"]:
    """Each column times each term, summed over the slots."""
    once = jax.lax.optimization_barrier  # or XLA computes a factor anew for every product that it enters
    factors, left = once(_factors(once(x), size, jnp)), once(columns)
    if size > 32:  # one digit goes with the columns, which shrinks the two sides together
        left = _product(left, factors.pop(0))
    return jnp.einsum("nks,ncs->nck", reduce(_product, factors), left).reshape(len(x), -1, size)


def values(size: int, x: Column, coefficients: Float[Array, "centre row term"]) -> Float[Array, "centre row slot"]:
    """The transpose of `sums`: polynomials of each centre, at each of its slots."""
    factors = jax.lax.optimization_barrier(_factors(jax.lax.optimization_barrier(x), size, jnp))
    if size <= _UNROLLED:
        parts = [coefficients[..., term, None] for term in range(size)]
    else:
        high = factors.pop(0)
        table = jnp.einsum(
            "nrk,nks->nrs", coefficients.reshape(len(x), -1, size // high.shape[1]), reduce(_product, factors)
        )
        table = table.reshape(len(x), -1, high.shape[1], x.shape[1])
        parts, factors = [table[:, :, digit] for digit in range(high.shape[1])], [high]
    for factor in reversed(factors):
        base = factor.shape[1]
        parts = [
            sum((parts[first + digit] * factor[:, digit, None] for digit in range(1, base)), parts[first])
            for first in range(0, len(parts), base)
        ]
    return jax.lax.optimization_barrier(parts[0])


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def moments(size: int, x: Column, columns: list[Column]) -> Float[Array, "centre column term"]:
    """`sums`, with a cheap gradient: the derivative of a polynomial lies in the same basis."""
    return sums(size, x, jnp.stack(columns, axis=1))


def _pull(size: int, saved: Any, slopes: Array) -> tuple[Any, list[Column]]:
    x, columns = saved
    both = _values(size, x, jnp.concatenate([slopes, slopes @ _derivative(size).T.astype(x.dtype)], axis=1))
    through_x = sum(column * both[:, len(columns) + place] for place, column in enumerate(columns))
    return through_x, [both[:, place] for place in range(len(columns))]


def _push(size: int, x: Column, change: Array) -> tuple[Column, Array]:
    """For training, which never moves an atom. Whoever does gets no number, rather than a wrong one."""
    return x * jnp.nan, sums(size, x, change)


_values = jax.custom_vjp(values, nondiff_argnums=(0,))
_values.defvjp(lambda size, x, coefficients: (values(size, x, coefficients), x), _push)
moments.defvjp(lambda size, x, columns: (moments(size, x, columns), (x, columns)), _pull)
