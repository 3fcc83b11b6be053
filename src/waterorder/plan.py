"""How a config divides into jobs: which file holds which snapshots, and what decides each job's result.

The Snakefile imports this in every job, so it loads no array library unless it must count a trajectory's frames.
"""

import hashlib
import json
import math
from pathlib import Path
from typing import Any, NamedTuple

from waterorder.errors import InputError
from waterorder.io.atomic import replacing
from waterorder.provenance import fingerprint, seed_for
from waterorder.settings import BUILT_IN_POTENTIALS, Settings, temperature_name
from waterorder.settings.sampling import TrajectorySettings

MAX_SEGMENTS = 200  # per temperature; Snakemake walks a chain of jobs by recursion
READERS = ("io", "water.py", "neighbours", "cell.py", "units.py")  # the code that reads a user's file


class Source(NamedTuple):
    """The files that hold some snapshots, and the START:STOP:STEP of each."""

    files: list[str]
    ranges: list[str]


class Plan:
    def __init__(self, settings: Settings, cache: Path) -> None:
        """`cache` is a folder for the frame counts of the user's trajectories."""
        self.settings = settings
        self.own = {temperature_name(entry.temperature_k): entry for entry in settings.trajectories}
        simulated = settings.md.snapshots("production"), settings.md.snapshot_spacing_fs
        self.runs = {
            name: (_count_pairs(self.own[name], cache), self.own[name].spacing_fs) if self.own else simulated
            for name in settings.temperatures
        }
        if (segments := len(self.segments("equilibration")) + len(self.segments("production"))) > MAX_SEGMENTS:
            raise InputError(
                f"md: each run would be a chain of {segments} jobs, and the limit is {MAX_SEGMENTS}. "
                "Raise md.segment_snapshots."
            )
        settings.classify.check_runs(self.runs)

    def segments(self, phase: str) -> list[str]:
        """The MD jobs of the phase "equilibration" or "production"."""
        return [] if self.own else _names(self.settings.md.snapshots(phase), self.settings.md.segment_snapshots)

    def blocks(self, temperature: str) -> list[str]:
        return _names(self.runs[temperature][0], self.settings.block_snapshots)

    def previous_restart(self, temperature: str, phase: str, segment: str) -> list[str]:
        chain = [(phase, name) for phase in ("equilibration", "production") for name in self.segments(phase)]
        before = chain[: chain.index((phase, segment))][-1:]
        return [f"results/restart/T{temperature}/{phase}_{name}.nc" for phase, name in before]

    def md_settings(self, temperature: str, phase: str, segment: str) -> dict[str, Any]:
        md = self.settings.md
        every = round(md.snapshot_spacing_fs / md.timestep_fs)
        return {
            **self._potential(),
            **md.model_dump(include={"molecules", "density_g_cm3", "timestep_fs", "thermostat_time_fs"}),
            "temperature_k": float(temperature),
            "seed": seed_for(self.settings.seed, "md", temperature),
            "every": every,
            "steps": every * len(_part(md.snapshots(phase), md.segment_snapshots, segment)),
        }

    def import_settings(self, temperature: str, structure: str) -> dict[str, Any]:
        entry = self.own[temperature]
        return {
            "source": self.own_file(temperature, structure),
            "spacing_fs": entry.spacing_fs,
            "reading": entry.reading(),
        }

    def own_file(self, temperature: str, structure: str) -> str | None:
        entry = self.own.get(temperature)
        return entry and (entry.path if structure == "thermal" else entry.inherent)

    def quench_settings(self, block: str) -> dict[str, Any]:
        """The block "check" is relaxed by another minimiser, to show how far the label depends on that choice."""
        quench = self.settings.quench.model_dump(exclude={"check_snapshots"})
        if block == "check":
            quench |= {"method": "cg" if quench["method"] == "lbfgs" else "lbfgs", "max_evaluations": None}
        return self._potential() | quench

    def is_checked(self, temperature: str) -> bool:
        return self.settings.quench.check_snapshots > 0 and not self.own_file(temperature, "inherent")

    def source(self, structure: str, temperature: str, block: str) -> Source:
        """Where a block's "thermal" or "inherent" frames are."""
        total = self.runs[temperature][0]
        if block == "check":
            wanted = self.settings.quench.check_snapshots
            snapshots = range(0, total, max(1, total // wanted))[:wanted]
        else:
            snapshots = _part(total, self.settings.block_snapshots, block)
        if self.own_file(temperature, structure):
            return Source([f"results/imported/{structure}/T{temperature}.nc"], [_text(snapshots)])
        if structure == "inherent":
            return Source([f"results/inherent/T{temperature}/{block}.nc"], [":"])
        size, source = self.settings.md.segment_snapshots, Source([], [])
        for segment in sorted({snapshot // size for snapshot in snapshots}):
            inside = [snapshot % size for snapshot in snapshots if snapshot // size == segment]
            source.files.append(f"results/trajectories/T{temperature}/production_{segment:04d}.nc")
            source.ranges.append(_text(range(inside[0], inside[-1] + 1, snapshots.step)))
        return source

    def model_files(self) -> list[str]:
        return [] if self.settings.potential in BUILT_IN_POTENTIALS else [self.settings.potential]

    def potential_code(self) -> list[str]:
        """The library code behind the potential in use."""
        shared = ["units.py", "cell.py", "io/potential.py"]
        if self.model_files():
            return [*shared, "potentials", "io/dp_model.py"]
        return [*shared, "potentials/*.*"]

    def _potential(self) -> dict[str, Any]:
        return {"potential": self.settings.potential, "precision": self.settings.precision}


def _names(total: int, size: int) -> list[str]:
    return [f"{index:04d}" for index in range(math.ceil(total / size))]


def _part(total: int, size: int, name: str) -> range:
    return range(total)[int(name) * size :][:size]


def _text(snapshots: range) -> str:
    return f"{snapshots.start}:{snapshots.stop}:{snapshots.step}"


def _count_pairs(entry: TrajectorySettings, cache: Path) -> int:
    count = _count(entry.path, entry, cache)
    if entry.inherent and (minima := _count(entry.inherent, entry, cache)) != count:
        raise InputError(f"{entry.path} gives {count} frames, but {entry.inherent} gives {minima} inherent structures.")
    return count


def _count(path: str, entry: TrajectorySettings, cache: Path) -> int:
    """The number of frames, once the first has proved readable."""
    states = [(file, (status := Path(file).stat()).st_size, status.st_mtime_ns) for file in (path, *entry.companions())]
    stored = cache / hashlib.sha256(json.dumps([states, entry.reading(), fingerprint(*READERS)]).encode()).hexdigest()
    if not stored.exists():
        from waterorder.io.frames import count_frames, read_water

        next(read_water(path, chunk=1, **entry.reading()))
        cache.mkdir(parents=True, exist_ok=True)
        with replacing(stored) as temporary:
            temporary.write_text(str(count_frames(path, **entry.reading())))
    return int(stored.read_text())
