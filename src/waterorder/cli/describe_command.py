"""`waterorder describe`"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

import waterorder
from waterorder.cli.molecule_table import summary_text
from waterorder.cli.options import Output, Threads, reads_trajectory
from waterorder.core.runtime import configure, progress

_HEADLINES = (
    *("q", "sk", "lsi", "d5", "zeta", "psi", "ntc", "n_donated", "n_accepted", "ring_5", "ring_6", "ring_7"),
    *("voro_volume", "voro_eta", "q4bar_k12", "q6bar_k12", "chill_plus"),
)


@reads_trajectory
def describe(
    trajectory: Annotated[Path, Argument(metavar="TRAJ", help="A trajectory or one structure, compressed or not.")],
    output: Output,
    descriptors: Annotated[
        str | None, Option(metavar="q,lsi,...", help="Which to compute.  [default: all that the input allows]")
    ] = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw the distributions (.png, .pdf, .svg).")] = None,
    threads: Threads = None,
    **reading: Any,
) -> None:
    """Find the water in a trajectory and describe each molecule's local order.

    The output is .nc, .csv, or .extxyz for viewers such as OVITO. A summary is printed.
    """
    configure(threads=1)  # each core takes whole frames
    summary = waterorder.describe(
        trajectory, descriptors, output=output, plot=plot, threads=threads, progress=progress, **reading
    )
    echo(summary_text(summary, None if descriptors else _HEADLINES))
    if not descriptors:
        echo("\nThe output holds every descriptor. Name some with --descriptors to list them here.")
