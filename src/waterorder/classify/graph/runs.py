"""Runs whose frames have been quenched, and a network's predictions for them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr

from waterorder.classify.graph.card import Model
from waterorder.classify.graph.neighbourhoods import Graph, graph_of
from waterorder.classify.graph.network import predict_graphs
from waterorder.classify.labels import classes
from waterorder.classify.predictions import pack
from waterorder.classify.samples import Labelled, Splitting
from waterorder.descriptors import Frame


class QuenchedRun(NamedTuple):
    time: np.ndarray
    cells: np.ndarray
    molecules: np.ndarray  # (frame, molecule, atom, 3), in the order O, H, H
    minima: np.ndarray  # the same for the inherent structures, in any periodic image
    lsi: np.ndarray  # (frame, molecule) of those; NaN where a quench failed

    def frame(self, number: int, inherent: bool = False) -> Frame:
        atoms = (self.minima if inherent else self.molecules)[number]
        return Frame(atoms[:, 0], atoms[:, 1:], self.cells[number])

    def labelled(self, threshold: float) -> Labelled:
        return Labelled(classes(self.lsi, threshold), float(np.diff(self.time).mean()))


def predict_run(model: Model, run: QuenchedRun, frames: Sequence[int], hydrogens: bool = True) -> dict[str, np.ndarray]:
    """What `predict_graphs` gives, over (frame, molecule), with NaN in the other frames."""
    results: dict[str, np.ndarray] = {}
    graphs = (graph_of(run.frame(number), model.neighbours) for number in frames)
    found = predict_graphs(model, graphs if hydrogens else map(Graph.without_hydrogens, graphs))
    for number, prediction in zip(frames, found, strict=True):
        for name, values in prediction.items():
            if name not in results:
                results[name] = np.full(run.lsi.shape, np.nan, np.float32)
            results[name][number] = values
    return results


def predict_runs(model: Model, runs: Mapping[str, QuenchedRun], splitting: Mapping[str, float] | None) -> xr.Dataset:
    """For the validation and test frames, or without a `splitting` for all."""
    results = {name: {"time": run.time, "lsi": run.lsi} for name, run in runs.items()}
    for name, run in ({} if model.card.note else runs).items():
        frames: Sequence[int] = range(len(run.time))
        if splitting:
            cut = Splitting(**splitting).stretches(run.labelled(model.card.threshold_angstrom2))
            frames = [*cut.validation, *cut.test]
            results[name]["balanced_without_hydrogens"] = predict_run(model, run, frames, hydrogens=False)["balanced"]
        results[name] |= predict_run(model, run, frames)
    return pack(results, model.card.note)
