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
    """How often each class is followed by each class in the next frame, over (frame, class, next class)."""
    before, after = classes[:-1], classes[1:]
    counts = [np.sum((before == one) & (after == other), axis=1) for one in (0, 1) for other in (0, 1)]
    return np.stack(counts, axis=1).reshape(-1, 2, 2)


def fit(classes: np.ndarray) -> Chain:
    """The likeliest chain, by Baum and Welch's iteration. A state may show the other class: it flickers."""
    chain = likeliest(np.array([transition_counts(classes).sum(axis=0) + 1, [[9, 1], [1, 9]]]))
    classes = np.asfortranarray(classes)
    for _ in range(_MOST_ITERATIONS):
        old, chain = chain, likeliest(expected_counts(classes, chain).sum(axis=0))
        if np.abs(np.subtract(old, chain)).max() < _SETTLED:
            break
    return chain


def expected_counts(classes: np.ndarray, chain: Chain) -> np.ndarray:
    """The transitions and the emissions that a chain expects behind these classes, over (frame, which, from, to)."""
    classes, counts = np.ascontiguousarray(classes.T), np.full((len(classes), 2, 2, 2), 1e-12)
    ratio, (past, future) = (
        np.take([*(chain.emission[1] / chain.emission[0]), 1.0], classes),
        np.empty((2, *classes.shape)),
    )
    _messages(ratio, chain.transition, chain.occupation[1], past, future)
    _expected_counts(classes, ratio, past, future, chain.transition, counts)
    return counts


def likeliest(counts: np.ndarray) -> Chain:
    """From the sum of `expected_counts` over frames."""
    return Chain(*(counts / counts.sum(axis=-1, keepdims=True)))


def evidence(log_ratio: np.ndarray, transition: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What the earlier frames, and what the later ones, add to the log odds of LD in each frame.

    `log_ratio` is each frame's own log likelihood ratio over (frame, molecule), or NaN for a frame that says nothing.
    """
    prior = Chain(transition, np.eye(2)).occupation
    ratio = np.ascontiguousarray(np.exp(np.clip(np.nan_to_num(log_ratio.T), -30, 30), dtype=float))
    past, future = np.empty((2, *ratio.shape))
    _messages(ratio, transition, prior[1], past, future)
    return np.log(past.T * prior[0] / prior[1]), np.log(future.T)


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
    classes: np.ndarray, ratio: np.ndarray, past: np.ndarray, future: np.ndarray, move: np.ndarray, counts: np.ndarray
) -> None:
    for i in range(len(classes)):
        for t in range(classes.shape[1]):
            odds = past[i, t] * ratio[i, t]
            if classes[i, t] >= 0:
                high_density = 1 / (1 + odds * future[i, t])
                counts[t, 1, 0, classes[i, t]] += high_density
                counts[t, 1, 1, classes[i, t]] += 1 - high_density
            if t + 1 < classes.shape[1]:
                later = ratio[i, t + 1] * future[i, t + 1]
                weights = move[0, 0], move[0, 1] * later, odds * move[1, 0], odds * move[1, 1] * later
                scale = 1 / (weights[0] + weights[1] + weights[2] + weights[3])
                for pair in range(4):
                    counts[t, 0, pair // 2, pair % 2] += weights[pair] * scale
