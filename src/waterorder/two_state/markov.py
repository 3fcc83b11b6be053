"""A hidden Markov model of each molecule's history: two states, HD then LD, which all molecules of a run share.

Classes are over (frame, molecule): 0 for HD, 1 for LD and -1 where there is no label.
"""

from typing import NamedTuple

import numpy as np

from waterorder.core.loops import kernel

_MOST_ITERATIONS = 2000
_SETTLED = 1e-6  # the largest change of a probability in one iteration


class Chain(NamedTuple):
    transition: np.ndarray  # [state, state one frame later]
    emission: np.ndarray  # [state, class that the quench gives]

    @property
    def occupation(self) -> np.ndarray:
        """The share of time in each state."""
        entering = self.transition[[1, 0], [0, 1]]
        return entering / entering.sum()


def transition_counts(classes: np.ndarray) -> np.ndarray:
    """How often each class is followed by each class in the next frame."""
    before, after = classes[:-1], classes[1:]
    known = (before >= 0) & (after >= 0)
    return np.bincount(2 * before[known] + after[known], minlength=4).reshape(2, 2)


def fit(classes: np.ndarray, start: Chain | None = None) -> Chain:
    """The likeliest chain, by Baum and Welch's iteration. A state may show the other class: it flickers."""
    chain = start or Chain(_rows(transition_counts(classes) + 1.0), np.array([[0.9, 0.1], [0.1, 0.9]]))
    classes = np.ascontiguousarray(classes.T)
    ratio, past, future = np.empty((3, *classes.shape))
    for _ in range(_MOST_ITERATIONS):
        np.take([*(chain.emission[1] / chain.emission[0]), 1.0], classes, out=ratio)
        _messages(ratio, chain.transition, chain.occupation[1], past, future)
        moves, shown = np.full((2, 2, 2), 1e-9)
        _expected_counts(classes, ratio, past, future, chain.transition, moves, shown)
        old, chain = chain, Chain(_rows(moves), _rows(shown))
        if np.abs(np.subtract(old, chain)).max() < _SETTLED:
            break
    return chain


def evidence(log_ratio: np.ndarray, transition: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What the earlier frames, and what the later ones, add to the log odds of LD in each frame.

    `log_ratio` is each frame's own log likelihood ratio over (frame, molecule), or NaN for a frame that says nothing.
    """
    prior = Chain(transition, np.eye(2)).occupation
    ratio = np.ascontiguousarray(np.exp(np.clip(np.nan_to_num(log_ratio.T), -30, 30), dtype=float))
    past, future = np.empty((2, *ratio.shape))
    _messages(ratio, transition, prior[1], past, future)
    return np.log(past.T * prior[0] / prior[1]), np.log(future.T)


def _rows(counts: np.ndarray) -> np.ndarray:
    return counts / counts.sum(axis=1, keepdims=True)


@kernel
def _messages(ratio: np.ndarray, move: np.ndarray, share: float, past: np.ndarray, future: np.ndarray) -> None:
    """The odds of LD given all earlier frames, and the likelihood ratio of all later ones, over (molecule, frame)."""
    last = ratio.shape[1] - 1
    for i in range(len(ratio)):
        past[i, 0], future[i, last] = share / (1 - share), 1.0
        for t in range(last):
            ahead, behind = past[i, t] * ratio[i, t], future[i, last - t] * ratio[i, last - t]
            past[i, t + 1] = (move[0, 1] + move[1, 1] * ahead) / (move[0, 0] + move[1, 0] * ahead)
            future[i, last - t - 1] = (move[1, 0] + move[1, 1] * behind) / (move[0, 0] + move[0, 1] * behind)


@kernel
def _expected_counts(
    classes: np.ndarray,
    ratio: np.ndarray,
    past: np.ndarray,
    future: np.ndarray,
    move: np.ndarray,
    moves: np.ndarray,
    shown: np.ndarray,
) -> None:
    for i in range(len(classes)):
        for t in range(classes.shape[1]):
            odds = past[i, t] * ratio[i, t]
            if classes[i, t] >= 0:
                high_density = 1 / (1 + odds * future[i, t])
                shown[0, classes[i, t]] += high_density
                shown[1, classes[i, t]] += 1 - high_density
            if t + 1 < classes.shape[1]:
                later = ratio[i, t + 1] * future[i, t + 1]
                weights = move[0, 0], move[0, 1] * later, odds * move[1, 0], odds * move[1, 1] * later
                scale = 1 / (weights[0] + weights[1] + weights[2] + weights[3])
                for pair in range(4):
                    moves[pair // 2, pair % 2] += weights[pair] * scale
