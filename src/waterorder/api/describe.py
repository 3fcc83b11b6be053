"""Descriptors of any water trajectory: `waterorder.describe`, and what the command does."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from waterorder.api.arguments import Reading, protect, reader_options
from waterorder.api.molecule_summary import Summary
from waterorder.api.per_molecule import Analysis, Job, Watcher, to_dataset, to_file
from waterorder.core.atomic import replacing
from waterorder.core.runtime import available_cores
from waterorder.descriptors import compute, resolve
from waterorder.io.molecule_files import writer_for
from waterorder.io.trajectories.trajectory import Frame, Trajectory

if TYPE_CHECKING:
    import xarray as xr


def describe(
    frames: Any,
    descriptors: str | Iterable[str] | None = None,
    *,
    threads: int | None = None,
    **reading: Unpack[Reading],
) -> "xr.Dataset":
    """Descriptors of every water molecule, as variables over (frame, molecule).

    `frames` is ASE Atoms, a list of them, an MDAnalysis Universe or AtomGroup, or a path. `descriptors` defaults to all
    that the input allows. The keywords are the options of `waterorder describe`, where `select` is `--frames`.

    `interfacial` marks molecules at a surface or next to a solute, and `source_index` is each oxygen's index in the
    input. In a frame where an oxygen is not water (`is_water`), its values are NaN. The attribute `found` says what the
    first frame holds.
    """
    trajectory = Trajectory(frames, **reader_options(reading))
    return to_dataset(Job.begin(trajectory, partial(_analysis, descriptors)), threads or available_cores())


def describe_to_file(
    source: Path, output: Path, descriptors: str | None, plot: Path | None, threads: int, **options: Any
) -> str:
    """Write the descriptors, and optionally plot them. Returns the summary. On failure neither file appears."""
    writer, options = writer_for(output), reader_options(options)
    protect([output, plot], [source, options.get("topology"), options.get("cell")])
    with ExitStack() as stack:
        temporary = stack.enter_context(replacing(output))
        if plot:
            from waterorder.api.molecule_plot import Distributions, check_plot_name

            check_plot_name(plot)
            picture = stack.enter_context(replacing(plot))
        job = Job.begin(Trajectory(source, **options), partial(_analysis, descriptors))
        summary = Summary(job.analysis.names, brief=descriptors is None)
        watchers: list[Watcher] = [summary.add]
        if plot:
            distributions = Distributions(job.analysis.names)
            watchers.append(distributions.add)
        settings = {"trajectory": str(source), "descriptors": list(job.analysis.names)}
        settings |= {name: str(value) for name, value in options.items() if value is not None}
        to_file(job, temporary, writer, settings, threads, watchers, "Describing")
        if plot:
            distributions.draw(picture, source.name)
    return summary.text(f"{source} ({job.trajectory.format})")


def _analysis(descriptors: str | Iterable[str] | None, first: Frame) -> Analysis:
    names = resolve(descriptors, hydrogens=bool(np.any(first.numbers == 1)), periodic=first.cell is not None)
    return Analysis(names, partial(_descriptors, names))


def _descriptors(
    names: Sequence[str], oxygens: np.ndarray, hydrogens: np.ndarray | None, cell: np.ndarray | None, _: np.ndarray
) -> dict[str, np.ndarray]:
    return compute(oxygens, hydrogens, cell, names)
