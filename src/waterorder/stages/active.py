"""The jobs of active learning, and of the random and correlated sampling that it is compared with."""

import itertools
import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from waterorder.cell import volume
from waterorder.dynamics.settling import settled_box
from waterorder.errors import InputError, SimulationError
from waterorder.fitting import active
from waterorder.fitting.corpus import prepare
from waterorder.fitting.labelled import System, elements_of, joined, with_numbers
from waterorder.fitting.recipe import CUTOFF
from waterorder.fitting.scoring import score
from waterorder.io.frames import water_frames
from waterorder.io.labelled import read_systems
from waterorder.io.netcdf import write_dataset
from waterorder.io.potential import load_potential
from waterorder.potentials.evaluator import Evaluator
from waterorder.stages.label import label, sample
from waterorder.stages.train import train_model

_SPARES = 2  # candidates for each label, since a labeller may fail on a strange frame
_ONE_ZERO = 0.1  # eV/atom: energies further apart do not come from one method


def sampled(settings: Mapping[str, Any]) -> xr.Dataset:
    """Frames chosen without a model: the last of some runs, taken in turn."""
    runs = [sample(run) for run in settings["runs"]]
    frames = _in_turn([(positions, cell) for positions in run[::-1]] for run, cell in runs)[: settings["count"]]
    return water_frames(*zip(*frames, strict=True))


def explored(settings: Mapping[str, Any], models: Sequence[str]) -> xr.Dataset:
    """The frames that a committee disagrees on, best first and from each state in turn."""
    rng, states = np.random.default_rng(settings["seed"]), settings["states"]
    boxes = [settled_box(settings["molecules"], density, temperature, rng) for temperature, density in states]
    densest = min(boxes, key=lambda box: volume(box[1]))  # its buffers serve every state, so each model compiles once
    committee = [Evaluator(load_potential(model, *densest)) for model in models]
    ranked, everything, breakdowns = [], np.zeros(0), 0
    for number, ((temperature, _), (start, cell)) in enumerate(zip(states, boxes, strict=True)):
        driver = committee[number % len(committee)].potential
        run = active.explore(driver, start, cell, temperature, settings["frames"], rng)
        values = active.disagreement(committee, run.frames, cell)
        ranked.append([(run.frames[n], cell, values[n]) for n in active.ranking(values, settings["limit"])])
        everything, breakdowns = np.append(everything, values), breakdowns + run.breakdowns
    positions, cells, chosen = zip(*_in_turn(ranked)[: _SPARES * settings["count"]], strict=True)
    return water_frames(
        positions,
        cells,
        disagreement=(chosen, "eV/angstrom"),
        median_disagreement=(np.median(everything), "eV/angstrom"),
        breakdowns=(breakdowns, "1"),
    )


def labelled(frames: xr.Dataset, settings: Mapping[str, Any], folder: str | Path) -> System:
    """The first `count` frames that the labeller can label."""
    count, parts = settings["count"], []
    for number, (positions, cell) in enumerate(zip(frames["coordinates"].values, frames["cell"].values, strict=True)):
        try:
            parts.append(label(settings["name"], positions[None], cell, settings["labeller"], number, folder))
        except SimulationError as error:
            if len(parts) + frames.sizes["frame"] - number <= count:
                raise
            logging.getLogger("waterorder").warning("%s The next candidate takes its place.", error)
        if len(parts) == count:
            return joined(parts)
    raise SimulationError(
        f"The committee broke down so fast that it found only {len(parts)} of {count} frames. "
        "Raise active_learning.initial_frames or the training's steps."
    )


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


def _require_one_method(given: System, own: System) -> None:
    theirs, ours = (system.energies.mean() / len(system.symbols) for system in (given, own))
    if abs(theirs - ours) > _ONE_ZERO:
        raise InputError(
            f"The labeller gives {ours:.3f} eV/atom where {given.name} has {theirs:.3f}, so their labels cannot be "
            "mixed. Set deep_potential.labeller to the data's method, or change active_learning.initial."
        )


def _in_turn(lists: Iterable[list[Any]]) -> list[Any]:
    return [item for items in itertools.zip_longest(*lists) for item in items if item is not None]
