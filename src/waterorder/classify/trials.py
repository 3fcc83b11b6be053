"""Fitting and scoring cells of the grid, each under the honest split and under the paper's."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from waterorder.classify.accuracy import Accuracy, score
from waterorder.classify.baselines import best_threshold, commoner_class
from waterorder.classify.grid import BASELINES, POOLED, SPLITS, Trial
from waterorder.classify.labels import UNKNOWN
from waterorder.classify.samples import (
    PARTS,
    Labelled,
    Loader,
    Splitting,
    balanced,
    fetch_features,
    honest_split,
    label_run,
    paper_split,
    shortage,
)
from waterorder.core.provenance import seed_for
from waterorder.core.rows import tabulated
from waterorder.descriptors.sets import FEATURE_SETS

_FITTED = ["c", "sigma", "epochs", "lsi_threshold_angstrom2"]
_COUNTS = [f"{part}_samples" for part in (*PARTS, "unlabelled", "undefined")]
COLUMNS = [*Trial._fields, "split", *Accuracy._fields, "feature_count", *_COUNTS, *_FITTED, "note"]

logger = logging.getLogger(__name__)


class Part(NamedTuple):
    samples: np.ndarray
    features: np.ndarray


def feature_names(cell: Trial) -> list[str]:
    """The descriptors that a cell learns from. The inherent LSI is the label, so it is never one of them."""
    names = ["lsi"] if cell.model in BASELINES else FEATURE_SETS[cell.features]
    return [name for name in names if name != "lsi" or cell.input == "thermal"]


def evaluate(
    load: Loader,
    states: Sequence[str],
    *,
    cells: Sequence[Sequence[Any]],
    splitting: Mapping[str, float],
    model: Mapping[str, Any],
    threshold: float,
    seed: int,
) -> xr.Dataset:
    """One row of COLUMNS per cell and split. A row depends on its own cell alone, and on no other in `cells`.

    `model` holds the sample limits and the arguments of `svm.search` or `network.train`. Where a class is too rare to
    fit or score, the accuracy is NaN and `note` says why.
    """
    inherent = {name: load("inherent", name, ["lsi"]) for name in states}
    rows: list[dict[str, Any]] = []
    for cell in map(Trial._make, cells):
        cell = cell._replace(window_fs=float(cell.window_fs))
        runs = {name: label_run(run, cell, threshold) for name, run in inherent.items() if cell.scope in (POOLED, name)}
        rows += _evaluate_cell(load, cell, runs, Splitting(**splitting), model, seed)
    return tabulated(rows, COLUMNS)


def _evaluate_cell(
    load: Loader, cell: Trial, runs: Mapping[str, Labelled], splitting: Splitting, model: Mapping[str, Any], seed: int
) -> Iterator[dict[str, Any]]:
    model = dict(model)
    limits = [model.pop(f"{part}_samples", None) for part in PARTS]
    # The seed leaves out the model and its features, so that those are compared on the same samples.
    draws = [
        split(list(runs.values()), splitting, limits, np.random.default_rng(seed_for(seed, name, *cell[3:])))
        for name, split in zip(SPLITS, (honest_split, paper_split), strict=True)
    ]
    matrices = fetch_features(load, cell.input, feature_names(cell), runs, [p for draw in draws for p in draw])
    for split, draw in zip(SPLITS, draws, strict=True):
        parts, undefined = zip(*(_defined(samples, matrices.pop(0)) for samples in draw), strict=True)
        sizes = {name: len(part.samples) for name, part in zip(PARTS, parts, strict=True)}
        row = cell._asdict() | {f"{name}_samples": size for name, size in sizes.items()}
        row |= {
            "split": split,
            "feature_count": parts[0].features.shape[1],
            "unlabelled_samples": sum(int(np.sum(run.labels == UNKNOWN)) for run in runs.values()),
            "undefined_samples": sum(undefined),
        }
        if reason := shortage(sizes):
            row["note"] = f"not available: {reason}"
        else:
            predicted, fitted = _fit(cell.model, parts, model, len(runs), seed_for(seed, split, *cell))
            row |= score(parts[2].samples, predicted)._asdict() | fitted
            absent = [name for number, name in enumerate(runs) if number not in parts[2].samples["run"]]
            row["note"] = f"no test samples from the state {', '.join(absent)}" if absent else ""
        logger.info("%s", row)
        yield row


def _defined(samples: np.ndarray, features: np.ndarray) -> tuple[Part, int]:
    """The samples whose features are all finite, balanced again, and how many others there were."""
    finite = np.isfinite(features).all(axis=1)
    kept = slice(None) if finite.all() else balanced(samples, np.flatnonzero(finite)).ravel()
    return Part(samples[kept], features[kept]), int(np.sum(~finite))


def _fit(
    name: str, parts: Sequence[Part], settings: Mapping[str, Any], run_count: int, seed: int
) -> tuple[np.ndarray, dict[str, float]]:
    """Predictions for the test samples, whose labels are not looked at, and what the fit chose."""
    training, validation, test = parts
    labels = training.samples["label"]
    if name == "temperature":
        return commoner_class(training.samples["run"], labels, run_count)[test.samples["run"]], {}
    if name == "thermal_lsi":
        cut = best_threshold(training.features[:, 0], labels)
        return test.features[:, 0] > cut, {"lsi_threshold_angstrom2": cut}

    standardise(training.features, validation.features, test.features)
    data = training.features, labels, validation.features, validation.samples["label"]
    if name == "svm":
        from waterorder.classify.svm import search

        machine = search(*data, **settings)
        return machine.decision(test.features) > 0, {"c": machine.c, "sigma": machine.sigma}

    from waterorder.classify.perceptron import train

    network = train(*data, **settings, seed=seed)
    return network.decision(test.features) > 0, {"epochs": network.epochs}


def standardise(training: np.ndarray, *others: np.ndarray) -> None:
    """Scale all in place by the training data's means and deviations. A feature that is constant there becomes 0."""
    mean = training.mean(axis=0, dtype=float).astype(training.dtype)
    constant = np.ptp(training, axis=0) == 0
    for features in (training, *others):
        features -= mean
    deviation = np.sqrt(np.einsum("ij,ij->j", training, training, dtype=float) / len(training))
    for features in (training, *others):
        features /= np.where(constant, np.inf, deviation).astype(training.dtype)
