"""From labelled frames to a model file, by way of checkpoints."""

import hashlib
import json
import logging
import time
import zipfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from waterorder.core.atomic import replacing
from waterorder.core.errors import InputError
from waterorder.core.provenance import fingerprint
from waterorder.fitting.corpus import Corpus
from waterorder.fitting.training import Training
from waterorder.io.models.dp import read_model, write_model
from waterorder.potentials.deep.model import DeepModel

CHECKPOINT_SECONDS = 10.0
STAGE = 500  # steps between chances to take a checkpoint
CURVE_POINTS = 20
_LONGEST_SILENCE = 10_000  # steps

logger = logging.getLogger("waterorder")


def train_model(
    corpus: Corpus,
    train: np.ndarray,
    test: np.ndarray,
    output: str | Path,
    *,
    recipe: str = "fast",
    steps: int | None = None,
    seed: int = 0,
    fitting: Sequence[int] | None = None,
    about: Mapping[str, Any] | None = None,
    report: Callable[[str], None] = logger.info,
) -> tuple[DeepModel, list[dict[str, float]]]:
    """Train on some frames and write `output`. Returns the model as read back from it, and the learning curve.

    A checkpoint lies beside the output until the end. Its name follows from the data, the settings and the code, so
    the same call resumes it and no other call touches it. `about` is stored in the model with the settings.
    """
    output = Path(output)
    training = Training(corpus, train, test, recipe=recipe, steps=steps, seed=seed, fitting=fitting)
    settings = {"recipe": recipe, "steps": training.steps, "seed": seed, "fitting": fitting, "frames": len(train)}
    checkpoint = output.with_name(f"{output.name}.{_identity(corpus, train, test, settings)}.resume.npz")
    if checkpoint.exists():
        try:
            with np.load(checkpoint) as saved:
                training.restore(saved)
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"The checkpoint {checkpoint} is damaged. Delete it to start anew.") from error
        report(f"Resuming from step {training.step} of {training.steps}.")

    due = -np.inf
    every = min(100 * max(-(-training.steps // (100 * CURVE_POINTS)), 2), _LONGEST_SILENCE)
    while training.step < training.steps:
        training.advance(min(STAGE - training.step % STAGE, every - training.step % every))
        if training.step % every == 0 or training.step == training.steps:
            report(_line(training.record(), training.steps))
        if training.step % STAGE == 0 and time.monotonic() > due:
            with replacing(checkpoint) as temporary:
                np.savez(temporary, allow_pickle=False, **training.checkpoint())
            due = time.monotonic() + CHECKPOINT_SECONDS
    write_model(training.model(), output, settings | dict(about or {}))
    checkpoint.unlink(missing_ok=True)
    return read_model(output), training.curve


def _line(point: Mapping[str, float], steps: int) -> str:
    errors = (
        f"{kind} {point[f'{kind}_energy_rmse_mev_per_atom']:.2f} meV/atom, "
        f"{point[f'{kind}_force_rmse_mev_per_angstrom']:.1f} meV/Å"
        for kind in ("train", "test")
        if f"{kind}_energy_rmse_mev_per_atom" in point
    )
    return f"Step {point['step']:.0f} of {steps} ({point['step'] / steps:.0%}): {'; '.join(errors)}"


def _identity(corpus: Corpus, train: np.ndarray, test: np.ndarray, settings: Mapping[str, Any]) -> str:
    digest = hashlib.sha256(json.dumps([settings, corpus.elements, fingerprint("fitting/training.py")]).encode())
    arrays: list[Any] = [train, test, corpus.energies]
    for group in corpus.groups:
        arrays += [group.examples.positions, group.examples.cell, group.examples.forces, group.examples.virial]
    for array in arrays:
        digest.update(b"" if array is None else np.ascontiguousarray(array).data)
    return digest.hexdigest()[:10]
