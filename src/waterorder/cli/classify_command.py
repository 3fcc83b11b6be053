"""`waterorder classify`"""

import os
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

from waterorder.cli.options import Output, Threads, reads_trajectory
from waterorder.core.runtime import available_cores, configure


@reads_trajectory
def classify(
    trajectory: Annotated[Path, Argument(metavar="TRAJ", help="Thermal frames of liquid water, compressed or not.")],
    output: Output,
    model: Annotated[
        Path | None,
        Option(metavar="FILE", help="results/order_parameter/model.nc of your own run.  [default: the shipped model]"),
    ] = None,
    threads: Threads = None,
    **reading: Any,
) -> None:
    """Give each molecule its probability p_ld of being low-density, without a quench.

    The output is .nc, .csv or .extxyz. Its column `domain` marks molecules unlike those that the model learned from.
    """
    configure(threads=1)  # each core takes whole frames
    os.environ["JAX_PLATFORMS"] = "cpu"  # and its own process, which would otherwise claim a GPU
    from waterorder.api.predict import predict_to_file

    summary, warnings = predict_to_file(trajectory, output, model, threads or available_cores(), **reading)
    echo(summary)
    for warning in warnings:
        echo(f"Warning: {warning}", err=True)
