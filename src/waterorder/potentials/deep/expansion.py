"""The embedding networks as polynomials, so that no network is run on a pair.

An embedding is a function of s alone. With it expanded in a fixed basis, the sum over neighbours can be taken of the
basis, and the coefficients applied once per atom. Each pair of types gets as many terms as its network needs.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from waterorder.potentials.deep.model import DeepModel, Form, Network, Pairs, forward, select
from waterorder.potentials.deep.polynomials import SIZES, basis, interpolation, moments, nodes

TOLERANCE = 3e-4  # of `expansion_error`: about 0.2 meV/Å in the forces

Sizes = tuple[tuple[int, ...], ...]  # by centre, then neighbour


def closest(elements: Sequence[str]) -> Float[np.ndarray, "type type"]:
    """The shortest distances that the expansion covers, in Å: well inside any bond."""
    hydrogen = np.array([element == "H" for element in elements])
    return np.where(hydrogen[:, None] | hydrogen, 0.5, 1.0)


class Domain(NamedTuple):
    """The range of s that the polynomials cover for each pair of types, and how it maps onto theirs."""

    largest: tuple[tuple[float, ...], ...]
    knee: float  # the share of the largest s up to which the basis resolves s evenly; beyond, it resolves r

    @classmethod
    def of(cls, form: Form, nearest: np.ndarray | None = None, knee: float = 0.2) -> "Domain":
        """For pairs down to these distances, or to `closest`."""
        weights = form.weight(closest(form.elements) if nearest is None else nearest)
        return cls(tuple(map(tuple, weights.tolist())), knee)

    def to_unit(self, centre: int, neighbour: int, weight: Any) -> Any:
        """From s to the interval from -1 to 1."""
        return 2 * (1 + self.knee) * weight / (weight + self.knee * self.largest[centre][neighbour]) - 1

    def shares(self, x: np.ndarray) -> np.ndarray:
        """From that interval to s, as a share of the largest."""
        return self.knee * (x + 1) / (2 * (1 + self.knee) - (x + 1))

    def weights(self, centre: int, neighbour: int, x: np.ndarray) -> np.ndarray:
        return self.largest[centre][neighbour] * self.shares(x)


class Table(eqx.Module):
    """The coefficients for one type of centre. Terms run through the types of neighbour."""

    radial: Float[Any, "term channel"]  # for the column s
    angular: Float[Any, "term channel"]  # for the three other columns
    background: Float[Any, " channel"]  # the first column with every slot empty
    sizes: tuple[int, ...] = eqx.field(static=True)

    def applied(self, first: Float[Array, "centre term"], others: Float[Array, "centre 3 term"]) -> Array:
        """From the sums of the terms to the four columns of each channel."""
        return jnp.concatenate([(first @ self.radial + self.background)[:, None], others @ self.angular], axis=1)


class ExpandedModel(eqx.Module):
    """A model whose embeddings are tables. It holds only within its domain."""

    form: Form = eqx.field(static=True)
    domain: Domain = eqx.field(static=True)
    tables: tuple[Table, ...]
    fittings: Network

    def environment(self, centre: int, pairs: Sequence[Pairs]) -> Float[Array, "centre 4 channel"]:
        table, blocks = self.tables[centre], []
        for neighbour, (block, size) in enumerate(zip(pairs, table.sizes, strict=True)):
            columns = self.form.columns(block)
            blocks.append(moments(size, self.domain.to_unit(centre, neighbour, columns[0]), columns))
        sums = jnp.concatenate(blocks, axis=-1)
        return table.applied(sums[:, 0], sums[:, 1:])


def factors(model: DeepModel, centre: int, neighbour: int, weights: np.ndarray, xp: Any) -> tuple[Any, Any, Any]:
    """What a neighbour at each s adds to the first and the other columns, per unit of s; and an empty slot's term."""
    weights, (radial, angular) = np.append(weights, 0)[:, None].astype(model.mean.dtype), model.spread[centre]
    inputs = (weights - model.mean[centre]) / radial
    outputs = forward(select(model.embeddings, centre, neighbour), inputs, xp) / sum(model.form.sel)
    first = outputs * inputs
    return (first[:-1] - first[-1]) / weights[:-1], outputs[:-1] / angular, first[-1]


def expand(model: DeepModel, domain: Domain, sizes: Sizes, xp: Any = jnp) -> ExpandedModel:
    """Tabulate a model, differentiably if `xp` is JAX's NumPy."""
    tables = []
    for centre, row in enumerate(sizes):
        radials, angulars, background = [], [], 0
        for neighbour, size in enumerate(row):
            radial, angular, empty = factors(
                model, centre, neighbour, domain.weights(centre, neighbour, nodes(size)), xp
            )
            radials.append(interpolation(size).astype(radial.dtype) @ radial)
            angulars.append(interpolation(size).astype(radial.dtype) @ angular)
            background += model.form.sel[neighbour] * empty
        tables.append(Table(xp.concatenate(radials), xp.concatenate(angulars), background, row))
    return ExpandedModel(model.form, domain, tuple(tables), model.fittings)


def slope_squares(distances: np.ndarray, values: Float[np.ndarray, "2 point channel"]) -> float:
    """The squared slopes along r of the radial and angular functions, integrated over the sphere."""
    changes = np.diff(values, axis=1) ** 2
    return float(changes.sum(axis=(0, 2)) @ (distances[1:] ** 2 / abs(np.diff(distances)).clip(1e-12)))


def expansion_error(model: DeepModel, domain: Domain, centre: int, neighbour: int, size: int) -> float:
    """The rms error of the slopes of a float64 network's radial functions, relative to their rms, over the sphere."""
    x = nodes(2 * size)
    weights, at_nodes = (domain.weights(centre, neighbour, at) for at in (x, nodes(size)))
    exact, values = (np.stack(factors(model, centre, neighbour, at, np)[:2]) for at in (weights, at_nodes))
    errors = basis(x, size) @ (interpolation(size) @ values) - exact
    grid = np.linspace(model.form.cutoff, 0.1, 4000)
    distances = np.interp(weights, model.form.weight(grid), grid)
    error, whole = (slope_squares(distances, each * weights[:, None]) for each in (errors, exact))
    return np.sqrt(error / max(whole, 1e-300))


def sizes_needed(
    model: DeepModel, domain: Domain, tolerance: float = TOLERANCE, least: Sizes = (), most: int = SIZES[-1]
) -> Sizes | None:
    """The smallest expansion that stands in for a float64 model, or None if a network is too rough for any."""
    sizes = np.array(least or np.zeros((len(model.mean),) * 2, int))
    for (centre, neighbour), start in np.ndenumerate(sizes):
        good = (
            size
            for size in SIZES
            if start <= size <= most and expansion_error(model, domain, centre, neighbour, size) < tolerance
        )
        sizes[centre, neighbour] = next(good, 0)
    return tuple(map(tuple, sizes.tolist())) if sizes.all() else None
