"""How a config divides into jobs: which file holds which snapshots, and what decides each job's result.

The Snakefile imports this in every job, so it loads no array library unless it must look into a user's trajectory.
"""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from waterorder.core.errors import InputError
from waterorder.core.provenance import package_fingerprint, seed_for
from waterorder.io.models.naming import named
from waterorder.pipeline import costs
from waterorder.pipeline.ledger import checksum, remembered
from waterorder.pipeline.stages import VERSIONS
from waterorder.settings import Settings, temperature_name
from waterorder.settings.sampling import Check, TrajectorySettings
from waterorder.settings.state import State
from waterorder.studies.local_order.tasks import BlockTask, DisplaceTask, ImportTask, MdTask, Origin, QuenchTask

MAX_SEGMENTS = 200  # per state; Snakemake walks a chain of jobs by recursion
PHASES = ("equilibration", "production")
READERS = ("io/frames.py",)
DEEP_CODE = ("potentials/deep", "io/dp_model.py", "dynamics/settling.py")


class Source(NamedTuple):
    """The files that hold some snapshots, and the START:STOP:STEP of each."""

    files: list[str]
    ranges: list[str]


class Plan:
    """Its methods know a state by its name."""

    def __init__(self, settings: Settings) -> None:
        self.settings, md = settings, settings.md
        self.own = {temperature_name(entry.temperature_k): entry for entry in settings.trajectories}
        self.states: dict[str, State] = {}
        self.runs: dict[str, tuple[int, float]] = {}  # each state's snapshots, and their spacing in fs
        self.molecules: dict[str, int] = {}
        self._checks = settings.quench.checks(settings.precision)
        for name in settings.temperatures:
            entry = self.own.get(name)
            made: dict[str, Any] = {"made_by": settings.potential, "density_g_cm3": md.density_g_cm3}
            how = {"supplied": True} if entry else made
            self.states[name] = State(name=name, temperature_k=float(name), potential=settings.potential, **how)
            frames, self.molecules[name] = _size_of_pair(entry) if entry else (md.snapshots("production"), md.molecules)
            self.runs[name] = frames, entry.spacing_fs if entry else md.snapshot_spacing_fs
        if (segments := max(len(self._chain(name)) for name in self.states)) > MAX_SEGMENTS:
            raise InputError(
                f"md: each run would be a chain of {segments} jobs, and the limit is {MAX_SEGMENTS}. "
                "Raise md.segment_snapshots."
            )
        settings.classify.check_runs(self.runs)

    def named_by(self, folder: str) -> str:
        return next(name for name, state in self.states.items() if state.folder == folder)

    def segments(self, name: str, phase: str) -> list[str]:
        """The files of a phase's MD jobs."""
        return [self._md_file("trajectories", name, *link) for link in self._chain(name) if link[0] == phase]

    def blocks(self, name: str) -> list[str]:
        return _names(self.runs[name][0], self.settings.block_snapshots)

    def checks(self, name: str) -> dict[str, Check]:
        """The blocks that quench a few snapshots again in another way, to show how far the label depends on it."""
        return {} if self._own_file(name, "inherent") else self._checks

    def snapshots(self, name: str, block: str) -> range:
        snapshots = range(self.runs[name][0])
        if block in self._checks:
            return _spread(_spread(snapshots, self.settings.quench.check_snapshots), self._checks[block].snapshots)
        return _part(len(snapshots), self.settings.block_snapshots, block)

    def samples(self, name: str, block: str | None = None) -> int:
        """Molecules times snapshots, of a block or of the whole run."""
        return self.molecules[name] * (self.runs[name][0] if block is None else len(self.snapshots(name, block)))

    def previous_restart(self, name: str, phase: str, segment: str) -> list[str]:
        chain = self._chain(name)
        return [self._md_file("restart", name, *link) for link in chain[: chain.index((phase, segment))][-1:]]

    def source(self, structure: str, name: str, block: str) -> Source:
        """Where a block's "thermal" or "inherent" frames are."""
        snapshots = self.snapshots(name, block)
        if self._own_file(name, structure):
            return Source([self._imported(structure, name)], [_text(snapshots)])
        if structure == "inherent":
            return Source([f"results/inherent/{self.states[name].folder}/{block}.nc"], [":"])
        size, source = self.settings.md.segment_snapshots, Source([], [])
        for segment in sorted({snapshot // size for snapshot in snapshots}):
            inside = [snapshot % size for snapshot in snapshots if snapshot // size == segment]
            source.files.append(self._md_file("trajectories", name, "production", f"{segment:04d}"))
            source.ranges.append(_text(range(inside[0], inside[-1] + 1, snapshots.step)))
        return source

    def quench_source(self, name: str, block: str) -> Source:
        if block in self._checks and self._checks[block].displacement:
            return Source([f"results/displaced/{self.states[name].folder}/{block}.nc"], [":"])
        return self.source("thermal", name, block)

    def whole_run(self, structure: str, name: str) -> Source:
        parts = [self.source(structure, name, block) for block in self.blocks(name)]
        return Source([file for part in parts for file in part.files], [text for part in parts for text in part.ranges])

    def origins(self, files: Iterable[str]) -> dict[str, Origin]:
        """Of those that are imported."""
        imports = {self._imported(kind, name): (name, kind) for name in self.own for kind in ("thermal", "inherent")}
        return {file: self.import_task(*imports[file]).origin for file in set(files) & imports.keys()}

    def model_files(self, potential: str) -> list[str]:
        """The potential's file, if this workflow trains it."""
        trained = {
            "trained": "results/deep/models/full.dp",
            "active": self.settings.active_learning.last_model("active"),
        }
        return [trained[potential]] if potential in trained else []

    def potential_fields(self, potential: str) -> dict[str, Any]:
        """What a task that runs a potential records of it."""
        files = () if self.model_files(potential) else named(potential).files
        content = "".join(map(checksum, files))
        return {"potential": potential, "model_checksum": content, "precision": self.settings.precision}

    def import_task(self, name: str, structure: str) -> ImportTask:
        entry, source = self.own[name], str(self._own_file(name, structure))
        checksums, reading = _checksums(source, entry), entry.reading()
        origin = Origin(version=VERSIONS["import"], checksums=checksums, reading=reading, spacing_fs=entry.spacing_fs)
        return ImportTask(source=source, reading=reading, origin=origin)

    def md_task(self, name: str, phase: str, segment: str) -> MdTask:
        md, state = self.settings.md, self.states[name]
        every = round(md.snapshot_spacing_fs / md.timestep_fs)
        return MdTask(
            **self.potential_fields(state.potential),
            **md.model_dump(include={"molecules", "density_g_cm3", "timestep_fs", "thermostat_time_fs"}),
            temperature_k=state.temperature_k,
            seed=seed_for(self.settings.seed, "md", name),
            every=every,
            steps=every * len(_part(md.snapshots(phase), md.segment_snapshots, segment)),
        )

    def quench_task(self, name: str, block: str) -> QuenchTask:
        changes = self._checks[block].changes if block in self._checks else {}
        return self.quench_of(self.quench_source(name, block), self.states[name].potential, **changes)

    def quench_of(self, source: Source, potential: str, **changes: Any) -> QuenchTask:
        quench = self.settings.quench.model_dump(include={"method", "tolerance_mev_per_angstrom", "max_evaluations"})
        return QuenchTask(**self._block_fields(source), **self.potential_fields(potential), **quench | changes)

    def displace_task(self, name: str, block: str) -> DisplaceTask:
        return DisplaceTask(
            **self._block_fields(self.source("thermal", name, block)),
            displacement=self._checks[block].displacement,
            seed=seed_for(self.settings.seed, "displace", name, block),
        )

    def describe_task(self, structure: str, name: str, block: str) -> BlockTask:
        return BlockTask(ranges=self.source(structure, name, block).ranges)

    def quench_cost(self, name: str, block: str) -> costs.Cost:
        task, count = self.quench_task(name, block), len(self.snapshots(name, block))
        return costs.quenches(count, task.method, task.potential, task.precision, self.molecules[name])

    def _block_fields(self, source: Source) -> dict[str, Any]:
        return {"ranges": source.ranges, "origins": self.origins(source.files)}

    def _chain(self, name: str) -> list[tuple[str, str]]:
        """The phase and segment of each of a state's MD jobs, in order."""
        md, phases = self.settings.md, () if name in self.own else PHASES
        return [(phase, segment) for phase in phases for segment in _names(md.snapshots(phase), md.segment_snapshots)]

    def _md_file(self, kind: str, name: str, phase: str, segment: str) -> str:
        return f"results/{kind}/{self.states[name].folder}/{phase}_{segment}.nc"

    def _imported(self, structure: str, name: str) -> str:
        return f"results/imported/{structure}/{self.states[name].folder}.nc"

    def _own_file(self, name: str, structure: str) -> str | None:
        entry = self.own.get(name)
        return None if entry is None else entry.path if structure == "thermal" else entry.inherent


def md_cost(task: MdTask) -> costs.Cost:
    return costs.force_calls(task.steps + 2000, task.potential, task.precision, task.molecules)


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
        from waterorder.io.frames import count_frames, read_water, system_of

        first = next(read_water(path, chunk=1, **entry.reading()))
        return count_frames(path, **entry.reading()), system_of(first).molecules

    frames, molecules = remembered([_checksums(path, entry), entry.reading(), package_fingerprint()], measure)
    return frames, molecules


def _checksums(path: str, entry: TrajectorySettings) -> list[str]:
    return [checksum(file) for file in (path, *entry.companions())]
