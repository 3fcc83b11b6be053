"""The accuracy on a balanced test set, with an interval that respects correlation in time; and the loss."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit


class Accuracy(NamedTuple):
    accuracy: float
    low: float  # of the 95% interval; NaN when no temperature has two blocks
    high: float
    recall_hd: float
    recall_ld: float
    blocks: int


def score(samples: np.ndarray, predicted: np.ndarray) -> Accuracy:
    """Score predictions for rows of `samples.SAMPLE`, taking each temperature's time blocks as independent.

    The design fixes the size of each class in each stratum, so a sample contributes its departure from that group's
    recall. These are summed per block, and each temperature's scatter of sums adds to the variance, with Student's t
    at Satterthwaite's degrees of freedom. A few blocks can agree by chance, so no temperature's variance is taken
    below that of independent samples.
    """
    correct = (predicted == samples["label"]).astype(float)
    group = 2 * samples["stratum"] + samples["label"]
    departure = correct - np.bincount(group, correct)[group] / np.bincount(group)[group]
    variances, counts = [], []
    for run in np.unique(samples["run"]):
        here = samples["run"] == run
        _, block = np.unique(samples["block"][here], return_inverse=True)
        sums = np.bincount(block, departure[here])
        scatter = len(sums) * sums.var(ddof=1) if len(sums) > 1 else 0.0
        variances.append(max(scatter, np.sum(departure[here] ** 2)))
        counts.append(len(sums))

    variance, freedom = np.array(variances), np.maximum(np.array(counts) - 1, 1)
    margin = 0.0 if max(counts) > 1 else np.nan
    if variance.any():
        margin += stdtrit(variance.sum() ** 2 / np.sum(variance**2 / freedom), 0.975) * np.sqrt(variance.sum())
    mean = correct.mean()
    low, high = np.clip(mean + np.array([-margin, margin]) / len(correct), 0, 1)
    low = min(low, 0.025 ** (1 / len(correct)))  # a perfect score has no scatter, yet does not prove perfection
    recall_hd, recall_ld = np.bincount(samples["label"], correct) / np.bincount(samples["label"])
    return Accuracy(mean, low, high, recall_hd, recall_ld, sum(counts))


def cross_entropy(log_odds: np.ndarray, labels: np.ndarray) -> float:
    return float(np.mean(np.logaddexp(0.0, np.where(labels, -log_odds, log_odds)), dtype=float))
