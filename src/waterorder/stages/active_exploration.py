"""One round of a committee's search for frames worth labelling."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from waterorder.cell import volume
from waterorder.dynamics.settling import settled_box
from waterorder.fitting import active
from waterorder.io.frames import water_frames
from waterorder.io.potential import load_potential
from waterorder.potentials.evaluator import Evaluator
from waterorder.stages.active_labels import in_turn

_SPARES = 2  # candidates for each label, since a labeller may fail on a strange frame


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
    positions, cells, chosen = zip(*in_turn(ranked)[: _SPARES * settings["count"]], strict=True)
    return water_frames(
        positions,
        cells,
        disagreement=(chosen, "eV/angstrom"),
        median_disagreement=(np.median(everything), "eV/angstrom"),
        breakdowns=(breakdowns, "1"),
    )
