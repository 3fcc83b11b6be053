"""How far frames remember each other, and test sets that this memory cannot leak into."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from waterorder.core.series import correlation_time
from waterorder.fitting.data import Labelled, subset, with_numbers

_VALIDATION_SHARE = 0.05
_FEWEST = 8  # frames from which a correlation can be told
_SHORTEST = 5  # frames in a test block: shorter ones would round to uneven shares
_WAVE_NUMBER = 2.0  # 1/Å: the first peak of water's structure factor, where density waves decay most slowly
_INDEPENDENT = 1.5  # frames per independent frame, below which noise could have made the estimate


class Memory(NamedTuple):
    """Integrated autocorrelation times in frames: ½ for independent frames, NaN where there is too little to tell."""

    energy: float
    structure: float  # of the density waves of the atoms other than hydrogen

    @property
    def stride(self) -> float:
        """Frames per independent frame."""
        return float(2 * np.nanmax([0.5, *self]))


def memory(system: Labelled) -> Memory:
    if len(system) < _FEWEST:
        return Memory(np.nan, np.nan)
    heavy = np.array(system.symbols) != "H"
    if system.cells is None or not heavy.any():
        return Memory(correlation_time(system.energies), np.nan)
    directions = np.array([way for way in itertools.product((-1, 0, 1), repeat=3) if way > (0, 0, 0)])
    waves = _WAVE_NUMBER * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    orders = np.round(waves @ system.cells[0].T / (2 * np.pi))
    phases = (2 * np.pi * system.positions[:, heavy] @ (np.linalg.inv(system.cells) @ orders.T)).astype(np.float32)
    series = np.concatenate([np.cos(phases).sum(axis=1), np.sin(phases).sum(axis=1)], axis=1).T
    times = [time for values in series if np.isfinite(time := correlation_time(values))]
    return Memory(correlation_time(system.energies), float(np.mean(times)) if times else np.nan)


def effective_size(systems: Sequence[Labelled]) -> float:
    return sum(len(system) / memory(system).stride for system in systems)


def split(systems: Sequence[Labelled], share: float, fold: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the training frames and of the test frames, which are `share` of each system.

    Test frames come in evenly spaced blocks. Where frames are correlated, those next to a block are in neither set.
    With a share of 1/k, the folds 0 to k - 1 test every frame once.
    """
    train, test = [], []
    for place, (system, numbers) in enumerate(with_numbers(systems)):
        stride, wanted = memory(system).stride, share * len(system)
        blocks = next((count for count in (10, 5, 2) if wanted / count >= max(stride, _SHORTEST)), 1)
        # Each system starts elsewhere in the cycle, so that many tiny ones still give their share.
        phase = ((np.arange(len(system)) + 0.5) * blocks / len(system) + place * math.sqrt(2)) % 1
        held = (fold * share <= phase) & (phase < (fold + 1) * share)
        gap = min(math.ceil(stride), int(wanted / blocks / 2)) if stride > _INDEPENDENT else 0
        train.append(numbers[~maximum_filter1d(held, 2 * gap + 1, mode="constant")])
        test.append(numbers[held])
    return np.concatenate(train), np.concatenate(test)


class Parts(NamedTuple):
    """The numbers of frames, by what a training does with them."""

    train: np.ndarray
    test: np.ndarray
    validation: np.ndarray  # training frames that tell when to stop. Until then it trains only on
    early: np.ndarray  # those that are not close to them in time.

    @classmethod
    def of(cls, systems: Sequence[Labelled], train: np.ndarray, test: np.ndarray) -> "Parts":
        """A set too small to spare any frame is validated on itself."""
        early, validation = split(subset(systems, train), min(_VALIDATION_SHARE * max(1, 40 / len(train)), 0.2))
        enough = len(early) and len(validation)
        return cls(train, test, train[validation], train[early]) if enough else cls(train, test, train, train)
