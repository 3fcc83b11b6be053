"""The jobs of the learned order parameters: fitting them, applying them, and the runs that test their transfer."""

import math
from itertools import product
from typing import Any, NamedTuple

from waterorder.classify.shipped import SHIPPED, TRAINING_PS, TRAINING_RUN
from waterorder.core.provenance import seed_for
from waterorder.pipeline import costs
from waterorder.pipeline.ledger import checksum
from waterorder.settings import temperature_name
from waterorder.studies.local_order.plan import Plan, Source

FOLDER = "results/order_parameter"
STRUCTURES = ("thermal", "inherent")


class TransferRun(NamedTuple):
    potential: str
    molecules: int
    temperature_k: float


class OrderPlan:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.settings, transfer = plan, plan.settings, plan.settings.transfer
        self.models = list(dict.fromkeys(self.settings.order_parameter.models))
        self.transfer_runs = {
            f"{system.potential}_{system.molecules}_T{temperature_name(kelvin)}": TransferRun(
                system.potential, system.molecules, kelvin
            )
            for system, kelvin in product(transfer.systems, sorted(transfer.temperatures_k))
        }
        self.transferred = [model for model in self.models if model != "trees" and self.transfer_runs]
        self.shipped_withheld = "shipped" in self.models and self._retraces_shipped_run()
        if self.shipped_withheld:
            self.models.remove("shipped")
        self._every = max(round(transfer.spacing_fs / self.settings.md.timestep_fs), 1)
        self._skipped = math.ceil(1000 * transfer.equilibration_ps / (self._every * self.settings.md.timestep_fs))

    def _retraces_shipped_run(self) -> bool:
        """Whether the study's frames may be among those that the shipped network learned from."""
        settings, md = self.settings, self.settings.md
        run = {"seed": settings.seed, "potential": settings.potential, "molecules": md.molecules}
        overlaps = md.equilibration_ps < TRAINING_PS[1] and md.equilibration_ps + md.production_ps > TRAINING_PS[0]
        return run == TRAINING_RUN and overlaps and not settings.trajectories

    def shared_settings(self) -> dict[str, Any]:
        """What every fit needs, so that all use the stretches of the classifiers' honest split."""
        splitting = {"validation_fraction", "test_fraction", "gap_fs", "block_fs"}
        return {
            "splitting": self.settings.classify.model_dump(include=splitting),
            "threshold": self.settings.label.threshold_angstrom2,
            "seed": self.settings.seed,
        }

    def fit_settings(self, model: str) -> dict[str, Any]:
        return self.shared_settings() | {"model": getattr(self.settings.order_parameter, model).model_dump(mode="json")}

    def origin(self) -> str:
        """Where the training frames come from, for the model's card."""
        return "the user's trajectories" if self.settings.trajectories else f"MD with {self.settings.potential}"

    def sources(self, runs: str) -> dict[str, Source]:
        """The frames of the runs "study" or "transfer", keyed as "thermal_RUN" and "inherent_RUN"."""
        if runs == "study":
            return {f"{s}_{t}": self.plan.whole_run(s, t) for s in STRUCTURES for t in self.settings.temperatures}
        return {f"{s}_{run}": self.transfer_source(s, run) for s in STRUCTURES for run in self.transfer_runs}

    def files(self, runs: str) -> dict[str, list[str]]:
        return {key: source.files for key, source in self.sources(runs).items()}

    def ranges(self, runs: str) -> dict[str, list[str]]:
        return {key: source.ranges for key, source in self.sources(runs).items()}

    def model_files(self, model: str) -> list[str]:
        return [f"{FOLDER}/model.nc"] if model == "graph" else []

    def model_checksum(self, model: str) -> str:
        return checksum(str(SHIPPED)) if model == "shipped" else ""

    def transfer_source(self, structure: str, run: str) -> Source:
        frames = f"{self._skipped}:" if structure == "thermal" else ":"
        return Source([f"results/transfer/{run}/{structure}.nc"], [frames])

    def transfer_md_settings(self, run: str) -> dict[str, Any]:
        """Its seed is its own, so a system like the study's gives an independent run."""
        return {
            **self.transfer_runs[run]._asdict(),
            **self.settings.md.model_dump(include={"density_g_cm3", "timestep_fs", "thermostat_time_fs"}),
            "precision": self.settings.precision,
            "seed": seed_for(self.settings.seed, "transfer", run),
            "every": self._every,
            "steps": self._every * (self._skipped + self.settings.transfer.snapshots),
        }

    def transfer_quench_settings(self, run: str) -> dict[str, Any]:
        return self.plan.quench_settings("0000") | {"potential": self.transfer_runs[run].potential}

    def transfer_md_cost(self, run: str) -> costs.Cost:
        potential, molecules, _ = self.transfer_runs[run]
        steps = self.transfer_md_settings(run)["steps"] + 2000
        return costs.force_calls(steps, potential, self.settings.precision, molecules)

    def transfer_quench_cost(self, run: str) -> costs.Cost:
        potential, molecules, _ = self.transfer_runs[run]
        count, method = self.settings.transfer.snapshots, self.settings.quench.method
        return costs.quenches(count, method, potential, self.settings.precision, molecules)

    def samples(self, runs: str) -> int:
        if runs == "study":
            return sum(map(self.plan.samples, self.settings.temperatures))
        return sum(run.molecules for run in self.transfer_runs.values()) * self.settings.transfer.snapshots

    def trees_cost(self) -> costs.Cost:
        trees, samples = self.settings.order_parameter.trees, self.samples("study")
        return costs.Cost(samples * (1e-4 + 5e-7 * trees.max_trees * len(trees.leaves)), 1.5e-3 * samples)

    def graph_cost(self, runs: str, training: bool) -> costs.Cost:
        graph, samples = self.settings.order_parameter.graph, self.samples(runs)
        size = max(graph.layers * graph.neighbours * max(graph.width / 32, 1) ** 2, 200)
        passes, largest = (2 + 3 * graph.epochs if training else 2), max(self.plan.molecules.values())
        return costs.Cost(120 + 1e-6 * size * samples * passes, 1000 + 5e-4 * samples + 3e-3 * size * largest)
