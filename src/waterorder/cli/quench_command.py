"""`waterorder quench`."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import waterorder
from waterorder.cli import options
from waterorder.core import runtime


@options.reads_trajectory
def quench(
    trajectory: Annotated[Path, Argument(metavar="TRAJ", help="The frames, in any format that we read.")],
    output: options.Output,
    potential: Annotated[
        str | None,
        Option(
            help="A built-in model such as tip4p2005, a deep model, a force field (.top, .prmtop, .xml) or an ASE "
            "calculator (.yaml).  [default: the model that made the frames]"
        ),
    ] = None,
    method: Annotated[Literal["lbfgs", "cg", "steepest"], Option(help="The minimiser.")] = "lbfgs",
    tolerance: Annotated[float, Option(help="The largest force left on an atom, in meV/Å.")] = 5.0,
    max_evaluations: Annotated[
        int | None, Option(min=1, max=10**9, help="Force calls per attempt.  [default: by method]")
    ] = None,
    solute: Annotated[Literal["free", "frozen"], Option(help="Whether atoms other than water move.")] = "free",
    precision: options.Precision = "single",
    threads: options.Threads = None,
    **reading: Any,
) -> None:
    """Relax each frame to its inherent structure, and write them to .nc or .extxyz."""
    given = {name: value for name, value in locals().items() if name not in ("trajectory", "threads", "reading")}
    threads = runtime.configure(threads)
    minima = waterorder.quench(trajectory, **given, **reading, threads=threads, progress=runtime.progress)
    print(
        f"Quenched with {minima.attrs['model']}.\n"
        f"{int(minima['converged'].sum())} of {minima.sizes['frame']} frames converged, "
        f"in {float(minima['evaluations'].mean()):.0f} force calls on average.",
        file=sys.stderr,
    )
