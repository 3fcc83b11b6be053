"""Choosing balanced training, validation and test samples, and fetching their features."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr

from waterorder.classify.grid import Trial
from waterorder.classify.labels import HD, LD, UNKNOWN, classes, converged, spacing, unbroken_mean, usable
from waterorder.classify.timeline import Stretches, half_window, stretches

FEWEST_PER_CLASS = 10
PARTS = ("training", "validation", "test")
# One row per sample. `run` numbers the states; within each `stratum` the two classes are equally many.
SAMPLE = np.dtype([("run", "i2"), ("frame", "i4"), ("molecule", "i4"), ("label", "i1"), ("stratum", "i2")])

# (structure, state, descriptor names) -> those over (frame, molecule), with `time` and any `converged`
Loader = Callable[[str, str, Sequence[str]], xr.Dataset]


class Labelled(NamedTuple):
    """One state's classes over (frame, molecule), UNKNOWN where a cell cannot use the sample."""

    labels: np.ndarray
    spacing_fs: float
    window_fs: float = 0.0

    @property
    def half(self) -> int:
        return half_window(self.window_fs, self.spacing_fs)


class Splitting(NamedTuple):
    validation_fraction: float
    test_fraction: float
    gap_fs: float

    def stretches(self, run: Labelled) -> Stretches:
        fractions = self.validation_fraction, self.test_fraction
        return stretches(len(run.labels), run.spacing_fs, run.window_fs, self.gap_fs, *fractions)


def label_run(inherent: xr.Dataset, cell: Trial, threshold: float) -> Labelled:
    """Classes for a cell. A window may not leave the run, nor average anything inherent over a failed quench."""
    lsi = usable(inherent, "lsi", cell.window_fs if cell.label == "averaged" else 0.0)
    run = Labelled(classes(lsi, threshold), spacing(inherent), cell.window_fs)
    described = converged(inherent) | (cell.input == "thermal")
    run.labels[np.isnan(unbroken_mean(inherent, np.where(described, 0.0, np.nan), run.half))] = UNKNOWN
    return run


def honest_split(
    runs: Sequence[Labelled], splitting: Splitting, limits: Sequence[int | None], rng: np.random.Generator
) -> list[np.ndarray]:
    """Separate stretches of time, with the classes balanced within each state of each stretch."""
    cuts = [splitting.stretches(run) for run in runs]
    return [
        balanced_draw(runs, frames, own_rng)[: limit and limit // 2 * 2]
        for frames, limit, own_rng in zip(zip(*cuts, strict=True), limits, rng.spawn(3), strict=True)
    ]


def balanced_draw(runs: Sequence[Labelled], frames: Sequence[range], rng: np.random.Generator) -> np.ndarray:
    """As many (HD, LD) pairs as the given frames of each run hold."""
    samples = _candidates(runs, frames)
    samples["stratum"] = samples["run"]
    return _shuffled_pairs(samples, rng).ravel()


def paper_split(
    runs: Sequence[Labelled], splitting: Splitting, limits: Sequence[int | None], rng: np.random.Generator
) -> list[np.ndarray]:
    """Samples dealt out at random, with the classes balanced only over the whole pool. It leaks."""
    frames = [range(run.half, len(run.labels) - run.half) for run in runs]
    pairs = _shuffled_pairs(_candidates(runs, frames), rng)
    training, validation, test = (len(pairs) if limit is None else limit // 2 for limit in limits)
    test = min(test, int(len(pairs) * splitting.test_fraction))
    held_out = test + min(validation, int(len(pairs) * splitting.validation_fraction))
    return [part.ravel() for part in (pairs[held_out:][:training], pairs[test:held_out], pairs[:test])]


def shortage(sizes: Mapping[str, int]) -> str:
    """Why balanced parts of these sizes, by name, cannot serve; empty if they can."""
    smallest = min(sizes, key=sizes.__getitem__)
    if sizes[smallest] >= 2 * FEWEST_PER_CLASS:
        return ""
    return (
        f"the {smallest} data hold {sizes[smallest] // 2} usable samples of the rarer class, "
        f"and {FEWEST_PER_CLASS} are needed"
    )


def values_at(samples: np.ndarray, runs: Sequence[np.ndarray]) -> np.ndarray:
    """Each sample's entry in its run's array over (frame, molecule)."""
    values = np.empty(len(samples))
    for number, run in enumerate(runs):
        here = samples["run"] == number
        values[here] = run[samples["frame"][here], samples["molecule"][here]]
    return values


def balanced(samples: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Indices of (HD, LD) pairs from one stratum each: as many as the indices `among` give, earliest first."""
    groups = 2 * samples["stratum"][among] + samples["label"][among]
    pairs = [np.empty((0, 2), int)]
    for stratum in np.flatnonzero(np.bincount(groups // 2)):
        high, low = among[groups == 2 * stratum + HD], among[groups == 2 * stratum + LD]
        pairs.append(np.column_stack([high[: len(low)], low[: len(high)]]))
    return np.concatenate(pairs)


def fetch_features(
    load: Loader, structure: str, names: Sequence[str], runs: Mapping[str, Labelled], parts: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """Each part's (sample, feature) matrix, window means after the instantaneous values. Holds one run at a time."""
    windowed = any(run.window_fs for run in runs.values())
    matrices = [np.empty((len(samples), (1 + windowed) * len(names)), np.float32) for samples in parts]
    for number, (state, run) in enumerate(runs.items()):
        described = load(structure, state, names)
        table = np.stack([described[name].values for name in names], axis=-1, dtype=np.float32)
        del described
        for samples, matrix in zip(parts, matrices, strict=True):
            rows = np.flatnonzero(samples["run"] == number)
            frames, molecules = samples["frame"][rows], samples["molecule"][rows]
            matrix[rows, : len(names)] = table[frames, molecules]
            if windowed:
                shifts = range(-run.half, run.half + 1)
                matrix[rows, len(names) :] = sum(table[frames + shift, molecules] for shift in shifts) / len(shifts)
    return matrices


def _candidates(runs: Sequence[Labelled], frames: Sequence[range]) -> np.ndarray:
    """Every labelled sample in the given frames of each run."""
    tables = []
    for number, (run, span) in enumerate(zip(runs, frames, strict=True)):
        labels = run.labels[span.start : span.stop]
        frame, molecule = np.nonzero(labels != UNKNOWN)
        table = np.zeros(len(frame), SAMPLE)
        table["run"], table["frame"], table["molecule"] = number, frame + span.start, molecule
        table["label"] = labels[frame, molecule]
        tables.append(table)
    return np.concatenate(tables)


def _shuffled_pairs(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Random (HD, LD) pairs in random order, so that any leading share of them is balanced too."""
    pairs = balanced(samples, rng.permutation(len(samples)))
    return samples[pairs[rng.permutation(len(pairs))]]
