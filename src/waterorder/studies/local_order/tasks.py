"""What each job of the local-order study is given. Jobs load this before they choose their threads, so it is light."""

# ruff: noqa: RUF012  (pydantic copies mutable defaults)

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import model_validator

from waterorder.dynamics.run import NewBox, Run
from waterorder.pipeline.stages import Task
from waterorder.potentials.description import Precision
from waterorder.settings.order_parameter import TreeSettings
from waterorder.settings.section import Section

Structure = Literal["thermal", "inherent"]


class Origin(Section):
    """All that decides which frames an imported file holds.

    Importing is cheap, and is repeated after an upgrade. So costly jobs ignore the date of the file and record this.
    """

    version: int = 1  # of the stage "import"
    checksums: list[str]
    reading: dict[str, Any]
    spacing_fs: float

    @model_validator(mode="before")
    @classmethod
    def _only_what_counts(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        reading = {name: given["reading"].get(name) for name in ("types", "cell", "frames", "length_unit")}
        return {name: given[name] for name in cls.model_fields if name in given} | {"reading": reading}


class ImportTask(Task):
    source: str
    reading: dict[str, Any]
    origin: Origin


class MdTask(Task):
    stage, released_rules = "md", ("simulate", "transfer_simulate")

    potential: str
    model_checksum: str = ""
    precision: Precision
    molecules: int
    density_g_cm3: float
    temperature_k: float
    timestep_fs: float
    thermostat_time_fs: float
    seed: int
    every: int
    steps: int

    def run(self) -> Run:
        return Run(
            NewBox(self.molecules, self.density_g_cm3),
            self.temperature_k,
            self.steps,
            self.every,
            timestep=self.timestep_fs,
            thermostat_time=self.thermostat_time_fs,
            seed=self.seed,
            precision=self.precision,
        )


class BlockTask(Task):
    """Work on some frames of the input files."""

    ranges: list[str]  # START:STOP:STEP, for each file
    origins: dict[str, Origin] = {}  # of those that are imported


class QuenchTask(BlockTask):
    stage, released_rules = "quench", ("quench", "transfer_quench")

    potential: str
    model_checksum: str = ""
    precision: Precision
    method: str
    tolerance_mev_per_angstrom: float
    max_evaluations: int | None


class DisplaceTask(BlockTask):
    stage, released_rules = "quench", ("displace",)

    displacement: float  # Å
    seed: int


class FitTask(Task):
    """A model of the label. All use the stretches of the classifiers' honest split."""

    splitting: dict[str, float]
    threshold: float
    seed: int


class ClassifyTask(FitTask):
    states: list[str]
    cells: list[list[Any]]
    model: dict[str, Any]


class TreesTask(FitTask):
    states: list[str]
    model: TreeSettings


class GraphTask(FitTask):
    stage, released_rules = "graph", ("fit_graph",)

    model: dict[str, int | float]  # not a `GraphSettings`, whose defaults may change
    origin: str  # of the frames, for the model's card
    temperatures: dict[str, float]  # of the states, by name
    ranges: dict[str, list[str]]
    origins: dict[str, Origin] = {}

    @classmethod
    def from_release(cls, params: Mapping[str, Any]) -> Self:
        names = [key.partition("_")[2] for key in params["ranges"]]
        return super().from_release({**params, "temperatures": {name: float(name) for name in names}})


class PredictTask(Task):
    splitting: dict[str, float] | None  # None for all the frames
    ranges: dict[str, list[str]]
