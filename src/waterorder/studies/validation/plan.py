"""How the sections `validation` and `active_learning` divide into jobs. Like `plan`, it loads no array library."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from waterorder.core.errors import InputError
from waterorder.core.provenance import seed_for
from waterorder.pipeline import costs, ledger
from waterorder.settings import BUILT_IN_POTENTIALS, Settings
from waterorder.studies.data_size.plan import DeepPlan

SAMPLINGS = ("active", "random", "correlated")
TESTS = ("thermal", "widened")


class Model(NamedTuple):
    label: str  # in the report
    source: str  # what `load_potential` takes
    made: bool = False  # whether the workflow trains it


class ValidationPlan:
    """Models are known by a name that can be part of a path."""

    def __init__(self, settings: Settings, deep: DeepPlan) -> None:
        self.settings, self._whole, self._deep = settings.validation, settings, deep
        self.series = {
            f"{kind} network": sorted(
                (name for name, fit in deep.fits.items() if fit["kind"] == kind),
                key=lambda name: deep.fits[name]["fraction"],
            )
            for kind in ("scaled", "fixed")
        }
        self.models = self._resolve(self.settings.models)
        largest = [name for names in self.series.values() for name in names[-1:] if name in self.models]
        chosen = self._resolve([self.settings.reference]) if self.settings.reference else [*largest, *self.models]
        self.reference = next(iter(chosen), None)
        if self.models and self.reference not in self.models:
            raise InputError(f"validation.reference: add '{self.settings.reference}' to validation.models.")

    def _resolve(self, entries: Iterable[str]) -> dict[str, Model]:
        fixed, active = self.series["fixed network"], self._whole.active_learning
        groups = {
            "trained": fixed[-1:],
            "smallest": fixed[:1],
            "fixed": fixed,
            "sweep": self.series["scaled network"],
            "correlated": list(self._deep.runs["control"]),
        }
        models: dict[str, Model] = {}
        for entry in (self._whole.potential if entry == "potential" else entry for entry in entries):
            if entry in BUILT_IN_POTENTIALS:
                found = {entry: Model(entry, entry)}
            elif entry in groups:
                found = {name: Model(name, f"results/deep/models/{name}.dp", True) for name in groups[entry]}
            elif entry == "active":
                found = {name: Model(name, active.last_model(name), True) for name in SAMPLINGS if active.rounds}
            else:
                found = {f"file_{seed_for(entry):08x}": Model(entry, entry)}
            if not found:
                raise InputError(f"validation: '{entry}' names no model, since this config trains none of that kind.")
            models |= found
        return models

    def runs(self, name: str) -> list[str]:
        at_pressure = self.settings.densities_for == "all" or name == self.reference
        return list(self.settings.runs) if at_pressure else ["liquid"]

    def segment_files(self, name: str, run: str) -> list[str]:
        return [f"results/validation/runs/{name}/{run}/{segment:04d}.nc" for segment in self.settings.segments(run)]

    def start_settings(self, start: str) -> dict[str, Any]:
        return self.settings.start_settings(start) | {"seed": seed_for(self._whole.seed, "validation start", start)}

    def segment_settings(self, name: str, run: str, segment: str) -> dict[str, Any]:
        model = self.models[name]
        return self.settings.segment_settings(run, int(segment)) | {
            "potential": None if model.made else model.source,
            "checksum": None if model.made or name in BUILT_IN_POTENTIALS else ledger.checksum(model.source),
            "precision": self._whole.precision,
            "seed": seed_for(self._whole.seed, "validation", name, run),
        }

    def segment_cost(self, name: str, run: str, segment: str) -> costs.Cost:
        steps = len(range(*self.settings.segment_settings(run, int(segment))["frames"])) * self.settings.every
        molecules = self.settings.ice.molecules if run == "ice" else self.settings.molecules
        return costs.force_calls(steps + 2000, name, self._whole.precision, molecules)

    def tested_series(self) -> dict[str, list[str]]:
        """Those that have their largest model and another among the validated ones."""
        found = {kind: [name for name in names if name in self.models] for kind, names in self.series.items()}
        return {kind: names for kind, names in found.items() if len(names) > 1 and names[-1] == self.series[kind][-1]}

    def chapter_cost(self) -> costs.Cost:
        centres = 10 * self.settings.liquid.production_ps * self.settings.molecules  # of one model
        return costs.Cost(len(self.models) * 5e-6 * centres, 2e-4 * centres)

    def chapter_settings(self) -> dict[str, Any]:
        settings = self.settings
        return {
            "models": {name: [model.label, self.runs(name)] for name, model in self.models.items()},
            "reference": self.reference and self.models[self.reference].label,
            "series": self.tested_series(),
            "runs": settings.runs,
            "durations_ps": {run: settings.duration_ps(run) for run in settings.runs},
            "density_g_cm3": settings.liquid.density_g_cm3,
            **settings.model_dump(include={"molecules", "pressure_bar", "tolerances", "experiment_rdf"}),
            "checksum": settings.experiment_rdf and ledger.checksum(settings.experiment_rdf),
        }


class ActivePlan:
    """A batch is the frames that one sampling adds in one round, such as "random_2". Round 0 is "initial_0"."""

    def __init__(self, settings: Settings, deep: DeepPlan) -> None:
        self.settings, self._deep, self._seed = settings.active_learning, deep, settings.seed
        sampling = settings.deep_potential.sampling
        self._states = [
            [kelvin, rho] for kelvin in sorted(sampling.temperatures_k) for rho in sorted(sampling.densities_g_cm3)
        ]

    def fits(self) -> list[tuple[str, int, int]]:
        """The sampling, round and member of every model. Where no committee is needed, one member shows the trend."""
        rounds, size = self.settings.rounds, self.settings.committee
        batches = [("initial", 0), *((name, number) for name in SAMPLINGS for number in range(1, rounds + 1))]
        return [
            (name, number, member)
            for name, number in batches
            for member in range(size if name == "active" or number in (0, rounds) else 1)
        ]

    def committee(self, number: int) -> list[str]:
        """The models that explore for a round."""
        batch = f"active_{number - 1}" if number > 1 else "initial_0"
        return [f"results/active/models/{batch}_{member}.dp" for member in range(self.settings.committee)]

    def data(self, batch: str) -> list[str]:
        name, number = batch.split("_")
        first = (
            "results/deep/data/main.nc" if self.settings.initial == "data" else "results/active/labelled/initial_0.nc"
        )
        return [first, *(f"results/active/labelled/{name}_{earlier}.nc" for earlier in range(1, int(number) + 1))]

    def count(self, batch: str) -> int:
        name = batch.split("_")[0]
        sizes = {"initial": self.settings.initial_frames} | dict.fromkeys(TESTS, self.settings.test_frames)
        return sizes.get(name, self.settings.frames_per_round)

    def sample_settings(self, batch: str) -> dict[str, Any]:
        (name, number), count, deep = batch.split("_"), self.count(batch), self._deep.settings
        run = deep.sampling.model_dump(include={"molecules", "equilibration_ps"})
        continued = self.settings.initial == "consecutive"
        if name == "correlated" or (name == "initial" and continued):
            # Each batch is the end of a longer stretch of the same run.
            frames = continued * self.settings.initial_frames + int(number) * self.settings.frames_per_round
            run |= {"frames": frames, "timestep_fs": 0.5, "every": 1, "spreads": [0.0, 0.0]}
            states, identity = [[deep.control.temperature_k, 0.997]], "correlated"
        else:
            spreads = [deep.sampling.bond_spread_angstrom, deep.sampling.angle_spread_degrees]
            run |= {
                "frames": math.ceil(count / len(self._states)),
                "timestep_fs": 1.0,
                "every": deep.sampling.spacing_fs,
            }
            run |= {"spreads": [0.0, 0.0] if name == "thermal" else spreads}
            states, identity = self._states, batch
        runs = [
            run | {"temperature_k": kelvin, "density_g_cm3": rho, "seed": seed_for(self._seed, identity, kelvin, rho)}
            for kelvin, rho in states
        ]
        return {"runs": runs, "count": count}

    def sample_cost(self, batch: str) -> costs.Cost:
        runs = self.sample_settings(batch)["runs"]
        steps = sum(run["frames"] * run["every"] + 2000 * (1 + run["equilibration_ps"]) for run in runs)
        return costs.force_calls(steps, "ttm3f", "single", runs[0]["molecules"])

    def explore_settings(self, number: int) -> dict[str, Any]:
        return {
            "states": self._states,
            "molecules": self._deep.settings.sampling.molecules,
            "frames": self.settings.exploration_frames,
            "limit": self.settings.most_disagreement_ev_per_angstrom,
            "count": self.settings.frames_per_round,
            "seed": seed_for(self._seed, "explore", number),
        }

    def explore_cost(self) -> costs.Cost:
        calls = len(self._states) * (2000 + self.settings.exploration_frames * (20 + self.settings.committee))
        return costs.force_calls(calls, "deep", "single", self._deep.settings.sampling.molecules)

    def label_settings(self, batch: str) -> dict[str, Any]:
        labeller = self._deep.settings.labeller
        checksum = ledger.checksum(labeller.calculator) if labeller.calculator.endswith(".dp") else None
        return {
            "name": batch,
            "count": self.count(batch),
            "labeller": labeller.model_dump(mode="json"),
            "checksum": checksum,
        }

    def label_cost(self, batch: str) -> costs.Cost:
        ours = self._deep.settings.labeller.is_ours
        return costs.Cost(self.count(batch) * (1 if ours else 3600), 1000 if ours else 8000)

    def fit_settings(self, member: str) -> dict[str, Any]:
        training = self._deep.settings.training.model_dump(mode="json")
        steps = self.settings.training_steps or training["steps"]
        return training | {"steps": steps, "seed": seed_for(self._seed, "committee", member)}
