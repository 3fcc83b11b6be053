"""How the section `active_learning` divides into jobs. It loads no array library."""

import math

from waterorder.core.provenance import seed_for
from waterorder.pipeline import costs
from waterorder.settings import Settings
from waterorder.studies.data_size.plan import CONTROL_DENSITY, DeepPlan
from waterorder.studies.data_size.tasks import Training, checksums_of
from waterorder.studies.validation.active_learning.tasks import ActiveLearning, Batch, BatchLabelling, Exploration

SAMPLINGS = ("active", "random", "correlated")
TESTS = ("thermal", "widened")


class ActivePlan:
    """A batch is the frames that one sampling adds in one round, such as "random_2". Round 0 is "initial_0"."""

    def __init__(self, settings: Settings, deep: DeepPlan) -> None:
        self.settings, self._deep, self._seed = settings.active_learning, deep, settings.seed
        self._sampling, self._labeller = deep.settings.sampling, deep.settings.labeller

    def study(self) -> ActiveLearning:
        """Where no committee is needed, one member shows the trend."""
        rounds, size = self.settings.rounds, self.settings.committee
        batches = [("initial", 0), *((name, number) for name in SAMPLINGS for number in range(1, rounds + 1))]
        fits = [
            (name, number, member)
            for name, number in batches
            for member in range(size if name == "active" or number in (0, rounds) else 1)
        ]
        return ActiveLearning(fits=fits, initial=self.settings.initial, labeller=self._labeller)

    def committee(self, number: int) -> list[str]:
        """The models that explore for a round."""
        batch = f"active_{number - 1}" if number > 1 else "initial_0"
        return [f"results/active/models/{batch}_{member}.dp" for member in range(self.settings.committee)]

    def data(self, batch: str) -> list[str]:
        name, number = batch.split("_")
        first = "deep/data/main" if self.settings.initial == "data" else "active/labelled/initial_0"
        added = [f"active/labelled/{name}_{earlier + 1}" for earlier in range(int(number))]
        return [f"results/{stem}.nc" for stem in (first, *added)]

    def count(self, batch: str) -> int:
        sizes = {"initial": self.settings.initial_frames} | dict.fromkeys(TESTS, self.settings.test_frames)
        return sizes.get(batch.split("_")[0], self.settings.frames_per_round)

    def batch(self, batch: str) -> Batch:
        (name, number), count = batch.split("_"), self.count(batch)
        continued = self.settings.initial == "consecutive"
        if name == "correlated" or (name == "initial" and continued):
            # Each batch is the end of a longer stretch of the same run.
            frames = continued * self.settings.initial_frames + int(number) * self.settings.frames_per_round
            seed = seed_for(self._seed, "correlated", self._deep.settings.control.temperature_k, CONTROL_DENSITY)
            return Batch(runs=[self._deep.control(frames, 1, seed)], count=count)
        states = self._sampling.states
        frames, widened = math.ceil(count / len(states)), name != "thermal"
        runs = [self._deep.snapshots(state, frames, seed_for(self._seed, batch, *state), widened) for state in states]
        return Batch(runs=runs, count=count)

    def exploration(self, number: int) -> Exploration:
        return Exploration(
            states=self._sampling.states,
            molecules=self._sampling.molecules,
            frames=self.settings.exploration_frames,
            limit=self.settings.most_disagreement_ev_per_angstrom,
            count=self.settings.frames_per_round,
            seed=seed_for(self._seed, "explore", number),
        )

    def exploration_cost(self) -> costs.Cost:
        calls = len(self._sampling.states) * (2000 + self.settings.exploration_frames * (20 + self.settings.committee))
        return costs.force_calls(calls, "deep", "single", self._sampling.molecules)

    def labelling(self, batch: str) -> BatchLabelling:
        labeller = self._labeller
        return BatchLabelling(name=batch, count=self.count(batch), labeller=labeller, checksums=checksums_of(labeller))

    def training(self, member: str) -> Training:
        training = self._deep.settings.training
        own = {
            "steps": self.settings.training_steps or training.steps,
            "seed": seed_for(self._seed, "committee", member),
        }
        return Training.model_validate(dict(training) | own)
