"""`waterorder describe`"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

from waterorder.cli.options import Output, Threads, reads_trajectory
from waterorder.core.runtime import available_cores, configure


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
    from waterorder.api.describe import describe_to_file

    echo(describe_to_file(trajectory, output, descriptors, plot, threads or available_cores(), **reading))
