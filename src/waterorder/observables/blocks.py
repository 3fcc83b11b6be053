"""Standard errors of quantities that are correlated in time, and the variables that hold them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from waterorder.core.series import correlation_time

BLOCKS = 8  # consecutive stretches of a run, whose scatter gives an error
COVERAGE = 2.36  # standard errors that span 95%: Student's t for BLOCKS - 1 degrees of freedom
_MOST_ROWS = 128

Samples = dict[str, np.ndarray]
Variables = dict[str, Any]


class UnavailableError(Exception):
    """A property that these frames cannot give. The message says why."""


class Sums:
    """Sums of consecutive terms, in stretches that double whenever there are too many."""

    def __init__(self) -> None:
        self.rows: list[np.ndarray] = []
        self._size, self._room = 1, 0

    def add(self, term: np.ndarray) -> None:
        if self._room:
            self.rows[-1] = self.rows[-1] + term
            self._room -= 1
            return
        if len(self.rows) == _MOST_ROWS:
            self.rows = [first + second for first, second in zip(self.rows[::2], self.rows[1::2], strict=True)]
            self._size *= 2
        self.rows.append(term)
        self._room = self._size - 1


def from_blocks(function: Callable[[np.ndarray], Any], rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A function of the sum of the rows, and its jackknife error over blocks of rows (NaN for a single row)."""
    total = rows.sum(axis=0)
    value = np.asarray(function(total))
    if len(rows) < 2:
        return value, np.full_like(value, np.nan)
    others = np.array([function(total - block.sum(axis=0)) for block in np.array_split(rows, min(BLOCKS, len(rows)))])
    return value, np.sqrt((len(others) - 1) * others.var(axis=0))


def mean_of(series: np.ndarray) -> tuple[float, float, bool]:
    """A mean, the error from the series' own memory, and whether the series is long enough to show that memory.

    A short series hides its slowest motion. Discounting three of its independent samples makes up for much of that.
    """
    if np.ptp(series) <= 1e-7 * abs(series[0]):
        return float(series[0]), 0.0, True
    independent = len(series) / max(2 * correlation_time(series), 1)
    return float(series.mean()), float(series.std(ddof=1) / np.sqrt(max(independent - 3, 1))), independent >= 12


def rate_of(series: np.ndarray, time: np.ndarray) -> tuple[float, float]:
    """The mean rate of change between block means. Its error holds even if the series is a random walk."""
    values, times = (np.array([block.mean() for block in np.array_split(array, BLOCKS)]) for array in (series, time))
    rates = np.diff(values) / np.diff(times)
    return float(rates.mean()), float(rates.std(ddof=1) / np.sqrt(len(rates)))


def measured(name: str, value: Any, error: Any, units: str, dimension: str | None = None) -> Variables:
    """A Dataset's variables `name` and `name_error`."""
    dimensions = [dimension] if dimension else []
    return {name: (dimensions, value, {"units": units}), f"{name}_error": (dimensions, error, {"units": units})}
