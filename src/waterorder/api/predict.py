"""Low-density probabilities for any water trajectory: `waterorder.predict`, and the command `classify`."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from waterorder.api.arguments import Reading, protect, reader_options
from waterorder.api.molecule_summary import Summary
from waterorder.api.per_molecule import Analysis, Job, to_dataset, to_file
from waterorder.classify import domain
from waterorder.classify.graph.card import Model
from waterorder.classify.graph.geometry import Graph, graph_of
from waterorder.classify.shipped import SHIPPED
from waterorder.core.atomic import replacing
from waterorder.core.runtime import available_cores
from waterorder.descriptors import Frame
from waterorder.io.models.graph_network import read_model
from waterorder.io.molecule_files import writer_for
from waterorder.io.molecules import Described
from waterorder.io.trajectories.trajectory import Trajectory

if TYPE_CHECKING:
    import xarray as xr

_NAMES = ("p_ld", "domain")
_MEANING = (
    "p_ld predicts a quench with the potential that the model learned from. Another potential's quench finds another\n"
    "share: that of q-TIP4P/F is 0.06 above that of TTM3-F."
)


def predict(
    frames: Any,
    model: str | Path | None = None,
    *,
    threads: int | None = None,
    **reading: Unpack[Reading],
) -> "xr.Dataset":
    """`p_ld`, each molecule's calibrated probability of quenching into the low-density class, over (frame, molecule).

    `model` is a file that the workflow wrote, or None for the shipped one. The rest is as for `waterorder.describe`.
    `domain` is "inside", or says how a molecule is unlike those that the model learned from. That is also logged as a
    warning, and kept in the attribute `warnings`.
    """
    loaded, tally = read_model(model or SHIPPED), _Tally()
    trajectory = Trajectory(frames, **reader_options(reading))
    job = Job.begin(trajectory, lambda _: _analysis(loaded))
    dataset = to_dataset(job, threads or available_cores(), [tally.add])
    for warning in tally.warnings():
        logging.getLogger("waterorder").warning(warning)
    return dataset.assign_attrs(model=loaded.card.text(), warnings="\n".join(tally.warnings()))


def predict_to_file(
    source: Path, output: Path, model: Path | None, threads: int, **options: Any
) -> tuple[str, list[str]]:
    """Write `p_ld` and `domain`. Returns the summary and the warnings."""
    writer, options = writer_for(output), reader_options(options)
    protect([output], [source, model or SHIPPED, options.get("topology"), options.get("cell")])
    loaded, tally, summary = read_model(model or SHIPPED), _Tally(), Summary(_NAMES, brief=False)
    settings = {"trajectory": str(source), "model": str(model or "shipped"), "card": loaded.card.text()}
    settings |= {name: str(value) for name, value in options.items() if value is not None}
    # A process that has loaded JAX cannot fork its workers.
    analysis = _analysis(loaded)._replace(rehearse=False)
    with replacing(output) as temporary:
        job = Job.begin(Trajectory(source, **options), lambda _: analysis)
        to_file(job, temporary, writer, settings, threads, [summary.add, tally.add], "Classifying")
    text = summary.text(f"{source} ({job.trajectory.format})")
    return f"Model        {model or 'shipped'}: {loaded.card.text()}\n{text}\n\n{_MEANING}", tally.warnings()


def _analysis(model: Model) -> Analysis:
    return Analysis(_NAMES, partial(_prepared, model), partial(_values, model))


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
