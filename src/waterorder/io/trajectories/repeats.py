"""Which frames repeat earlier ones: the overlaps that restarts leave, and files that were joined twice."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

import numpy as np

from waterorder.io.trajectories.one_frame import Frame

SINGLE_PRECISION = 2.0**-23  # the largest relative step between two numbers
_SKETCH = 8  # how many atoms are remembered of each frame
_ALIKE = 0.1  # of the move between two frames: any nearer, and two frames are one
_RELATED = 2.0  # of that move: a restart's first frame lies no farther from the frame that it writes again
_UNRELATED = 1.5  # Å rms per axis: frames farther apart are worth keeping, wherever they come from
_ROUNDING = 0.1  # Å
_RECENT = 2000  # frames, among which a rounded repeat without a time is sought

Clock = tuple[float, float]  # a time and a step, each 0 if the file has none


class Repeats:
    """A frame is a repeat if it has the coordinates of an earlier one, or the time of one that it lies close to.

    Times and steps never decide alone, since independent runs count from zero too. Without them, a frame that is only
    nearly the same as another counts if the frames are `moving`: minima may well be that alike.
    """

    def __init__(self, moving: bool) -> None:
        self.count, self.first = 0, 0  # of the repeats
        self._moving, self._diverged = moving, False
        self._keys: set[float] = set()
        self._numbers, self._atoms, self._weights = np.zeros(0, int), np.zeros(0, int), np.zeros(0)
        self._sketches = np.zeros((64, _SKETCH, 3), np.float32)  # with the clocks: of the frames since a clock's reset
        self._clocks: list[Clock] = []
        self._previous: Clock = (0, 0)
        self._overlap = False  # whether the clock has stepped back into the middle of the run
        self._anew = False  # or to its start, as that of another run from the same structure would

    def includes(self, frame: Frame) -> bool:
        """Call it for every frame, in order. It marks the frame that follows a diverging overlap."""
        if frame.numbers is not self._numbers:
            self._choose_atoms(frame.numbers)
        clock = frame.scalars.get("time", 0), frame.scalars.get("step", 0)
        timed = "time" in frame.scalars or "step" in frame.scalars
        sketch, behind = frame.positions[self._atoms], bool(self._clocks) and clock <= self._clocks[-1]
        cell = frame.cell if all(frame.periodic) else None
        key = float(self._weights @ frame.positions.ravel()) + (0 if cell is None else cell.trace())
        if behind and self._clocks[0] < self._clocks[-1]:
            repeat = self._overlaps(sketch, cell, clock)
        else:
            repeat = behind and self._moving and self._recurs(sketch, cell)
        if key in self._keys:  # copies of one structure are no run, unless they bear the same time
            repeat, self._diverged = len(self._keys) > 1 or (timed and behind), False
        self._previous = clock
        if repeat:
            self.count, self.first = self.count + 1, self.first or frame.index
            return True
        frame.diverged, self._diverged, self._overlap = self._diverged, False, False
        self._keys.add(key)
        self._remember(sketch, clock)
        return False

    def _choose_atoms(self, numbers: np.ndarray) -> None:
        light = np.flatnonzero((numbers == 8) | (numbers == 1))
        light = light if len(light) else np.arange(len(numbers))
        self._numbers, self._atoms = numbers, light[np.linspace(0, len(light) - 1, _SKETCH).astype(int)]
        self._weights = np.random.default_rng(0).normal(size=3 * len(numbers))

    def _remember(self, sketch: np.ndarray, clock: Clock) -> None:
        if self._clocks and clock < self._clocks[-1]:
            self._clocks.clear()
        if len(self._clocks) == len(self._sketches):
            self._sketches = np.concatenate([self._sketches, self._sketches])
        self._sketches[len(self._clocks)] = sketch
        self._clocks.append(clock)

    def _overlaps(self, sketch: np.ndarray, cell: np.ndarray | None, clock: Clock) -> bool:
        """For a frame whose clock the run has passed."""
        clocks, last = self._clocks, len(self._clocks) - 1
        slack = 2 * SINGLE_PRECISION * abs(clock[0])
        twin = max(bisect_right(clocks, (clock[0] + slack, clock[1])) - 1, 0)
        distance, move = _distance(sketch, self._sketches[twin], cell), min(self._moves(twin, cell))
        if clock <= self._previous or not self._overlap:
            self._anew = twin == 0 or (self._anew and self._previous < clock)
            again = abs(clock[0] - clocks[twin][0]) <= slack and clock[1] == clocks[twin][1]
            again &= twin < last or clock[1] > clocks[-2][1]  # the last time may come again through rounding alone
            nearer = distance <= _distance(sketch, self._sketches[last], cell)
            self._overlap = not self._anew and again and nearer and distance < min(_RELATED * move, _UNRELATED)
        self._diverged = self._overlap and distance > _ALIKE * move
        return self._overlap or distance < _ALIKE * move

    def _recurs(self, sketch: np.ndarray, cell: np.ndarray | None) -> bool:
        start = max(len(self._clocks) - _RECENT, 0)
        offsets = abs(_nearest(self._sketches[start : len(self._clocks), 0] - sketch[0], cell)).max(axis=1)
        twin = start + int(offsets.argmin())
        if offsets.min() >= _ROUNDING or len(self._clocks) < 2:
            return False
        distance = _distance(sketch, self._sketches[twin], cell)
        return all(distance < _ALIKE * move for move in self._moves(twin, cell))

    def _moves(self, index: int, cell: np.ndarray | None) -> Iterator[float]:
        """How far atoms move between the frames around this one. The least counts, since one may be a join."""
        near = self._sketches[max(index - 2, 0) : min(index + 2, len(self._clocks))]
        return (_distance(one, other, cell) for one, other in pairwise(near))


@lru_cache(maxsize=1)
def _inverse(cell: bytes) -> np.ndarray:
    return np.linalg.inv(np.frombuffer(cell).reshape(3, 3))


def _nearest(moves: np.ndarray, cell: np.ndarray | None) -> np.ndarray:
    return moves if cell is None else moves - np.rint(moves @ _inverse(cell.astype(float).tobytes())) @ cell


def _distance(one: np.ndarray, other: np.ndarray, cell: np.ndarray | None) -> float:
    return float(np.linalg.norm(_nearest(one - other, cell))) / one.size**0.5
