"""One model of active learning, or of a sampling that it is compared with."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from waterorder.api.train import train_model
from waterorder.core.errors import InputError
from waterorder.fitting.corpus import prepare
from waterorder.fitting.data import Labelled, elements_of, with_numbers
from waterorder.fitting.recipe import CUTOFF
from waterorder.fitting.scoring import score
from waterorder.io.labelled.reading import read_systems
from waterorder.io.netcdf import write_dataset

_ONE_ZERO = 0.1  # eV/atom: energies further apart do not come from one method


def fit(
    data: Sequence[str], tests: Mapping[str, str], settings: Mapping[str, Any], model_path: str, scores_path: str
) -> None:
    """Train one model on all the labels so far, and write its errors on each test set."""
    training = [system for path in data for system in read_systems(path)]
    systems = training + [read_systems(path)[0] for path in tests.values()]
    _require_one_method(training[0], systems[-1])
    numbers = [frames for _, frames in with_numbers(systems)]
    train, held_out = np.concatenate(numbers[: len(training)]), dict(zip(tests, numbers[len(training) :], strict=True))
    corpus = prepare(systems, elements_of(systems), CUTOFF)
    model, _ = train_model(corpus, train, np.concatenate(list(held_out.values())), model_path, **settings)
    scores = {
        f"{test}_{name}": ((), value, {"units": "meV/atom" if "atom" in name else "meV/angstrom"})
        for test, frames in held_out.items()
        for name, value in score(model, corpus, frames).errors().items()
        if "rmse" in name
    }
    write_dataset(xr.Dataset(scores, attrs={"frames": len(train)}), scores_path, settings)


def _require_one_method(given: Labelled, own: Labelled) -> None:
    theirs, ours = (system.energies.mean() / len(system.symbols) for system in (given, own))
    if abs(theirs - ours) > _ONE_ZERO:
        raise InputError(
            f"The labeller gives {ours:.3f} eV/atom where {given.name} has {theirs:.3f}, so their labels cannot be "
            "mixed. Set deep_potential.labeller to the data's method, or change active_learning.initial."
        )
