"""From any water trajectory to g(r), density, diffusion, spectrum and energy drift: what `waterorder observe` does."""

from collections.abc import Callable

import numpy as np
import xarray as xr

from waterorder.core import limits
from waterorder.core.errors import InputError
from waterorder.io.trajectories.clock import Clock
from waterorder.io.trajectories.trajectory import Frame, Trajectory
from waterorder.neighbours import shortest_images
from waterorder.neighbours.surface import at_surface
from waterorder.neighbours.water import composition, find_water
from waterorder.observables import spectrum
from waterorder.observables.blocks import Samples, UnavailableError, Variables
from waterorder.observables.diffusion import Paths
from waterorder.observables.motion import centres_of, displacements
from waterorder.observables.structure import Pairs, density_of
from waterorder.observables.summary import noting, summarise

_ROUNDING = 0.01  # Å, in .xtc and .gro files
_RIGID = 0.012  # Å: the bonds of a rigid model scatter less, rounding included
_IMPOSSIBLE_SPEED = 0.03  # Å/fs along an axis: that of molecules at 20,000 K
_INTERFACIAL = 0.1  # the share of molecules at a surface from which the water is not bulk


def observe(
    trajectory: Trajectory,
    frame_spacing: float | None = None,
    fluidity: float | None = None,
    progress: Callable[[float], None] = lambda frames: None,
) -> xr.Dataset:
    """Every property that the frames allow, up to the first broken molecule or runaway energy.

    `frame_spacing` is the time between the file's frames in fs, and replaces its own times. `fluidity` is T/η in
    K/(mPa s), for the finite-size correction.
    """
    observer, breakdown = None, Variables()
    for frame in trajectory:
        with frame.blamed():
            observer = observer or _Observer(frame, frame_spacing)
            cause = observer.add(frame)
        if cause:
            observer.notes.insert(0, f"UNSTABLE: {cause} in frame {frame.index}. Only earlier frames are used.")
            breakdown = {"breakdown_frame": ((), frame.index, {"units": "1"})}
            if (time := observer.motion.clock.elapsed(frame)) is not None:
                breakdown["breakdown_time"] = ((), time / 1000, {"units": "ps"})
            break
        progress(1)
    assert observer is not None
    results = summarise(observer.samples(), observer.notes, fluidity).assign(breakdown)
    if observer.motion.flexible and "vdos" in results and "stretch_band" not in results:
        results.attrs["notes"] += "\nThe spectrum has no O-H stretch band. Check the frame spacing, unless this is D2O."
    return results.assign_attrs(frames=observer.frames, molecules=len(observer.atoms))


class _Observer:
    """Follows the molecules that the first frame has."""

    def __init__(self, first: Frame, frame_spacing: float | None) -> None:
        water = find_water(first.positions, first.numbers, first.search_cell())
        self.first, self.atoms, self.frames = first, water.atoms, 0
        self.notes: list[str] = []
        self.motion, self._pairs = _Motion(first, frame_spacing), Pairs()
        self._densities: list[float] = []
        self._periodic = self._bulk = all(first.periodic)
        if len(water.others):
            self.notes.append(
                f"The density and all else leave out the other atoms: {composition(water, first.numbers)}."
            )
        if not self._periodic:
            self.notes.append("No density, g(r) or diffusion coefficient: they need a cell that is periodic all round.")
        elif (share := at_surface(water.positions[:, 0], first.cell).mean()) > _INTERFACIAL:
            self._bulk = False
            self.notes.append(
                f"This is not bulk water: {share:.0%} of the molecules lie at a surface. The density and the scale of "
                "g(r) refer to the whole cell, and D averages over all directions, with no finite-size correction."
            )

    def add(self, frame: Frame) -> str | None:
        """Take in a frame, or say how it has broken down."""
        first = self.first
        if frame.periodic != first.periodic or not (
            np.array_equal(frame.numbers, first.numbers) and np.array_equal(frame.indices, first.indices)
        ):
            raise InputError(f"its atoms or its periodicity differ from frame {first.index}. Select with --frames.")
        molecules, cell = frame.positions[self.atoms], frame.search_cell()
        bonds = shortest_images(molecules[:, 1:] - molecules[:, :1], cell)
        lengths = np.linalg.norm(bonds, axis=2)
        if lengths.max(initial=0) > limits.BROKEN_BOND:
            return f"an O-H bond is {lengths.max():.1f} Å long (a molecule broke or reacted, or atoms changed order)"
        change = frame.scalars.get("conserved_energy", 0) - first.scalars.get("conserved_energy", 0)
        if "conserved_energy" in frame.scalars and not abs(change) <= limits.RUNAWAY_ENERGY * len(molecules):
            return f"the conserved energy is off by {1000 * change / len(molecules):.0f} meV per molecule"
        molecules[:, 1:] = molecules[:, :1] + bonds
        self.frames += 1
        self.motion.add(frame, molecules, cell, flexible=lengths.size > 0 and lengths.std() > _RIGID)
        if self._periodic and cell is not None:
            self._pairs.add(molecules, cell)
            self._densities.append(density_of(len(molecules), cell))
        return None

    def samples(self) -> Samples:
        samples = self._pairs.samples() | self.motion.samples(self.notes)
        if self._densities:
            samples["density"] = np.array(self._densities)
        if self._bulk and self.first.cell is not None:
            samples["bulk_cell"] = self.first.cell[None] * np.cbrt(self._densities[0] / np.mean(self._densities))
        return samples


class _Motion:
    """All that needs a time axis."""

    def __init__(self, first: Frame, frame_spacing: float | None) -> None:
        self.clock = Clock(first, frame_spacing)
        self._start: tuple[np.ndarray, np.ndarray | None] | None = None
        self._paths: Paths | None = None
        self._vibrations: spectrum.Vibrations | None = None
        self._energies: list[float] = []  # per molecule
        self._periodic, self.flexible = all(first.periodic), False
        self._thermostatted = "conserved_energy" not in first.scalars  # for all we know
        scaled = first.positions / _ROUNDING
        self._rounding = _ROUNDING * bool(abs(scaled - scaled.round()).max() < 0.01)
        self._speed = 0.0

    def add(self, frame: Frame, molecules: np.ndarray, cell: np.ndarray | None, flexible: bool) -> None:
        if not self.clock.ticks(frame):
            return
        self.flexible |= flexible
        total = frame.scalars.get("energy", np.nan) + frame.scalars.get("kinetic_energy", np.nan)
        self._energies.append(frame.scalars.get("conserved_energy", total) / len(molecules))
        if self._start is None:
            self._start = molecules, cell
            return
        if len(self._energies) == 2:
            self._begin(*self._start, molecules, cell)
        if self._paths and cell is not None:
            self._paths.add(centres_of(molecules), cell)
        if self._vibrations:
            self._vibrations.add(molecules, cell)

    def _begin(self, first: np.ndarray, old: np.ndarray | None, second: np.ndarray, new: np.ndarray | None) -> None:
        steps = displacements(centres_of(first), old, centres_of(second), new)
        self._speed = (np.sqrt(steps.var(axis=0).mean()) - self._rounding) / self.clock.spacing
        if self._periodic and old is not None:
            self._paths = Paths(centres_of(first), old)
        if self.clock.spacing < 1.01 * spectrum.RIGID_SPACING:
            self._vibrations = spectrum.Vibrations(self.clock.spacing, self._rounding)
            self._vibrations.add(first, old)

    def samples(self, notes: list[str]) -> Samples:
        notes += self.clock.notes()
        samples, spacing = Samples(), self.clock.spacing
        with noting(notes, "diffusion coefficient or spectrum"):
            if not spacing:
                raise UnavailableError(self.clock.why_not())
            if self._speed > _IMPOSSIBLE_SPEED:
                raise UnavailableError(
                    f"molecules cannot move as far as these do in {spacing:g} fs. Give the true time between the "
                    "file's frames with --frame-spacing; if they are no trajectory, ignore this"
                )
            samples["time"] = spacing * np.arange(len(self._energies))
            if np.isfinite(self._energies).all():
                samples["conserved_energy"] = np.array(self._energies)
                if self._thermostatted:
                    notes.append("The drift is that of potential plus kinetic energy, which a thermostat would hide.")
            with noting(notes, "diffusion coefficient"):
                samples |= self._paths.samples(spacing) if self._paths else {}
            with noting(notes, "spectrum"):
                limit = spectrum.SPACING if self.flexible else spectrum.RIGID_SPACING
                if spacing > 1.01 * limit or not self._vibrations:
                    raise UnavailableError(f"it needs frames at most {limit:g} fs apart, and these are {spacing:g}")
                samples |= self._vibrations.samples()
        return samples
