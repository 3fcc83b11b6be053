"""Low-density probabilities for any water trajectory: `waterorder.predict`, which the command `classify` calls."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from waterorder.api.arguments import Progress, Reading, no_progress, protect, reader_options, recorded_settings
from waterorder.api.molecule_delivery import delivered
from waterorder.api.per_molecule import Analysis, Job, Watcher
from waterorder.classify import domain
from waterorder.classify.graph.card import Model
from waterorder.classify.graph.neighbourhoods import Graph, graph_of
from waterorder.classify.shipped import MODELS
from waterorder.core.errors import InputError
from waterorder.descriptors import Frame
from waterorder.io.models.graph_network import read_model
from waterorder.io.models.recognition import choose, origin_of
from waterorder.io.molecules import Described, Found
from waterorder.io.trajectories.trajectory import Trajectory
from waterorder.potentials.registry import BUILT_IN

if TYPE_CHECKING:
    import xarray as xr

NAMES = ("p_ld", "domain")
_SAMPLE = 32  # frames from which the state of a run is judged
_FLEXIBLE = ("ttm3f", "qtip4pf")


def predict(
    frames: Any,
    model: str | Path | None = None,
    *,
    potential: str | None = None,
    output: str | Path | None = None,
    threads: int | None = None,
    progress: Progress = no_progress,
    **reading: Unpack[Reading],
) -> "xr.Dataset":
    """`p_ld`, each molecule's calibrated probability of quenching into the low-density class, over (frame, molecule).

    It predicts the quench with `potential`, by default the one that made the frames, and the attribute `quench` says
    which that is. `model` is a file that the workflow wrote, in place of a shipped network. The rest is as for
    `waterorder.describe`.

    `domain` is "inside", or says how a molecule is unlike those that the model learned from. That is also logged as a
    warning, and kept in the attribute `warnings`.
    """
    options = reader_options(reading)
    protect([output], [frames, model, *MODELS.values(), *options.values()])
    trajectory = Trajectory(frames, **options)
    analysis, about = classification(trajectory, model, potential)
    settings = recorded_settings(trajectory=frames, model=model or "shipped", **options)
    settings |= {"card": about["model"], "quench": about["quench"]}
    job = Job(trajectory, trajectory, [analysis], about=about)
    result = delivered([job], output, settings, threads, progress, "Classifying")
    return result.assign_attrs(warnings="\n".join(analysis.watcher.warnings()))


def classification(
    trajectory: Trajectory, model: str | Path | None, potential: str | None
) -> tuple[Analysis, dict[str, str]]:
    """The analysis that gives `NAMES`, and in words the quench that it predicts and the model that it uses."""
    if model and potential:
        raise InputError("Give `model` or `potential`, not both: a model predicts the quench that it learned from.")
    parts = []
    for frame in trajectory.sample(_SAMPLE):
        with suppress(InputError):  # it is reported in its turn, once the frames before it are done
            found = Found.of(frame)
            parts.append(domain.Liquid.of(_frame(found), found.interfacial))
    liquid = domain.Liquid.pooled(parts)
    if model:
        loaded = read_model(model)
        quench = f"that which {model} learned from"
    else:
        loaded, quench = _shipped(trajectory, potential, liquid)
    prepare = partial(
        _prepared, loaded, liquid.misfits(loaded.card.ranges) | ({"temperature"} if liquid.quenched else set())
    )
    # A process that has loaded JAX cannot fork its workers.
    analysis = Analysis(NAMES, prepare, partial(_values, loaded), rehearse=False, watcher=_Tally())
    return analysis, {"quench": quench, "model": loaded.card.text()}


def _shipped(trajectory: Trajectory, potential: str | None, liquid: domain.Liquid) -> tuple[Model, str]:
    origin = origin_of(trajectory)
    if potential is None and not origin.rigid and not BUILT_IN.keys() & origin.candidates:
        models = {name: read_model(MODELS[name]) for name in _FLEXIBLE if name in MODELS}
        name = min(models, key=lambda name: "bonds" in liquid.misfits(models[name].card.ranges))
        return models[name], f"{BUILT_IN[name].title}, which is assumed because the frames' own model is not known"
    chosen, reason = choose(origin, trajectory.name, potential)
    if chosen.name not in MODELS:
        raise InputError(
            f"No classifier is shipped for {reason}. Quench the frames, or train a `model` on some of them with the "
            f"workflow. To predict another model's quench, name as the `potential` one of {', '.join(MODELS)}."
        )
    return read_model(MODELS[chosen.name]), reason


def _frame(found: Found, neighbours: int = 0) -> Frame:
    return Frame(found.oxygens, found.hydrogens, found.cell, max(neighbours, domain.NEIGHBOURS))


def _prepared(model: Model, misfits: set[str], found: Found) -> tuple[Graph, np.ndarray]:
    frame = _frame(found, model.neighbours)
    return graph_of(frame, model.neighbours), domain.place(frame, found.interfacial, model.card.ranges, misfits)


def _values(model: Model, frames: Sequence[tuple[Graph, np.ndarray]]) -> Iterator[dict[str, np.ndarray]]:
    from waterorder.classify.graph.network import predict_graphs

    graphs, places = zip(*frames, strict=True)
    for prediction, place in zip(predict_graphs(model, graphs), places, strict=True):
        yield {"p_ld": 0.5 + 0.5 * np.tanh(prediction["natural"] / 2, dtype=float), "domain": place}


class _Tally(Watcher):
    def __init__(self) -> None:
        self._counts = np.zeros(len(domain.DOMAINS), int)
        self._without_hydrogens = 0

    def add(self, frame: Described) -> None:
        self._counts += np.bincount(frame.values[-1].astype(int), minlength=len(self._counts))  # it comes last
        self._without_hydrogens += 0 if frame.has_hydrogens else len(frame.source_index)

    def warnings(self) -> list[str]:
        return domain.warnings(self._counts, self._without_hydrogens)
