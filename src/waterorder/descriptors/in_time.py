"""How long values per molecule and hydrogen bonds last, in memory that does not grow with the run.

Lags are spaced evenly up to 15 frames, and beyond that eight to an octave. Longer ones start from fewer frames.
"""

from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from waterorder.core.loops import kernel
from waterorder.descriptors.bonds import BOND_LENGTH, hydrogen_bonds
from waterorder.descriptors.frame import Frame

_DEPTH, _OCTAVES = 16, 22
LAGS = np.concatenate([np.arange(_DEPTH), *(np.arange(_DEPTH // 2, _DEPTH) << n for n in range(1, _OCTAVES))])
_FIT_START, _FIT_END = 1000.0, 0.1  # in fs, past the librations; and as a value of c
_FEWEST_POINTS = 4


class History:
    """The earlier frames of one stretch from which lags start."""

    def __init__(self) -> None:
        self._kept, self._count = [deque[Any](maxlen=_DEPTH) for _ in range(_OCTAVES)], 0

    def origins(self, frame: Any) -> Iterator[tuple[int, Any]]:
        """Take the next frame. Yields each lag that ends at it, by its place in LAGS, with its first frame."""
        self._count += 1
        for octave, kept in enumerate(self._kept):
            if (self._count - 1) % 2**octave:
                break
            kept.appendleft(frame)
            for back in range(_DEPTH // 2 if octave else 0, len(kept)):
                yield octave * _DEPTH // 2 + back, kept[back]


class Contacts(NamedTuple):
    """Over (molecule, neighbour)."""

    near: np.ndarray  # the molecules within the length of a hydrogen bond, and then -1
    bonded: np.ndarray

    @classmethod
    def of(cls, frame: Frame) -> "Contacts":
        found, donated, accepted, _ = hydrogen_bonds(frame)
        return cls(np.where(found.distance < BOND_LENGTH, found.index, -1).astype(np.int32), donated | accepted)


@kernel
def add_products(earlier: np.ndarray, later: np.ndarray, sums: np.ndarray) -> None:
    """For values over (quantity, molecule), add to the sums that `in_space.correlation` takes."""
    for quantity in range(len(earlier)):
        count = halves = products = 0.0
        for i in range(earlier.shape[1]):
            x, y = earlier[quantity, i], later[quantity, i]
            if not np.isnan(x * y):
                count, halves, products = count + 1, halves + (x + y) / 2, products + x * y
        sums[quantity, 0], sums[quantity, 1], sums[quantity, 2] = count, halves, products


@kernel
def add_bonds(
    near: np.ndarray, bonded: np.ndarray, now_near: np.ndarray, now_bonded: np.ndarray, sums: np.ndarray
) -> None:
    """Count the earlier bonds, those that are bonds now, and those whose molecules are now only near."""
    for i in range(len(near)):
        for k in range(near.shape[1]):
            if near[i, k] < 0:
                break
            if bonded[i, k]:
                sums[0] += 1
                for place in range(now_near.shape[1]):
                    if now_near[i, place] == near[i, k]:
                        sums[1 if now_bonded[i, place] else 2] += 1
                        break


def decay_time(lags: np.ndarray, correlation: np.ndarray) -> float:
    """When it first falls to 1/e. NaN if it does not, or does so within two frames, which then would set the answer."""
    below = np.flatnonzero(correlation < 1 / np.e)
    if not len(below) or below[0] <= 2:
        return np.nan
    around = [below[0], below[0] - 1]
    return float(np.interp(-1, np.log(correlation[around].clip(1e-3)), lags[around]))


def bond_lifetime(lags: np.ndarray, bonded: np.ndarray, near: np.ndarray) -> float:
    """1/k in -dc/dt = k c - k' n (Luzar and Chandler), integrated over a window that the lags do not set."""
    from scipy.integrate import cumulative_trapezoid
    from scipy.interpolate import PchipInterpolator

    end = lags[np.argmax(bonded < _FIT_END)]
    if (
        len(lags) < 2
        or lags[1] > 0.51 * _FIT_START
        or np.count_nonzero((lags >= _FIT_START) & (lags <= end)) < _FEWEST_POINTS
    ):
        return np.nan
    curves = PchipInterpolator(lags[1:], np.array([bonded, near])[:, 1:], axis=1)
    fine = np.linspace(_FIT_START, end, 2000)
    c, n = curves(times := np.linspace(_FIT_START, fine[np.argmax(curves(fine)[0] <= _FIT_END)], 200))
    integrals = cumulative_trapezoid([c, -n], times, initial=0)
    rate = np.linalg.lstsq(integrals.T, c[0] - c)[0][0]
    return 1 / rate if rate > 0 else np.nan
