"""The config's sections `validation`, which tests potentials by simulation, and `active_learning`, which mends them."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeFloat, PositiveFloat, model_validator

from waterorder.core import limits
from waterorder.core.errors import suggestion
from waterorder.dynamics.ice_lattice import ice_repeats
from waterorder.io.models.naming import is_file, named
from waterorder.potentials.registry import BUILT_IN
from waterorder.settings.deep_potential import Beads
from waterorder.settings.sampling import File, Temperature, existing
from waterorder.settings.section import Section

FRAME_SPACING = 100.0  # fs
SEVERAL = ("sweep", "fixed", "seeds", "correlated")
MODEL_NAMES = ("potential", "labeller", "trained", "smallest", "active", *SEVERAL, *BUILT_IN)
_MOST_SEGMENTS = 200  # Snakemake walks a chain of jobs by recursion


def _model(entry: Any) -> Any:
    if isinstance(entry, str) and entry not in MODEL_NAMES:
        if not is_file(entry):
            raise ValueError(f"'{entry}' is neither known nor a model's file. {suggestion(entry.lower(), MODEL_NAMES)}")
        return existing(entry)
    if isinstance(entry, dict):
        named(entry)
    return entry


def _whole_frames(picoseconds: float) -> float:
    if not math.isclose(_frames(picoseconds), 1000 * picoseconds / FRAME_SPACING):
        raise ValueError(f"must be a multiple of {FRAME_SPACING / 1000:g} ps")
    return picoseconds


def _frames(picoseconds: float) -> int:
    return round(1000 * picoseconds / FRAME_SPACING)


Model = Annotated[str | dict[str, Any], BeforeValidator(_model)]
Wait = Annotated[NonNegativeFloat, AfterValidator(_whole_frames)]
Duration = Annotated[Wait, Field(ge=1)]


class LiquidRun(Section):
    temperature_k: Temperature = 300.0
    density_g_cm3: Annotated[float, Field(gt=0.5, le=1.5)] = 0.997
    equilibration_ps: Wait = 0.5
    production_ps: Duration = 50.0


class DensityRuns(Section):
    temperatures_k: list[Temperature] = Field(default=[300.0])
    equilibration_ps: Wait = 1.0
    production_ps: Duration = 40.0


class IceRun(Section):
    molecules: Annotated[int, Field(ge=0, le=limits.BOX_MOLECULES)] = 96
    temperature_k: Temperature = 273.0
    equilibration_ps: Wait = 0.5
    production_ps: Duration = 20.0

    @model_validator(mode="after")
    def _fits_a_box(self) -> Self:
        if self.molecules:
            ice_repeats(self.molecules)
        return self


class Tolerances(Section):
    structure_percent: PositiveFloat = 3.0
    density_percent: PositiveFloat = 1.0
    diffusion_percent: PositiveFloat = 15.0
    low_density_share: PositiveFloat = 0.03
    density_maximum_k: PositiveFloat = 10.0
    band_per_cm: PositiveFloat = 20.0
    drift_mev_per_molecule_ps: PositiveFloat = 0.1


class ValidationSettings(Section):
    models: list[Model] = Field(default=["potential", "ttm3f", "smallest", "trained"])
    densities_for: Literal["reference", "pair", "all"] = "pair"
    reference: Model | None = None
    molecules: Annotated[int, Field(ge=32, le=limits.BOX_MOLECULES)] = 64
    timestep_fs: Annotated[float, Field(ge=0.05, le=2)] | None = None
    beads: Beads = 1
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
        if self.timestep_fs and abs(math.remainder(FRAME_SPACING, self.timestep_fs)) > 1e-9:
            raise ValueError(f"timestep_fs must divide {FRAME_SPACING:g} fs. Try 0.5")
        if max(map(self.duration_ps, self.runs)) > _MOST_SEGMENTS * self.segment_ps:
            raise ValueError(f"a run would be a chain of over {_MOST_SEGMENTS} jobs. Raise segment_ps")
        if self.reference in SEVERAL:
            raise ValueError(f"reference must be one model, and '{self.reference}' is several")
        return self

    @property
    def runs(self) -> dict[str, float]:
        """Each run's temperature, by name: "liquid" at fixed volume, and "T300", ... and "ice" at fixed pressure."""
        densities = {f"T{kelvin:.10g}": kelvin for kelvin in sorted(self.density.temperatures_k)}
        ice = {"ice": self.ice.temperature_k} if self.ice.molecules else {}
        return {"liquid": self.liquid.temperature_k} | densities | ice

    def duration_ps(self, run: str) -> float:
        return self.part(run).equilibration_ps + self.part(run).production_ps

    def segments(self, run: str) -> list[range]:
        """The frames of each job of a run, counted from its start."""
        frames, size = range(_frames(self.duration_ps(run))), _frames(self.segment_ps)
        return [frames[first : first + size] for first in frames[::size]]

    def equilibration_frames(self, run: str) -> int:
        return _frames(self.part(run).equilibration_ps)

    def part(self, run: str) -> LiquidRun | DensityRuns | IceRun:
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
