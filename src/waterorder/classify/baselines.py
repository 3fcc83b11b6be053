"""What a classifier must beat: the thermal LSI alone, and the temperature alone."""

import numpy as np


def best_threshold(values: np.ndarray, labels: np.ndarray) -> float:
    """The cut that gets the most labels right when every value above it is called LD."""
    levels, level = np.unique(values, return_inverse=True)
    gain = np.cumsum(np.bincount(level, 1.0 - 2.0 * labels))  # of calling each level and those below it HD
    best = int(gain.argmax())
    return float(levels[best : best + 2].mean())


def commoner_class(runs: np.ndarray, labels: np.ndarray, run_count: int) -> np.ndarray:
    """For each state, whether LD is the commoner class among its samples."""
    return np.bincount(runs, 2.0 * labels - 1.0, minlength=run_count) > 0
