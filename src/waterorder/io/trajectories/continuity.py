"""A run's continuity: the stretches of evenly spaced frames that no join, gap or refolding interrupts."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from statistics import median_low
from typing import NamedTuple

import numpy as np

from waterorder.core.errors import InputError
from waterorder.io.trajectories.one_frame import Frame
from waterorder.io.trajectories.repeats import SINGLE_PRECISION
from waterorder.io.trajectories.trajectory import Trajectory
from waterorder.observables.motion import displacements

_TOLERANCE = 0.005  # of the spacing
_DOUBT = 0.02  # the relative error beyond which a spacing is not known
_AROUND = 4  # how many moves on either side a move is compared with
_FOLLOWED = 256  # oxygens
_ROUNDING = 1e-4  # Å², per axis
_COARSE = 0.08  # of the cell: from this move per axis on, the nearest image may be the wrong one


@dataclass
class Stretch:
    """It grows as its frames are handed out, and its spacing becomes more exact."""

    number: int
    first: int  # the index of its first frame
    cause: str = ""  # of the break before it
    frames: int = 0
    spacing: float | None = None  # fs, if it is known


class Timeline:
    """The frames of a trajectory without its repeats, each with its stretch. No time origin may cross to another.

    `frame_spacing` is the time between the file's frames in fs, and replaces the file's times. A break shows in the
    times, in the steps, or as a move several times longer than those around it. A clock that only starts again, while
    the atoms go on as before, is no break.
    """

    def __init__(self, trajectory: Trajectory, frame_spacing: float | None = None) -> None:
        if frame_spacing is not None and not 0 < frame_spacing < math.inf:
            raise InputError(f"`frame_spacing` must be a time above 0 fs, not {frame_spacing:g}.")
        self.trajectory, self._given = trajectory, frame_spacing and frame_spacing * trajectory.stride
        self.stretches: list[Stretch] = []
        self._paces: list[tuple[_Pace, _Pace]] = []  # of each stretch's times and steps

    def __iter__(self) -> Iterator[tuple[Frame, Stretch]]:
        # One frame behind, so that a stretch has its spacing from the start.
        for (frame, stretch), _ in pairwise(chain(self._assigned(), [None])):  # type: ignore[misc]
            stretch.frames += 1
            yield frame, stretch
        longest = self._longest()
        for stretch, (times, steps) in zip(self.stretches, self._paces, strict=True):
            if steps.differs(longest[1].mean) if self._given else times.doubt() > _DOUBT:
                stretch.spacing = None

    def survey(self) -> list[Stretch]:
        """The stretches, after a whole pass."""
        deque(self, maxlen=0)
        return self.stretches

    def notes(self) -> list[str]:
        """What a user should know, once the pass is over."""
        notes = list(self.trajectory.notes)
        stated = self._longest()[0]
        # Many programs end a run with one frame off the grid.
        if breaks := self.stretches[1 : None if self.stretches[-1].frames > 1 else -1]:
            listed = "; ".join(f"at frame {each.first} {each.cause}" for each in breaks[:3]) + "; ..." * (
                len(breaks) > 3
            )
            notes.append(f"The run has discontinuities, and is taken as {len(self.stretches)} stretches: {listed}.")
        if self._given and stated.differs(self._given):
            notes.append(f"`frame_spacing` puts the frames {self._given:g} fs apart; the file says {stated.value():g}.")
        if self._given and not all(stretch.spacing for stretch in self.stretches):
            notes.append("`frame_spacing` is taken for the longest stretch. Those saved at other steps have no times.")
        if not self._given and stated.doubt() > _DOUBT:
            notes.append(
                "The file's times are too coarse to tell the time between frames. Give it with `frame_spacing`."
            )
        return notes

    def _longest(self) -> tuple["_Pace", "_Pace"]:
        return self._paces[max(self.stretches, key=lambda stretch: stretch.frames).number]

    def _assigned(self) -> Iterator[tuple[Frame, Stretch]]:
        self.stretches, self._paces = [], []
        for move, around in _with_neighbours(_moves(self.trajectory.frames(moving=True))):
            cause = self._break(move, around) if self.stretches else ""
            if cause or not self.stretches:
                self.stretches.append(Stretch(len(self.stretches), move.frame.index, cause))
                self._paces.append((_Pace(), _Pace()))
            self.stretches[-1].spacing = self._given or self._paces[-1][0].value()
            yield move.frame, self.stretches[-1]

    def _break(self, move: "_Move", around: list["_Move"]) -> str:
        """Why a frame does not continue the last stretch. If it does, the stretch takes in its time and step."""
        times, steps = self._paces[-1]
        error = 2 * SINGLE_PRECISION * abs(move.frame.scalars.get("time", 0))
        if move.cause:
            return move.cause
        if not steps.admits(move.steps, 0) or not (self._given or times.admits(move.time, error)):
            return "the times or steps stop rising evenly"
        # We have judged our own runs before, and the moves between minima vary at will.
        if not (move.time > 0 and move.frame.scalars.keys() & {"stretch", "converged"}) and (
            cause := move.jump(around)
        ):
            return cause
        times.add(move.time)
        steps.add(move.steps)
        return ""


class _Pace:
    """The changes of a clock from frame to frame, each known to within an error. NaN and resets are passed over."""

    def __init__(self) -> None:
        self._count, self.mean, self._low, self._high = 0, 0.0, math.inf, -math.inf

    def admits(self, change: float, error: float) -> bool:
        if not (self._count and change >= 0):
            return True
        return abs(change - self.mean) <= _TOLERANCE * self.mean + error * (1 + 1 / self._count)

    def add(self, change: float) -> None:
        if change >= 0:
            self._count, self._low, self._high = self._count + 1, min(self._low, change), max(self._high, change)
            self.mean += (change - self.mean) / self._count

    def doubt(self) -> float:
        """The mean's relative error: that of the first and the last reading, over the time between them."""
        return (self._high - self._low) / (self._count * self.mean) if self.mean else 0.0

    def value(self) -> float | None:
        """The roundest number that the readings allow."""
        allowed = (min(self.doubt(), _DOUBT) + 1e-9) * self.mean
        rounded = (float(f"{self.mean:.{digits}e}") for digits in range(12))
        return next(value for value in rounded if abs(value - self.mean) <= allowed) or None

    def differs(self, other: float) -> bool:
        return bool(self.mean and other) and abs(other / self.mean - 1) > _TOLERANCE + self.doubt()


class _Move(NamedTuple):
    """From the frame before to this one. What is not known is NaN."""

    frame: Frame
    cause: str = ""  # of a break that needs no weighing
    time: float = math.nan
    steps: float = math.nan
    nearest: float = math.nan  # the oxygens' mean squared move per axis to the nearest image, in Å²
    plain: float = math.nan  # and as the coordinates stand
    fine: float = math.inf  # the largest such square at which the nearest image is surely the right one
    oxygens: int = 0

    def jump(self, around: list["_Move"]) -> str:
        known = [move for move in around if move.oxygens]
        if len(known) < 2:
            return ""
        factor = 3 + 60 / self.oxygens  # a mean over few molecules scatters more
        nearest, plain = median_low(move.nearest for move in known), median_low(move.plain for move in known)
        if self.nearest > factor * (nearest + _ROUNDING):
            return "the molecules jump, as at a gap or where two runs were joined"
        if nearest > self.fine and self.plain > factor * (plain + _ROUNDING):
            return "the molecules jump, as when they are wrapped back into the cell"
        return ""


def _moves(frames: Iterator[Frame]) -> Iterator[_Move]:
    before, followed = None, np.zeros(0, int)
    for frame in frames:
        if before is None or not (frame.numbers is before.numbers or np.array_equal(frame.numbers, before.numbers)):
            followed = np.flatnonzero(frame.numbers == 8)
            followed = followed[:: len(followed) // _FOLLOWED + 1]
            yield _Move(frame, "the atoms change")
        elif frame.diverged:
            yield _Move(frame, "a restart takes another course")
        elif frame.scalars.get("stretch") != before.scalars.get("stretch"):
            yield _Move(frame, "the file marks a break")
        else:
            time, steps = (
                frame.scalars.get(key, math.nan) - before.scalars.get(key, math.nan) for key in ("time", "step")
            )
            squares = _squares(before, frame, followed) if len(followed) else (math.nan, math.nan, math.inf)
            yield _Move(frame, "", time, steps, *squares, len(followed))
        before = frame


def _squares(before: Frame, after: Frame, atoms: np.ndarray) -> tuple[float, float, float]:
    """A shift of the whole system, such as centring makes, does not count."""
    old, new = ((each.positions if each.unwrapped is None else each.unwrapped)[atoms] for each in (before, after))
    cell = after.search_cell()
    plain = displacements(old, before.search_cell() if all(after.periodic) else cell, new, cell, shortest=False)
    nearest, fine = plain, math.inf
    if cell is not None:
        inverse = np.linalg.inv(cell)
        nearest, fine = plain - np.rint(plain @ inverse) @ cell, _COARSE**2 / (inverse**2).sum(axis=0).max()
    squares = [
        float(np.vdot(moves, moves) - np.sum(moves.sum(axis=0) ** 2) / len(moves)) / moves.size
        for moves in (nearest, plain)
    ]
    return squares[0], squares[1], fine if after.unwrapped is None else 0.0


def _with_neighbours(moves: Iterator[_Move]) -> Iterator[tuple[_Move, list[_Move]]]:
    window: deque[_Move | None] = deque([None] * (2 * _AROUND), maxlen=2 * _AROUND + 1)
    for newest in chain(moves, [None] * _AROUND):
        window.append(newest)
        if middle := window[_AROUND]:
            yield middle, [move for move in window if move and move is not middle]
