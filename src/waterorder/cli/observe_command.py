"""`waterorder observe`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

import waterorder
from waterorder.cli import molecule_options, options, worded
from waterorder.core import runtime


@options.reads_trajectory
def observe(
    trajectories: Annotated[list[Path], Argument(metavar="TRAJ...", help="A trajectory, or its parts in order.")],
    output: options.Output,
    replicas: Annotated[bool, Option("--replicas", help="The files are independent runs of one system.")] = False,
    frame_spacing: Annotated[
        float | None, Option(metavar="FS", help="The time between the file's frames.  [default: from the file]")
    ] = None,
    axes: Annotated[
        str | None, Option(metavar="xy", help="Along which to measure D.  [default: all that the water can travel]")
    ] = None,
    bulk: Annotated[bool, Option("--bulk", help="It is one phase despite its voids, as in a hot fluid.")] = False,
    by_kind: Annotated[bool, Option("--by-kind", help="Also give the S(k) of each kind of molecule.")] = False,
    potential: molecule_options.OwnPotential = None,
    inherent: molecule_options.Inherent = None,
    viscosity: Annotated[
        float | None, Option(help="The model's, in mPa s, to correct D for size.  [default: estimated from D]")
    ] = None,
    temperature: Annotated[float | None, Option(help="In K, to go with --viscosity.")] = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw the curves (.png, .pdf, .svg).")] = None,
    threads: options.Threads = None,
    **reading: Any,
) -> None:
    """Measure g(r), S(k), density, diffusion, the vibrational spectrum and energy drift, with their errors.

    The output is .nc or .csv. A summary is printed, with the reason for whatever the frames cannot give.
    """
    given = {name: value for name, value in locals().items() if name not in ("trajectories", "threads", "reading")}
    runtime.configure(threads)
    from waterorder.observables import tables

    first, *more = trajectories
    results = waterorder.observe(trajectories if more else first, **given, **reading, progress=runtime.progress)
    name = f"{first} and {len(more)} more" if more else first
    echo(f"{name}: {results.attrs['frames']} frames of {results.attrs['molecules']} water molecules")
    echo(tables.text(results))
    for note in results.attrs["notes"].strip().splitlines():
        echo(worded(note))
