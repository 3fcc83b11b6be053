"""What each job of the local-order study is given. Jobs load this before they choose their threads, so it is light."""

# ruff: noqa: RUF012  (pydantic copies mutable defaults)

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from waterorder.dynamics.run import NewBox, Run
from waterorder.pipeline.stages import Task
from waterorder.potentials.description import Precision
from waterorder.settings.order_parameter import TreeSettings
from waterorder.settings.section import Section
from waterorder.settings.state import TrajectorySettings


class Origin(Section):
    """All that decides which frames an imported file holds.

    Importing is cheap, and is repeated after an upgrade. So costly jobs read the user's file and record this.
    """

    version: int = 1  # of the stage "import"
    checksums: list[str]
    reading: dict[str, Any]
    spacing_fs: float
    repeats: int = 0  # frames that are left out before the last that is kept
    chosen: list[int] | None = None  # the start, stop and step of the others, if not all have minima

    @model_validator(mode="before")
    @classmethod
    def _only_what_counts(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        reading = {name: given["reading"].get(name) for name in ("types", "cell", "frames", "length_unit")}
        return {name: given[name] for name in cls.model_fields if name in given} | {"reading": reading}


class ImportTask(Task):
    entry: TrajectorySettings
    structure: str  # "thermal" or "inherent"
    origin: Origin


class MdTask(Task):
    stage, released_rules = "md", ("simulate", "transfer_simulate")

    potential: str | dict[str, Any]
    model_checksum: str = ""
    precision: Precision
    molecules: int
    density_g_cm3: float
    temperature_k: float
    pressure_bar: float | None = None
    beads: int = 1
    heavy: bool = False
    timestep_fs: float
    thermostat_time_fs: float
    seed: int
    every: int
    steps: int

    def run(self) -> Run:
        return Run(
            NewBox(self.molecules, self.density_g_cm3, heavy=self.heavy),
            self.temperature_k,
            self.steps,
            self.every,
            ensemble="nvt" if self.pressure_bar is None else "npt",
            pressure=self.pressure_bar or 0.0,
            beads=self.beads,
            timestep=self.timestep_fs,
            thermostat_time=self.thermostat_time_fs,
            seed=self.seed,
            precision=self.precision,
        )


class Segment(Section):
    """One state's MD job, as another's job sees it."""

    task: MdTask
    previous: list[str]  # the restart file that it starts from, if any
    frames: str


class Batch(Section):
    """An MD job and those that could be stepped with it. Snakemake records no object, so they repeat nothing."""

    segments: list[Segment] = []  # its own is the first


class BlockTask(Task):
    """Work on some frames of the input files."""

    ranges: list[str]  # START:STOP:STEP, for each file
    origins: dict[str, Origin] = {}  # of those that are imported
    supplied: ImportTask | None = Field(default=None, exclude=True)  # how to read them from the user's file instead


class QuenchTask(BlockTask):
    stage, released_rules = "quench", ("quench", "transfer_quench")

    potential: str | dict[str, Any]
    model_checksum: str = ""
    precision: Precision
    method: str
    tolerance_mev_per_angstrom: float
    max_evaluations: int | None
    solute: Literal["free", "frozen"] = "free"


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
    potential: str = Field("", exclude=True)  # likewise. A change of it reaches the job through its inputs.
    temperatures: dict[str, float]  # of the states, by name
    ranges: dict[str, list[str]]
    origins: dict[str, Origin] = {}
    supplied: dict[str, ImportTask] = Field({}, exclude=True)  # as in a `BlockTask`, by the keys of `ranges`

    @classmethod
    def from_release(cls, params: Mapping[str, Any]) -> Self:
        names = [key.partition("_")[2] for key in params["ranges"]]
        splitting = {key: value for key, value in params["splitting"].items() if key != "block_fs"}
        return super().from_release({**params, "splitting": splitting, "temperatures": {n: float(n) for n in names}})


class PredictTask(Task):
    splitting: dict[str, float] | None  # None for all the frames
    shipped: Path = Field(exclude=True)  # the network to use without a trained one. Its path differs between installs.
    labelled_by: str  # the potential that decides which that is
    ranges: dict[str, list[str]]
