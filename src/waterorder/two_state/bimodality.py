"""The test against a distribution with a single peak, for values that are correlated in time and in space."""

from typing import NamedTuple

import numpy as np

from waterorder.core.series import mean

LEVEL = 0.01  # the p-value under which there are two peaks
TWO_PEAKS, WEAK_DIP, ONE_PEAK, TOO_SHORT = "two peaks", "dip within noise", "one peak", "too few data"
_FEWEST_SAMPLES = 50
_VISIBLE = 2.5  # standard errors between eighths of the frames, which ignore any slower change
_BINS, _WINDOWS = 200, (2, 4, 8, 16)  # over nearly the whole range of the values; in bins


class Valley(NamedTuple):
    """Places are in the units of the values."""

    left: float = np.nan  # the peak on each side
    place: float = np.nan
    right: float = np.nan
    depth: float = np.nan  # below the lower of the two peaks, as a share of that peak
    blocks: int = 0
    length_needed: float = np.nan  # for a verdict, as a multiple of the present length
    p_value: float = np.nan
    apparent: bool = False  # whether to quote values that need two peaks, which a run may be too short to prove

    @property
    def verdict(self) -> str:
        if np.isnan(self.p_value):
            return TOO_SHORT
        return TWO_PEAKS if self.p_value < LEVEL else WEAK_DIP if self.depth > 0 else ONE_PEAK


def valley_test(values: np.ndarray, memory: float = 0, above: tuple[float, float] = (0, 1)) -> Valley:
    """From values over (frame, molecule), with NaN for what is left out, and their correlation time in frames.

    With a single peak, the middle one of three equally wide windows never holds less than both others. The first third
    of the run chooses the windows most likely to show that it does, and the rest alone tests them. So searching for a
    valley cannot make one significant. It is sought only where the share of values `above` it is in that range.
    """
    searched, tested = np.split(values, [len(values) // 3])
    searched, known = searched[np.isfinite(searched)], np.isfinite(tested)
    if min(len(searched), known.sum()) < _FEWEST_SAMPLES or not np.ptp(searched):
        return Valley()
    counts, edges = np.histogram(searched, _BINS, tuple(np.quantile(searched, [0.002, 0.995])))
    _, width, starts = max(_likeliest_valley(counts, width, above) for width in _WINDOWS)
    windows = [(edges[start], edges[start + width]) for start in starts]
    left, middle, right = (np.where(known, (low <= tested) & (tested < high), np.nan) for low, high in windows)
    excesses, chances, visible = [mean(peak - middle, memory) for peak in (left, right)], [], True
    for peak, excess in zip((left, right), excesses, strict=True):
        # A few blocks can agree by chance, so the error is never taken below that of independent samples.
        counting = np.sqrt(max(np.nansum(peak + middle), 1)) / known.sum()
        tail = excess._replace(error=np.maximum(excess.error, counting)).p_value / 2
        chances.append(tail if excess.value > 0 else 1 - tail)
        visible &= bool(excess.value > _VISIBLE * max(excess.spread / np.sqrt(8), counting))
    depth = 1 - np.nansum(middle) / max(min(np.nansum(left), np.nansum(right)), 1)
    blocks, needed = min(excess.blocks for excess in excesses), np.max([excess.needed for excess in excesses])
    chance = np.max(chances)
    return Valley._make(
        [*np.mean(windows, axis=1), depth, blocks, needed, chance, visible if np.isnan(chance) else chance < LEVEL]
    )


def _likeliest_valley(
    counts: np.ndarray, width: int, above: tuple[float, float]
) -> tuple[float, int, tuple[int, int, int]]:
    """Its depth in counting errors, the width, and the first bin of each of the three windows."""
    sums = np.convolve(counts, np.ones(width), "valid")
    left, right = np.maximum.accumulate(sums), np.maximum.accumulate(sums[::-1])[::-1]
    lower, middle = np.minimum(left[: -2 * width], right[2 * width :]), sums[width:-width]
    share = 1 - np.cumsum(counts)[width + width // 2 :][: len(middle)] / counts.sum()
    depths = np.where(
        (above[0] <= share) & (share <= above[1]), (lower - middle) / np.sqrt(lower + middle + 1), -np.inf
    )
    start = int(depths.argmax()) + width
    starts = int(sums[: start - width + 1].argmax()), start, start + width + int(sums[start + width :].argmax())
    return float(depths.max()), width, starts
