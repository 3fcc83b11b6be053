"""What the commands that compute values per molecule share."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from waterorder.core.runtime import configure

Parts = Annotated[list[Path], Argument(metavar="TRAJ...", help="A trajectory, or the parts of one run.")]
Plot = Annotated[Path | None, Option(metavar="FILE", help="Draw the results (.png, .pdf, .svg).")]
Reach = Annotated[float | None, Option(help="The longest distance, in Å.  [default: 10, or half the cell if less]")]
Partners = Annotated[
    bool, Option("--partners", help="Count ions and a solute's N, O and F as neighbours and hydrogen-bond partners.")
]
OwnPotential = Annotated[
    str | None,
    Option("--potential", metavar="NAME", help="For v4, ld and p_ld.  [default: the model that made the frames]"),
]
Inherent = Annotated[
    Path | None, Option(metavar="FILE", help="The minima of the frames, for ld.  [default: they are quenched anew]")
]
Network = Annotated[
    Path | None,
    Option("--model", metavar="FILE", help="results/order_parameter/model.nc of your own run.  [default: shipped]"),
]


def one_core_each() -> None:
    """Each core takes whole frames, in a process of its own that must not claim a GPU."""
    configure(threads=1)
    os.environ["JAX_PLATFORMS"] = "cpu"
