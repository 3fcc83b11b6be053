"""Each embedding as a short polynomial on each piece of the range of distances. That follows even the steep ones
that long trainings leave, and costs a pair the same however many pieces there are.

As in `expansion`, the sum over neighbours is taken of the terms, and the coefficients are applied once per atom. The
polynomials include s(r), so the terms are 1, x, y and z times the powers of the place in a piece.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from numpy.polynomial import chebyshev, polynomial

from waterorder.potentials.deep.expansion import TOLERANCE, Table, closest, factors, slope_squares
from waterorder.potentials.deep.model import DeepModel, Form, Network, Pairs

TERMS = 8  # powers in a piece, which fill one vector of a CPU
CELLS = 2048  # equal steps from zero to the cutoff. Pieces begin and end at those.
_FEWEST_PIECES = 12  # for each embedding, on average. So few cost little, and make a smooth model nearly exact.
_MOST_PIECES = 256  # for one type of centre
_MULTIPLE = 4  # of their number, so that like models share compiled code
# Each end is taken twice, so that the pieces meet with equal slopes. The others are Gauss-Jacobi nodes for such ends.
_NODES = np.array([-1, -0.9999, -0.6947, -0.2506, 0.2506, 0.6947, 0.9999, 1])
_INTERPOLATION = np.linalg.inv(polynomial.polyvander(_NODES, TERMS - 1))
_CHECKS = chebyshev.chebpts2(4 * TERMS)


class PiecewiseModel(eqx.Module):
    """A model whose embeddings are tables, with terms that run through the pieces. It holds down to `closest`."""

    form: Form = eqx.field(static=True)
    # By centre, neighbour and cell: the piece's number, and the slope and offset that take r to -1 to 1 in it.
    lookup: Float[Any, "type type cell 3"]
    tables: tuple[Table, ...]
    fittings: Network

    def environment(self, centre: int, pairs: Sequence[Pairs]) -> Float[Array, "centre 4 channel"]:
        """For a GPU. A CPU takes the same sums in `loops`."""
        table, count = self.tables[centre], len(pairs[0][0])
        sums = jnp.zeros((count, len(table.radial) // TERMS, 4, TERMS), table.radial.dtype)
        for (x, y, z), lookup in zip(pairs, self.lookup[centre], strict=True):
            distance = jnp.sqrt(x * x + y * y + z * z)
            cells = (distance * (CELLS / self.form.cutoff)).astype(jnp.int32).clip(0, CELLS - 1)
            piece, slope, offset = lookup.T[:, cells]
            inside = distance < self.form.cutoff
            place = jnp.where(inside, slope * distance + offset, 0)
            powers = jnp.stack([place**power for power in range(TERMS)], axis=-1)
            columns = jnp.stack([jnp.ones_like(x), x, y, z], axis=-1) * inside[..., None]
            rows = jnp.arange(count)[:, None], piece.astype(jnp.int32)
            sums = sums.at[rows].add(columns[..., None] * powers[..., None, :])
        sums = sums.swapaxes(1, 2).reshape(count, 4, -1)
        return table.applied(sums[:, 0], sums[:, 1:])


class _Piece(NamedTuple):
    error: float  # the sum of squares, as `slope_squares` has it
    size: float  # the same of the function itself
    neighbour: int
    low: int  # in cells
    high: int
    coefficients: Float[np.ndarray, "2 term channel"]  # radial and angular


def in_pieces(model: DeepModel) -> PiecewiseModel | None:
    """A float64 model in as few pieces as stand in for it, or None if it is too rough."""
    types, tables = range(len(model.mean)), []
    lookup = np.zeros((len(types), len(types), CELLS, 3))
    for centre in types:
        if not (pieces := _pieces(model, centre)):
            return None
        for number, (_, _, neighbour, low, high, _) in reversed([*enumerate(pieces)]):  # the first reaches down to zero
            entry = number, 2 * CELLS / model.form.cutoff / (high - low), (low + high) / (low - high)
            lookup[centre, neighbour, :high] = entry
        radial, angular = np.concatenate([piece.coefficients for piece in pieces], axis=1)
        empty = [factors(model, centre, neighbour, np.ones(1), np)[2] for neighbour in types]
        tables.append(Table(radial, angular, np.dot(model.form.sel, empty), ()))
    return PiecewiseModel(model.form, lookup, tuple(tables), model.fittings)


def _pieces(model: DeepModel, centre: int) -> list[_Piece]:
    """Halve the worst piece until each embedding is good enough."""
    form = model.form
    starts = (closest(form.elements)[centre] * CELLS / form.cutoff).astype(int)
    pieces = [_fitted(model, centre, neighbour, start, CELLS) for neighbour, start in enumerate(starts)]
    while len(pieces) <= _MOST_PIECES:
        errors, sizes, neighbours, *_ = map(np.array, zip(*(piece[:3] for piece in pieces), strict=True))
        shares = errors / np.bincount(neighbours, sizes).clip(1e-300)[neighbours]
        is_enough = len(pieces) >= _FEWEST_PIECES * len(starts) and not len(pieces) % _MULTIPLE
        if is_enough and np.bincount(neighbours, shares).max() < TOLERANCE**2:
            return pieces
        _, _, neighbour, low, high, _ = pieces[worst := shares.argmax()]
        if (middle := (low + high) // 2) == low:
            break
        pieces[worst : worst + 1] = (
            _fitted(model, centre, neighbour, *ends) for ends in ((low, middle), (middle, high))
        )
    return []


def _fitted(model: DeepModel, centre: int, neighbour: int, low: int, high: int) -> _Piece:
    distances = (low + (high - low) * (np.append(_NODES, _CHECKS) + 1) / 2) * model.form.cutoff / CELLS
    weights = model.form.weight(distances).clip(1e-30)
    lengths = np.stack([np.ones_like(distances), distances])[..., None]  # of the first column, and of the three others
    exact = np.stack(factors(model, centre, neighbour, weights, np)[:2]) * weights[:, None]
    coefficients = _INTERPOLATION @ (exact / lengths)[:, :TERMS]
    errors = polynomial.polyvander(_CHECKS, TERMS - 1) @ coefficients * lengths[:, TERMS:] - exact[:, TERMS:]
    error, size = (slope_squares(distances[TERMS:], each) for each in (errors, exact[:, TERMS:]))
    return _Piece(error, size, neighbour, low, high, coefficients)
