"""Two tests against a distribution with a single peak, for values that are correlated in time and in space.

Hartigan's dip test (Ann. Statist. 13, 70) needs independent samples, and sees only a valley that holds much weight. The
valley test uses every sample, with whole blocks of time as its independent units.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import stdtr

from waterorder.core.series import block_mean, correlation_time

FEWEST_SAMPLES = 50
_NULL_DRAWS = 1999
_NULL_SIZES = (100, 500, 2500)  # √n times the dip hardly changes with n
_BINS, _WINDOWS = 200, (2, 4, 8, 16)  # over nearly the whole range of the values; in bins
_FEWEST_BLOCKS = 3  # in the tested half


class ValleyTest(NamedTuple):
    valley: float  # its middle, in the units of the values
    depth: float  # below the lower of the two peaks, as a share of that peak
    blocks: int
    p_value: float


class DipTest(NamedTuple):
    samples: int
    dip: float
    p_value: float  # of so large a dip among as many uniform samples, the least favourable case with one peak


def valley_test(values: np.ndarray, blocks: np.ndarray) -> ValleyTest:
    """From values over (frame, molecule), with NaN for what is left out, and each frame's block of time.

    With a single peak, the middle one of three equally wide windows never holds less than both others. The first half
    of the blocks chooses the windows most likely to show that it does, and the second half alone tests them, by
    Student's t. So searching for a valley cannot make one significant.
    """
    tested, known = blocks > blocks[-1] // 2, np.isfinite(values)
    searched, count = values[known & ~tested[:, None]], len(np.unique(blocks[tested & known.any(axis=1)]))
    if count < _FEWEST_BLOCKS or len(searched) < FEWEST_SAMPLES or not np.ptp(searched):
        return ValleyTest(np.nan, np.nan, count, np.nan)
    counts, edges = np.histogram(searched, _BINS, tuple(np.quantile(searched, [0.002, 0.995])))
    _, width, starts = max(_likeliest_valley(counts, width) for width in _WINDOWS)
    left, middle, right = (
        np.where(known, (edges[start] <= values) & (values < edges[start + width]), np.nan)[tested] for start in starts
    )
    chances = []
    for peak in (left, right):
        excess, error = block_mean(peak - middle, blocks[tested])
        # A few blocks can agree by chance, so the error is never taken below that of independent samples.
        error = max(error, np.sqrt(max(np.nansum(peak + middle), 1)) / known[tested].sum())
        chances.append(float(stdtr(count - 1, -excess / error)))
    depth = 1 - np.nansum(middle) / max(min(np.nansum(left), np.nansum(right)), 1)
    return ValleyTest((edges[starts[1]] + edges[starts[1] + width]) / 2, depth, count, max(chances))


def _likeliest_valley(counts: np.ndarray, width: int) -> tuple[float, int, tuple[int, int, int]]:
    """Its depth in counting errors, the width, and the first bin of each of the three windows."""
    sums = np.convolve(counts, np.ones(width), "valid")
    left, right = np.maximum.accumulate(sums), np.maximum.accumulate(sums[::-1])[::-1]
    lower, middle = np.minimum(left[: -2 * width], right[2 * width :]), sums[width:-width]
    depths = (lower - middle) / np.sqrt(lower + middle + 1)
    start = int(depths.argmax()) + width
    starts = int(sums[: start - width + 1].argmax()), start, start + width + int(sums[start + width :].argmax())
    return float(depths.max()), width, starts


def dip_test(values: np.ndarray) -> DipTest:
    size = len(values)
    if size < FEWEST_SAMPLES:
        return DipTest(size, np.nan, np.nan)
    dip = dip_statistic(values)
    null = _null_distribution(next((n for n in _NULL_SIZES if n >= size), _NULL_SIZES[-1]))
    return DipTest(size, dip, (1 + np.sum(null >= dip * math.sqrt(size))) / (1 + len(null)))


def dip_statistic(values: np.ndarray) -> float:
    """The largest distance between the empirical distribution function and the nearest one with a single peak.

    Such a function is convex below its peak and concave above. The interval that may hold the peak shrinks until the
    convex and concave hulls inside it lie closer together than the misfit that has built up outside.
    """
    x, misfit = np.sort(values), 0.0
    while len(x) > 2:
        rank = np.arange(len(x))
        corners = [isotonic_regression(np.diff(x), increasing=rising).blocks for rising in (False, True)]
        convex, concave = (np.interp(x, x[knots], knots) for knots in corners)
        candidates = np.concatenate(corners)
        widest = candidates[(concave - convex)[candidates].argmax()]
        if concave[widest] - convex[widest] <= misfit:
            break
        low, high = corners[0][corners[0] <= widest][-1], corners[1][corners[1] >= widest][0]
        misfit = max(misfit, (rank - convex)[: low + 1].max(), (concave - rank)[high:].max())
        if high - low + 1 == len(x):
            break
        x = x[low : high + 1]
    return (misfit + 1) / (2 * len(values))  # the function jumps by one at each sample


@cache
def _null_distribution(size: int) -> np.ndarray:
    rng = np.random.default_rng(size)
    return math.sqrt(size) * np.array([dip_statistic(rng.random(size)) for _ in range(_NULL_DRAWS)])


def thinning(values: np.ndarray) -> tuple[int, int]:
    """Strides in frames and in molecules after which values over (frame, molecule) count as independent.

    Each is a statistical inefficiency: twice the correlation time of a molecule's value, and the variance of a frame's
    mean over what independent molecules would give.
    """
    known = np.isfinite(values)
    counts = known.sum(axis=1)
    if np.count_nonzero(counts) < 2 or not np.ptp(values[known]):
        return values.shape[0], values.shape[1]  # nothing shows that any two are independent
    sums = np.nansum(values - values[known].mean(), axis=1)
    crowding = np.sum(sums**2) / counts.sum() / values[known].var()
    return max(math.ceil(2 * correlation_time(values)), 1), max(round(crowding), 1)


def thinned(values: np.ndarray, strides: tuple[int, int]) -> np.ndarray:
    """The finite values at these strides. Successive frames give different molecules."""
    frames = values[:: strides[0]]
    frame, molecule = np.indices(frames.shape)
    return frames[((frame + molecule) % strides[1] == 0) & np.isfinite(frames)]
