"""`waterorder describe`"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

import waterorder
from waterorder.cli.molecule_options import Inherent, OwnPotential, Partners, Plot, one_core_each
from waterorder.cli.molecule_table import summary_text
from waterorder.cli.options import Output, Threads, reads_trajectory
from waterorder.core.runtime import progress

_HEADLINES = (
    *("q", "sk", "lsi", "d5", "zeta", "psi", "ntc", "n_donated", "n_accepted", "ring_5", "ring_6", "ring_7"),
    *("voro_volume", "voro_eta", "q4bar_k12", "q6bar_k12"),
)


@reads_trajectory
def describe(
    trajectories: Annotated[
        list[Path], Argument(metavar="TRAJ...", help="A trajectory or one structure, or several to compare.")
    ],
    output: Output,
    descriptors: Annotated[
        str | None,
        Option(metavar="q,lsi,...", help="Which to compute.  Also v4, ld and p_ld.  [default: all but those]"),
    ] = None,
    plot: Plot = None,
    histograms: Annotated[Path | None, Option(metavar="FILE.csv", help="Write the distributions as data.")] = None,
    partners: Partners = False,
    potential: OwnPotential = None,
    inherent: Inherent = None,
    threads: Threads = None,
    **reading: Any,
) -> None:
    """Find the water in a trajectory and describe each molecule's local order.

    The output is .nc or .csv, or .extxyz or .pdb for viewers such as OVITO and VMD. A summary is printed.
    """
    given = {name: value for name, value in locals().items() if name not in ("trajectories", "reading")}
    one_core_each()
    summary = waterorder.describe(
        trajectories if trajectories[1:] else trajectories[0], **given, **reading, progress=progress
    )
    echo(summary_text(summary, None if descriptors else _HEADLINES))
    if not descriptors:
        echo("\nThe output holds every descriptor. Name some with --descriptors to list them here.")
