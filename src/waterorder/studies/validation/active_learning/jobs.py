"""The jobs of active learning: a batch of frames, chosen with or without a committee, its labels, and one model."""

import itertools
import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from waterorder.core.errors import InputError, SimulationError
from waterorder.dynamics.launch import built_once, settled_box
from waterorder.dynamics.run import NewBox
from waterorder.fitting import active
from waterorder.fitting.data import Labelled, joined
from waterorder.io.frames import water_frames
from waterorder.io.labelled.reading import read_systems
from waterorder.io.models.naming import named
from waterorder.potentials.evaluator import Evaluator
from waterorder.studies.data_size.jobs import scored
from waterorder.studies.data_size.labelling import label, sample
from waterorder.studies.data_size.tasks import Training
from waterorder.studies.validation.active_learning.tasks import Batch, BatchLabelling, Exploration

_SPARES = 2  # candidates for each label, since a labeller may fail on a strange frame
_ONE_ZERO = 0.1  # eV/atom: energies further apart do not come from one method

log = logging.getLogger(__name__)


def sampled(task: Batch) -> xr.Dataset:
    frames = _in_turn([(positions, cell) for positions in run[::-1]] for run, cell in map(sample, task.runs))
    positions, cells = zip(*frames[: task.count], strict=True)
    return water_frames(positions, cells)


def explored(task: Exploration, models: Sequence[str]) -> xr.Dataset:
    """The frames that a committee disagrees on, best first and from each state in turn."""
    rng = np.random.default_rng(task.seed)
    boxes = [settled_box(NewBox(task.molecules, density), temperature, rng) for temperature, density in task.states]
    densest = boxes[
        np.argmax([density for _, density in task.states])
    ]  # its buffers serve all, so a model compiles once
    drivers = [built_once(named(model), densest) for model in models]
    committee = [Evaluator(driver.build(densest.positions, densest.cell)) for driver in drivers]
    ranked, everything, breakdowns = [], np.zeros(0), 0
    for number, ((temperature, _), start) in enumerate(zip(task.states, boxes, strict=True)):
        run = active.explore(drivers[number % len(drivers)], start, temperature, task.frames, rng)
        values = active.disagreement(committee, run.frames, start.cell)
        ranked.append([(run.frames[n], start.cell, values[n]) for n in active.ranking(values, task.limit)])
        everything, breakdowns = np.append(everything, values), breakdowns + run.breakdowns
    positions, cells, chosen = zip(*_in_turn(ranked)[: _SPARES * task.count], strict=True)
    return water_frames(
        positions,
        cells,
        disagreement=(chosen, "eV/angstrom"),
        median_disagreement=(np.median(everything), "eV/angstrom"),
        breakdowns=(breakdowns, "1"),
    )


def labelled(frames: xr.Dataset, task: BatchLabelling, folder: str | Path) -> Labelled:
    """The first frames that the labeller can label."""
    parts = []
    for number, (positions, cell) in enumerate(zip(frames["coordinates"].values, frames["cell"].values, strict=True)):
        try:
            parts.append(label(task.name, positions[None], cell, task.labeller, number, folder))
        except SimulationError as error:
            if len(parts) + frames.sizes["frame"] - number <= task.count:
                raise
            log.warning("%s The next candidate takes its place.", error)
        if len(parts) == task.count:
            return joined(parts)
    raise SimulationError(
        f"The committee broke down so fast that it found only {len(parts)} of {task.count} frames. "
        "Raise active_learning.initial_frames or the training's steps."
    )


def fit(data: Sequence[str], tests: Mapping[str, str], task: Training, model: str) -> xr.Dataset:
    """Train one model on all the labels so far, and score it on each test set."""
    training = [system for path in data for system in read_systems(path)]
    held_out = {name: read_systems(path) for name, path in tests.items()}
    theirs, ours = (first.energies.mean() / len(first.symbols) for first, *_ in (training, held_out["thermal"]))
    if abs(theirs - ours) > _ONE_ZERO:
        raise InputError(
            f"The labeller gives {ours:.3f} eV/atom where {training[0].name} has {theirs:.3f}, so their labels cannot "
            "be mixed. Set deep_potential.labeller to the data's method, or change active_learning.initial."
        )
    return scored(training, held_out, task, model)


def _in_turn(lists: Iterable[list[Any]]) -> list[Any]:
    return [item for items in itertools.zip_longest(*lists) for item in items if item is not None]
