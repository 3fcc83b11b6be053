"""Means, drifts and memory of quantities that are correlated in time. NaN marks what is left out.

Every error in the package comes from `of_sums`: a jackknife over blocks of several correlation times, widened
so that `COVERAGE` errors span 95% however few the blocks are. A run too short for such blocks gets none.
"""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy  # which loads its parts when they are used

COVERAGE = 2.0  # errors to each side of a value that span its 95% interval
_PIECES = 64  # of a run, between which memory is measured. Averaging in them uncovers slow motion under fast noise.
_BLOCK_TIMES = 3  # correlation times in a block, at least
_UNDERRATED = 2.5  # a margin on a series' own correlation time, which it underrates when short, if no other is known
_COLLECTIVE = 3.5  # in water, about how much longer the mean over molecules remembers than each molecule does
_FEWEST_BLOCKS, _MOST_BLOCKS = 4, 6  # more would trust the measured time to include every slow, weak motion
_FEWEST_ROWS = 12  # fewer cannot show their own memory
_FEWEST_RUNS = 3  # whose scatter is an error, however short they are
_MOST_ROWS = 128


class Measured(NamedTuple):
    value: Any
    error: Any  # one standard error, with the allowance for few blocks; NaN if the run is too short
    needed: float  # how many times its present length the run must at least have for an error
    spread: Any  # the plain standard deviation between eighths of the run
    blocks: int

    @property
    def p_value(self) -> Any:
        """The chance that noise alone takes the value this far from zero."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return 2 * scipy.special.stdtr(self.blocks - 1, -allowance(self.blocks) * np.abs(self.value) / self.error)


class Sums:
    """Sums of consecutive terms, in rows of `size` terms. The size doubles whenever there are too many rows."""

    def __init__(self) -> None:
        self.rows: list[np.ndarray] = []
        self.size, self._room = 1, 0

    def add(self, term: np.ndarray) -> None:
        if self._room:
            self.rows[-1] = self.rows[-1] + term
            self._room -= 1
            return
        if len(self.rows) == _MOST_ROWS:
            self.rows = [first + second for first, second in zip(self.rows[::2], self.rows[1::2], strict=True)]
            self.size *= 2
        self.rows.append(term)
        self._room = self.size - 1


def of_sums(
    function: Callable[[np.ndarray], Any], rows: np.ndarray, memory: float = 0, runs: np.ndarray | None = None
) -> Measured:
    """A function of the sum of rows over (time, ...). If it gives an array, all elements share one set of blocks.

    `memory` is a correlation time, in rows, that is known from elsewhere and that a short series might hide. `runs`
    numbers each row's independent run.
    """
    total, runs = rows.sum(axis=0), np.zeros(len(rows)) if runs is None else runs

    def evaluated(sums: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.array([function(each) for each in sums], float)

    def left_out(count: int) -> np.ndarray:
        return evaluated(total - _sums(rows, runs, count))

    def scatter(values: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return np.sqrt((len(values) - 1) * values.var(axis=0))

    value = evaluated(total[None])[0]
    if len(rows) < 2:
        return Measured(value, value * np.nan, np.nan, value * np.nan, 0)
    pieces, eighths = left_out(_PIECES), left_out(8)
    own = _reach(correlation_time(_standardised(pieces))) * len(rows) / len(pieces)
    time = max(_reach(memory), own if memory > 0 else _UNDERRATED * own)
    block, spread = max(_BLOCK_TIMES * time, 1), scatter(eighths) * np.sqrt(len(eighths))
    needed = max(_FEWEST_BLOCKS * block, 0 if memory > 0 else _FEWEST_ROWS) / len(rows)
    if needed > 1 and len(np.unique(runs)) < _FEWEST_RUNS:
        return Measured(value, value * np.nan, needed, spread, 0)
    blocks = left_out(min(int(len(rows) / block), _MOST_BLOCKS) if needed <= 1 else 1)
    # Neighbouring blocks are alike, which hides this share of the variance. Separate runs hide none.
    hidden = time * (len(blocks) + 1) / len(rows) if needed <= 1 else 0
    error = allowance(len(blocks)) * scatter(blocks) / np.sqrt(1 - min(hidden, 0.5))
    # A few blocks can agree by luck. Many short ones cannot, and memory only adds to what they show.
    error = np.maximum(error, scatter(pieces))
    return Measured(value, error, min(needed, 1), spread, len(blocks))


def mean(values: np.ndarray, memory: float = 0, runs: np.ndarray | None = None) -> Measured:
    """The mean of values over (frame, ...). Many series, as one per molecule, show memory that their mean hides."""
    (rows, filled), memory = _by_frame(values), np.fmax(memory, memory_of(values))
    return of_sums(lambda total: total[0] / total[1], rows, memory, None if runs is None else runs[filled])


def trend(values: np.ndarray, memory: float = 0) -> Measured:
    """The change from the first frame to the last, along the least-squares line through values over (frame, ...)."""
    (rows, filled), memory = _by_frame(values), np.fmax(memory, memory_of(values))
    place = filled / max(len(values) - 1, 1) - 0.5

    def slope(total: np.ndarray) -> float:
        (y, n), (xy, x), (_, xx) = total
        return (n * xy - x * y) / (n * xx - x * x)

    return of_sums(slope, rows[:, None] * np.vander(place, 3, increasing=True)[..., None], memory)


def allowance(blocks: int) -> float:
    """By how much Student's t widens the 95% interval of a scatter between so few blocks."""
    return float(scipy.special.stdtrit(blocks - 1, 0.975)) / COVERAGE


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Pearson's coefficient over the places where both are known; NaN if either is constant there."""
    known = np.isfinite(first) & np.isfinite(second)
    first, second = first[known], second[known]
    return float(np.corrcoef(first, second)[0, 1]) if len(first) and np.ptp(first) and np.ptp(second) else np.nan


def correlation_time(values: np.ndarray) -> float:
    """The integral of the autocorrelation up to its first zero, in frames. Twice it separates independent samples.

    Values are over (frame, ...). Several series, such as one per molecule, share their mean and their autocorrelation.
    """
    known = np.isfinite(values)
    if not known.any() or not np.ptp(values[known]):
        return np.nan
    departures = np.where(known, values - values[known].mean(), 0.0)
    power = np.abs(np.fft.rfft(departures.reshape(len(values), -1), 2 * len(values), axis=0)) ** 2
    covariance = np.append(np.fft.irfft(power.sum(axis=1))[: len(values)], 0)
    return float(covariance[: np.argmax(covariance <= 0)].sum() / covariance[0] - 0.5)


def memory_of(values: np.ndarray) -> float:
    """The correlation time in frames of the mean of many series over (frame, ...), judged by that of the single ones.

    They show it far more reliably than their mean does. It is zero for a single series.
    """
    values = values.reshape(len(values), -1 if len(values) else 0)
    known = np.isfinite(values)
    filled = known.any(axis=1)
    if values.shape[1] < 2 or filled.sum() < 2:
        return 0.0
    departures = np.where(known, values - values[known].mean(dtype=float), 0)[filled]
    pieces = _sums(departures, np.zeros(len(departures)), _PIECES)
    time = _COLLECTIVE * _reach(correlation_time(pieces)) * len(departures) / len(pieces)
    return float(time + np.hypot(time, 1)) / 2  # the inverse of `_reach`


def _by_frame(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sum and the count of each frame that holds anything, and those frames."""
    others = tuple(range(1, values.ndim))
    rows = np.column_stack([np.nansum(values, axis=others, dtype=float), np.isfinite(values).sum(axis=others)])
    filled = np.flatnonzero(rows[:, 1])
    return rows[filled], filled


def _sums(rows: np.ndarray, runs: np.ndarray, count: int) -> np.ndarray:
    """The sums of about `count` equal blocks of rows. None crosses from one run to the next, and each run has one."""
    edges = [0, *np.flatnonzero(np.diff(runs)) + 1, len(rows)]
    starts = []
    for start, end in itertools.pairwise(edges):
        own = min(max(round(count * (end - start) / len(rows)), 1), end - start)
        starts += [start + block * (end - start) // own for block in range(own)]
    return np.add.reduceat(rows, starts, axis=0)


def _standardised(values: np.ndarray) -> np.ndarray:
    """Series over (time, ...) with zero mean and unit variance, less those that vary only by rounding."""
    values = values.reshape(len(values), -1)
    values = values[:, np.isfinite(values).all(axis=0)]
    values = values[:, values.std(axis=0) > 1e-13 * abs(values[0])]
    return (values - values.mean(axis=0)) / values.std(axis=0)


def _reach(time: float) -> float:
    """The mean lag of an exponential autocorrelation with this integral: 0 for independent rows, else near `time`."""
    return time - 1 / (4 * time) if time > 0.5 else 0.0
