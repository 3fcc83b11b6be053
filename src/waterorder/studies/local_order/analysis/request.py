"""What the analysis is told beside its files. The Snakefile imports this, so it loads no array library."""

from waterorder.pipeline.stages import Task
from waterorder.settings.classifiers import TwoStateSettings
from waterorder.settings.state import State


class AnalysisTask(Task):
    states: list[State]  # coldest first
    threshold: float
    splitting: dict[str, float]
    seed: int
    two_state: TwoStateSettings
    minimiser: str
    checks: dict[str, str]  # what each block of requenched snapshots is called
    transfer_runs: dict[str, tuple[str, int, float]]  # the potential, molecules and temperature of each
    transfer_equilibration_ps: float
    shipped_withheld: bool  # because it may have learned from these frames
