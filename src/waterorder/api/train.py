"""From labelled frames to a model that has passed its probe: `waterorder.train`."""

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from waterorder.api import training_course
from waterorder.api.arguments import Progress, no_progress, protect, require_choice, require_count, require_range
from waterorder.api.model_errors import error_table, with_units
from waterorder.api.training_data import labelled, sources
from waterorder.core.errors import InputError, SimulationError
from waterorder.fitting.checks import Policy, require_one_zero
from waterorder.fitting.corpus import prepare
from waterorder.fitting.data import Labelled, distinct, elements_of, fix_pressure, subset
from waterorder.fitting.probe import STEPS, Probe, probed
from waterorder.fitting.recipe import CUTOFF, Design
from waterorder.fitting.scoring import score
from waterorder.fitting.splitting import Parts, effective_size, split
from waterorder.fitting.training import RECIPES, Training
from waterorder.fitting.tuning import design_of
from waterorder.io.models.deepmd import (
    SUFFIXES,
    UNFIXED_PRESSURE,
    deep_description,
    export,
    plain_model,
    require_deepmd_kit,
)
from waterorder.io.models.dp_writing import write_model
from waterorder.potentials.deep.model import DeepModel
from waterorder.potentials.description import Description

_SCORED = 500  # the most training frames whose errors are measured
_CUTOFFS = (2.0, 12.0)  # Å

logger = logging.getLogger("waterorder")


@dataclass(frozen=True, kw_only=True, eq=False)
class Trained(Description):
    """A potential, with the record of its training."""

    model: DeepModel = field(repr=False)
    errors: dict[str, xr.Dataset] = field(repr=False)  # as `evaluate` gives them, for "train" and any "test"
    curve: xr.Dataset = field(repr=False)
    frames: int  # that it was trained on
    steps: int
    converged: bool  # whether the validation error had levelled off
    fixes_pressure: bool  # whether the data says how the energy changes with the volume
    probe: Probe | None

    @property
    def fitting(self) -> tuple[int, ...]:
        return tuple(layer.bias.shape[-1] for layer in self.model.fittings[:-1])

    def verdicts(self) -> dict[str, Any]:
        probe = {"probe": {"passed": self.probe.passed, **self.probe._asdict()}} if self.probe else {}
        return {"steps": self.steps, "converged": self.converged, "fixes_pressure": self.fixes_pressure} | probe


def train(
    data: Any,
    *,
    output: str | Path | None = None,
    test: Any = None,
    test_share: float = 0.05,
    recipe: str = "fast",
    steps: int | None = None,
    seed: int = 0,
    init_model: str | Path | Trained | None = None,
    cutoff: float | None = None,
    embedding: Sequence[int] | None = None,
    axis: int | None = None,
    fitting: Sequence[int] | None = None,
    energy_weight: float | None = None,
    virial_weight: float | None = None,
    probe: bool = True,
    bad_frames: Policy = "stop",
    progress: Progress = no_progress,
    report: Callable[[str], None] = logger.info,
    **reading: Any,
) -> Trained:
    """Fit a DeepPot-SE model to labelled frames: paths, or ASE Atoms with energies and forces.

    The keywords are the options of `waterorder train`. The result serves wherever a potential is named.
    """
    if steps is not None:
        require_count("steps", steps, 10**9)
    data, asked = sources(data), None if output is None else Path(output)
    path = asked and _writable(asked, [*data, init_model])
    start = None if init_model is None else model_of(init_model)
    weights = {"energy_weight": energy_weight, "virial_weight": virial_weight}
    design = _design(recipe, start, weights, cutoff=cutoff, embedding=embedding, axis=axis, fitting=fitting)
    cutoff = start.form.cutoff if start else CUTOFF if cutoff is None else cutoff
    require_range("cutoff", cutoff, *_CUTOFFS)

    systems, parts = _divided(data, test, test_share, bad_frames, reading)
    with progress("Listing neighbours", sum(map(len, systems))) as advance:
        corpus = prepare(systems, start.form.elements if start else elements_of(systems), cutoff, advance)
    report(
        f"{len(corpus)} frames, worth about {effective_size(systems):.0f} independent ones: "
        f"{len(parts.train)} to train on and {len(parts.test)} held out."
    )
    training = Training(corpus, parts, recipe=recipe, design=design, steps=steps, seed=seed, start=start)
    settings = {"recipe": recipe, "steps": steps, "seed": seed, "cutoff": cutoff, **design._asdict()}
    checkpoint = path and training_course.checkpoint_path(path, training, settings, parts, start)
    training_course.complete(training, checkpoint, report)

    model, trial = training.model(), None
    scored = {"train": parts.train[:: -(-len(parts.train) // _SCORED)], "test": parts.test}
    errors = {
        name: error_table(score(model, corpus, frames), subset(systems, frames), corpus.elements)
        for name, frames in scored.items()
        if len(frames)
    }
    if probe:
        with progress("Probing", STEPS) as advance:
            trial = probed(model, deep_description(model), corpus, seed, advance)
    # Whoever sets `steps` has asked for that very model. Any other that fails is not given a result's name.
    is_rejected = bool(trial and not trial.passed and steps is None)
    path = path.with_suffix(".failed.dp") if path and is_rejected else path
    trained = Trained(
        **vars(deep_description(str(path) if path else model)),
        model=model,
        errors=errors,
        curve=with_units(pd.DataFrame(training.curve).set_index("step").to_xarray()),
        frames=len(parts.train),
        steps=training.steps,
        converged=training.converged,
        fixes_pressure=fix_pressure(subset(systems, parts.train)),
        probe=trial,
    )
    if path and checkpoint:
        files = [str(source) for source in data if isinstance(source, str | os.PathLike)]
        write_model(model, path, settings | trained.verdicts() | {"frames": trained.frames, "data": files})
        checkpoint.unlink(missing_ok=True)
    _say_what_is_wrong(trained, is_rejected, steps is None)
    if path and asked and path != asked:
        export(path, asked)
    return trained


def model_of(given: str | Path | Trained) -> DeepModel:
    return given.model if isinstance(given, Trained) else plain_model(given)


def _writable(output: Path, inputs: Sequence[Any]) -> Path:
    """The .dp file, from which any other kind is converted."""
    if output.suffix not in SUFFIXES:
        raise InputError(f"The model's name must end in .dp, .pb or .pth, unlike {output}.")
    if (own := output.with_suffix(".dp")) != output:
        require_deepmd_kit(f"Writing {output}")
    protect([*{output, own}], inputs)
    if output.is_dir() or own.is_dir() or not os.access(output.parent, os.W_OK):
        raise InputError(f"Cannot write {output}: it is a folder, or its folder is missing or read-only.")
    return own


def _design(recipe: str, start: DeepModel | None, weights: dict[str, Any], **shape: Any) -> Design:
    require_choice("recipe", recipe, RECIPES)
    if start and (given := [name for name, value in shape.items() if value is not None]):
        raise InputError(f"`{given[0]}` is fixed by `init_model`.")
    del shape["cutoff"]
    design = RECIPES[recipe].DESIGN.changed(**weights, **shape)
    return design_of(start, design) if start else design


def _divided(
    data: list[Any], test: Any, test_share: float, bad_frames: Policy, reading: dict[str, Any]
) -> tuple[list[Labelled], Parts]:
    if not 0 <= test_share <= 0.5:
        raise InputError(f"`test_share` must be from 0 to 0.5, not {test_share:g}.")
    systems, tests = labelled(data, bad_frames, reading), [] if test is None else sources(test)
    count = sum(map(len, systems))
    systems += labelled(tests, bad_frames, reading) if tests else []
    if repeats := sum(map(len, systems)) - len(frames := distinct(systems)):  # they could leak into the test frames
        logger.warning(f"{repeats} frames repeat earlier ones, and are left out.")
        systems = subset(systems, frames)
    if test is None:
        kept, held = split(systems, test_share)
        kept, held = (kept, held) if len(kept) else (held, kept)
    else:
        kept, held = np.flatnonzero(frames < count), np.flatnonzero(frames >= count)
    require_one_zero(systems)
    return systems, Parts.of(systems, kept, held)


def _say_what_is_wrong(trained: Trained, is_rejected: bool, was_open: bool) -> None:
    if not trained.fixes_pressure:
        logger.warning(f"The data {UNFIXED_PRESSURE}")
    if was_open and not trained.converged:
        logger.warning(f"The error was still falling after {trained.steps} steps. Go on with `init_model`.")
    if trained.probe and not trained.probe.passed:
        message = f"The model failed its probe, and is not fit for dynamics. {' '.join(trained.probe.findings)}"
        if not is_rejected:
            logger.warning(f"{message} Leave out `steps` to train it to the end.")
            return
        kept = f"It is kept as {trained.files[0]}." if trained.files else "With `probe=False` it is returned as it is."
        raise SimulationError(f"{message} Add frames from hotter runs, or try another `seed`. {kept}")
