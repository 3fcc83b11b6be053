"""`waterorder classify`"""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from waterorder.cli.options import Cell, Frames, LengthUnit, Output, Threads, Topology, Types
from waterorder.runtime import available_cores, configure


def classify(
    trajectory: Annotated[Path, Argument(metavar="TRAJ", help="Thermal frames of liquid water, compressed or not.")],
    output: Output,
    model: Annotated[
        Path | None,
        Option(metavar="FILE", help="results/order_parameter/model.nc of your own run.  [default: the shipped model]"),
    ] = None,
    topology: Topology = None,
    types: Types = None,
    cell: Cell = None,
    frames: Frames = None,
    length_unit: LengthUnit = None,
    threads: Threads = None,
) -> None:
    """Give each molecule its probability p_ld of being low-density, without a quench.

    The output is .nc, .csv or .extxyz. Its column `domain` marks molecules unlike those that the model learned from.
    """
    configure(threads=1)  # each core takes whole frames
    os.environ["JAX_PLATFORMS"] = "cpu"  # and its own process, which would otherwise claim a GPU
    from waterorder.predicting import predict_to_file

    options = {"topology": topology, "types": types, "cell": cell, "frames": frames, "length_unit": length_unit}
    summary, warnings = predict_to_file(trajectory, output, model, threads or available_cores(), **options)
    echo(summary)
    for warning in warnings:
        echo(f"Warning: {warning}", err=True)
