"""Taking a training to its end, by way of checkpoints."""

import hashlib
import json
import time
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from waterorder.core.atomic import replacing
from waterorder.core.errors import InputError
from waterorder.fitting.training import Training

CHECKPOINT_SECONDS = 10.0
STAGE = 500  # steps between chances to take a checkpoint
_MEANING = 2  # of a checkpoint. Raise it when older ones can no longer be continued; faster code does not matter.


def checkpoint_path(output: Path, training: Training, *inputs: Any) -> Path:
    """It follows from the data and all other inputs, so the same call resumes it and no other call touches it."""
    digest = hashlib.sha256()
    examples = [group.examples._replace(codes=()) for group in training.corpus.groups]
    for leaf in jax.tree.leaves([_MEANING, training.corpus.elements, examples, inputs]):
        digest.update(np.ascontiguousarray(leaf).data if isinstance(leaf, np.ndarray) else json.dumps(leaf).encode())
    return output.with_name(f"{output.name}.{digest.hexdigest()[:10]}.resume.npz")


def complete(training: Training, checkpoint: Path | None, report: Callable[[str], None]) -> None:
    if checkpoint and checkpoint.exists():
        try:
            with np.load(checkpoint) as saved:
                training.restore(saved)
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"The checkpoint {checkpoint} is damaged. Delete it to start anew.") from error
        report(f"Resuming from step {training.step}.")
    due = -np.inf
    while training.step < training.steps:
        point = training.next_point()
        training.advance(min(STAGE - training.step % STAGE, point - training.step))
        if training.step == point:
            report(_line(training.record(), training))
        if checkpoint and training.step % STAGE == 0 and time.monotonic() > due:
            with replacing(checkpoint) as temporary:
                np.savez(temporary, allow_pickle=False, **training.checkpoint())
            due = time.monotonic() + CHECKPOINT_SECONDS


def _line(point: Mapping[str, float], training: Training) -> str:
    errors = (
        f"{kind} {point[f'{kind}_energy_rmse_mev_per_atom']:.2f} meV/atom, "
        f"{point[f'{kind}_force_rmse_mev_per_angstrom']:.1f} meV/Å"
        for kind in ("train", "validation", "test")
        if kind in training.watched
    )
    undecided = training.is_open and training.recipe.cooling and training.step < training.cools_from
    share = "" if undecided else f" of {training.steps} ({training.step / training.steps:.0%})"
    return f"Step {training.step}{share}: {'; '.join(errors)}"
