"""Cutting evenly spaced frames into windows and stretches. Plain Python, so that a config can be checked."""

import math
from typing import NamedTuple

from waterorder.core.errors import InputError

_FEWEST_TEST_FRAMES = 3
_ROUNDING = 1e-3  # of a frame: times are often stored in single precision


class Stretches(NamedTuple):
    """The frames of each part of the honest split, in time order."""

    training: range
    validation: range
    test: range


def half_window(window_fs: float, spacing_fs: float) -> int:
    """How many frames on each side lie within half a window of the central one."""
    if not window_fs:
        return 0
    half = math.floor(window_fs / 2 / spacing_fs + _ROUNDING)
    if not half:
        raise InputError(
            f"a window of {window_fs:g} fs holds only its central frame when frames are {spacing_fs:g} fs apart. "
            f"Use a window of at least {2 * spacing_fs:g} fs, or closer frames."
        )
    return half


def stretches(
    frames: int, spacing_fs: float, window_fs: float, gap_fs: float, validation_fraction: float, test_fraction: float
) -> Stretches:
    """Three stretches whose windows fit in the run, and lie at least `gap_fs` from any window of another stretch."""
    half = half_window(window_fs, spacing_fs)
    gap = max(math.ceil(gap_fs / spacing_fs - _ROUNDING) - 1, 0) + 2 * half
    lost = 2 * half + 2 * gap
    fewest = max(
        _FEWEST_TEST_FRAMES / test_fraction, 1 / min(validation_fraction, 1 - validation_fraction - test_fraction)
    )
    needed = lost + math.ceil(fewest - _ROUNDING)
    if frames < needed:
        window = f" and a window of {window_fs:g} fs" if window_fs else ""
        raise InputError(
            f"{frames} frames {spacing_fs:g} fs apart are too few for training, validation and test stretches with "
            f"gaps of {gap_fs:g} fs{window}: that takes {needed}. Lengthen the run, or lower classify.gap_fs"
            f"{' or the window' if window_fs else ''}."
        )
    validation, test = (math.floor((frames - lost) * part + _ROUNDING) for part in (validation_fraction, test_fraction))
    test_start = frames - half - test
    validation_start = test_start - gap - validation
    return Stretches(
        range(half, validation_start - gap), range(validation_start, test_start - gap), range(test_start, frames - half)
    )
