"""Training the network."""

import hashlib
import logging
import math
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import optax
from jaxtyping import Scalar

from waterorder.classify import domain
from waterorder.classify.accuracy import cross_entropy
from waterorder.classify.graph.card import Card, Model, weight_shapes
from waterorder.classify.graph.network import Weights
from waterorder.classify.graph.objective import Example, Examples, loss
from waterorder.classify.graph.runs import QuenchedRun, predict_run
from waterorder.classify.held_out import balanced_parts, natural_part
from waterorder.classify.labels import UNKNOWN
from waterorder.classify.probability import logistic_fit
from waterorder.classify.samples import Splitting, shortage, values_at
from waterorder.core.atomic import replacing
from waterorder.core.compiling import compiled
from waterorder.core.errors import SimulationError
from waterorder.core.provenance import seed_for
from waterorder.fitting import soap

_RATE, _DECAY, _WARM_UP = 3e-3, 0.03, 100
_STEPS_TO_RECOVER = 40_000  # from the full rate. A shorter training of a trained network takes a lower one.
_WITHOUT_HYDROGENS = 0.05  # the share of frames that hide them, so that a file without any still gets an answer
_CHECKS = (0.4, 0.6, 0.8, 0.9, 1.0)  # of the training, at which the validation loss is measured
_CHECKED_FRAMES = 60  # per run, for that and for the domain's ranges
_SAVE_SECONDS = 20.0
_GAINS = {"start": 0.5, "ends": 0.5, "pair_out": 0.4, "molecule_out": 0.3, "head_out": 0.1, "pair_head": 0.1}

logger = logging.getLogger(__name__)


class _Progress(NamedTuple):
    """All that a training needs to go on to the same bits."""

    step: int
    weights: Weights
    optimiser: Any
    best: Weights
    lowest: float  # the validation loss of the best weights


def train(
    runs: Mapping[str, QuenchedRun],
    *,
    splitting: Mapping[str, float],
    model: Mapping[str, Any],
    threshold: float,
    seed: int,
    origin: str,
    temperatures: Sequence[float] | None = None,
    potential: str = "",
    start: Model | None = None,
    checkpoint: Path | None = None,
) -> Model:
    """The network with the lowest validation loss, calibrated on the validation frames. Test frames are not looked at.

    Without `temperatures`, the runs are named by theirs. `potential` names the quench that made the labels. The weights
    begin at random, or as those of `start`. A training that was killed goes on from `checkpoint`.
    """
    data, split = list(runs.values()), Splitting(**splitting)
    labelled = [run.labelled(threshold) for run in data]
    cuts, parts = [split.stretches(run) for run in labelled], balanced_parts(labelled, split, seed)
    frames = [(n, f) for n, cut in enumerate(cuts) for f in cut.training if np.any(labelled[n].labels[f] != UNKNOWN)]
    ranges = domain.training_ranges(map(run.frame, _few(cut.training)) for run, cut in zip(data, cuts, strict=True))
    kelvin, sizes = list(map(float, temperatures or runs)), [run.lsi.shape[1] for run in data]
    card = Card(origin, kelvin, sizes, threshold, len(frames), math.nan, ranges, potential=potential)
    if reason := shortage({name: len(parts[name]) for name in ("training", "validation")}):
        return Model({}, model["neighbours"], card._replace(note=reason))

    def finished(weights: Weights, slope: float = 1, offset: float = 0) -> Model:
        calibration = np.array([[slope], [offset]], np.float32)
        return Model(jax.device_get(weights) | {"calibration": calibration}, model["neighbours"], card)

    def validated(weights: Weights, frames: Sequence[range]) -> tuple[list[dict[str, np.ndarray]], Any]:
        found = [predict_run(finished(weights), run, span) for run, span in zip(data, frames, strict=True)]
        return found, natural_part(labelled, frames, [one["natural"] for one in found])

    rng, batch = np.random.default_rng(seed_for(seed, "graph")), model.get("batch", 1)
    steps = math.ceil(model["epochs"] * len(frames) / batch)
    epochs = [rng.permutation(frames) for _ in range(math.ceil(steps * batch / len(frames)))]
    weights = _initial_weights(model["layers"], model["width"], rng)
    weights = {name: start.weights[name] for name in weights} if start else weights
    rows = np.column_stack([np.concatenate(epochs)[: steps * batch], rng.random(steps * batch) > _WITHOUT_HYDROGENS])
    examples = Examples(data, labelled, [cut.training for cut in cuts], model["neighbours"])

    now = _Progress(0, weights, soap.soap().init(list(weights.values())), weights, math.inf)
    saver = _Saver(checkpoint, [data, weights, rows, threshold, dict(model), dict(splitting)])
    now, highest = saver.restored(now), _RATE * (min(steps * batch / _STEPS_TO_RECOVER, 1) ** 0.5 if start else 1)
    for step in range(now.step + 1, steps + 1):
        rate = highest * min(step / min(_WARM_UP, 0.3 * steps), 1, (steps + 1 - step) / (0.7 * steps))
        example = examples.batch(rows[(step - 1) * batch : step * batch])
        weights, state = _descend(now.weights, now.optimiser, example, np.float32(rate))
        now = now._replace(step=step, weights=weights, optimiser=soap.refresh(state) if soap.is_stale(step) else state)
        if step in (math.ceil(share * steps) for share in _CHECKS):
            value = cross_entropy(*validated(weights, [_few(cut.validation) for cut in cuts])[1])
            logger.info("Step %d of %d: validation loss %.4f", step, steps, value)
            now = now._replace(best=weights, lowest=value) if value < now.lowest else now
        saver.offer(now)

    if now.lowest == math.inf:
        raise SimulationError("The graph network's loss is not finite. Try another seed, or fewer layers.")
    found, (scores, labels) = validated(now.best, [cut.validation for cut in cuts])
    (slope,), offset = logistic_fit(scores[:, None], labels)
    samples = parts["validation"]
    accuracy = float(np.mean((values_at(samples, [one["balanced"] for one in found]) > 0) == samples["label"]))
    return finished(now.best, slope, offset)._replace(card=card._replace(validation_accuracy=accuracy))


class _Saver:
    """Keeps a training's progress in a file, if there is one. Progress on other data or settings is not taken up."""

    def __init__(self, path: Path | None, inputs: Any) -> None:
        self._path, self._saved_at, digest = path, time.monotonic(), hashlib.sha256()
        for leaf in jax.tree.leaves(inputs) if path else []:
            digest.update(np.ascontiguousarray(leaf).data)
        self._identity = digest.hexdigest()

    def restored(self, fresh: _Progress) -> _Progress:
        if self._path is None or not self._path.exists():
            return fresh
        with np.load(self._path) as saved:
            identity, *leaves = saved.values()
        if identity != self._identity:
            return fresh
        found = jax.tree.unflatten(jax.tree.structure(fresh), leaves)
        logger.info("Going on from step %d", found.step)
        return found._replace(step=int(found.step), lowest=float(found.lowest))

    def offer(self, now: _Progress) -> None:
        if self._path and time.monotonic() >= self._saved_at + _SAVE_SECONDS:
            with replacing(self._path) as temporary, temporary.open("wb") as file:
                np.savez(file, self._identity, *jax.tree.leaves(now))
            self._saved_at = time.monotonic()


def _few(frames: range) -> range:
    return frames[:: math.ceil(len(frames) / _CHECKED_FRAMES)]


def _initial_weights(layers: int, width: int, rng: np.random.Generator) -> Weights:
    """In the order of their names, as JAX keeps them."""
    return {
        name: rng.normal(0, _GAINS.get(name, 1) / math.sqrt(shape[-2]), shape).astype(np.float32)
        for name, shape in sorted(weight_shapes(layers, width).items())
        if name != "calibration"
    }


@compiled
def _descend(weights: Weights, state: Any, example: Example, rate: Scalar) -> tuple[Weights, Any]:
    gradients = jax.tree.leaves(jax.grad(loss)(weights, example))
    gradients, _ = optax.clip_by_global_norm(3.0).update(gradients, optax.EmptyState())
    updates, state = soap.soap().update(gradients, state)
    pairs = zip(weights.items(), updates, strict=True)
    return {name: (1 - rate * _DECAY) * array - rate * update for (name, array), update in pairs}, state
