"""The config's `label`, `classify` and `two_state` sections, and the classifier jobs that they ask for."""

# ruff: noqa: RUF012  (pydantic copies mutable defaults)

from collections.abc import Mapping, Sequence
from itertools import pairwise, product
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from waterorder.classify.grid import BASELINES, POOLED, Trial
from waterorder.classify.timeline import stretches
from waterorder.core.errors import InputError
from waterorder.settings.section import Section

_Item = TypeVar("_Item")
OneOrMore = Annotated[
    list[_Item],
    Field(min_length=1),
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value]),
]
Samples = Annotated[int, Field(ge=20)]
Fraction = Annotated[float, Field(gt=0, lt=1)]
# In configs of version 0.1. Blocks follow from the measured correlation time.
Ignored = Annotated[PositiveFloat | None, Field(exclude=True)]


class LabelSettings(Section):
    threshold_angstrom2: Fraction = 0.13


class TrialGroup(Section):
    """Every combination of the values listed under its keys."""

    model: OneOrMore[Literal["svm", "network"]] = ["svm", "network"]
    features: OneOrMore[Literal["A", "B", "C", "D", "E"]] = ["A"]
    input: OneOrMore[Literal["inherent", "thermal"]] = ["thermal"]
    scope: OneOrMore[Literal["pooled", "per_temperature"]] = ["pooled"]
    window_fs: OneOrMore[NonNegativeFloat] = [0.0]
    label: OneOrMore[Literal["instantaneous", "averaged"]] = ["instantaneous"]

    @model_validator(mode="after")
    def _averages_need_a_window(self) -> Self:
        if "averaged" in self.label and not any(self.window_fs):
            raise ValueError("an averaged label needs a window_fs above 0")
        return self

    def cells(self, states: Sequence[str]) -> list[Trial]:
        scopes = [name for scope in self.scope for name in ([POOLED] if scope == POOLED else states)]
        choices = product(self.model, self.features, self.input, scopes, self.window_fs, self.label)
        return [cell if cell.window_fs else cell._replace(label="instantaneous") for cell in map(Trial._make, choices)]


class SvmSettings(Section):
    c: OneOrMore[PositiveFloat] = [0.5, 4.0]
    sigma: OneOrMore[PositiveFloat] = [2.0, 4.0, 8.0]
    training_samples: Annotated[int, Field(ge=20, le=60_000)] = 4000  # the kernel takes 4 bytes times its square
    validation_samples: Samples = 4000
    test_samples: Samples = 20_000
    per_temperature_test_samples: Samples = 8000


class NetworkSettings(Section):
    layers: OneOrMore[PositiveInt] = [80, 30]
    per_temperature_layers: OneOrMore[PositiveInt] = [80, 30]
    activation: Literal["relu", "sigmoid", "tanh"] = "sigmoid"
    learning_rate: Fraction = 0.003
    batch_size: Annotated[int, Field(ge=1, le=10_000)] = 100
    max_epochs: PositiveInt = 60
    patience: PositiveInt = 5
    training_samples: Samples | None = None
    validation_samples: Samples = 30_000
    test_samples: Samples = 30_000
    per_temperature_test_samples: Samples = 8000


class ClassifySettings(Section):
    cells: list[TrialGroup] = [
        TrialGroup(features=["A", "B", "C", "D", "E"], input=["inherent", "thermal"]),
        TrialGroup(scope=["per_temperature"]),
        TrialGroup(
            model=["network"], scope=["per_temperature"], window_fs=[100, 250], label=["instantaneous", "averaged"]
        ),
    ]
    group_cells: bool = True
    validation_fraction: Fraction = 0.15
    test_fraction: Fraction = 0.25
    gap_fs: NonNegativeFloat = 500.0
    block_fs: Ignored = None
    svm: SvmSettings = SvmSettings()
    network: NetworkSettings = NetworkSettings()

    @model_validator(mode="after")
    def _something_is_left_for_training(self) -> Self:
        if self.validation_fraction + self.test_fraction > 0.9:
            raise ValueError("validation_fraction and test_fraction must together be 0.9 at most")
        return self

    def trials(self, spacings: Mapping[str, float]) -> list[Trial]:
        """The cells, given the fs between each state's frames.

        A state leaves out the windows that it cannot resolve, if they are the default ones or another state has them.
        """
        finest = 0 if self.cells == ClassifySettings().cells else min(spacings.values(), default=0)
        return [
            cell
            for cell in sorted({cell for group in self.cells for cell in group.cells(list(spacings))})
            if not (cell.window_fs and 2 * finest <= cell.window_fs < 2 * spacings.get(cell.scope, 0))
        ]

    def check_runs(self, runs: Mapping[str, tuple[int, float]]) -> None:
        """Refuse cells that the runs cannot serve. `runs` maps each state to (frames, their spacing in fs)."""
        cells = self.trials({state: spacing_fs for state, (_, spacing_fs) in runs.items()})
        for state, (frames, spacing_fs) in runs.items():
            windows = {0.0} | {cell.window_fs for cell in cells if cell.scope in (state, POOLED)}
            for window in sorted(windows, reverse=True):
                try:
                    stretches(frames, spacing_fs, window, self.gap_fs, self.validation_fraction, self.test_fraction)
                except InputError as error:
                    hint = " Windows are the window_fs of classify.cells, whose default has 100 and 250." * bool(window)
                    raise InputError(f"classify: in the state {state}, {error}{hint}") from None

    def jobs(self, spacings: Mapping[str, float]) -> dict[str, list[Trial]]:
        """The cells of each job, by its name. A new model, set, window or state never joins an existing job."""
        jobs: dict[str, list[Trial]] = {}
        for cell in self.trials(spacings):
            scope = f"T{cell.scope}" if cell.scope[0].isdigit() else cell.scope
            name = f"{scope}/{cell.model}_{cell.features}_{cell.window_fs:.15g}fs"
            jobs.setdefault(name if self.group_cells else f"{name}_{cell.input}_{cell.label}", []).append(cell)
        baselines = [Trial(model, "none", "thermal", POOLED) for model in BASELINES]
        baselines += [Trial("thermal_lsi", "none", "thermal", scope) for scope in sorted(spacings)]
        return jobs | {"baselines": baselines} if jobs else {}

    def splitting(self) -> dict[str, float]:
        """The fields of `classify.samples.Splitting`."""
        return self.model_dump(include={"validation_fraction", "test_fraction", "gap_fs"})

    def job_settings(self, cells: Sequence[Trial]) -> dict[str, Any]:
        """What decides the results of one of `jobs`, and no more: the arguments of `classify.trials.evaluate`."""
        first = cells[0]
        model = {} if first.model in BASELINES else getattr(self, first.model).model_dump(mode="json")
        for key in [key for key in model if key.startswith("per_temperature_")]:
            value = model.pop(key)
            if first.scope != POOLED:
                model[key.removeprefix("per_temperature_")] = value
        return {
            "cells": [list(cell) for cell in cells],
            "splitting": self.splitting(),
            "model": model,
        }

    def job_cost(self, cells: Sequence[Trial], samples: int) -> tuple[float, float]:
        """Generous seconds and megabytes for one of `jobs`, whose runs hold so many samples."""
        model = self.job_settings(cells)["model"]
        training = min(samples, model.get("training_samples") or samples)
        seconds, megabytes = 5e-5 * samples, 1.5e-3 * samples
        if cells[0].model == "svm":
            seconds += 2e-8 * training**2 * len(model["c"]) * len(model["sigma"])
            megabytes += 5e-6 * training**2
        elif cells[0].model == "network":
            weights = sum(inputs * outputs for inputs, outputs in pairwise([96, *model["layers"]]))
            seconds += 2e-10 * weights * training * model["max_epochs"]
        return len(cells) * seconds, megabytes


class TwoStateSettings(Section):
    smoothing_angstrom2: Annotated[float, Field(ge=0.001, le=0.05)] = 0.003  # the dip of TTM3-F is only 0.02 Å² wide
    block_fs: Ignored = None
    frequencies_thz: OneOrMore[PositiveFloat] = [1.5, 5.5, 11.9]
    cutoffs_angstrom: list[Annotated[float, Field(ge=3.2, le=4.2)]] = [3.3, 3.5, 3.9, 4.1]  # 17 distances reach past
