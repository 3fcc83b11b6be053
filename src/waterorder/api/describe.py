"""Descriptors of any water trajectory: `waterorder.describe`."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from waterorder.api.arguments import Progress, Reading, no_progress, protect, reader_options, recorded_settings
from waterorder.api.per_molecule import Analysis, Job, Watcher
from waterorder.core.atomic import replacing
from waterorder.descriptors import compute, resolve
from waterorder.io.trajectories.trajectory import Frame, Trajectory

if TYPE_CHECKING:
    import xarray as xr


def describe(
    frames: Any,
    descriptors: str | Iterable[str] | None = None,
    *,
    output: str | Path | None = None,
    plot: str | Path | None = None,
    threads: int | None = None,
    progress: Progress = no_progress,
    **reading: Unpack[Reading],
) -> "xr.Dataset":
    """Descriptors of every water molecule, as variables over (frame, molecule).

    `frames` is a path, ASE Atoms, a list of them, an MDAnalysis Universe or AtomGroup, or another function's frames.
    `descriptors` defaults to all that the input allows. The keywords are the options of `waterorder describe`, where
    `select` is `--frames`. With `output` the values are streamed to that file, and their summary is returned instead.

    `interfacial` marks molecules at a surface or next to a solute, and `source_index` is each oxygen's index in the
    input. In a frame where an oxygen is not water (`is_water`), its values are NaN. The attribute `found` says what the
    first frame holds.
    """
    options = reader_options(reading)
    protect([output, plot], [frames, *options.values()])
    job = Job.begin(Trajectory(frames, **options), partial(_analysis, descriptors))
    settings = recorded_settings(trajectory=frames, descriptors=job.analysis.names, **options)
    watchers: list[Watcher] = []
    with ExitStack() as stack:
        if plot:
            from waterorder.api.molecule_plot import Distributions, check_plot_name

            check_plot_name(Path(plot))
            picture, distributions = stack.enter_context(replacing(plot)), Distributions(job.analysis.names)
            watchers.append(distributions.add)
        result = job.delivered(output, settings, threads, partial(progress, "Describing"), watchers)
        if plot:
            distributions.draw(picture, Path(job.trajectory.name).name)
    return result


def _analysis(descriptors: str | Iterable[str] | None, first: Frame) -> Analysis:
    names = resolve(descriptors, hydrogens=bool(np.any(first.numbers == 1)), periodic=first.cell is not None)
    return Analysis(names, partial(_descriptors, names))


def _descriptors(
    names: Sequence[str], oxygens: np.ndarray, hydrogens: np.ndarray | None, cell: np.ndarray | None, _: np.ndarray
) -> dict[str, np.ndarray]:
    return compute(oxygens, hydrogens, cell, names)
