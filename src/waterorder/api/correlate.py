"""How far order reaches and how long it lasts: `waterorder.correlate`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import xarray as xr

from waterorder.api.arguments import (
    Progress,
    Reading,
    no_progress,
    protect,
    reader_options,
    recorded_settings,
    require_range,
)
from waterorder.api.averages import too_short
from waterorder.api.correlations import InSpace, InTime, moment_of
from waterorder.api.curve_files import curve_files
from waterorder.api.quantities import Source, listed
from waterorder.descriptors.binning import Shells
from waterorder.io.molecules import Numbers
from waterorder.io.trajectories.continuity import Timeline
from waterorder.io.trajectories.trajectory import Frame

_SAME_SPACING = 0.02


def correlate(
    frames: Any,
    of: str | Iterable[str] = "lsi",
    *,
    output: str | Path | None = None,
    plot: str | Path | None = None,
    width: float = 0.1,
    reach: float | None = None,
    frame_spacing: float | None = None,
    potential: Any = None,
    model: str | Path | None = None,
    inherent: Any = None,
    threads: int | None = None,
    progress: Progress = no_progress,
    **reading: Unpack[Reading],
) -> xr.Dataset:
    """The correlation of values per molecule over distance, `NAME_space`, and over time, `NAME_time`, with errors.

    `ld` adds the partial g(r) and the cluster sizes of the two kinds, and `hbond` gives the correlation and the
    lifetime of hydrogen bonds. The keywords are the options of `waterorder correlate`.
    """
    options, wanted = reader_options(reading), listed(of)
    require_range("width", width, 0.009, 100)
    require_range("reach", 10 if reach is None else reach, 0, 30)
    protect([output, plot], [*(frames if isinstance(frames, list) else [frames]), model, inherent, *options.values()])
    settings = recorded_settings(trajectory=frames, of=wanted, frame_spacing=frame_spacing, **options)
    with curve_files(output, plot, settings) as finish:
        source = Source.of(frames, options, potential=potential, model=model, inherent=inherent)
        timeline, bonds = Timeline(source.trajectory, frame_spacing), "hbond" in wanted
        job = source.job([name for name in wanted if name != "hbond"], progress, _numbered(timeline), allow_none=bonds)
        job, numbers = job._replace(surfaces=False), Numbers.of(job.names, only=wanted)
        shells = Shells.reaching(width, reach, [frame.search_cell() for frame in source.trajectory.sample(32)])
        space, times = InSpace(numbers, shells), list[InTime]()
        for frame in job.results(threads, progress, "Correlating", partial(moment_of, numbers, shells, bonds)):
            space.add(frame.reduced)
            stretch = timeline.stretches[int(frame.scalars["stretch"])]
            if spacing := stretch.spacing:
                alike = [each for each in times if abs(each.spacing / spacing - 1) < _SAME_SPACING]
                times += [] if alike else [InTime(numbers, bonds)]
                (alike or times[-1:])[0].add(frame, stretch)
        parts = [space.results()]
        notes = timeline.notes()
        if timed := [each for each in times if each.spacing and each.longest > 1]:
            parts.append((chosen := max(timed, key=lambda each: each.frames)).results())
            if len(timed) > 1:
                notes.append(f"The spacing changes. Only frames {chosen.spacing:g} fs apart are correlated in time.")
        else:
            notes.append(
                "No frames are in sequence, so nothing is correlated in time. Without times, give `frame_spacing`."
            )
        notes += [note for part in parts for note in part.notes]
        notes += too_short({name: times for part in parts for name, times in part.needed.items()})
        variables = {name: variable for part in parts for name, variable in part.variables.items()}
        results = xr.Dataset(variables, attrs={"frames": space.frames, "found": frame.found, **job.about})
        return finish(results, notes, [panel for part in parts for panel in part.panels])


def _numbered(timeline: Timeline) -> Iterator[Frame]:
    for frame, stretch in timeline:
        yield replace(frame, scalars=frame.scalars | {"stretch": stretch.number})
