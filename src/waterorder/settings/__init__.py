"""The workflow's config: every key, its default and its limits."""

from collections.abc import Mapping
from itertools import count
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, ValidationError, model_validator

from waterorder.core import limits
from waterorder.core.errors import InputError
from waterorder.settings.classifiers import ClassifySettings, LabelSettings, OneOrMore, TwoStateSettings
from waterorder.settings.deep_potential import DeepPotentialSettings
from waterorder.settings.messages import explain
from waterorder.settings.order_parameter import OrderParameterSettings, TransferSettings
from waterorder.settings.sampling import MdSettings, Potential, QuenchSettings, Temperature
from waterorder.settings.section import Section
from waterorder.settings.state import Simulated, StateGroup, TrajectorySettings, state_name
from waterorder.settings.validation_runs import ActiveLearningSettings, ValidationSettings


class Settings(Section):
    seed: NonNegativeInt = 1
    potential: Potential = "ttm3f"
    precision: Literal["single", "double"] = "single"
    temperatures_k: OneOrMore[Temperature] = Field([240.0, 300.0, 360.0])
    block_snapshots: PositiveInt = 300
    gpu: bool = False
    md: MdSettings = MdSettings()
    states: list[StateGroup] = Field([])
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

    @model_validator(mode="before")
    @classmethod
    def _null_is_unsaid(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """These two keys count beside `states` and `trajectories` only if the user gave them."""
        return {k: value for k, value in given.items() if value is not None or k not in ("potential", "temperatures_k")}

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        names = [run.state.name for run in self.simulated()] + [name for name, _, _ in self.supplied()]
        if repeated := [name for name in names if [other.lower() for other in names].count(name.lower()) > 1]:
            unit = " K" if repeated[0].replace(".", "").isdigit() else ""
            raise ValueError(
                f"The state {repeated[0]}{unit} occurs twice. For a second run of it, give an entry of `states` "
                "another `replica` or `name`"
            )
        users: list[Any] = [*(run.state for run in self.simulated()), *self.trajectories, *self.transfer.systems]
        if "active" in [user.potential for user in (self, *users)] and not self.active_learning.rounds:
            raise ValueError("potential: 'active' needs active_learning.rounds of 1 or more")
        low, high = limits.QUENCH_TOLERANCE[self.precision]
        if not low < self.quench.tolerance_mev_per_angstrom <= high:
            raise ValueError(
                f"quench.tolerance_mev_per_angstrom must be above {low:g} and at most {high:g} in {self.precision} "
                "precision. Try 5"
            )
        return self

    def simulated(self) -> list[Simulated]:
        groups = list(self.states)
        if not self.trajectories and (not groups or "temperatures_k" in self.model_fields_set):
            groups.append(StateGroup(temperature_k=self.temperatures_k))
        return [run for group in groups for run in group.runs(self.md, self.potential)]

    def supplied(self) -> list[tuple[str, int, TrajectorySettings]]:
        """The name and replica of each of the user's runs. A later run of the same conditions is the next replica."""
        runs, taken = [], []
        usual = self.potential if "potential" in self.model_fields_set else None
        for entry in self.trajectories:
            names = ((state_name(entry.temperature_k, entry.pressure_bar, replica=n), n) for n in count(1))
            name, replica = (entry.name, 1) if entry.name else next(pair for pair in names if pair[0] not in taken)
            runs.append((name, replica, entry.model_copy(update={"potential": entry.potential or usual})))
            taken.append(name)
        return runs


def load(config: Mapping[str, Any]) -> Settings:
    """Validate a config, or raise one error that names every fault."""
    try:
        settings = Settings.model_validate(config)
    except ValidationError as error:
        raise InputError(explain(error, Settings)) from None
    if settings.trajectories and settings.transfer == TransferSettings():
        return settings.model_copy(update={"transfer": TransferSettings(systems=[])})
    return settings
