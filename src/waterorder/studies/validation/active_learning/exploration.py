"""One round of a committee's search for frames worth labelling."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from waterorder.core.cell import volume
from waterorder.dynamics.launch import settled_box
from waterorder.dynamics.run import NewBox
from waterorder.fitting import active
from waterorder.io.frames import water_frames
from waterorder.io.models.naming import named
from waterorder.potentials.evaluator import Evaluator
from waterorder.studies.validation.active_learning.batches import in_turn

_SPARES = 2  # candidates for each label, since a labeller may fail on a strange frame


def explored(settings: Mapping[str, Any], models: Sequence[str]) -> xr.Dataset:
    """The frames that a committee disagrees on, best first and from each state in turn."""
    rng, states = np.random.default_rng(settings["seed"]), settings["states"]
    boxes = [settled_box(NewBox(settings["molecules"], density), temperature, rng) for temperature, density in states]
    densest = min(boxes, key=lambda box: volume(box.cell))  # its buffers serve every state, so each model compiles once
    committee = [Evaluator(named(model).build(densest.positions, densest.cell)) for model in models]
    ranked, everything, breakdowns = [], np.zeros(0), 0
    for number, ((temperature, _), start) in enumerate(zip(states, boxes, strict=True)):
        member, cell = committee[number % len(committee)].potential, start.cell
        driver = replace(named(models[number % len(models)]), builder=lambda *_, built=member: built)  # type: ignore[misc]
        run = active.explore(driver, start, temperature, settings["frames"], rng)
        values = active.disagreement(committee, run.frames, cell)
        ranked.append([(run.frames[n], cell, values[n]) for n in active.ranking(values, settings["limit"])])
        everything, breakdowns = np.append(everything, values), breakdowns + run.breakdowns
    positions, cells, chosen = zip(*in_turn(ranked)[: _SPARES * settings["count"]], strict=True)
    return water_frames(
        positions,
        cells,
        disagreement=(chosen, "eV/angstrom"),
        median_disagreement=(np.median(everything), "eV/angstrom"),
        breakdowns=(breakdowns, "1"),
    )
