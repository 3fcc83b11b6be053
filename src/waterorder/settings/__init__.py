"""The workflow's config: every key, its default and its limits."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, ValidationError, field_validator, model_validator

from waterorder.core import limits
from waterorder.core.errors import InputError, suggestion
from waterorder.potentials.registry import BUILT_IN
from waterorder.settings.classifiers import ClassifySettings, LabelSettings, OneOrMore, TwoStateSettings
from waterorder.settings.deep_potential import DeepPotentialSettings
from waterorder.settings.messages import explain
from waterorder.settings.order_parameter import OrderParameterSettings, TransferSettings
from waterorder.settings.sampling import MdSettings, QuenchSettings, Temperature, TrajectorySettings, existing
from waterorder.settings.section import Section
from waterorder.settings.validation_runs import ActiveLearningSettings, ValidationSettings

BUILT_IN_POTENTIALS = tuple(BUILT_IN)
TRAINED_POTENTIALS = ("trained", "active")  # those that the workflow makes itself


class Settings(Section):
    seed: NonNegativeInt = 1
    potential: str = "ttm3f"
    precision: Literal["single", "double"] = "single"
    temperatures_k: OneOrMore[Temperature] = Field([240.0, 300.0, 360.0])
    block_snapshots: PositiveInt = 300
    gpu: bool = False
    md: MdSettings = MdSettings()
    trajectories: list[TrajectorySettings] = Field([])
    quench: QuenchSettings = QuenchSettings()
    label: LabelSettings = LabelSettings()
    classify: ClassifySettings = ClassifySettings()
    order_parameter: OrderParameterSettings = OrderParameterSettings()
    transfer: TransferSettings = TransferSettings()
    two_state: TwoStateSettings = TwoStateSettings()
    deep_potential: DeepPotentialSettings = DeepPotentialSettings()
    validation: ValidationSettings = ValidationSettings()
    active_learning: ActiveLearningSettings = ActiveLearningSettings()

    @field_validator("potential")
    @classmethod
    def _known_potential(cls, name: str) -> str:
        if name.endswith(".dp"):
            return existing(name)
        if name not in (known := BUILT_IN_POTENTIALS + TRAINED_POTENTIALS):
            raise ValueError(f"'{name}' is neither built in nor a .dp file. {suggestion(name.lower(), known)}")
        return name

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        key = "trajectories" if self.trajectories else "temperatures_k"
        if repeated := [name for name in self.temperatures if self.temperatures.count(name) > 1]:
            raise ValueError(f"{key}: {repeated[0]} K occurs twice. Give each temperature once")
        if self.potential == "active" and not self.active_learning.rounds:
            raise ValueError("potential: 'active' needs active_learning.rounds of 1 or more")
        low, high = limits.QUENCH_TOLERANCE[self.precision]
        if not low < self.quench.tolerance_mev_per_angstrom <= high:
            raise ValueError(
                f"quench.tolerance_mev_per_angstrom must be above {low:g} and at most {high:g} in {self.precision} "
                "precision. Try 5"
            )
        return self

    @property
    def temperatures(self) -> list[str]:
        """The study's temperatures in rising order, as they appear in file names."""
        values = [entry.temperature_k for entry in self.trajectories] or self.temperatures_k
        return [temperature_name(value) for value in sorted(values)]


def temperature_name(kelvin: float) -> str:
    return f"{kelvin:.10g}"


def load(config: Mapping[str, Any]) -> Settings:
    """Validate a config, or raise one error that names every fault."""
    try:
        settings = Settings.model_validate(config)
    except ValidationError as error:
        raise InputError(explain(error, Settings)) from None
    if settings.trajectories and settings.transfer == TransferSettings():
        settings = settings.model_copy(update={"transfer": TransferSettings(systems=[])})
    if settings.trajectories and settings.classify.cells == ClassifySettings().cells:
        coarsest = max(entry.spacing_fs for entry in settings.trajectories)
        return settings.model_copy(update={"classify": settings.classify.resolved_by(coarsest)})
    return settings
