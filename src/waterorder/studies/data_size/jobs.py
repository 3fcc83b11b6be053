"""The jobs of the data-size study: one checked data set, and one scored model."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import xarray as xr

import waterorder
from waterorder.fitting.checks import checked, require_one_zero
from waterorder.fitting.data import Labelled, joined, subset
from waterorder.io.labelled.reading import read_labelled, read_systems
from waterorder.studies.data_size.subsets import choose_frames
from waterorder.studies.data_size.tasks import Fit, Gathering, Training

_PLOTTED = 4000  # the most points of each kind kept for parity plots


def gather(parts: Sequence[str], task: Gathering) -> list[Labelled]:
    """The user's files, or our own parts with the blocks of each run joined again."""
    blocks = itertools.groupby((system for part in parts for system in read_systems(part)), lambda system: system.name)
    systems = [joined(list(run)) for _, run in blocks] or read_labelled(task.paths, **task.reading.model_dump())
    systems = checked(systems, task.bad_frames)
    require_one_zero(systems)
    return systems


def fit(data: str | Path, task: Fit, model: str | Path) -> xr.Dataset:
    systems = read_systems(data)
    frames = choose_frames(systems, task.kind, task.fraction, task.share, task.fold, task.seed)
    parts = {part: subset(systems, chosen) for part, chosen in frames.items()}
    return scored(parts.pop("train"), parts, task, model).assign_attrs(test_frames=len(frames["test"]))


def scored(data: list[Labelled], tests: dict[str, list[Labelled]], task: Training, model: str | Path) -> xr.Dataset:
    """Train a model. Returns its learning curve, and its errors and parity points on "train" and on each test set."""
    first, *others = tests
    options = task.model_dump(include=set(Training.model_fields))
    trained = waterorder.train(data, test=tests[first], output=model, probe=False, **options)
    errors = {"train": trained.errors["train"], first: trained.errors["test"]}
    errors |= {part: waterorder.evaluate(trained, tests[part]) for part in others}
    scores = trained.curve.rename({name: f"curve_{name}" for name in trained.curve})
    rng = np.random.default_rng(task.seed)
    for part, found in errors.items():
        scores.update(
            {f"{part}_{name}": error for name, error in found.items() if "_mev_" in str(name) and not error.ndim}
        )
        for name in ("energies", "forces"):
            points = rng.permutation(found[name].values, axis=1)[:, :_PLOTTED]
            scores[f"{part}_{name}"] = ("label_or_model", f"{part}_{name}_point"), points, found[name].attrs
    fitting = "-".join(map(str, trained.fitting))
    return scores.assign_attrs(frames=trained.frames, fitting=fitting, converged=int(trained.converged))
