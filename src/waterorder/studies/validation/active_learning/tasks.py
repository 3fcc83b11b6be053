"""What each job of active learning is given, beside the `Training` of the data-size study."""

from waterorder.pipeline.stages import Task
from waterorder.settings.deep_potential import Labeller
from waterorder.studies.data_size.tasks import Sampling, UsingPotential


class Batch(Task):
    """Frames chosen without a model: the last of some runs, taken in turn."""

    stage = "sample"
    released_rules = ("active_sample",)

    runs: list[Sampling]
    count: int


class Exploration(Task):
    stage = "sample"
    released_rules = ("active_explore",)

    states: list[tuple[float, float]]  # temperature and density
    molecules: int
    frames: int  # in each state
    limit: float  # eV/Å: the disagreement beyond which a frame is probably no longer water
    count: int
    seed: int


class BatchLabelling(UsingPotential):
    stage = "label"
    released_rules = ("active_label",)

    name: str
    count: int
    labeller: Labeller


class ActiveLearning(Task):
    fits: list[tuple[str, int, int]]  # the sampling, round and member of each model
    initial: str
    labeller: Labeller
