"""Descriptors of any water trajectory: `waterorder.describe`."""

import os
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from waterorder.api.arguments import Progress, Reading, no_progress, protect, reader_options, recorded_settings
from waterorder.api.molecule_delivery import delivered
from waterorder.api.molecule_histograms import Distributions
from waterorder.api.quantities import Source, listed
from waterorder.core.atomic import replacing
from waterorder.core.errors import InputError

if TYPE_CHECKING:
    import xarray as xr


def describe(
    frames: Any,
    descriptors: str | Iterable[str] | None = None,
    *,
    output: str | Path | None = None,
    plot: str | Path | None = None,
    histograms: str | Path | None = None,
    partners: bool = False,
    potential: Any = None,
    inherent: Any = None,
    threads: int | None = None,
    progress: Progress = no_progress,
    **reading: Unpack[Reading],
) -> "xr.Dataset":
    """Descriptors of every water molecule, as variables over (frame, molecule).

    `frames` is a path, ASE Atoms, a list of them, an MDAnalysis Universe or AtomGroup, or another function's frames.
    A list of paths holds runs to compare: their frames follow each other, numbered by `file`. `descriptors` defaults
    to all that the input allows, apart from `v4`, `ld` and `p_ld`. The keywords are the options of `waterorder
    describe`, where `select` is `--frames`. With `output` the values are streamed to that file, and their summary is
    returned instead.

    `interfacial` marks molecules at a surface or next to a solute, and `source_index` is each oxygen's index in the
    input. In a frame where an oxygen is not water (`is_water`), its values are NaN. The attribute `found` says what the
    first frame holds.
    """
    options, names = reader_options(reading), None if descriptors is None else listed(descriptors)
    several = isinstance(frames, list | tuple) and frames and isinstance(frames[0], str | os.PathLike)
    runs = frames if several else [frames]
    protect([output, plot, histograms], [*runs, inherent, *options.values()])
    if inherent is not None and len(runs) > 1:
        raise InputError("`inherent` holds the minima of one trajectory. Describe the files one by one.")
    if histograms and (Path(histograms).suffix != ".csv" or histograms == output):
        raise InputError(f"Cannot write the histograms to {histograms}: they need a file of their own, ending in .csv.")
    jobs = []
    for run in runs:
        source = Source.of(run, options, potential=potential, inherent=inherent, partners=partners)
        jobs.append(source.job(names, progress))
        names = list(jobs[0].names)
    settings = recorded_settings(trajectory=frames, descriptors=names, partners=partners, inherent=inherent, **options)
    gathered = Distributions(jobs[0].names, [job.trajectory.name for job in jobs])
    with ExitStack() as stack:
        if plot:
            from waterorder.api.molecule_plot import check_plot_name, draw_distributions

            check_plot_name(plot)
        picture, table = (path and stack.enter_context(replacing(path)) for path in (plot, histograms))
        watch = gathered.add if picture or table else lambda _: None
        result = delivered(jobs, output, settings | dict(jobs[0].about), threads, progress, "Describing", watch)
        if picture:
            draw_distributions(gathered.finished(), picture)
        if table:
            gathered.finished().table().to_csv(table, index=False, float_format="%.8g")
    return result
