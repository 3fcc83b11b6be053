"""Means, drifts and memory of quantities that are correlated in time. NaN marks what is left out."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit


class Estimate(NamedTuple):
    value: float
    error: float  # one standard error


def jackknife(value: float, without_block: np.ndarray) -> Estimate:
    """A value with the error that follows from recomputing it with each block left out."""
    return Estimate(float(value), float(np.sqrt((len(without_block) - 1) * without_block.var())))


def block_mean(values: np.ndarray, blocks: np.ndarray) -> Estimate:
    """The mean of values over (frame, ...), with the error from the blocks that the frames lie in."""
    sums, counts, _ = _block_sums(values, blocks)
    if len(counts) < 2:
        return Estimate(sums[0] / counts[0] if len(counts) else np.nan, np.nan)
    return jackknife(sums.sum() / counts.sum(), (sums.sum() - sums) / (counts.sum() - counts))


def drift(values: np.ndarray, blocks: np.ndarray) -> tuple[Estimate, bool]:
    """The change from start to end along a line through the block means, and whether noise gives it under 1 in 100."""
    sums, counts, numbers = _block_sums(values, blocks)
    if len(counts) < 3:
        return Estimate(np.nan, np.nan), False
    place, means = (numbers - numbers.mean()) / (blocks[-1] + 1), sums / counts - np.mean(sums / counts)
    change = place @ means / (place @ place)
    error = np.sqrt(np.sum((means - change * place) ** 2) / (len(means) - 2) / (place @ place))
    return Estimate(change, error), bool(abs(change) > stdtrit(len(means) - 2, 0.995) * error)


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


def _block_sums(values: np.ndarray, blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The sum, the count and the number of each block that holds anything."""
    values = values.reshape(len(values), -1)
    sums, counts = np.bincount(blocks, np.nansum(values, axis=1)), np.bincount(blocks, np.isfinite(values).sum(axis=1))
    filled = np.flatnonzero(counts)
    return sums[filled], counts[filled], filled
