"""The embedding networks as polynomials, so that no network is run on a pair.

An embedding is a function of s alone. With it expanded in a fixed basis, the sum over neighbours can be taken of the
basis, and the coefficients applied once per atom.
"""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from numpy.polynomial import chebyshev

from waterorder.potentials.deep.model import Column, DeepModel, Form, Network, Pairs, forward

KNEE = 0.2  # the share of the largest s up to which the basis resolves s evenly; beyond, it resolves r
SIZES = (12, 16, 20, 24, 32, 40, 48, 64, 96)
TOLERANCE = 1e-4  # of the slopes of the radial functions, relative to their size


def closest(elements: Sequence[str]) -> Float[np.ndarray, "type type"]:
    """The shortest distances that the expansion covers, in Å: well inside any bond."""
    hydrogen = np.array([element == "H" for element in elements])
    return np.where(hydrogen[:, None] | hydrogen, 0.5, 1.0)


def largest_weights(form: Form) -> Float[np.ndarray, "type type"]:
    return form.weight(closest(form.elements))


def to_unit(share: Any) -> Any:
    """Map s, as a share of its largest value, onto the polynomials' interval from -1 to 1."""
    return 2 * (1 + KNEE) * share / (share + KNEE) - 1


def from_unit(x: Any) -> Any:
    return KNEE * (x + 1) / (2 * (1 + KNEE) - (x + 1))


def nodes(count: int) -> np.ndarray:
    return chebyshev.chebpts1(count)


def basis(x: Any, size: int, xp: Any = jnp) -> Any:
    """Products T₄ₚ(x) T_q(x) with q < 4, along a new axis before the last.

    They span what T₀ ... T_{size-1} span. XLA would repeat the plain recurrence for every term.
    """
    second = 2 * x * x - 1
    fourth = 2 * second * second - 1
    outer = [xp.ones_like(x), fourth]
    while 4 * len(outer) < size:
        outer.append(2 * fourth * outer[-1] - outer[-2])
    inner = xp.stack([xp.ones_like(x), x, second, x * (2 * second - 1)], axis=-2)
    products = xp.stack(outer, axis=-2)[..., :, None, :] * inner[..., None, :, :]
    return products.reshape(*x.shape[:-1], size, x.shape[-1])


@cache
def projection(size: int) -> Float[np.ndarray, "term node"]:
    """From a function's values on twice as many nodes to its least-squares coefficients."""
    return np.linalg.pinv(basis(nodes(2 * size), size, np).T)


@cache
def _derivative(size: int) -> Float[np.ndarray, "term term"]:
    """Column k holds the coefficients of the derivative of term k."""
    to_terms = projection(size) @ chebyshev.chebvander(nodes(2 * size), size - 1)
    return to_terms[:, :-1] @ chebyshev.chebder(np.linalg.inv(to_terms))


def moments(size: int, x: Any, columns: list[Any], xp: Any = jnp) -> Float[Array, "centre column term"]:
    """Each column times each term, summed over the slots."""
    return xp.einsum("ncs,nks->nck", xp.stack(columns, axis=1), basis(x, size, xp))


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _moments(size: int, x: Column, columns: list[Column]) -> Array:
    return moments(size, x, columns)


@_moments.defjvp
def _moments_change(size: int, primals: Any, tangents: Any) -> tuple[Array, Array]:
    # A polynomial's derivative lies in the same basis, so the basis itself is never differentiated.
    (x, columns), (dx, changes) = primals, tangents
    through_x = moments(size, x, [column * dx for column in columns]) @ _derivative(size).astype(x.dtype)
    return moments(size, x, columns), moments(size, x, changes) + through_x


class ExpandedModel(eqx.Module):
    """A model whose embeddings are tables of coefficients. It holds for pairs no nearer than `closest`."""

    form: Form = eqx.field(static=True)
    radial: Float[Array, "type type term channel"]  # for the column s
    angular: Float[Array, "type type term channel"]  # for the three other columns
    background: Float[Array, "type channel"]  # the first column with every slot empty
    fittings: Network

    def environment(self, centre: int, pairs: Sequence[Pairs]) -> Float[Array, "centre 4 channel"]:
        _, _, size, channels = self.radial.shape
        blocks = []
        for block, largest in zip(pairs, largest_weights(self.form)[centre].tolist(), strict=True):
            columns = self.form.columns(block)
            blocks.append(_moments(size, to_unit(columns[0] / largest), columns))
        sums = jnp.concatenate(blocks, axis=-1)
        radial = sums[:, 0] @ self.radial[centre].reshape(-1, channels) + self.background[centre]
        angular = sums[:, 1:] @ self.angular[centre].reshape(-1, channels)
        return jnp.concatenate([radial[:, None], angular], axis=1)


def _factors(model: DeepModel, x: np.ndarray, xp: Any) -> tuple[Any, Any, Any]:
    """What a neighbour at each x adds to the first and the other columns, per unit of s; and an empty slot's term."""
    weights = (largest_weights(model.form)[..., None] * from_unit(np.append(x, -1)))[..., None].astype(model.mean.dtype)
    mean, radial, angular = (array[:, None, None, None] for array in (model.mean, *model.spread.T))
    inputs = (weights - mean) / radial
    outputs = forward(model.embeddings, inputs, xp) / sum(model.form.sel)
    first = outputs * inputs
    return (first[:, :, :-1] - first[:, :, -1:]) / weights[:, :, :-1], outputs[:, :, :-1] / angular, first[:, :, -1]


def expand(model: DeepModel, size: int, xp: Any = jnp) -> ExpandedModel:
    """Tabulate a model with `size` terms, differentiably if `xp` is JAX's NumPy."""
    radial, angular, empty = _factors(model, nodes(2 * size), xp)
    fit = projection(size).astype(radial.dtype)
    background = xp.einsum("b,abm->am", np.array(model.form.sel, radial.dtype), empty)
    return ExpandedModel(model.form, fit @ radial, fit @ angular, background, model.fittings)


def expansion_errors(model: DeepModel) -> Iterator[tuple[int, float]]:
    """For each size, the rms error of the slopes d/dr of a float64 model's radial functions, relative to their rms."""
    form, x = model.form, nodes(300)
    grid = np.linspace(form.cutoff, closest(form.elements).min(), 4000)
    weights = largest_weights(form)[..., None] * from_unit(x)
    steps = -np.diff(np.interp(weights, form.weight(grid), grid))

    def slopes(factors: np.ndarray) -> float:
        return float(np.sum(np.diff(factors * weights[..., None], axis=-2) ** 2 / steps[..., None]))

    exact = np.stack(_factors(model, x, np)[:2])
    scale = max(slopes(exact), 1e-300)
    for size in SIZES:
        expanded = expand(model, size, np)
        yield (
            size,
            np.sqrt(slopes(basis(x, size, np).T @ np.stack([expanded.radial, expanded.angular]) - exact) / scale),
        )


def terms_needed(model: DeepModel) -> int | None:
    """The smallest expansion that stands in for a float64 model, or None if its networks are too rough for any."""
    return next((size for size, error in expansion_errors(model) if error < TOLERANCE), None)


def single_precision(model: DeepModel, nearest: Float[np.ndarray, "type type"]) -> DeepModel | ExpandedModel:
    """A float64 model in float32: expanded, unless that would not hold for atoms as near to each other as these."""
    size = terms_needed(model) if (nearest > closest(model.form.elements)).all() else None
    kernel = model if size is None else expand(model, size, np)
    return jax.device_put(jax.tree.map(lambda array: np.asarray(array, np.float32), kernel))
