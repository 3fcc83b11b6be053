"""The static structure factor of the oxygens, S(k) = ⟨|Σ exp(i k·r)|²⟩ / N, over the cell's own wave vectors.

Unlike a transform of g(r), it has no ripples from a cut-off, and reaches the longest wave that the cell holds.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np

from waterorder.core.loops import kernel
from waterorder.core.series import Sums
from waterorder.observables.blocks import Evidence, Samples, Variables
from waterorder.observables.moment import Moment
from waterorder.observables.motion import lattice_of

CURVES = ("s_oo", "s_oo_ld", "s_oo_hd")
WIDTH = 0.05  # 1/Å, of a bin
BINS = 160
_ORDERS = 12  # drawn along each direction of an axis in each frame
_CLOSEST = 200.0  # fs between the frames that are used: closer ones add little


class Waves:
    """Sums over bins of |k|. Each frame takes every long wave and a weighted random sample of the shorter ones."""

    def __init__(self) -> None:
        self._sums, self._random, self._waited = Sums(), np.random.default_rng(0), np.inf
        self._tick = self._volume = 0.0

    def add(self, moment: Moment) -> None:
        elapsed, self._tick = (moment.tick - self._tick) * (moment.stretch.spacing or 0), moment.tick
        self._waited += elapsed if elapsed > 0 else np.inf
        if moment.cell is None or self._waited < 0.999 * _CLOSEST:
            return
        self._waited, (cell, inverse, _, volume) = 0.0, lattice_of(moment.cell)
        highest = (BINS * WIDTH * np.linalg.norm(cell, axis=1) / (2 * np.pi)).astype(int)
        starts, widths, weight = _ranges(tuple(highest))
        orders = [
            start + (self._random.random(len(start)) * width).astype(int)
            for start, width in zip(starts, widths, strict=True)
        ]
        first, second, third = np.ix_(*orders)
        metric = (2 * np.pi) ** 2 * inverse.T @ inverse
        lengths = np.sqrt(
            (metric[0, 0] * first**2 + 2 * metric[0, 1] * first * second + metric[1, 1] * second**2)
            + third * (2 * metric[0, 2] * first + 2 * metric[1, 2] * second + metric[2, 2] * third)
        ).ravel()
        self._volume = self._volume or volume  # a wave stays in its bin while the cell breathes
        bins = np.minimum(lengths * (np.cbrt(volume / self._volume) / WIDTH), BINS).astype(int)

        def binned(values: np.ndarray | float) -> np.ndarray:
            return np.bincount(bins, weight * values, BINS + 1)[:BINS]

        fractions, kind = moment.molecules[:, 0] @ inverse % 1, moment.low_density
        groups = [fractions] if kind is None else [fractions[kind == 1], fractions[kind != 1]]
        amplitudes = [_amplitudes(group, orders) for group in groups]
        if kind is not None:
            groups, amplitudes = [fractions, *groups], [amplitudes[0] + amplitudes[1], *amplitudes]
        count = binned(1.0)
        powers = [
            (binned(each[0] ** 2 + each[1] ** 2), len(group) * count)
            for each, group in zip(amplitudes, groups, strict=True)
        ]
        row = np.zeros((1 + len(CURVES), 2, BINS))
        row[: 1 + len(powers)] = (binned(lengths), count), *powers
        self._sums.add(row)

    def samples(self) -> Samples:
        return {"waves": np.array(self._sums.rows)} if self._sums.rows else {}


@cache
def _ranges(highest: tuple[int, ...]) -> tuple[list[np.ndarray], list[np.ndarray], np.ndarray]:
    """The ever wider ranges of orders along each axis, and how many waves a draw from each combination stands for.

    Since k and -k give the same, the first axis needs only one direction, and its order zero counts half.
    """
    starts, widths, ranks = [], [], np.arange(_ORDERS + 1)
    for axis, most in enumerate(highest):
        ends = np.unique(np.maximum(ranks, most * (ranks / _ORDERS) ** 3).astype(int).clip(max=most))
        edges = np.append(-ends[::-1] if axis else 0, ends + 1)
        starts.append(edges[:-1])
        widths.append(np.diff(edges))
    weights = np.einsum("i,j,k->ijk", np.where(starts[0] == 0, 0.5, widths[0]), *widths[1:])
    weights[0, len(starts[1]) // 2, len(starts[2]) // 2] = 0  # k = 0
    return starts, widths, weights.ravel()


def _amplitudes(fractions: np.ndarray, orders: list[np.ndarray]) -> np.ndarray:
    """Σ exp(i k·r) for every combination of the orders: its real and its imaginary part."""
    turns = 2 * np.pi * fractions.T.astype(np.float32)
    angles = (np.outer(turn, order.astype(np.float32)) for order, turn in zip(orders, turns, strict=True))
    total = np.zeros((2, len(orders[0]), len(orders[1]) * len(orders[2])), np.float32)
    _sum_waves(*(np.array([np.cos(angle), np.sin(angle)]) for angle in angles), total)
    return total.reshape(2, -1)


@kernel
def _sum_waves(x: np.ndarray, y: np.ndarray, z: np.ndarray, total: np.ndarray) -> None:
    """A wave is the product of one along each axis, which are given over (part, molecule, order)."""
    real, imaginary, inner = np.empty_like(total[0, 0]), np.empty_like(total[0, 0]), z.shape[2]
    for i in range(x.shape[1]):
        z_real, z_imaginary = z[0, i], z[1, i]
        for second in range(y.shape[2]):
            a, b = y[0, i, second], y[1, i, second]
            first_part, second_part = real[second * inner :], imaginary[second * inner :]
            for j in range(inner):
                first_part[j], second_part[j] = a * z_real[j] - b * z_imaginary[j], a * z_imaginary[j] + b * z_real[j]
        for first in range(x.shape[2]):
            a, b, sum_real, sum_imaginary = x[0, i, first], x[1, i, first], total[0, first], total[1, first]
            for j in range(len(real)):
                sum_real[j] += a * real[j] - b * imaginary[j]
                sum_imaginary[j] += a * imaginary[j] + b * real[j]


def structure_factors(evidence: Evidence) -> Iterator[Variables]:
    """S(k) at the mean |k| of each bin that holds a wave vector. That of a kind is per molecule of the kind."""
    rows = evidence.samples["waves"]
    rows = rows[..., rows[:, 0, 1].sum(axis=0) > 0]
    lengths, counts = rows[:, 0].sum(axis=0)
    yield {"k": ("k", lengths / counts, {"units": "1/angstrom"})}
    for row, name in enumerate(CURVES, 1):
        if rows[:, row].any():
            found = evidence.estimate("waves", lambda total: total[0] / total[1], rows[:, row])
            yield evidence.variables(name, found, "1", "k")
