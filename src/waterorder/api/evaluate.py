"""A model's errors on labelled frames: `waterorder.evaluate`."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from ase import Atoms

from waterorder.api.arguments import Progress, no_progress, protect
from waterorder.api.model_errors import by_frame, error_table
from waterorder.api.train import Trained, model_of
from waterorder.api.training_data import labelled, sources
from waterorder.core.atomic import replacing
from waterorder.core.errors import InputError
from waterorder.core.system import System
from waterorder.fitting.checks import Policy
from waterorder.fitting.corpus import prepare
from waterorder.fitting.data import Labelled, elements_of
from waterorder.fitting.scoring import Parity, score
from waterorder.io.models.deepmd import SUFFIXES
from waterorder.io.models.dp import NotPlainError
from waterorder.io.models.naming import named
from waterorder.potentials.description import Description
from waterorder.potentials.evaluator import Evaluator


def evaluate(
    model: Any,
    data: Any,
    *,
    output: str | Path | None = None,
    bad_frames: Policy = "keep-outliers",
    progress: Progress = no_progress,
    **reading: Any,
) -> xr.Dataset:
    """Compare a DeePMD model, a result of `train` or an ASE calculator with labelled frames, as `train` takes them.

    The keywords are the options of `waterorder evaluate`.
    """
    potential, data, deep = named(model), sources(data), None
    if potential.molecular:
        raise InputError(f"Only DeePMD models and ASE calculators can be evaluated, and not {potential.title}.")
    protect([output], [*potential.files, *data])
    if isinstance(potential, Trained) or potential.name.endswith(SUFFIXES):
        with suppress(NotPlainError):
            deep = model_of(potential if isinstance(potential, Trained) else potential.name)
    systems = labelled(data, bad_frames, reading)
    elements = deep.form.elements if deep else elements_of(systems)
    with progress("Evaluating", (2 if deep else 1) * sum(map(len, systems))) as advance:
        if deep:
            parity = score(deep, prepare(systems, elements, deep.form.cutoff, advance), progress=advance)
        else:
            parity = _one_by_one(potential, systems, elements, advance)
    table = error_table(parity, systems, elements)
    if output is not None:
        with replacing(output) as temporary:
            by_frame(table).to_csv(temporary, index=False)
    return table


def _one_by_one(
    potential: Description, systems: Sequence[Labelled], elements: Sequence[str], advance: Callable[[float], None]
) -> Parity:
    found = []
    for each in systems:
        atoms, order = Atoms(each.symbols), np.argsort(list(map(elements.index, each.symbols)), kind="stable")
        system = System(atoms.numbers, atoms.get_masses(), 0, np.arange(len(atoms)))
        cells: Any = [None] * len(each) if each.cells is None else each.cells
        run = Evaluator(potential.build(each.positions[0], cells[0], system=system))
        for frame, cell in enumerate(cells):
            field = run(each.positions[frame], cell, virial=each.virials is not None)
            virials: Any = np.full((2, 3, 3), np.nan) if each.virials is None else [each.virials[frame], field.virial]
            forces = np.array([each.forces[frame], field.forces])[:, order].reshape(2, -1)
            found.append(
                (np.array([each.energies[frame], field.energy]) / len(atoms), forces, np.divide(virials, len(atoms)))
            )
            advance(1)
    return Parity.of(found)
