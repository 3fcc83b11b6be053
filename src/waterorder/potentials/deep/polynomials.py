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


def sums(size: int, x: Column, columns: list[Column]) -> Float[Array, "centre column term"]:
    """Each column times each term, summed over the slots."""
    once = jax.lax.optimization_barrier  # or XLA computes a factor anew for every product that it enters
    factors, left = once(_factors(once(x), size, jnp)), once(jnp.stack(columns, axis=1))
    if size > 32:  # one digit goes with the columns, which shrinks the two sides together
        left = _product(left, factors.pop(0))
    return jnp.einsum("ncs,nks->nck", left, reduce(_product, factors)).reshape(len(x), len(columns), size)


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def moments(size: int, x: Column, columns: list[Column]) -> Float[Array, "centre column term"]:
    """`sums`, with a cheap derivative: that of a polynomial lies in the same basis."""
    return sums(size, x, columns)


@moments.defjvp
def _change(size: int, primals: Any, tangents: Any) -> tuple[Array, Array]:
    (x, columns), (dx, changes) = primals, tangents
    through_x = sums(size, x, [column * dx for column in columns]) @ _derivative(size).astype(x.dtype)
    return sums(size, x, columns), sums(size, x, changes) + through_x
