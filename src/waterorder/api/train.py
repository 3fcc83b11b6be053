"""From labelled frames to a model, by way of checkpoints: `waterorder.train`."""

import hashlib
import json
import logging
import os
import time
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from waterorder.api.arguments import Progress, no_progress, protect
from waterorder.api.model_errors import error_table, with_units
from waterorder.api.training_data import labelled, sources
from waterorder.core.atomic import replacing
from waterorder.core.errors import InputError
from waterorder.fitting.checks import Policy, require_one_zero
from waterorder.fitting.corpus import Corpus, prepare
from waterorder.fitting.data import elements_of, subset
from waterorder.fitting.recipe import CUTOFF
from waterorder.fitting.scoring import score
from waterorder.fitting.splitting import effective_size, split
from waterorder.fitting.training import Training
from waterorder.io.models.deepmd import deep_description
from waterorder.io.models.dp import read_model, write_model
from waterorder.potentials.deep.model import DeepModel
from waterorder.potentials.description import Description

CHECKPOINT_SECONDS = 10.0
_MEANING = 1  # of a checkpoint. Raise it when older ones can no longer be continued; faster code does not matter.
STAGE = 500  # steps between chances to take a checkpoint
CURVE_POINTS = 20
_LONGEST_SILENCE = 10_000  # steps
_SCORED = 500  # the most training frames whose errors are measured

logger = logging.getLogger("waterorder")


@dataclass(frozen=True, kw_only=True, eq=False)
class Trained(Description):
    """A potential, with the record of its training."""

    model: DeepModel = field(repr=False)
    errors: dict[str, xr.Dataset] = field(repr=False)  # as `evaluate` gives them, for "train" and any "test"
    curve: xr.Dataset = field(repr=False)
    frames: int  # that it was trained on
    steps: int
    converged: bool  # whether the error had levelled off

    @property
    def fitting(self) -> tuple[int, ...]:
        return tuple(layer.bias.shape[-1] for layer in self.model.fittings[:-1])


def train(
    data: Any,
    *,
    output: str | Path | None = None,
    test: Any = None,
    test_share: float = 0.05,
    recipe: str = "fast",
    steps: int | None = None,
    seed: int = 0,
    fitting: Sequence[int] | None = None,
    probe: bool = True,
    bad_frames: Policy = "stop",
    progress: Progress = no_progress,
    report: Callable[[str], None] = logger.info,
    **reading: Any,
) -> Trained:
    """Fit a DeepPot-SE model to labelled frames: paths, or ASE Atoms with energies and forces.

    The keywords are the options of `waterorder train`. The result serves wherever a potential is named.
    """
    if not 0 <= test_share <= 0.5:
        raise InputError(f"`test_share` must be from 0 to 0.5, not {test_share:g}.")
    data, test = sources(data), None if test is None else sources(test)
    if output is not None:
        _require_writable(Path(output), data)
    systems = labelled(data, bad_frames, reading)
    if test is None:
        kept, held = split(systems, test_share)
        kept, held = (kept, held) if len(kept) else (held, kept)
    else:
        count = sum(map(len, systems))
        systems += labelled(test, bad_frames, reading) if test else []
        kept, held = np.split(np.arange(sum(map(len, systems))), [count])
    require_one_zero(systems)
    with progress("Listing neighbours", sum(map(len, systems))) as advance:
        corpus = prepare(systems, elements_of(systems), CUTOFF, advance)
    report(
        f"{len(corpus)} frames, worth about {effective_size(systems):.0f} independent ones: "
        f"{len(kept)} to train on and {len(held)} held out."
    )
    about = {"data": [str(source) for source in data if isinstance(source, str | os.PathLike)]}
    model, curve = train_model(
        corpus, kept, held, output, recipe=recipe, steps=steps, seed=seed, fitting=fitting, about=about, report=report
    )
    parts = {"train": kept[:: -(-len(kept) // _SCORED)], "test": held}
    errors = {
        name: error_table(score(model, corpus, frames), subset(systems, frames))
        for name, frames in parts.items()
        if len(frames)
    }
    forces = [point["train_force_rmse_mev_per_angstrom"] for point in curve]
    return Trained(
        **vars(deep_description(model if output is None else str(output))),
        model=model,
        errors=errors,
        curve=with_units(pd.DataFrame(curve).set_index("step").to_xarray()),
        frames=len(kept),
        steps=int(curve[-1]["step"]),
        converged=steps is None and forces[-1] > 0.97 * forces[-2],
    )


def _require_writable(output: Path, inputs: Sequence[Any]) -> None:
    if output.suffix != ".dp":
        raise InputError(f"The model's name must end in .dp, unlike {output}.")
    protect([output], inputs)
    if output.is_dir() or not os.access(output.parent, os.W_OK):
        raise InputError(f"Cannot write {output}: it is a folder, or its folder is missing or read-only.")


def train_model(
    corpus: Corpus,
    train: np.ndarray,
    test: np.ndarray,
    output: str | Path | None,
    *,
    recipe: str = "fast",
    steps: int | None = None,
    seed: int = 0,
    fitting: Sequence[int] | None = None,
    about: Mapping[str, Any] | None = None,
    report: Callable[[str], None] = logger.info,
) -> tuple[DeepModel, list[dict[str, float]]]:
    """Train on some frames and write `output`. Returns the model as read back from it, and the learning curve.

    A checkpoint lies beside the output until the end. Its name follows from the data, the settings and `_MEANING`, so
    the same call resumes it and no other call touches it. `about` is stored in the model with the settings.
    """
    training = Training(corpus, train, test, recipe=recipe, steps=steps, seed=seed, fitting=fitting)
    settings = {"recipe": recipe, "steps": training.steps, "seed": seed, "fitting": fitting, "frames": len(train)}
    checkpoint = Path(f"{output}.{_identity(corpus, train, test, settings)}.resume.npz")
    if output and checkpoint.exists():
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
        if output and training.step % STAGE == 0 and time.monotonic() > due:
            with replacing(checkpoint) as temporary:
                np.savez(temporary, allow_pickle=False, **training.checkpoint())
            due = time.monotonic() + CHECKPOINT_SECONDS
    if output is None:
        return training.model(), training.curve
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
    digest = hashlib.sha256(json.dumps([settings, corpus.elements, _MEANING]).encode())
    arrays: list[Any] = [train, test, corpus.energies]
    for group in corpus.groups:
        arrays += [group.examples.positions, group.examples.cell, group.examples.forces, group.examples.virial]
    for array in arrays:
        digest.update(b"" if array is None else np.ascontiguousarray(array).data)
    return digest.hexdigest()[:10]
