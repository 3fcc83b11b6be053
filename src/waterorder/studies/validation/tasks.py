"""What each job of the validation study is given. Like the plan, it loads no array library."""

from typing import Any, Literal

from waterorder.core.provenance import seed_for
from waterorder.dynamics.ice_lattice import ICE_DENSITY
from waterorder.pipeline.stages import Task
from waterorder.settings.deep_potential import Labeller
from waterorder.settings.section import Section
from waterorder.settings.validation_runs import FRAME_SPACING, ValidationSettings
from waterorder.studies.data_size.tasks import UsingPotential

# ruff: noqa: RUF012  (pydantic copies mutable defaults)


class Start(Task):
    """The box from which every model starts a run."""

    stage = "validation"
    released_rules = ("validation_start",)

    phase: Literal["liquid", "ice"]
    molecules: int
    density_g_cm3: float
    temperature_k: float = 0.0
    seed: int


class Segment(UsingPotential):
    """A stretch of one model's run."""

    stage = "validation"
    released_rules = ("validation_run",)

    potential: Labeller | None  # None if the job is given it, as a model that the workflow trains
    phase: Literal["liquid", "ice"]
    temperature_k: float
    pressure_bar: float | None  # None at constant volume
    timestep_fs: float
    thermostat_time_fs: float
    every: int  # steps between frames
    equilibration_frames: int
    frames: tuple[int, int]  # the first, and the one after the last
    precision: str
    seed: int
    beads: int = 1


class Model(Section):
    label: str  # in the report
    timestep_fs: float
    potential: Labeller | None = None
    file: str | None = None  # instead, if the workflow trains it
    reference: str | None = None  # the name of the model that it stands in for. Without one, that is real water.
    at_pressure: bool = True  # whether it has the runs at constant pressure
    checksums: list[str] = []  # of its files

    @property
    def source(self) -> Any:
        """As `named` takes it."""
        return self.potential.potential if self.potential else self.file


class Validation(Task):
    """The whole study. Models are known by a name that can be part of a path."""

    section: ValidationSettings
    models: dict[str, Model]
    series: dict[str, list[str]] = {}  # models that differ only in the size of their data, from the smallest up
    precision: str
    seed: int
    checksums: list[str] = []  # of the measured g(r)

    def runs(self, model: str) -> list[str]:
        return list(self.section.runs) if self.models[model].at_pressure else ["liquid"]

    def start_name(self, run: str) -> str:
        return "ice" if run == "ice" else f"T{self.section.runs[run]:.10g}"

    def start(self, name: str) -> Start:
        settings, seed = self.section, seed_for(self.seed, "validation start", name)
        if name == "ice":
            return Start(phase="ice", molecules=settings.ice.molecules, density_g_cm3=ICE_DENSITY, seed=seed)
        state = {"density_g_cm3": settings.liquid.density_g_cm3, "temperature_k": float(name[1:])}
        return Start(phase="liquid", molecules=settings.molecules, seed=seed, **state)

    def segments(self, model: str, run: str) -> list[Segment]:
        settings, own = self.section, self.models[model]
        return [
            Segment(
                potential=own.potential,
                phase="ice" if run == "ice" else "liquid",
                temperature_k=settings.runs[run],
                pressure_bar=None if run == "liquid" else settings.pressure_bar,
                timestep_fs=own.timestep_fs,
                every=round(FRAME_SPACING / own.timestep_fs),
                equilibration_frames=settings.equilibration_frames(run),
                frames=(frames.start, frames.stop),
                precision=self.precision,
                seed=seed_for(self.seed, "validation", model, run),
                thermostat_time_fs=settings.thermostat_time_fs,
                beads=settings.beads,
                checksums=own.checksums,
            )
            for frames in settings.segments(run)
        ]
