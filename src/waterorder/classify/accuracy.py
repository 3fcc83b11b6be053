"""The accuracy on a balanced test set, with an interval that respects correlation in time; and the loss."""

from typing import NamedTuple

import numpy as np

from waterorder.core.series import COVERAGE, mean


class Accuracy(NamedTuple):
    accuracy: float
    low: float  # of the 95% interval; NaN if the test frames of any state are too few for one
    high: float
    recall_hd: float
    recall_ld: float
    blocks: int
    length_needed: float  # for an interval, as a multiple of the present length


def score(samples: np.ndarray, predicted: np.ndarray) -> Accuracy:
    """Score predictions for rows of `samples.SAMPLE`.

    The design fixes the size of each class in each stratum, so a sample contributes its departure from that group's
    recall. The runs' sums of these are independent. A few blocks can agree by chance, so no run's variance is taken
    below that of independent samples.
    """
    correct = (predicted == samples["label"]).astype(float)
    group = 2 * samples["stratum"] + samples["label"]
    departure = correct - np.bincount(group, correct)[group] / np.bincount(group)[group]
    variance, runs = 0.0, []
    for run in np.unique(samples["run"]):
        here = samples["run"] == run
        frame, molecule = (np.unique(samples[axis][here], return_inverse=True)[1] for axis in ("frame", "molecule"))
        grid = np.full((frame.max() + 1, molecule.max() + 1), np.nan)
        grid[frame, molecule] = departure[here]
        runs.append(mean(grid))
        variance += np.maximum((len(frame) * runs[-1].error) ** 2, np.sum(departure[here] ** 2))

    low, high = np.clip(correct.mean() + np.array([-1, 1]) * COVERAGE * np.sqrt(variance) / len(correct), 0, 1)
    low = np.minimum(low, 0.025 ** (1 / len(correct)))  # a perfect score has no scatter, yet does not prove perfection
    recall_hd, recall_ld = np.bincount(samples["label"], correct) / np.bincount(samples["label"])
    blocks, needed = sum(run.blocks for run in runs), np.max([run.needed for run in runs])
    return Accuracy(correct.mean(), low, high, recall_hd, recall_ld, blocks, needed)


def cross_entropy(log_odds: np.ndarray, labels: np.ndarray) -> float:
    return float(np.mean(np.logaddexp(0.0, np.where(labels, -log_odds, log_odds)), dtype=float))
