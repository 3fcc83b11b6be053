"""`waterorder correlate`"""

from typing import Annotated, Any

from typer import Option, echo

import waterorder
from waterorder.cli import molecule_options as shared
from waterorder.cli.molecule_table import curves_text
from waterorder.cli.options import Output, Threads, reads_trajectory
from waterorder.core.runtime import progress


@reads_trajectory
def correlate(
    trajectories: shared.Parts,
    output: Output,
    of: Annotated[str, Option(metavar="lsi,ld,hbond", help="Descriptors, v4, ld, p_ld or hbond.")] = "lsi",
    width: Annotated[float, Option(help="Of a bin of distance, in Å.")] = 0.1,
    reach: shared.Reach = None,
    frame_spacing: Annotated[
        float | None, Option(metavar="FS", help="The time between the file's frames.  [default: from the file]")
    ] = None,
    plot: shared.Plot = None,
    potential: shared.OwnPotential = None,
    model: shared.Network = None,
    inherent: shared.Inherent = None,
    threads: Threads = None,
    **reading: Any,
) -> None:
    """Correlate values per molecule in space and in time, and measure the lifetime of hydrogen bonds.

    The output is .nc or .csv, with errors. For ld it also holds the two kinds' partial g(r) and cluster sizes.
    """
    given = {name: value for name, value in locals().items() if name not in ("trajectories", "reading")}
    shared.one_core_each()
    echo(curves_text(waterorder.correlate(trajectories, **given, **reading, progress=progress)))
