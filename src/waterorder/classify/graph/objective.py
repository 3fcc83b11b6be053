"""What the network learns from, and its loss.

The class alone is one noisy bit per molecule. So the network also learns where the quench takes each neighbour and how
it turns each molecule, which is most of the loss.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Scalar

from waterorder.classify.graph.neighbourhoods import REACH, Graph, graph_of, joined, orientation
from waterorder.classify.graph.network import State, Weights, dot, read_out, relax, take
from waterorder.classify.graph.runs import QuenchedRun
from waterorder.classify.labels import LD, UNKNOWN
from waterorder.classify.samples import Labelled
from waterorder.descriptors.shell import LSI_CUTOFF
from waterorder.neighbours import shortest_images

_KEPT_MOLECULES = 8_000_000  # 4 GB of examples, which a GPU would otherwise wait for


class Example(NamedTuple):
    graph: Graph
    relaxed: Graph  # the same pairs in the inherent structure
    root_lsi: np.ndarray
    is_ld: np.ndarray
    natural_weight: np.ndarray  # 0 for a molecule without a label
    balanced_weight: np.ndarray  # which makes both classes weigh the same within each temperature


class Examples:
    def __init__(
        self, runs: Sequence[QuenchedRun], labelled: Sequence[Labelled], frames: Sequence[range], neighbours: int
    ) -> None:
        self._runs, self._labelled, self._neighbours = runs, labelled, neighbours
        pairs = zip(labelled, frames, strict=True)
        counts = np.array([np.bincount(run.labels[span].ravel() + 1, minlength=3)[1:] for run, span in pairs])
        # As if each run had been balanced by dropping samples of its commoner class.
        kept = counts.min(axis=1, keepdims=True)
        self._class_weights = kept / np.maximum(counts, 1) * counts.sum() / (2 * kept.sum())
        room = 0 if jax.default_backend() == "cpu" else _KEPT_MOLECULES // max(run.lsi.shape[1] for run in runs)
        self._example = lru_cache(room)(self._made)

    def batch(self, rows: np.ndarray) -> Example:
        """Several frames as one. Each row holds a run's number, a frame's, and whether its hydrogens are shown."""
        examples = []
        for number, frame, hydrogens in rows.tolist():
            graph, relaxed, *targets = self._example(number, frame)
            graphs = [each if hydrogens else each.without_hydrogens() for each in (graph, relaxed)]
            examples.append((*graphs, *targets))
        thermal, inherent, *columns = zip(*examples, strict=True)
        size = sum(map(len, columns[0]))
        return Example(joined(thermal, size), joined(inherent, size), *map(np.concatenate, columns))

    def _made(self, number: int, frame: int) -> Example:
        run, labels = self._runs[number], self._labelled[number].labels[frame]
        thermal, inherent = run.frame(frame), run.frame(frame, inherent=True)
        graph, moves = graph_of(thermal, self._neighbours), inherent.oxygens - thermal.oxygens
        moves = shortest_images(moves - moves[0], thermal.cell).astype(np.float32)
        assert inherent.arms is not None
        axes = orientation(inherent.arms).astype(np.float32)
        relaxed = Graph(graph.neighbour, graph.separation + moves[graph.neighbour] - moves, axes)
        known = labels != UNKNOWN
        targets = (
            np.sqrt(np.nan_to_num(run.lsi[frame])),
            labels == LD,
            known,
            known * self._class_weights[number, labels],
        )
        return Example(graph, relaxed, *(np.asarray(values, np.float32) for values in targets))


def loss(weights: Weights, example: Example) -> Scalar:
    states, binary = relax(weights, example.graph), optax.sigmoid_binary_cross_entropy
    natural, balanced, root_lsi = read_out(weights, states[-1].scalars)
    of_molecules = example.natural_weight * (
        binary(natural, example.is_ld) + optax.huber_loss(8 * (root_lsi - example.root_lsi))
    ) + example.balanced_weight * binary(balanced, example.is_ld)

    distance = jnp.sqrt(dot(example.relaxed.separation, example.relaxed.separation))
    in_reach = dot(example.graph.separation, example.graph.separation) < REACH**2
    inside, estimate = jnp.moveaxis(states[-1].pairs @ weights["pair_head"], -1, 0)
    of_pairs = 4 * binary(3 * inside, distance < LSI_CUTOFF) + 2 * _robust((estimate + 4 - distance) ** 2, 0.1)

    def misplacement(state: State) -> Scalar:
        shift = jax.lax.optimization_barrier(state.vectors[..., 0])
        moved = jax.lax.optimization_barrier(example.graph.separation + take(shift, example.graph.neighbour) - shift)
        error, turn = moved - example.relaxed.separation, state.vectors[..., 1:3] - example.relaxed.axes
        stretch = jnp.sqrt(dot(moved, moved) + 1e-6) - distance
        of_places = 4 * _robust(stretch**2, 0.05) + 2 * _robust(dot(error, error), 0.1)
        return jnp.mean(in_reach * of_places) + _robust(jnp.sum(turn**2, axis=(1, 2)), 0.1).mean()

    of_geometry = 2.8 * misplacement(states[-1]) + 1.2 * misplacement(states[2 * len(states) // 3 - 1])
    return of_molecules.mean() + jnp.mean(in_reach * of_pairs) + of_geometry


def _robust(square: Array, scale: float) -> Array:
    """Like the absolute error, since a quench now and then ends far from where it was likely to."""
    return jnp.sqrt(square + scale**2)
