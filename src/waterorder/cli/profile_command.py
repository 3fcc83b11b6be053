"""`waterorder profile`"""

from typing import Annotated, Any, Literal

from typer import Option, echo

import waterorder
from waterorder.cli import molecule_options as shared
from waterorder.cli.molecule_table import curves_text
from waterorder.cli.options import Output, Threads, reads_trajectory
from waterorder.core.runtime import progress


@reads_trajectory
def profile(
    trajectories: shared.Parts,
    output: Output,
    of: Annotated[str, Option(metavar="q,lsi,...", help="Descriptors, v4, ld, p_ld or density.")] = "density",
    along: Annotated[Literal["x", "y", "z"] | None, Option(help="Slice the cell along this axis.")] = None,
    around: Annotated[
        str | None, Option(metavar="NA,CL", help="Go by the distance from these atoms: names, elements or residues.")
    ] = None,
    width: Annotated[float | None, Option(help="Of a bin, in Å.  [default: 0.5 along, 0.1 around]")] = None,
    reach: shared.Reach = None,
    centre: Annotated[bool, Option("--centre", help="Keep the water in the middle, as for a drifting slab.")] = False,
    plot: shared.Plot = None,
    partners: shared.Partners = False,
    potential: shared.OwnPotential = None,
    model: shared.Network = None,
    inherent: shared.Inherent = None,
    threads: Threads = None,
    **reading: Any,
) -> None:
    """Average values per molecule along an axis, or against the distance from ions or a solute.

    The output is .nc or .csv, with errors. Around atoms it also holds their g(r) and coordination numbers.
    """
    given = {name: value for name, value in locals().items() if name not in ("trajectories", "reading")}
    shared.one_core_each()
    echo(curves_text(waterorder.profile(trajectories, **given, **reading, progress=progress)))
