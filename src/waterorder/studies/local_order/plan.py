"""How a config divides into jobs: which file holds which snapshots, and what decides each job's result.

The Snakefile imports this in every job, so it loads no array library unless it must look into a user's trajectory.
"""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from waterorder.core.errors import InputError, suggestion
from waterorder.core.provenance import seed_for
from waterorder.pipeline import costs
from waterorder.pipeline.ledger import checksum
from waterorder.pipeline.stages import VERSIONS
from waterorder.settings import Settings
from waterorder.settings.sampling import TRAINED_POTENTIALS, Check, MdSettings
from waterorder.settings.state import State, TrajectorySettings
from waterorder.studies.local_order.inputs import Survey, check_potential, potential_checksums, surveyed
from waterorder.studies.local_order.tasks import (
    Batch,
    BlockTask,
    DisplaceTask,
    ImportTask,
    MdTask,
    Origin,
    QuenchTask,
    Segment,
)

MAX_SEGMENTS = 200  # per state; Snakemake walks a chain of jobs by recursion
_TRAINED = "results/deep/models/full.dp"
PHASES = ("equilibration", "production")


class Source(NamedTuple):
    """The files that hold some snapshots, and the START:STOP:STEP of each."""

    files: list[str]
    ranges: list[str]


class Plan:
    """Its methods know a state by its name."""

    def __init__(self, settings: Settings) -> None:
        self.states: dict[str, State] = {}
        self.runs: dict[str, tuple[int, float]] = {}  # each state's snapshots, and their spacing in fs
        self.molecules: dict[str, int] = {}
        self.md: dict[str, MdSettings] = {}  # of the states that are simulated
        self.own: dict[str, TrajectorySettings] = {}  # of the others
        self._surveys: dict[str, Survey] = {}
        self._checks = settings.quench.checks(settings.precision)
        for state, md in settings.simulated():
            self._add(state, md.snapshots("production"), md.spacing, md.molecules)
            self.md[state.name] = md
            if (segments := len(self._chain(state.name))) > MAX_SEGMENTS:
                raise InputError(
                    f"md: the run at {state.title} would be a chain of {segments} jobs, and the limit is "
                    f"{MAX_SEGMENTS}. Raise md.segment_snapshots."
                )
            check_potential(state.potential, md.molecules)
        for name, replica, entry in settings.supplied():
            self.own[name], self._surveys[name] = entry, (found := surveyed(entry))
            state = State(
                **entry.model_dump(include={"temperature_k", "pressure_bar"}),
                name=name,
                potential=entry.potential or found.made_by,
                made_by=found.made_by,
                replica=replica,
                supplied=True,
            )
            self._add(state, len(range(*found.chosen)), found.spacing_fs, found.molecules)
        self.states = {state.name: state for state in sorted(self.states.values(), key=State.order)}
        self.settings = settings
        if settings.classify.cells or settings.order_parameter.models:
            settings.classify.check_runs(self.runs)

    def _add(self, state: State, frames: int, spacing_fs: float, molecules: int) -> None:
        self.states[state.name], self.runs[state.name] = state, (frames, spacing_fs)
        self.molecules[state.name] = molecules

    def named_by(self, folder: str) -> str:
        names = {state.folder: name for name, state in self.states.items()}
        if folder not in names:
            raise InputError(f"The config has no state {folder}. {suggestion(folder, names)}")
        return names[folder]

    def segments(self, name: str, phase: str) -> list[str]:
        """The files of a phase's MD jobs."""
        return [self._md_file("trajectories", name, *link) for link in self._chain(name) if link[0] == phase]

    def blocks(self, name: str) -> list[str]:
        return _names(self.runs[name][0], self.settings.block_snapshots)

    def checks(self, name: str) -> dict[str, Check]:
        """The blocks that quench a few snapshots again in another way, to show how far the label depends on it."""
        return {} if self._is_own(name, "inherent") else self._checks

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
        if self._is_own(name, structure):
            return Source([self._imported(structure, name)], [_text(snapshots)])
        if structure == "inherent":
            return Source([f"results/inherent/{self.states[name].folder}/{block}.nc"], [":"])
        size, source = self.md[name].segment_snapshots, Source([], [])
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

    def imports(self, files: Iterable[str]) -> dict[str, ImportTask]:
        """Of those that are imported."""
        known = {self._imported(kind, name): (name, kind) for name in self.own for kind in ("thermal", "inherent")}
        return {file: self.import_task(*known[file]) for file in set(files) & known.keys()}

    def model_files(self, potential: Any) -> list[str]:
        """The potential's file, if this workflow trains it."""
        if potential not in TRAINED_POTENTIALS:
            return []
        return [self.settings.active_learning.last_model("active") if potential == "active" else _TRAINED]

    def potential_fields(self, potential: Any) -> dict[str, Any]:
        """What a task that runs a potential records of it."""
        content = "".join(potential_checksums(potential))
        return {"potential": potential, "model_checksum": content, "precision": self.settings.precision}

    def import_task(self, name: str, structure: str) -> ImportTask:
        entry, found = self.own[name], self._surveys[name]
        origin = Origin(
            version=VERSIONS["import"],
            checksums=list(map(checksum, entry.files(structure))),
            reading=entry.reading(),
            spacing_fs=found.spacing_fs,
            repeats=found.repeats,
            chosen=None if found.chosen == [0, found.frames, 1] else found.chosen,
        )
        return ImportTask(entry=entry, structure=structure, origin=origin)

    def md_task(self, name: str, phase: str, segment: str) -> MdTask:
        md, state = self.md[name], self.states[name]
        integration = md.integration(state.potential)
        every = round(md.spacing / integration["timestep_fs"])
        return MdTask(
            **self.potential_fields(state.potential),
            **integration,
            molecules=md.molecules,
            temperature_k=state.temperature_k,
            pressure_bar=state.pressure_bar,
            seed=seed_for(self.settings.seed, "md", name),
            every=every,
            steps=every * len(_part(md.snapshots(phase), md.segment_snapshots, segment)),
        )

    def batch(self, name: str, phase: str, segment: str) -> Batch:
        """Its peers differ from it in nothing but temperature, seed and the value of the pressure."""

        def job(name: str) -> Segment:
            task, previous = self.md_task(name, phase, segment), self.previous_restart(name, phase, segment)
            return Segment(task=task, previous=previous, frames=self._md_file("trajectories", name, phase, segment))

        def kind(task: MdTask) -> Any:
            return task.pressure_bar is None, task.model_dump(exclude={"temperature_k", "seed", "pressure_bar"})

        own = job(name)
        others = (job(other) for other in self.md if other != name and (phase, segment) in self._chain(other))
        return Batch(segments=[own, *(peer for peer in others if kind(peer.task) == kind(own.task))])

    def quench_task(self, name: str, block: str) -> QuenchTask:
        changes = self._checks[block].changes if block in self._checks else {}
        solute = self.own[name].solute if name in self.own else "free"
        return self.quench_of(self.quench_source(name, block), self.states[name].potential, solute=solute, **changes)

    def quench_of(self, source: Source, potential: Any, **changes: Any) -> QuenchTask:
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
        imports = self.imports(source.files)
        origins = {file: task.origin for file, task in imports.items()}
        return {"ranges": source.ranges, "origins": origins, "supplied": next(iter(imports.values()), None)}

    def _chain(self, name: str) -> list[tuple[str, str]]:
        """The phase and segment of each of a state's MD jobs, in order."""
        if (md := self.md.get(name)) is None:
            return []
        return [(phase, segment) for phase in PHASES for segment in _names(md.snapshots(phase), md.segment_snapshots)]

    def _md_file(self, kind: str, name: str, phase: str, segment: str) -> str:
        return f"results/{kind}/{self.states[name].folder}/{phase}_{segment}.nc"

    def _imported(self, structure: str, name: str) -> str:
        return f"results/imported/{structure}/{self.states[name].folder}.nc"

    def _is_own(self, name: str, structure: str) -> bool:
        return name in self.own and (structure == "thermal" or self.own[name].inherent is not None)


def md_cost(task: MdTask) -> costs.Cost:
    return costs.force_calls((task.steps + 2000) * task.beads, task.potential, task.precision, task.molecules)


def _names(total: int, size: int) -> list[str]:
    return [f"{index:04d}" for index in range(math.ceil(total / size))]


def _part(total: int, size: int, name: str) -> range:
    return range(total)[int(name) * size :][:size]


def _spread(snapshots: range, count: int) -> range:
    return snapshots[:: max(1, len(snapshots) // count)][:count]


def _text(snapshots: range) -> str:
    return f"{snapshots.start}:{snapshots.stop}:{snapshots.step}"
