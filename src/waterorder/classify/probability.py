"""Scores as probabilities: calibrating them, and judging how well they rank and how far they can be believed."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

BINS = 10


class Reliability(NamedTuple):
    """In each of BINS equal ranges of the probability that holds any samples."""

    samples: np.ndarray
    predicted: np.ndarray  # the mean probability
    observed: np.ndarray  # the share that is LD

    @property
    def calibration_error(self) -> float:
        """The gap between the two, averaged over the samples."""
        return float(np.average(np.abs(self.predicted - self.observed), weights=self.samples))


def logistic_fit(scores: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, float]:
    """The weights and the offset that turn scores over (sample, score) into the log odds of these labels (Platt)."""
    fitted = LogisticRegression(tol=1e-6).fit(scores.astype(float), labels)
    return fitted.coef_[0], float(fitted.intercept_[0])


def reliability(log_odds: np.ndarray, labels: np.ndarray) -> Reliability:
    probability = expit(log_odds.astype(float))
    _, bins, samples = np.unique(np.minimum(BINS * probability // 1, BINS - 1), return_inverse=True, return_counts=True)
    return Reliability(samples, np.bincount(bins, probability) / samples, np.bincount(bins, labels) / samples)
