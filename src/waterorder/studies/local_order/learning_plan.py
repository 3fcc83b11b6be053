"""The jobs that learn the label: classifiers, learned order parameters, and the runs that test their transfer."""

import math
from itertools import product
from typing import Any, NamedTuple

from waterorder.classify.grid import POOLED
from waterorder.classify.shipped import SHIPPED, TRAINING_PS, TRAINING_RUN, shipped_model
from waterorder.core import limits
from waterorder.core.provenance import seed_for
from waterorder.pipeline import costs
from waterorder.settings.state import potential_word, state_name
from waterorder.studies.local_order.plan import Plan, Source
from waterorder.studies.local_order.tasks import ClassifyTask, GraphTask, MdTask, PredictTask, QuenchTask, TreesTask

MODEL = "results/order_parameter/model.nc"
STRUCTURES = ("thermal", "inherent")


class TransferRun(NamedTuple):
    potential: Any
    molecules: int
    temperature_k: float


class OrderPlan:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.settings, transfer = plan, plan.settings, plan.settings.transfer
        self.classifiers = self.settings.classify.jobs({name: plan.runs[name][1] for name in plan.states})
        self.models = list(dict.fromkeys(self.settings.order_parameter.models))
        self.transfer_runs = {
            f"{potential_word(system.potential)}_{system.molecules}_T{state_name(kelvin)}": TransferRun(
                system.potential, system.molecules, kelvin
            )
            for system, kelvin in product(transfer.systems, sorted(transfer.temperatures_k))
        }
        potentials = {_called(state.potential) for state in plan.states.values()}
        self._labelled_by = potentials.pop() if len(potentials) == 1 else ""
        self.transferred = [model for model in self.models if model != "trees" and self.transfer_runs]
        self.shipped_withheld = "shipped" in self.models and self._retraces_shipped_run()
        if self.shipped_withheld:
            self.models.remove("shipped")

    def _retraces_shipped_run(self) -> bool:
        """Whether the study's frames may be among those that the shipped network learned from."""
        return any(
            {"seed": self.settings.seed, "potential": self.plan.states[name].potential, "molecules": md.molecules}
            == TRAINING_RUN
            and md.timestep_fs == limits.INNER_STEP
            and TRAINING_PS[0] - (md.production_ps or 0) < md.equilibration_ps < TRAINING_PS[1]
            for name, md in self.plan.md.items()
        )

    def shared_settings(self) -> dict[str, Any]:
        """The fields of a `FitTask`."""
        return {
            "splitting": self.settings.classify.splitting(),
            "threshold": self.settings.label.threshold_angstrom2,
            "seed": self.settings.seed,
        }

    def classify_task(self, job: str) -> ClassifyTask:
        scopes = {cell.scope for cell in self.classifiers[job]}
        states = [name for name in self.plan.states if name in scopes or POOLED in scopes]
        settings = self.shared_settings() | self.settings.classify.job_settings(self.classifiers[job])
        return ClassifyTask(states=states, **settings)

    def trees_task(self) -> TreesTask:
        model = self.settings.order_parameter.trees
        return TreesTask(**self.shared_settings(), states=list(self.plan.states), model=model)

    def graph_task(self) -> GraphTask:
        states = self.plan.states
        origins = [
            "the user's trajectories" if s.supplied else f"MD with {_called(s.potential)}" for s in states.values()
        ]
        imports = {key: self.plan.imports(files) for key, files in self.files("study").items()}
        return GraphTask(
            **self.shared_settings(),
            model=self.settings.order_parameter.graph.model_dump(),
            origin=" and ".join(dict.fromkeys(origins)),
            potential=self._labelled_by,
            temperatures={name: state.temperature_k for name, state in states.items()},
            ranges=self._ranges("study"),
            origins={file: task.origin for found in imports.values() for file, task in found.items()},
            supplied={key: task for key, found in imports.items() for task in found.values()},
        )

    def predict_task(self, runs: str) -> PredictTask:
        splitting = self.shared_settings()["splitting"] if runs == "study" else None
        shipped = shipped_model(self._labelled_by) or SHIPPED
        return PredictTask(splitting=splitting, shipped=shipped, labelled_by=shipped.stem, ranges=self._ranges(runs))

    def files(self, runs: str) -> dict[str, list[str]]:
        return {key: source.files for key, source in self._sources(runs).items()}

    def _ranges(self, runs: str) -> dict[str, list[str]]:
        return {key: source.ranges for key, source in self._sources(runs).items()}

    def _sources(self, runs: str) -> dict[str, Source]:
        """The frames of the runs "study" or "transfer", keyed as "thermal_RUN" and "inherent_RUN"."""
        if runs == "study":
            return {f"{s}_{name}": self.plan.whole_run(s, name) for s in STRUCTURES for name in self.plan.states}
        return {f"{s}_{run}": self._transfer_source(s, run) for s in STRUCTURES for run in self.transfer_runs}

    def _transfer_source(self, structure: str, run: str) -> Source:
        frames = f"{self._transfer_timing(run)[1]}:" if structure == "thermal" else ":"
        return Source([f"results/transfer/{run}/{structure}.nc"], [frames])

    def _transfer_timing(self, run: str) -> tuple[int, int]:
        """The steps between frames, and the frames of the equilibration."""
        timestep = self.settings.md.integration(self.transfer_runs[run].potential)["timestep_fs"]
        every = max(round(self.settings.transfer.spacing_fs / timestep), 1)
        return every, math.ceil(1000 * self.settings.transfer.equilibration_ps / (every * timestep))

    def transfer_md_task(self, run: str) -> MdTask:
        """Its seed is its own, so a system like the study's gives an independent run."""
        potential, molecules, temperature = self.transfer_runs[run]
        every, skipped = self._transfer_timing(run)
        return MdTask(
            **self.plan.potential_fields(potential),
            **self.settings.md.integration(potential),
            molecules=molecules,
            temperature_k=temperature,
            seed=seed_for(self.settings.seed, "transfer", run),
            every=every,
            steps=every * (skipped + self.settings.transfer.snapshots),
        )

    def transfer_quench_task(self, run: str) -> QuenchTask:
        return self.plan.quench_of(self._transfer_source("thermal", run), self.transfer_runs[run].potential)

    def transfer_quench_cost(self, run: str) -> costs.Cost:
        potential, molecules, _ = self.transfer_runs[run]
        count, method = self.settings.transfer.snapshots, self.settings.quench.method
        return costs.quenches(count, method, potential, self.settings.precision, molecules)

    def _samples(self, runs: str) -> int:
        if runs == "study":
            return sum(map(self.plan.samples, self.plan.states))
        return sum(run.molecules for run in self.transfer_runs.values()) * self.settings.transfer.snapshots

    def classify_cost(self, job: str) -> costs.Cost:
        samples = sum(map(self.plan.samples, self.classify_task(job).states))
        return costs.Cost(*self.settings.classify.job_cost(self.classifiers[job], samples))

    def trees_cost(self) -> costs.Cost:
        trees, samples = self.settings.order_parameter.trees, self._samples("study")
        return costs.Cost(samples * (1e-4 + 5e-7 * trees.max_trees * len(trees.leaves)), 1.5e-3 * samples)

    def graph_cost(self, runs: str, training: bool) -> costs.Cost:
        graph, samples = self.settings.order_parameter.graph, self._samples(runs)
        size = max(graph.layers * graph.neighbours * max(graph.width / 32, 1) ** 2, 200)
        passes, largest = (2 + 3 * graph.epochs if training else 2), max(self.plan.molecules.values())
        return costs.Cost(120 + 1e-6 * size * samples * passes, 1000 + 5e-4 * samples + 3e-3 * size * largest)


def _called(potential: Any) -> str:
    return potential["calculator"] if isinstance(potential, dict) else potential or ""
