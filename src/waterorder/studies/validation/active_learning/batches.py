"""Batches of frames that no model chose, and the labels of any batch."""

import itertools
import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import xarray as xr

from waterorder.core.errors import SimulationError
from waterorder.fitting.data import Labelled, joined
from waterorder.io.frames import water_frames
from waterorder.studies.data_size.labelling import label, sample


def sampled(settings: Mapping[str, Any]) -> xr.Dataset:
    """Frames chosen without a model: the last of some runs, taken in turn."""
    runs = [sample(run) for run in settings["runs"]]
    frames = in_turn([(positions, cell) for positions in run[::-1]] for run, cell in runs)[: settings["count"]]
    return water_frames(*zip(*frames, strict=True))


def labelled(frames: xr.Dataset, settings: Mapping[str, Any], folder: str | Path) -> Labelled:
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


def in_turn(lists: Iterable[list[Any]]) -> list[Any]:
    return [item for items in itertools.zip_longest(*lists) for item in items if item is not None]
