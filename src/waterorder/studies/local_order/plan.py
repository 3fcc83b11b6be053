"""How a config divides into jobs: which file holds which snapshots, and what decides each job's result.

The Snakefile imports this in every job, so it loads no array library unless it must count a trajectory's frames.
"""

import math
from typing import Any, NamedTuple

from waterorder.core.errors import InputError
from waterorder.core.provenance import fingerprint, seed_for
from waterorder.pipeline import costs
from waterorder.pipeline.ledger import checksum, remembered
from waterorder.settings import BUILT_IN_POTENTIALS, Settings, temperature_name
from waterorder.settings.sampling import Check, TrajectorySettings

MAX_SEGMENTS = 200  # per temperature; Snakemake walks a chain of jobs by recursion
READERS = ("io/frames.py",)  # with what it imports, the code that reads a user's file
DEEP_CODE = ("potentials/deep", "io/dp_model.py", "dynamics/settling.py")


class Source(NamedTuple):
    """The files that hold some snapshots, and the START:STOP:STEP of each."""

    files: list[str]
    ranges: list[str]


class Plan:
    def __init__(self, settings: Settings) -> None:
        self.settings, md = settings, settings.md
        self.own = {temperature_name(entry.temperature_k): entry for entry in settings.trajectories}
        self.runs: dict[str, tuple[int, float]] = {}  # each temperature's snapshots, and their spacing in fs
        self.molecules: dict[str, int] = {}
        self._checks = settings.quench.checks(settings.precision)
        for name in settings.temperatures:
            entry = self.own.get(name)
            frames, self.molecules[name] = _size_of_pair(entry) if entry else (md.snapshots("production"), md.molecules)
            self.runs[name] = frames, entry.spacing_fs if entry else md.snapshot_spacing_fs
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
        entry, source = self.own[temperature], str(self.own_file(temperature, structure))
        return {
            "source": source,
            "checksums": _checksums(source, entry),
            "spacing_fs": entry.spacing_fs,
            "reading": entry.reading(),
        }

    def own_file(self, temperature: str, structure: str) -> str | None:
        entry = self.own.get(temperature)
        return None if entry is None else entry.path if structure == "thermal" else entry.inherent

    def quench_settings(self, block: str) -> dict[str, Any]:
        quench = self.settings.quench.model_dump(include={"method", "tolerance_mev_per_angstrom", "max_evaluations"})
        return self._potential() | quench | (self._checks[block].changes if block in self._checks else {})

    def checks(self, temperature: str) -> dict[str, Check]:
        """The blocks that quench a few snapshots again in another way, to show how far the label depends on it."""
        return {} if self.own_file(temperature, "inherent") else self._checks

    def displacement_settings(self, temperature: str, block: str) -> dict[str, Any]:
        seed = seed_for(self.settings.seed, "displace", temperature, block)
        return {"displacement": self._checks[block].displacement, "seed": seed}

    def snapshots(self, temperature: str, block: str) -> range:
        snapshots = range(self.runs[temperature][0])
        if block in self._checks:
            return _spread(_spread(snapshots, self.settings.quench.check_snapshots), self._checks[block].snapshots)
        return _part(len(snapshots), self.settings.block_snapshots, block)

    def samples(self, temperature: str, block: str | None = None) -> int:
        """Molecules times snapshots, of a block or of the whole run."""
        frames = self.runs[temperature][0] if block is None else len(self.snapshots(temperature, block))
        return frames * self.molecules[temperature]

    def md_cost(self, temperature: str, phase: str, segment: str) -> costs.Cost:
        steps = self.md_settings(temperature, phase, segment)["steps"]
        return costs.force_calls(
            steps + 2000, self.settings.potential, self.settings.precision, self.settings.md.molecules
        )

    def quench_cost(self, temperature: str, block: str) -> costs.Cost:
        count, method = len(self.snapshots(temperature, block)), self.quench_settings(block)["method"]
        return costs.quenches(
            count, method, self.settings.potential, self.settings.precision, self.molecules[temperature]
        )

    def source(self, structure: str, temperature: str, block: str) -> Source:
        """Where a block's "thermal" or "inherent" frames are."""
        snapshots = self.snapshots(temperature, block)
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

    def quench_source(self, temperature: str, block: str) -> Source:
        if block in self._checks and self._checks[block].displacement:
            return Source([f"results/displaced/T{temperature}/{block}.nc"], [":"])
        return self.source("thermal", temperature, block)

    def whole_run(self, structure: str, temperature: str) -> Source:
        parts = [self.source(structure, temperature, block) for block in self.blocks(temperature)]
        return Source([file for part in parts for file in part.files], [text for part in parts for text in part.ranges])

    def model_files(self) -> list[str]:
        """The potential's file, if this workflow trains it."""
        trained = {
            "trained": "results/deep/models/full.dp",
            "active": self.settings.active_learning.last_model("active"),
        }
        return [trained[self.settings.potential]] if self.settings.potential in trained else []

    def model_checksum(self) -> str:
        """Of the potential's file, if it is the user's."""
        return checksum(self.settings.potential) if self.settings.potential.endswith(".dp") else ""

    def unused_code(self) -> tuple[str, ...]:
        """What MD and quench jobs import only for another kind of potential."""
        return DEEP_CODE if self.settings.potential in BUILT_IN_POTENTIALS else ()

    def _potential(self) -> dict[str, Any]:
        return {"potential": self.settings.potential, "precision": self.settings.precision}


def _names(total: int, size: int) -> list[str]:
    return [f"{index:04d}" for index in range(math.ceil(total / size))]


def _part(total: int, size: int, name: str) -> range:
    return range(total)[int(name) * size :][:size]


def _spread(snapshots: range, count: int) -> range:
    return snapshots[:: max(1, len(snapshots) // count)][:count]


def _text(snapshots: range) -> str:
    return f"{snapshots.start}:{snapshots.stop}:{snapshots.step}"


def _size_of_pair(entry: TrajectorySettings) -> tuple[int, int]:
    size = _size(entry.path, entry)
    if entry.inherent and (minima := _size(entry.inherent, entry)) != size:
        raise InputError(
            f"{entry.path} gives {size[0]} frames of {size[1]} water molecules, but its inherent structures "
            f"{entry.inherent} are {minima[0]} frames of {minima[1]}."
        )
    return size


def _size(path: str, entry: TrajectorySettings) -> tuple[int, int]:
    """The number of frames, and of molecules in the first, which must prove readable."""

    def measure() -> tuple[int, int]:
        from waterorder.io.frames import count_frames, read_water

        first = next(read_water(path, chunk=1, **entry.reading()))
        return count_frames(path, **entry.reading()), first.sizes["atom"] // 3

    frames, molecules = remembered([_checksums(path, entry), entry.reading(), fingerprint(*READERS)], measure)
    return frames, molecules


def _checksums(path: str, entry: TrajectorySettings) -> list[str]:
    return [checksum(file) for file in (path, *entry.companions())]
