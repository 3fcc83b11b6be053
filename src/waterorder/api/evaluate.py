"""A model's errors on labelled frames: `waterorder.evaluate`."""

from pathlib import Path
from typing import Any

import xarray as xr

from waterorder.api.arguments import Progress, no_progress
from waterorder.api.model_errors import error_table
from waterorder.api.train import Trained
from waterorder.api.training_data import labelled
from waterorder.fitting.checks import Policy
from waterorder.fitting.corpus import prepare
from waterorder.fitting.scoring import score
from waterorder.io.models.dp import read_model


def evaluate(
    model: str | Path | Trained,
    data: Any,
    *,
    bad_frames: Policy = "keep-outliers",
    progress: Progress = no_progress,
    **reading: Any,
) -> xr.Dataset:
    """Compare a model with labelled frames: paths, or ASE Atoms with energies and forces.

    The keywords are the options of `waterorder evaluate`.
    """
    deep = model.model if isinstance(model, Trained) else read_model(model)
    systems = labelled(data, bad_frames, reading)
    with progress("Evaluating", 2 * sum(map(len, systems))) as advance:
        corpus = prepare(systems, deep.form.elements, deep.form.cutoff, advance)
        return error_table(score(deep, corpus, progress=advance), systems)
