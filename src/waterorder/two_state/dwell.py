"""How long a molecule stays HD or LD: by counting its labels, and in the states of a hidden Markov model."""

from typing import NamedTuple

import numpy as np

from waterorder.core.series import Measured, correlation, of_sums
from waterorder.two_state import markov

FEWEST_EXITS = 100  # from each class
LEAST_MEMORY = 0.1  # the correlation of labels two frames apart, below which the frames miss the stays
_STEP = 1e-5  # of a probability, for derivatives


class Dwell(NamedTuple):
    """Mean stays in fs, and the hidden model's shares."""

    counted_hd_fs: Measured
    counted_ld_fs: Measured
    hidden_hd_fs: Measured
    hidden_ld_fs: Measured
    hidden_ld_share: Measured
    flicker_in_hd: Measured  # the share of a hidden state's frames that quench into the other class
    flicker_in_ld: Measured


def dwell_times(classes: np.ndarray, spacing_fs: float, memory: float = 0) -> Dwell | None:
    """None if the run holds too few changes of class, or its frames are too far apart to follow them.

    A mean stay is the time spent in a state over the number of exits, so the run's ends add no bias. `memory` is
    the run's correlation time in frames.
    """
    moves, known = markov.transition_counts(classes), np.where(classes < 0, np.nan, classes)
    if moves.sum(axis=0)[[0, 1], [1, 0]].min() < FEWEST_EXITS or not correlation(known[2:], known[:-2]) > LEAST_MEMORY:
        return None
    both = of_sums(lambda total: spacing_fs * mean_stays(total), moves, memory), _hidden(classes, spacing_fs, memory)
    return Dwell._make(Measured._make(each) for together in both for each in np.broadcast(*together))


def _hidden(classes: np.ndarray, spacing_fs: float, memory: float) -> Measured:
    """The fit is a fixed point of Baum and Welch's step. So where leaving out a block shifts one step by d, it would
    shift the fit by (1 - J)⁻¹ d, with J the step's derivative. That gives errors without fitting again.
    """

    def results(chain: markov.Chain) -> np.ndarray:
        return np.array([*spacing_fs * mean_stays(chain.transition), chain.occupation[1], *_changes(chain)[2:]])

    def step(counts: np.ndarray) -> np.ndarray:
        return _changes(markov.likeliest(counts))

    chain = markov.fit(classes)
    rows = markov.expected_counts(classes, chain)
    whole, nudged = step(rows.sum(axis=0)), [_chain(changes) for changes in _changes(chain) + _STEP * np.eye(4)]
    derivative = np.array([step(markov.expected_counts(classes, near).sum(axis=0)) - whole for near in nudged]) / _STEP
    response = np.linalg.solve(np.eye(4) - derivative, [(results(near) - results(chain)) / _STEP for near in nudged])
    return of_sums(lambda total: results(chain) + (step(total) - whole) @ response, rows, memory)


def _changes(chain: markov.Chain) -> np.ndarray:
    """A chain's four free numbers: each state's chance to leave, and to flicker."""
    return np.array(chain)[:, [0, 1], [1, 0]].ravel()


def _chain(changes: np.ndarray) -> markov.Chain:
    return markov.Chain(*(np.array([[1 - up, up], [down, 1 - down]]) for up, down in changes.reshape(2, 2)))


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
