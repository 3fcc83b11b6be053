"""The config's sections `validation`, which tests potentials by simulation, and `active_learning`, which mends them."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, model_validator

from waterorder.core import limits
from waterorder.core.errors import suggestion
from waterorder.dynamics.ice_lattice import ICE_DENSITY, ice_repeats
from waterorder.settings.sampling import File, Temperature, existing
from waterorder.settings.section import Section

FRAME_SPACING = 100.0  # fs
MODEL_NAMES = ("potential", "ttm3f", "qtip4pf", "trained", "smallest", "sweep", "fixed", "correlated", "active")
_MOST_SEGMENTS = 200  # Snakemake walks a chain of jobs by recursion


def _model(name: str) -> str:
    if name.endswith(".dp"):
        return existing(name)
    if name not in MODEL_NAMES:
        raise ValueError(f"'{name}' is neither known nor a .dp file. {suggestion(name.lower(), MODEL_NAMES)}")
    return name


def _whole_frames(picoseconds: float) -> float:
    if not math.isclose(_frames(picoseconds), 1000 * picoseconds / FRAME_SPACING):
        raise ValueError(f"must be a multiple of {FRAME_SPACING / 1000:g} ps")
    return picoseconds


def _frames(picoseconds: float) -> int:
    return round(1000 * picoseconds / FRAME_SPACING)


Model = Annotated[str, AfterValidator(_model)]
Wait = Annotated[NonNegativeFloat, AfterValidator(_whole_frames)]
Duration = Annotated[Wait, Field(ge=1)]


class LiquidRun(Section):
    temperature_k: Temperature = 300.0
    density_g_cm3: Annotated[float, Field(gt=0.5, le=1.5)] = 0.997
    equilibration_ps: Wait = 0.5
    production_ps: Duration = 10.0


class DensityRuns(Section):
    temperatures_k: list[Temperature] = Field(default=[300.0])
    equilibration_ps: Wait = 1.0
    production_ps: Duration = 2.0


class IceRun(Section):
    molecules: Annotated[int, Field(ge=0, le=limits.BOX_MOLECULES)] = 96
    temperature_k: Temperature = 273.0
    equilibration_ps: Wait = 0.5
    production_ps: Duration = 1.0

    @model_validator(mode="after")
    def _fits_a_box(self) -> Self:
        if self.molecules:
            ice_repeats(self.molecules)
        return self


class Tolerances(Section):
    structure_percent: PositiveFloat = 3.0
    density_percent: PositiveFloat = 1.0
    diffusion_percent: PositiveFloat = 15.0
    band_per_cm: PositiveFloat = 20.0
    drift_mev_per_molecule_ps: PositiveFloat = 0.1


class ValidationSettings(Section):
    models: list[Model] = Field(default=["potential", "ttm3f", "smallest", "trained"])
    densities_for: Literal["reference", "all"] = "reference"
    reference: Model | None = None
    molecules: Annotated[int, Field(ge=32, le=limits.BOX_MOLECULES)] = 64
    timestep_fs: Annotated[float, Field(ge=0.05, le=2)] = 0.5
    thermostat_time_fs: Annotated[float, Field(gt=2 * limits.THERMOSTAT_STEPS)] = 100.0
    pressure_bar: Annotated[float, Field(gt=limits.PRESSURE[0], le=limits.PRESSURE[1])] = 1.0
    segment_ps: Duration = 100.0
    liquid: LiquidRun = LiquidRun()
    density: DensityRuns = DensityRuns()
    ice: IceRun = IceRun()
    tolerances: Tolerances = Tolerances()
    experiment_rdf: File | None = None

    @model_validator(mode="after")
    def _runs_divide(self) -> Self:
        if not math.isclose(self.every * self.timestep_fs, FRAME_SPACING):
            raise ValueError(f"timestep_fs must divide {FRAME_SPACING:g} fs. Try 0.5")
        if max(len(self.segments(run)) for run in self.runs) > _MOST_SEGMENTS:
            raise ValueError(f"a run would be a chain of over {_MOST_SEGMENTS} jobs. Raise segment_ps")
        if self.reference in ("sweep", "fixed", "correlated"):
            raise ValueError(f"reference must be one model, and '{self.reference}' is several")
        return self

    @property
    def every(self) -> int:
        """Steps between frames."""
        return round(FRAME_SPACING / self.timestep_fs)

    @property
    def runs(self) -> dict[str, float]:
        """Each run's temperature, by name: "liquid" at fixed volume, and "T300", ... and "ice" at fixed pressure."""
        densities = {f"T{kelvin:.10g}": kelvin for kelvin in sorted(self.density.temperatures_k)}
        ice = {"ice": self.ice.temperature_k} if self.ice.molecules else {}
        return {"liquid": self.liquid.temperature_k} | densities | ice

    def duration_ps(self, run: str) -> float:
        return self._part(run).equilibration_ps + self._part(run).production_ps

    def segments(self, run: str) -> range:
        return range(math.ceil(_frames(self.duration_ps(run)) / _frames(self.segment_ps)))

    def start(self, run: str) -> str:
        """The name of the box that a run starts from."""
        return "ice" if run == "ice" else f"T{self.runs[run]:.10g}"

    def start_settings(self, start: str) -> dict[str, Any]:
        if start == "ice":
            return {"phase": "ice", "molecules": self.ice.molecules, "density_g_cm3": ICE_DENSITY}
        state = {"density_g_cm3": self.liquid.density_g_cm3, "temperature_k": float(start[1:])}
        return {"phase": "liquid", "molecules": self.molecules} | state

    def segment_settings(self, run: str, segment: int) -> dict[str, Any]:
        frames = range(_frames(self.duration_ps(run)))[segment * _frames(self.segment_ps) :][: _frames(self.segment_ps)]
        return {
            "phase": "ice" if run == "ice" else "liquid",
            "temperature_k": self.runs[run],
            "pressure_bar": None if run == "liquid" else self.pressure_bar,
            **self.model_dump(include={"timestep_fs", "thermostat_time_fs"}),
            "every": self.every,
            "equilibration_frames": _frames(self._part(run).equilibration_ps),
            "frames": [frames.start, frames.stop],
        }

    def _part(self, run: str) -> LiquidRun | DensityRuns | IceRun:
        return self.liquid if run == "liquid" else self.ice if run == "ice" else self.density


class ActiveLearningSettings(Section):
    """States, labeller and training are those of `deep_potential`."""

    rounds: Annotated[int, Field(ge=0, le=50)] = 0
    initial: Literal["decorrelated", "consecutive", "data"] = "decorrelated"
    initial_frames: Annotated[int, Field(ge=2, le=10**5)] = 12
    frames_per_round: Annotated[int, Field(ge=1, le=10**4)] = 12
    test_frames: Annotated[int, Field(ge=1, le=10**4)] = 24
    committee: Annotated[int, Field(ge=2, le=16)] = 3
    exploration_ps: Annotated[float, Field(ge=0.05, le=1000)] = 1.0
    most_disagreement_ev_per_angstrom: PositiveFloat = 1.0
    training_steps: Annotated[int, Field(ge=1, le=10**9)] | None = None

    @property
    def exploration_frames(self) -> int:
        """In each state: one every 10 fs."""
        return round(100 * self.exploration_ps)

    def last_model(self, sampling: str) -> str:
        return f"results/active/models/{sampling}_{self.rounds}_0.dp"
