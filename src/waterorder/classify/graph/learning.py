"""Training the network, one frame per step.

The class alone is one noisy bit per molecule. So the network also learns where the quench takes each neighbour and how
it turns each molecule, which is most of the loss.
"""

import logging
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Scalar

from waterorder.classify import domain
from waterorder.classify.accuracy import cross_entropy
from waterorder.classify.graph.card import Card, Model, weight_shapes
from waterorder.classify.graph.geometry import REACH, Graph, graph_of, orientation
from waterorder.classify.graph.network import State, Weights, dot, read_out, relax, take
from waterorder.classify.graph.runs import QuenchedRun, predict_run
from waterorder.classify.held_out import balanced_parts, natural_part
from waterorder.classify.labels import LD, UNKNOWN
from waterorder.classify.probability import logistic_fit
from waterorder.classify.samples import Labelled, Splitting, shortage, values_at
from waterorder.core.compiling import compiled
from waterorder.core.errors import SimulationError
from waterorder.core.provenance import seed_for
from waterorder.descriptors.shell import LSI_CUTOFF
from waterorder.fitting import soap
from waterorder.neighbours import shortest_images

_RATE, _DECAY, _WARM_UP = 3e-3, 0.03, 100
_WITHOUT_HYDROGENS = 0.05  # the share of steps that hide them, so that a file without any still gets an answer
_CHECKPOINTS = (0.4, 0.6, 0.8, 0.9, 1.0)  # of the training, at which the validation loss is measured
_CHECKED_FRAMES = 60  # per run, for that and for the domain's ranges
_GAINS = {"start": 0.5, "ends": 0.5, "pair_out": 0.4, "molecule_out": 0.3, "head_out": 0.1, "pair_head": 0.1}

logger = logging.getLogger(__name__)


class Example(NamedTuple):
    graph: Graph
    relaxed: Graph  # the same pairs in the inherent structure
    root_lsi: np.ndarray
    is_ld: np.ndarray
    natural_weight: np.ndarray  # 0 for a molecule without a label
    balanced_weight: np.ndarray  # which makes both classes weigh the same within each temperature


def train(
    runs: Mapping[str, QuenchedRun],
    *,
    splitting: Mapping[str, float],
    model: Mapping[str, Any],
    threshold: float,
    seed: int,
    origin: str,
) -> Model:
    """The network at the checkpoint with the lowest validation loss, calibrated on the validation frames.

    `runs` are named by their temperatures. Their test frames are not looked at.
    """
    data, split = list(runs.values()), Splitting(**splitting)
    labelled = [run.labelled(threshold) for run in data]
    cuts, parts = [split.stretches(run) for run in labelled], balanced_parts(labelled, split, seed)
    frames = [(n, f) for n, cut in enumerate(cuts) for f in cut.training if np.any(labelled[n].labels[f] != UNKNOWN)]
    ranges = domain.training_ranges(map(run.frame, _few(cut.training)) for run, cut in zip(data, cuts, strict=True))
    sizes = [run.lsi.shape[1] for run in data]
    card = Card(origin, list(map(float, runs)), sizes, threshold, len(frames), math.nan, ranges)
    if reason := shortage({name: len(parts[name]) for name in ("training", "validation")}):
        return Model({}, model["neighbours"], card._replace(note=reason))

    def validated(candidate: Model, frames: Sequence[range]) -> tuple[list[dict[str, np.ndarray]], Any]:
        found = [predict_run(candidate, run, span) for run, span in zip(data, frames, strict=True)]
        return found, natural_part(labelled, frames, [one["natural"] for one in found])

    rng, best, lowest = np.random.default_rng(seed_for(seed, "graph")), None, math.inf
    examples = _Examples(data, labelled, [cut.training for cut in cuts], model["neighbours"])
    steps = math.ceil(model["epochs"] * len(frames))
    order = np.concatenate([rng.permutation(frames) for _ in range(math.ceil(model["epochs"]))])[:steps]
    weights = _initial_weights(model["layers"], model["width"], rng)
    state = soap.soap().init(list(weights.values()))
    for step, (run, frame) in enumerate(order, 1):
        rate = _RATE * min(step / min(_WARM_UP, 0.3 * steps), 1, (steps + 1 - step) / (0.7 * steps))
        example = examples.make(run, frame, hydrogens=rng.random() > _WITHOUT_HYDROGENS)
        weights, state = _descend(weights, state, example, np.float32(rate))
        state = soap.refresh(state) if soap.is_stale(step) else state
        if step in (math.ceil(share * steps) for share in _CHECKPOINTS):
            candidate = Model(
                jax.device_get(weights) | {"calibration": np.eye(2, 1, dtype=np.float32)}, model["neighbours"], card
            )
            loss = cross_entropy(*validated(candidate, [_few(cut.validation) for cut in cuts])[1])
            logger.info("Step %d of %d: validation loss %.4f", step, steps, loss)
            if loss < lowest:
                best, lowest = candidate, loss

    if best is None:
        raise SimulationError("The graph network's loss is not finite. Try another seed, or fewer layers.")
    found, (scores, labels) = validated(best, [cut.validation for cut in cuts])
    (slope,), offset = logistic_fit(scores[:, None], labels)
    samples = parts["validation"]
    accuracy = float(np.mean((values_at(samples, [one["balanced"] for one in found]) > 0) == samples["label"]))
    calibrated = best.weights | {"calibration": np.array([[slope], [offset]], np.float32)}
    return Model(calibrated, best.neighbours, card._replace(validation_accuracy=accuracy))


class _Examples:
    def __init__(
        self, runs: Sequence[QuenchedRun], labelled: Sequence[Labelled], frames: Sequence[range], neighbours: int
    ) -> None:
        self._runs, self._labelled, self._neighbours = runs, labelled, neighbours
        pairs = zip(labelled, frames, strict=True)
        counts = np.array([np.bincount(run.labels[span].ravel() + 1, minlength=3)[1:] for run, span in pairs])
        # As if each run had been balanced by dropping samples of its commoner class.
        kept = counts.min(axis=1, keepdims=True)
        self._class_weights = kept / np.maximum(counts, 1) * counts.sum() / (2 * kept.sum())

    def make(self, number: int, frame: int, hydrogens: bool) -> Example:
        run, labels = self._runs[number], self._labelled[number].labels[frame]
        thermal, inherent = run.frame(frame), run.frame(frame, inherent=True)
        graph, moves = graph_of(thermal, self._neighbours), inherent.oxygens - thermal.oxygens
        moves = shortest_images(moves - moves[0], thermal.cell).astype(np.float32)
        assert inherent.arms is not None
        axes = orientation(inherent.arms).astype(np.float32)
        relaxed = Graph(graph.neighbour, graph.separation + moves[graph.neighbour] - moves, axes)
        if not hydrogens:
            graph, relaxed = graph.without_hydrogens(), relaxed.without_hydrogens()
        known = labels != UNKNOWN
        targets = (
            np.sqrt(np.nan_to_num(run.lsi[frame])),
            labels == LD,
            known,
            known * self._class_weights[number, labels],
        )
        return Example(graph, relaxed, *(np.asarray(values, np.float32) for values in targets))


def _few(frames: range) -> range:
    return frames[:: math.ceil(len(frames) / _CHECKED_FRAMES)]


def _initial_weights(layers: int, width: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """In the order of their names, as JAX keeps them."""
    return {
        name: rng.normal(0, _GAINS.get(name, 1) / math.sqrt(shape[-2]), shape).astype(np.float32)
        for name, shape in sorted(weight_shapes(layers, width).items())
        if name != "calibration"
    }


@compiled
def _descend(weights: Weights, state: Any, example: Example, rate: Scalar) -> tuple[Weights, Any]:
    gradients = jax.tree.leaves(jax.grad(_loss)(weights, example))
    gradients, _ = optax.clip_by_global_norm(3.0).update(gradients, optax.EmptyState())
    updates, state = soap.soap().update(gradients, state)
    pairs = zip(weights.items(), updates, strict=True)
    return {name: (1 - rate * _DECAY) * array - rate * update for (name, array), update in pairs}, state


def _loss(weights: Weights, example: Example) -> Scalar:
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
