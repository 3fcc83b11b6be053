"""Low-density probabilities for any water trajectory: `waterorder.predict`, and the command `classify`."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from waterorder.api.arguments import Progress, Reading, no_progress, protect, reader_options, recorded_settings
from waterorder.api.per_molecule import Analysis, Job
from waterorder.classify import domain
from waterorder.classify.graph.card import Model
from waterorder.classify.graph.geometry import Graph, graph_of
from waterorder.classify.shipped import SHIPPED
from waterorder.descriptors import Frame
from waterorder.io.models.graph_network import read_model
from waterorder.io.molecules import Described
from waterorder.io.trajectories.trajectory import Trajectory

if TYPE_CHECKING:
    import xarray as xr

_NAMES = ("p_ld", "domain")


def predict(
    frames: Any,
    model: str | Path | None = None,
    *,
    output: str | Path | None = None,
    threads: int | None = None,
    progress: Progress = no_progress,
    **reading: Unpack[Reading],
) -> "xr.Dataset":
    """`p_ld`, each molecule's calibrated probability of quenching into the low-density class, over (frame, molecule).

    `model` is a file that the workflow wrote, or None for the shipped one. The rest is as for `waterorder.describe`.
    `domain` is "inside", or says how a molecule is unlike those that the model learned from. That is also logged as a
    warning, and kept in the attribute `warnings`.
    """
    options = reader_options(reading)
    protect([output], [frames, model or SHIPPED, *options.values()])
    loaded, tally = read_model(model or SHIPPED), _Tally()
    job = Job.begin(Trajectory(frames, **options), lambda _: _analysis(loaded))
    settings = recorded_settings(trajectory=frames, model=model or "shipped", card=loaded.card.text(), **options)
    result = job.delivered(output, settings, threads, partial(progress, "Classifying"), [tally.add])
    for warning in tally.warnings():
        logging.getLogger("waterorder").warning(warning)
    return result.assign_attrs(model=loaded.card.text(), warnings="\n".join(tally.warnings()))


def _analysis(model: Model) -> Analysis:
    # A process that has loaded JAX cannot fork its workers.
    return Analysis(_NAMES, partial(_prepared, model), partial(_values, model), rehearse=False)


def _prepared(
    model: Model, oxygens: np.ndarray, hydrogens: np.ndarray | None, cell: np.ndarray | None, interfacial: np.ndarray
) -> tuple[Graph, np.ndarray]:
    frame = Frame(oxygens, hydrogens, cell, max(model.neighbours, domain.NEIGHBOURS))
    return graph_of(frame, model.neighbours), domain.place(frame, interfacial, model.card.ranges)


def _values(model: Model, frames: Sequence[tuple[Graph, np.ndarray]]) -> Iterator[dict[str, np.ndarray]]:
    from waterorder.classify.graph.network import predict_graphs

    graphs, places = zip(*frames, strict=True)
    for prediction, place in zip(predict_graphs(model, graphs), places, strict=True):
        yield {"p_ld": 0.5 + 0.5 * np.tanh(prediction["natural"] / 2, dtype=float), "domain": place}


class _Tally:
    def __init__(self) -> None:
        self._counts = np.zeros(len(domain.DOMAINS), int)
        self._without_hydrogens = 0

    def add(self, frame: Described) -> None:
        self._counts += np.bincount(frame.values[_NAMES.index("domain")].astype(int), minlength=len(self._counts))
        self._without_hydrogens += 0 if frame.has_hydrogens else len(frame.source_index)

    def warnings(self) -> list[str]:
        return domain.warnings(self._counts, self._without_hydrogens)
