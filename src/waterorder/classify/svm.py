"""The soft-margin support vector machine with the kernel exp(-d² / 2σ²), and its search over (C, σ).

The training kernel is built once per σ by a matrix product and serves every C, each starting from the solution
before it. One pass over the validation distances then scores the whole grid. The dual problem and its stopping rule
are LIBSVM's (Fan, Chen and Lin 2005); it is solved a few hundred variables at a time, so that the work on all the
samples is whole rows of the kernel.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from waterorder.core.errors import SimulationError
from waterorder.core.loops import kernel as compiled

_TOLERANCE = 1e-3  # on the largest violation of the optimality conditions, in units of the margin
_WORKING_SET = 256
_MOST_ROUNDS = 200_000
_ROWS = 256  # of a distance matrix at a time


class Svm(NamedTuple):
    """LD where Σ weight · kernel(support vector, x) + bias is positive."""

    c: float
    sigma: float
    support: np.ndarray
    weights: np.ndarray
    bias: float

    def decision(self, features: np.ndarray) -> np.ndarray:
        chunks = _squared_distances(features, self.support)
        return (
            np.concatenate([_kernel(squared, self.sigma, squared) @ self.weights for _, squared in chunks]) + self.bias
        )


def search(
    features: np.ndarray,
    labels: np.ndarray,
    validation_features: np.ndarray,
    validation_labels: np.ndarray,
    *,
    c: Sequence[float],
    sigma: Sequence[float],
) -> Svm:
    """The machine with the best validation accuracy; among equals, the one with the widest σ, then the lowest C."""
    costs, widths = sorted(set(c)), sorted(set(sigma), reverse=True)
    signs = 2.0 * labels - 1.0
    weights = np.empty((len(widths), len(costs), len(labels)), np.float32)
    biases = np.empty((len(widths), len(costs)))
    kernel = np.empty((len(labels), len(labels)), np.float32)
    for i, width in enumerate(widths):
        # Distances cost less to compute again than a second matrix of this size costs to hold.
        for rows, squared in _squared_distances(features, features):
            _kernel(squared, width, kernel[rows])
        np.fill_diagonal(kernel, 1.0)
        solution, residual = np.zeros(len(labels)), signs.copy()
        for j, cost in enumerate(costs):
            biases[i, j] = _solve(kernel, signs, cost, solution, residual)
            weights[i, j] = solution
    del kernel

    correct = np.zeros(biases.shape, int)
    for rows, squared in _squared_distances(validation_features, features):
        scratch = np.empty_like(squared)
        for i, width in enumerate(widths):
            decision = _kernel(squared, width, scratch) @ weights[i].T + biases[i]
            correct[i] += ((decision > 0) == validation_labels[rows, None]).sum(axis=0)
    i, j = divmod(int(correct.argmax()), len(costs))
    support = np.flatnonzero(weights[i, j])
    return Svm(costs[j], widths[i], features[support], weights[i, j, support], biases[i, j])


def _squared_distances(points: np.ndarray, others: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Chunks of rows of |x - y|², each as the one product (x, |x|², 1) · (-2y, 1, |y|²)."""
    left = np.column_stack([points, np.sum(points**2, axis=1), np.ones(len(points))]).astype(np.float32)
    right = np.vstack([-2 * others.T, np.ones(len(others)), np.sum(others**2, axis=1)]).astype(np.float32)
    buffer = np.empty((_ROWS, len(others)), np.float32)
    for start in range(0, len(points), _ROWS):
        chunk = left[start : start + _ROWS]
        yield slice(start, start + _ROWS), np.matmul(chunk, right, out=buffer[: len(chunk)])


def _kernel(squared: np.ndarray, sigma: float, out: np.ndarray) -> np.ndarray:
    np.multiply(squared, -0.5 / sigma**2, out=out)
    np.clip(out, -60.0, 0.0, out=out)  # clear of denormal numbers, which are slow
    return np.exp(out, out=out)


def _solve(kernel: np.ndarray, signs: np.ndarray, cost: float, weights: np.ndarray, residual: np.ndarray) -> float:
    """Optimise weights = sign · α in place, keeping residual = signs - kernel @ weights. Returns the bias.

    At the optimum no weight that can still rise has a larger residual than one that can still fall.
    """
    lower, upper = np.minimum(cost * signs, 0.0), np.maximum(cost * signs, 0.0)
    count = min(_WORKING_SET // 4, len(signs))
    previous = np.empty(0, np.intp)
    for _ in range(_MOST_ROUNDS):
        rising, falling = np.where(weights < upper, -residual, np.inf), np.where(weights > lower, residual, np.inf)
        top, bottom = -rising.min(), falling.min()
        if top - bottom < _TOLERANCE:
            return float(top + bottom) / 2
        worst = np.concatenate([np.argpartition(side, count - 1)[:count] for side in (rising, falling)])
        chosen = np.union1d(worst, previous)  # keeping the last round's choice stops two sets undoing each other
        _improve(kernel, chosen, lower[chosen], upper[chosen], weights, residual)
        previous = worst
    raise SimulationError(f"The SVM did not converge at C = {cost:g}. Take that value out of classify.svm.c.")


@compiled
def _improve(
    kernel: np.ndarray,
    chosen: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    weights: np.ndarray,
    residual: np.ndarray,
) -> None:
    """Sequential minimal optimisation among the chosen weights, until their violation has fallen tenfold."""
    size = len(chosen)
    small, own, left = np.empty((size, size), np.float32), np.empty(size), np.empty(size)
    for a in range(size):
        own[a], left[a] = weights[chosen[a]], residual[chosen[a]]
        for b in range(a + 1):
            small[a, b] = small[b, a] = kernel[chosen[a], chosen[b]]

    goal = _TOLERANCE / 2
    for iteration in range(20 * size):
        i, top = 0, -np.inf
        for a in range(size):
            if left[a] > top and own[a] < upper[a]:
                i, top = a, left[a]
        j, gain, step, violation = 0, 0.0, 0.0, 0.0
        for a in range(size):
            slope = top - left[a] if own[a] > lower[a] else 0.0
            violation = max(violation, slope)
            curvature = max(2.0 - 2.0 * small[i, a], 1e-7)
            if slope * abs(slope) > gain * curvature:
                j, gain, step = a, slope * slope / curvature, slope / curvature
        if iteration == 0:
            goal = max(goal, violation / 10)
        if violation < goal:
            break
        step = min(step, upper[i] - own[i], own[j] - lower[j])
        own[i] = upper[i] if step == upper[i] - own[i] else own[i] + step
        own[j] = lower[j] if step == own[j] - lower[j] else own[j] - step
        for a in range(size):
            left[a] -= step * (small[i, a] - small[j, a])

    for a in range(size):
        change = own[a] - weights[chosen[a]]
        if change != 0.0:
            weights[chosen[a]] = own[a]
            row = kernel[chosen[a]]
            for n in range(len(residual)):
                residual[n] -= change * row[n]
