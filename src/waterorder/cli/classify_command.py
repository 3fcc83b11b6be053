"""`waterorder classify`"""

import os
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

import waterorder
from waterorder.cli.molecule_table import summary_text
from waterorder.cli.options import Output, Threads, reads_trajectory
from waterorder.core.runtime import configure, progress


@reads_trajectory
def classify(
    trajectory: Annotated[Path, Argument(metavar="TRAJ", help="Thermal frames of liquid water, compressed or not.")],
    output: Output,
    potential: Annotated[
        str | None,
        Option(
            metavar="NAME", help="Whose quench to predict, as tip4p2005.  [default: the model that made the frames]"
        ),
    ] = None,
    model: Annotated[
        Path | None,
        Option(metavar="FILE", help="results/order_parameter/model.nc of your own run.  [default: a shipped model]"),
    ] = None,
    threads: Threads = None,
    **reading: Any,
) -> None:
    """Give each molecule its probability p_ld of being low-density, without a quench.

    The output is .nc, .csv or .extxyz. Its column `domain` marks molecules unlike those that the model learned from.
    """
    configure(threads=1)  # each core takes whole frames
    os.environ["JAX_PLATFORMS"] = "cpu"  # and its own process, which would otherwise claim a GPU
    summary = waterorder.predict(
        trajectory, model, potential=potential, output=output, threads=threads, progress=progress, **reading
    )
    del summary.attrs["warnings"]  # they have been logged
    echo(summary_text(summary))
