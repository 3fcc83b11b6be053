"""`waterorder classify`"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

import waterorder
from waterorder.cli.molecule_options import Network, one_core_each
from waterorder.cli.molecule_table import summary_text
from waterorder.cli.options import Output, Threads, reads_trajectory
from waterorder.core.runtime import progress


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
    model: Network = None,
    threads: Threads = None,
    **reading: Any,
) -> None:
    """Give each molecule its probability p_ld of being low-density, without a quench.

    The output is .nc, .csv, .extxyz or .pdb. Its column `domain` marks molecules unlike those that were learned from.
    """
    one_core_each()
    summary = waterorder.predict(
        trajectory, model, potential=potential, output=output, threads=threads, progress=progress, **reading
    )
    echo(summary_text(summary))
