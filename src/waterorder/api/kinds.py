"""Which molecules of a thermal frame are of the low-density kind, from the minimum that the frame was quenched to."""

import math

import numpy as np

from waterorder import descriptors
from waterorder.core.errors import InputError
from waterorder.io.trajectories.trajectory import Frame, Trajectory
from waterorder.neighbours.water import find_water
from waterorder.observables.motion import folded

THRESHOLD = 0.13  # Å²: a molecule is of low density if its inherent LSI is above this
_FARTHEST = 1.5  # Å: the rms way of the oxygens to their minimum is about half of it


class Kinds:
    """Minima are paired with frames by their times, so they may be of only some; without times, one by one."""

    def __init__(self, minima: Trajectory) -> None:
        self.name, self.found, self._minima = minima.name, 0, iter(minima)
        self._next = next(self._minima, None)

    def of(self, frame: Frame, oxygens: np.ndarray) -> np.ndarray | None:
        """For the next frame and its water's oxygens. It is None if the frame has no converged minimum."""
        while self._next and _order(self._next, frame) < 0:
            self._next = next(self._minima, None)
        if not self._next or _order(self._next, frame) > 0:
            return None
        minimum, self._next = self._next, next(self._minima, None)
        if not minimum.scalars.get("converged", True):
            return None
        cell = minimum.search_cell()
        with minimum.blamed():
            relaxed = find_water(minimum.positions, minimum.numbers, cell).positions[:, 0]
        if relaxed.shape != oxygens.shape or folded(relaxed - oxygens, cell).var(axis=0).sum() > _FARTHEST**2:
            raise InputError(f"{minimum.where} is not the minimum of {frame.where}. Give `kinds` those of this run.")
        self.found += 1
        return descriptors.compute(relaxed, None, cell, ["lsi"])["lsi"] > THRESHOLD


def _order(minimum: Frame, frame: Frame) -> float:
    """Negative if the minimum is of an earlier frame, and positive if of a later one."""
    own, other = minimum.scalars.get("time"), frame.scalars.get("time")
    return 0 if own is None or other is None or math.isclose(own, other, rel_tol=1e-7) else own - other
