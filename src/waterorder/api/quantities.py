"""The values per molecule that `describe`, `profile` and `correlate` take: descriptors, and those that need a model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, repeat
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from waterorder import descriptors
from waterorder.api.arguments import Progress
from waterorder.api.per_molecule import Analysis, Job
from waterorder.classify import domain
from waterorder.core.errors import InputError
from waterorder.descriptors import compute, resolve
from waterorder.descriptors.pair_energies import PAIRWISE, fourth_pair_energy
from waterorder.descriptors.partners import polar_atoms
from waterorder.descriptors.shell import LD_THRESHOLD
from waterorder.io.models.recognition import chosen_potential
from waterorder.io.molecules import MODELLED, Found
from waterorder.io.trajectories.trajectory import Frame, Trajectory
from waterorder.neighbours import shortest_images

_FARTHEST_MOVE = 1.5  # Å: a quench moves the typical oxygen a third as far


def listed(names: str | Iterable[str]) -> list[str]:
    """Names without repeats, from a list or from text with commas."""
    return list(dict.fromkeys(filter(None, map(str.strip, names.split(",") if isinstance(names, str) else names))))


class Source(NamedTuple):
    """A trajectory and its reading options, with the arguments that say how its values are to be found."""

    frames: Any
    options: Mapping[str, Any]
    trajectory: Trajectory
    potential: Any = None
    model: str | Path | None = None
    inherent: Any = None
    partners: bool = False

    @classmethod
    def of(cls, frames: Any, options: Mapping[str, Any], **arguments: Any) -> "Source":
        frames = list(frames) if isinstance(frames, Iterator) else frames  # they may be read more than once
        return cls(frames, options, Trajectory(frames, **options), **arguments)

    def job(
        self,
        names: Sequence[str] | None,
        progress: Progress,
        frames: Iterator[Frame] | None = None,
        allow_none: bool = False,
    ) -> Job:
        """Without `names`, it gives every descriptor that the first frame allows. `frames` are the trajectory's."""
        trajectory, frames = self.trajectory, frames or iter(self.trajectory)
        first, modelled = next(frames), [name for name in names or () if name in MODELLED]
        job, analyses = Job(trajectory, chain([first], frames), []), []
        plain = names and [name for name in names if name not in modelled]
        if plain or not (modelled or allow_none):
            known = resolve(plain, hydrogens=bool(np.any(first.numbers == 1)), periodic=first.cell is not None)
            analyses.append(Analysis(known, partial(_descriptors, known, self.partners)))
        if "v4" in modelled:
            chosen, reason = chosen_potential(self.frames, self.potential, **self.options)
            if chosen.name not in PAIRWISE or not np.any(first.numbers == 1):
                raise InputError(f"v4 needs hydrogens, and a `potential` among {', '.join(PAIRWISE)}; not {reason}.")
            analyses.append(Analysis(("v4",), partial(_pair_energy, chosen.name)))
            job = job._replace(about={"energies": reason})
        if "ld" in modelled or self.inherent is not None:
            analyses.append(Analysis(("ld",), _label))
            job = job._replace(minima=self._minima(first, progress))
        if {"p_ld", "domain"} & set(modelled):
            from waterorder.api.predict import classification

            analysis, about = classification(trajectory, self.model, None if self.model else self.potential)
            analyses.append(analysis)
            job = job._replace(about={**job.about, **about})
        return job._replace(analyses=analyses)

    def _minima(self, first: Frame, progress: Progress) -> Iterator[Frame | None]:
        """The inherent structure of each frame, or None for a frame that is one."""
        if self.inherent is not None:
            unselected = {name: value for name, value in self.options.items() if name != "frames"}
            minima = Trajectory(self.inherent, **unselected, paired=True, keep_repeats=True)
            if minima.count() > self.trajectory.count():  # they are those of the whole file, and not of a selection
                minima = Trajectory(self.inherent, **self.options, paired=True, keep_repeats=True)
            yield from minima
            raise InputError("`inherent` holds fewer frames than the trajectory. Give the minima of the same frames.")
        with first.blamed():
            found = Found.of(first)
            liquid = descriptors.Frame(found.oxygens, None, found.cell)
        if "converged" in first.scalars or domain.Liquid.of(liquid, found.interfacial).quenched:
            yield from repeat(None)
        from waterorder.api.quench import quench

        with TemporaryDirectory() as folder:
            path, potential = Path(folder, "minima.nc"), chosen_potential(self.frames, self.potential, **self.options)
            quench(self.frames, potential=potential.potential, output=path, progress=progress, **self.options)
            yield from Trajectory(path, keep_repeats=True)


def _descriptors(names: Sequence[str], partners: bool, found: Found) -> dict[str, np.ndarray]:
    others, frame = found.water.others, found.frame
    polar = polar_atoms(frame.positions[others], frame.numbers[others], found.cell) if partners else None
    return compute(found.oxygens, found.hydrogens, found.cell, names, polar)


def _pair_energy(potential: str, found: Found) -> dict[str, np.ndarray]:
    return {"v4": fourth_pair_energy(found.water.positions, found.cell, PAIRWISE[potential])}


def _label(found: Found) -> dict[str, np.ndarray]:
    relaxed = found if found.minimum is None else Found.of(found.minimum)
    if found.minimum is not None:
        time, other_time = (each.frame.scalars.get("time", np.nan) for each in (found, relaxed))
        if len(relaxed.oxygens) != len(found.oxygens) or abs(time - other_time) > 1e-6 * abs(time):
            raise InputError(f"{found.minimum.where} has another time or other molecules, so it is not its minimum.")
        moves = np.linalg.norm(shortest_images(relaxed.oxygens - found.oxygens, found.cell), axis=1)
        if np.median(moves) > _FARTHEST_MOVE:
            raise InputError(f"{found.minimum.where} lies too far from it to be its minimum.")
    lsi = compute(relaxed.oxygens, None, relaxed.cell, ["lsi"])["lsi"]
    known = np.isfinite(lsi) & bool(relaxed.frame.scalars.get("converged", True))
    return {"ld": np.where(known, lsi > LD_THRESHOLD, np.nan)}
