"""The time axis of a trajectory: which frames are evenly spaced, and how far apart."""

import math

from waterorder.io.trajectories.trajectory import Frame

_TOLERANCE = 0.005  # of the spacing


class Clock:
    """Follows the file's times or step numbers from the first frame up to the first gap or jump back.

    A frame that repeats the one before, as at a restart, is passed over. `given` is the time between the file's frames
    in fs, and replaces the file's own.
    """

    def __init__(self, first: Frame, given: float | None) -> None:
        self.spacing = 0.0  # fs between the frames that tick; zero while unknown
        self._first, self._last, self._given = first, first, given
        self._key: str | None = None  # the scalar that shows the frames' order
        self._tick, self._stated, self._break, self._left_out = 0.0, 0.0, 0, 0

    def ticks(self, frame: Frame) -> bool:
        """Whether a frame is the next of the evenly spaced ones. Call it for every frame, the first included."""
        last, self._last = self._last, frame
        if frame is self._first:
            return True
        changes = {key: frame.scalars.get(key, math.nan) - last.scalars.get(key, math.nan) for key in ("step", "time")}
        if self._left_out:
            even = False
        elif changes[self._key] == 0 if self._key else (frame.positions == last.positions).all():
            return False
        elif self.spacing:
            even = not self._key or math.isclose(changes[self._key], self._tick, rel_tol=_TOLERANCE)
        else:
            self._key = next((key for key in (changes if self._given else ["time"]) if changes[key] > 0), None)
            self._tick, self._stated = changes[self._key] if self._key else 0.0, changes["time"]
            self.spacing = self._given * (frame.index - last.index) if self._given else self._tick
            even = self.spacing > 0
        if not even:
            self._break, self._left_out = self._break or frame.index, self._left_out + 1
        return even

    def elapsed(self, frame: Frame) -> float | None:
        """The time since the first frame, in fs."""
        if self._given:
            return self._given * (frame.index - self._first.index)
        return frame.scalars["time"] - self._first.scalars["time"] if self._key and "time" in frame.scalars else None

    def why_not(self) -> str:
        """Why there is no spacing."""
        if not self._left_out:
            return "they need a run of frames"
        return "the file has no rising times. Give the time between its frames with --frame-spacing"

    def notes(self) -> list[str]:
        notes = []
        if self.spacing and self._left_out > 1:  # many programs end a run with one frame off the grid
            notes.append(
                f"The frames' {self._key}s stop rising evenly at frame {self._break}, so diffusion, spectrum and drift "
                f"leave out the {self._left_out} frames from there on. Choose a stretch with --frames."
            )
        if self._stated > 0 and not math.isclose(self._stated, self.spacing, rel_tol=_TOLERANCE):
            notes.append(f"--frame-spacing puts the frames {self.spacing:g} fs apart; the file says {self._stated:g}.")
        return notes
