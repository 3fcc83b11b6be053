"""One run's frames on their way into the observables: its water, its continuity and its breakdown."""

from collections.abc import Callable, Iterator

import numpy as np

from waterorder.core import limits, units
from waterorder.core.errors import InputError
from waterorder.io.molecules import Described
from waterorder.io.trajectories.continuity import Stretch, Timeline
from waterorder.io.trajectories.gaps import Seams, has_gap
from waterorder.io.trajectories.trajectory import Frame
from waterorder.neighbours.water import composition, find_water
from waterorder.observables.blocks import Variables
from waterorder.observables.bulk import Filling
from waterorder.observables.moment import Moment
from waterorder.observables.motion import displacements, folded, rounding_of

_IMPOSSIBLE_SPEED = 0.03  # Å/fs along an axis: that of molecules at 20,000 K
_FILLING_STRIDE = 50  # frames, once as many have passed


class ObservedRun:
    """Follows the molecules that the first frame has, up to the first broken one or a runaway energy."""

    def __init__(self, timeline: Timeline, filling: Filling, kinds: Iterator[Described] | None = None) -> None:
        """`kinds` gives the label `ld` for each of the trajectory's frames."""
        self._timeline, self._filling, self._kinds = timeline, filling, kinds
        self.name, self.frames = timeline.trajectory.name, 0
        self.notes: list[str] = []
        self.breakdown = Variables()

    def moments(self, advance: Callable[[float], None]) -> Iterator[Moment]:
        last, first_steps, seams = None, list[tuple[Stretch, float]](), Seams()
        for frame, stretch in self._timeline:
            with frame.blamed():
                moment = self._moment(frame, stretch)
            if cause := self._failure(moment):
                self._break_down(cause, frame)
                break
            if moment.tick == 1 and last is not None:
                steps = displacements(last.centres(), last.cell, moment.centres(), moment.cell)
                first_steps.append((stretch, np.sqrt(steps.var(axis=0).mean()) - rounding_of(moment.molecules[:, 0])))
            if moment.cell is not None and self.frames % min(1 + self.frames // 4, _FILLING_STRIDE) == 0:
                with frame.blamed():
                    seams.check(moment.molecules[:, 0], moment.cell)
                gap = all(frame.periodic) and has_gap(frame.positions, frame.numbers, moment.cell)
                self._filling.add(moment.molecules[:, 0], frame.positions[self._others], moment.cell, gap)
            if self._kinds:
                (labels,) = next(each.values for each in self._kinds if each.index == frame.index)
                known = len(labels) == len(self.atoms) and np.isfinite(labels).all()
                moment = moment._replace(low_density=labels if known else None)
            last, self.frames = moment, self.frames + 1
            yield moment
            advance(1)
        self.notes += self._timeline.notes() + self._check_times(first_steps)

    def _begin(self, frame: Frame) -> None:
        water = find_water(frame.positions, frame.numbers, frame.search_cell())
        self.first, self.atoms, self._others = frame, water.atoms, water.others
        one_site = water.atoms.shape[1] == 1
        self._masses = np.full(water.atoms.shape, units.WATER_MASS) if one_site else frame.masses[water.atoms]
        self._mass = self._masses.sum() + frame.masses[water.others].sum()
        self.weighed = bool(frame.masses[water.others].all())
        if len(water.others):
            self.notes.append(
                f"Besides water there are {composition(water, frame.numbers)}. They count in the density only, "
                "and g(r) is normalised by the water's mean density over the whole cell."
            )

    def _moment(self, frame: Frame, stretch: Stretch) -> Moment:
        if not self.frames:
            self._begin(frame)
        first, cell = self.first, frame.search_cell()
        if frame.periodic != first.periodic or not (
            np.array_equal(frame.numbers, first.numbers) and np.array_equal(frame.indices, first.indices)
        ):
            raise InputError(f"its atoms or its periodicity differ from frame {first.index}. Choose with `select`.")

        def whole(positions: np.ndarray) -> np.ndarray:
            molecules = positions[self.atoms]
            molecules[:, 1:] = molecules[:, :1] + folded(molecules[:, 1:] - molecules[:, :1], cell)
            return molecules

        molecules, followed = whole(frame.positions), frame.vectors.get("centroids", frame.unwrapped)
        moving, unwrapped = molecules if followed is None else whole(followed), frame.unwrapped is followed is not None
        if stretch.frames == 1:
            self._energy = frame.scalars.get("conserved_energy", 0)
        return Moment(
            molecules, moving, self._masses, self._mass, cell, frame.scalars, stretch.frames - 1, stretch, unwrapped
        )

    def _failure(self, moment: Moment) -> str | None:
        longest = np.linalg.norm(moment.molecules[:, 1:] - moment.molecules[:, :1], axis=2).max(initial=0)
        if longest > limits.BROKEN_BOND:
            return f"an O-H bond is {longest:.1f} Å long (a molecule broke or reacted, or atoms changed order)"
        change = (moment.scalars.get("conserved_energy", self._energy) - self._energy) / len(self.atoms)
        if not abs(change) <= limits.RUNAWAY_ENERGY:
            return f"the conserved energy is off by {1000 * change:.0f} meV per molecule"
        return None

    def _break_down(self, cause: str, frame: Frame) -> None:
        if not self.frames:
            raise InputError(f"{frame.where}: {cause}.")
        self.notes.insert(0, f"UNSTABLE: {cause} in frame {frame.index}. Only earlier frames are used.")
        self.breakdown = {"breakdown_frame": ((), frame.index, {"units": "1"})}
        stretches = [each for each in self._timeline.stretches if each.frames]
        if spacing := next((each.spacing for each in reversed(stretches) if each.spacing), None):
            elapsed = sum(each.frames * (each.spacing or spacing) for each in stretches) - spacing
            self.breakdown["breakdown_time"] = ((), elapsed / 1000, {"units": "ps"})

    def _check_times(self, first_steps: list[tuple[Stretch, float]]) -> list[str]:
        """Take the times from stretches in which they cannot be true, as when ps are read as fs."""
        notes = {}
        for stretch, step in first_steps:
            if stretch.spacing and step > _IMPOSSIBLE_SPEED * stretch.spacing:
                notes["fast"] = (
                    f"Molecules cannot move as far as these do in {stretch.spacing:g} fs, so those times are not used. "
                    "Give the true time between the file's frames with `frame_spacing`, if they are a trajectory."
                )
                stretch.spacing = None
        if first_steps and not notes and not any(stretch.spacing for stretch, _ in first_steps):
            notes["none"] = "The file has no rising times. Give the time between its frames with `frame_spacing`."
        return list(notes.values())
