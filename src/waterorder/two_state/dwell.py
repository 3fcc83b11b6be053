"""How long a molecule stays HD or LD: by counting its labels, and in the states of a hidden Markov model."""

from typing import NamedTuple

import numpy as np

from waterorder.core.series import Estimate, correlation
from waterorder.two_state import markov

STRETCHES = 5  # of time, whose scatter gives the errors
FEWEST_EXITS = 20  # in each stretch
LEAST_MEMORY = 0.1  # the correlation of labels two frames apart, below which the frames miss the stays


class Dwell(NamedTuple):
    """Mean stays in fs, and the hidden model's shares."""

    counted_hd_fs: Estimate
    counted_ld_fs: Estimate
    hidden_hd_fs: Estimate
    hidden_ld_fs: Estimate
    hidden_ld_share: Estimate
    flicker_in_hd: Estimate  # the share of a hidden state's frames that quench into the other class
    flicker_in_ld: Estimate


def dwell_times(classes: np.ndarray, spacing_fs: float) -> Dwell | None:
    """None if the run holds too few changes of class, or its frames are too far apart to follow them.

    A mean stay is the time spent in a state over the number of exits, so the run's ends add no bias.
    """
    stretches = np.array_split(classes, STRETCHES)
    exits = [markov.transition_counts(stretch)[[0, 1], [1, 0]] for stretch in stretches]
    known = np.where(classes < 0, np.nan, classes)
    if np.min(exits) < FEWEST_EXITS or not correlation(known[2:], known[:-2]) > LEAST_MEMORY:
        return None

    def measure(part: np.ndarray, chain: markov.Chain) -> list[float]:
        stays = [spacing_fs * mean_stays(moves) for moves in (markov.transition_counts(part), chain.transition)]
        return [*stays[0], *stays[1], chain.occupation[1], *chain.emission[[0, 1], [1, 0]]]

    whole = markov.fit(classes)
    scatter = np.std([measure(stretch, markov.fit(stretch, whole)) for stretch in stretches], axis=0, ddof=1)
    return Dwell(*map(Estimate, measure(classes, whole), scatter / np.sqrt(STRETCHES)))


def mean_stays(moves: np.ndarray) -> np.ndarray:
    """In frames, for HD and LD, from counts or probabilities of [state, next state]."""
    return moves.sum(axis=1) / moves[[0, 1], [1, 0]]


def survival(classes: np.ndarray, state: int) -> np.ndarray:
    """The share of stays in a class that last beyond 0, 1, 2, ... frames, by Kaplan and Meier's product.

    Only stays whose start was seen count. One that runs into a missing label or the end is censored there.
    """
    histories = np.pad(classes.T, ((0, 0), (1, 1)), constant_values=-1).ravel()
    edges = np.flatnonzero(np.diff(histories == state)) + 1
    starts, ends = edges[::2], edges[1::2]
    seen = histories[starts - 1] >= 0
    lengths, left = (ends - starts)[seen], histories[ends][seen] >= 0
    leaving = np.bincount(lengths[left], minlength=len(classes) + 1)
    # A censored stay could have been seen to end only before its last frame.
    at_risk = np.cumsum(np.bincount(lengths - ~left, minlength=len(classes) + 1)[::-1])[::-1]
    return np.cumprod(1 - leaving[at_risk > 0] / at_risk[at_risk > 0])
