"""`waterorder describe`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from waterorder.cli.options import Cell, Frames, LengthUnit, Output, Threads, Topology, Types
from waterorder.runtime import available_cores, configure


def describe(
    trajectory: Annotated[Path, Argument(metavar="TRAJ", help="A trajectory or one structure, compressed or not.")],
    output: Output,
    descriptors: Annotated[
        str | None, Option(metavar="q,lsi,...", help="Which to compute.  [default: all that the input allows]")
    ] = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw the distributions (.png, .pdf, .svg).")] = None,
    topology: Topology = None,
    types: Types = None,
    cell: Cell = None,
    frames: Frames = None,
    length_unit: LengthUnit = None,
    threads: Threads = None,
) -> None:
    """Find the water in a trajectory and describe each molecule's local order.

    The output is .nc, .csv, or .extxyz for viewers such as OVITO. A summary is printed.
    """
    configure(threads=1)  # each core takes whole frames
    from waterorder.describing import describe_to_file

    options = {"topology": topology, "types": types, "cell": cell, "frames": frames, "length_unit": length_unit}
    echo(describe_to_file(trajectory, output, descriptors, plot, threads or available_cores(), **options))
