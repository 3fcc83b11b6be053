"""Gradient-boosted trees on every descriptor of a thermal frame."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from waterorder.classify.accuracy import cross_entropy
from waterorder.classify.held_out import balanced_parts, natural_part
from waterorder.classify.labels import classes, spacing, usable
from waterorder.classify.predictions import pack
from waterorder.classify.probability import logistic_fit
from waterorder.classify.samples import Labelled, Loader, Splitting, fetch_features, shortage
from waterorder.core.provenance import seed_for
from waterorder.descriptors.sets import FAMILIES, NUMERIC

_PATIENCE = 20  # trees without a lower validation loss
_IMPORTANCE_SAMPLES = 20_000

logger = logging.getLogger(__name__)


def fit_and_predict(
    load: Loader,
    states: Sequence[str],
    *,
    splitting: Mapping[str, float],
    model: Mapping[str, Any],
    threshold: float,
    seed: int,
) -> xr.Dataset:
    """Predictions for the validation and test frames, and the `importance` of each `family` of descriptors."""
    runs, results, split = {}, {}, Splitting(**splitting)
    for name in states:
        inherent = load("inherent", name, ["lsi"])
        results[name] = {"time": inherent["time"].values, "lsi": usable(inherent, "lsi")}
        runs[name] = Labelled(classes(results[name]["lsi"], threshold), spacing(inherent))
    parts = balanced_parts(list(runs.values()), split, seed)
    if reason := shortage({name: len(parts[name]) for name in ("training", "validation")}):
        return pack(results, reason)

    fitted = [parts["training"], parts["validation"]]
    (training, validation), labels = (
        fetch_features(load, "thermal", NUMERIC, runs, fitted),
        [p["label"] for p in fitted],
    )
    training[:, np.isnan(training).all(axis=0)] = 0  # a descriptor that no molecule has, as in a very small box
    trees = search(training, labels[0], validation, labels[1], **model, seed=seed_for(seed, "trees"))

    cuts = [split.stretches(run) for run in runs.values()]
    for (name, result), cut in zip(results.items(), cuts, strict=True):
        described, frames = load("thermal", name, NUMERIC), [*cut.validation, *cut.test]
        table = np.stack([described[key].values[frames] for key in NUMERIC], axis=-1, dtype=np.float32)
        result["balanced"] = np.full(result["lsi"].shape, np.nan, np.float32)
        result["balanced"][frames] = trees.decision_function(table.reshape(-1, len(NUMERIC))).reshape(len(frames), -1)
    scores, truth = natural_part(
        list(runs.values()), [cut.validation for cut in cuts], [result["balanced"] for result in results.values()]
    )
    (slope,), offset = logistic_fit(scores[:, None], truth)
    for result in results.values():
        result["natural"] = np.float32(slope) * result["balanced"] + np.float32(offset)

    rng = np.random.default_rng(seed_for(seed, "importance"))
    losses = importance(trees, validation[:_IMPORTANCE_SAMPLES], labels[1][:_IMPORTANCE_SAMPLES], rng)
    attrs = {"units": "1", "long_name": "fall in ROC area on validation samples when this family is shuffled"}
    return pack(results).assign(importance=xr.DataArray(losses, {"family": list(FAMILIES)}, attrs=attrs))


def search(
    features: np.ndarray,
    labels: np.ndarray,
    validation_features: np.ndarray,
    validation_labels: np.ndarray,
    *,
    leaves: Sequence[int],
    learning_rate: float,
    max_trees: int,
    seed: int,
) -> HistGradientBoostingClassifier:
    """The ensemble with the lowest validation loss, among those with each number of leaves per tree."""
    found = []
    for count in leaves:
        trees = HistGradientBoostingClassifier(
            learning_rate=learning_rate,
            max_iter=max_trees,
            max_leaf_nodes=count,
            min_samples_leaf=min(200, max(len(labels) // 50, 2)),  # close frames give near twins
            max_features=0.3,
            early_stopping=True,
            n_iter_no_change=_PATIENCE,
            random_state=seed,
        ).fit(features, labels, X_val=validation_features, y_val=validation_labels)
        found.append((cross_entropy(trees.decision_function(validation_features), validation_labels), trees))
        logger.info("%d trees of %d leaves: validation loss %.4f", trees.n_iter_, count, found[-1][0])
    return min(found, key=lambda pair: pair[0])[1]


def importance(
    trees: HistGradientBoostingClassifier, features: np.ndarray, labels: np.ndarray, rng: np.random.Generator
) -> list[float]:
    """How far the ROC area falls when each of FAMILIES is shuffled among the samples, as a whole."""
    whole, losses = roc_auc_score(labels, trees.decision_function(features)), []
    for names in FAMILIES.values():
        shuffled = np.where(np.isin(NUMERIC, names), features[rng.permutation(len(features))], features)
        losses.append(whole - roc_auc_score(labels, trees.decision_function(shuffled)))
    return losses
