"""What one cell of the classifier grid is."""

from typing import NamedTuple

POOLED = "pooled"
BASELINES = ("thermal_lsi", "temperature")
MODELS = ("svm", "network", *BASELINES)
SPLITS = ("honest", "paper")


class Trial(NamedTuple):
    """One classifier to fit and score."""

    model: str  # one of MODELS
    features: str  # a feature set, or "none" for a baseline
    input: str  # the structures that the features describe: "thermal" or "inherent"
    scope: str  # POOLED, or the name of one state, such as "300"
    window_fs: float = 0.0
    label: str = "instantaneous"  # or "averaged": the threshold applies to the window's mean inherent LSI
