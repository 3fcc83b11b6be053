"""Embeddings too steep for one polynomial, as long trainings leave them: a short one for each piece of the range of s.

As in `expansion`, the sum over neighbours is taken of the terms, and the coefficients are applied once per atom.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from numpy.polynomial import chebyshev, polynomial

from waterorder.potentials.deep.expansion import TOLERANCE, Domain, Table, factors, slope_squares
from waterorder.potentials.deep.model import Column, DeepModel, Form, Network, Pairs

TERMS = 8  # powers in a piece. With the four columns they fill two vectors of a CPU.
MOST_PIECES = 128
_NODES = chebyshev.chebpts2(TERMS)  # they include both ends, so the pieces meet
_INTERPOLATION = np.linalg.inv(polynomial.polyvander(_NODES, TERMS - 1))
_CHECKS = chebyshev.chebpts2(4 * TERMS)


class PiecewiseModel(eqx.Module):
    """A model whose embeddings are tables, with terms that run through the pieces. It holds within `Domain.of`."""

    form: Form = eqx.field(static=True)
    edges: tuple[tuple[Float[Any, " edge"], ...], ...]  # in s, by centre, then neighbour
    tables: tuple[Table, ...]
    fittings: Network

    def environment(self, centre: int, pairs: Sequence[Pairs]) -> Float[Array, "centre 4 channel"]:
        sums = [
            moments(edges, self.form.columns(block)) for block, edges in zip(pairs, self.edges[centre], strict=True)
        ]
        return self.tables[centre].applied(jnp.concatenate(sums, axis=-1))


class _Piece(NamedTuple):
    error: float  # the sum of squares, as `slope_squares` has it
    size: float  # the same of the function itself
    low: float
    high: float
    coefficients: Float[np.ndarray, "2 term channel"]  # radial and angular


def in_pieces(model: DeepModel, domain: Domain) -> PiecewiseModel | None:
    """A float64 model in as few pieces as stand in for it, or None if it is too rough."""
    edges, tables = [], []
    for centre in range(len(model.mean)):
        rows = [_pieces(model, centre, neighbour, top) for neighbour, top in enumerate(domain.largest[centre])]
        if not all(rows):
            return None
        edges.append(tuple(np.array([0, *(piece.high for piece in row)]) for row in rows))
        radial, angular = np.concatenate([piece.coefficients for row in rows for piece in row], axis=1)
        empty = [factors(model, centre, neighbour, np.ones(1), np)[2] for neighbour in range(len(rows))]
        tables.append(Table(radial, angular, np.dot(model.form.sel, empty), tuple(TERMS * len(row) for row in rows)))
    return PiecewiseModel(model.form, tuple(edges), tuple(tables), model.fittings)


def _pieces(model: DeepModel, centre: int, neighbour: int, largest: float) -> list[_Piece]:
    """Halve the worst piece until the whole is good enough."""

    def fitted(low: float, high: float) -> _Piece:
        at_nodes, weights = ((low + (high - low) * (x + 1) / 2).clip(1e-7) for x in (_NODES, _CHECKS))
        values, exact = (np.stack(factors(model, centre, neighbour, at, np)[:2]) for at in (at_nodes, weights))
        errors = polynomial.polyvander(_CHECKS, TERMS - 1) @ (coefficients := _INTERPOLATION @ values) - exact
        error, size = (slope_squares(model.form, weights, each) for each in (errors, exact))
        return _Piece(error, size, low, high, coefficients)

    pieces = [fitted(0, largest)]
    while sum(piece.error for piece in pieces) > TOLERANCE**2 * sum(piece.size for piece in pieces):
        if len(pieces) == MOST_PIECES:
            return []
        place = max(range(len(pieces)), key=lambda place: pieces[place].error)
        low, high = pieces[place].low, pieces[place].high
        pieces[place : place + 1] = fitted(low, (low + high) / 2), fitted((low + high) / 2, high)
    return pieces


def _located(edges: Array, weight: Column) -> tuple[Array, Column, Column]:
    """For each slot: its row among (centre, piece), its place in the piece from -1 to 1, and the slope of that in s."""
    piece = sum((weight > edge).astype(jnp.int32) for edge in edges[1:-1]) + jnp.zeros(weight.shape, jnp.int32)
    low, high = (
        ends.at[piece].get(mode="promise_in_bounds", wrap_negative_indices=False) for ends in (edges, edges[1:])
    )
    row = piece + (len(edges) - 1) * jnp.arange(len(weight), dtype=jnp.int32)[:, None]
    return jax.lax.optimization_barrier((row, (2 * weight - low - high) / (high - low), 2 / (high - low)))


@jax.custom_vjp
def moments(edges: Array, columns: list[Column]) -> Float[Array, "centre column term"]:
    """Each column times each power, summed over the slots that lie in each piece."""
    return _forward(edges, columns)[0]


def _forward(edges: Array, columns: list[Column]) -> tuple[Array, Any]:
    columns = jax.lax.optimization_barrier(columns)
    row, t, slope = _located(edges, columns[0])
    lanes, square = np.arange(4 * TERMS), (t * t)[..., None]
    terms = sum(jnp.where(lanes // TERMS == place, column[..., None], 0) for place, column in enumerate(columns))
    for bit, power in enumerate((t[..., None], square, square * square)):
        terms = terms * jnp.where(lanes >> bit & 1, power, 1)
    sums = jnp.zeros((len(t) * (len(edges) - 1), len(lanes)), t.dtype)
    sums = sums.at[row].add(terms, mode="promise_in_bounds", wrap_negative_indices=False)
    return sums.reshape(len(t), -1, 4, TERMS).swapaxes(1, 2).reshape(len(t), 4, -1), (row, t, slope, columns)


def _backward(saved: Any, change: Array) -> tuple[None, list[Column]]:
    row, t, slope, columns = saved
    flat = jax.lax.optimization_barrier(change.reshape(len(t), 4, -1, TERMS).swapaxes(1, 2).ravel())
    values, through_t = [], 0
    for place, column in enumerate(columns):
        value = derivative = jnp.zeros_like(t)
        for power in reversed(range(TERMS)):
            index = row * (4 * TERMS) + (place * TERMS + power)
            coefficient = flat.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)
            value, derivative = value * t + coefficient, derivative * t + value
        values.append(value)
        through_t += column * derivative
    return None, jax.lax.optimization_barrier([values[0] + slope * through_t, *values[1:]])


moments.defvjp(_forward, _backward)
