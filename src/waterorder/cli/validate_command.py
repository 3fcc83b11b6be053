"""`waterorder validate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

import waterorder
from waterorder.cli import options
from waterorder.core import limits, runtime


def validate(
    potential: Annotated[str, Argument(metavar="P", help="The potential to judge, named as for `simulate`.")],
    output: Annotated[Path, Option("--output", "-o", help="The report, an .html file.")],
    reference: Annotated[
        str | None, Option(metavar="P", help="The potential that it should reproduce.  [default: experiment]")
    ] = None,
    duration: Annotated[float, Option(help="Of each run of the liquid, in ps. Ice runs a fifth as long.")] = 100.0,
    molecules: Annotated[int, Option(min=32, max=limits.BOX_MOLECULES, help="Of the liquid.")] = 64,
    temperature: Annotated[float, Option(help="Of the run at constant volume, in K.")] = 300.0,
    density: Annotated[float, Option(help="Of the run at constant volume, in g/cm³.")] = 0.997,
    temperatures: Annotated[str, Option(help="Of the runs at 1 bar, in K; `none` for none.")] = "275,300,350",
    ice: Annotated[bool, Option(help="Whether to run ice Ih at 273 K and 1 bar.")] = True,
    timestep: Annotated[float | None, Option(help="In fs.  [default: the longest that is safe]")] = None,
    beads: Annotated[int, Option(min=1, help="Of the path integrals. 1 keeps the nuclei classical.")] = 1,
    experiment_rdf: Annotated[Path | None, Option(help="A table of a measured g(r) to compare with.")] = None,
    seed: options.Seed = 0,
    precision: options.Precision = "single",
    threads: options.Threads = None,
) -> None:
    """Simulate a potential, and write one page that says whether to trust it."""
    given = dict(locals())
    try:
        given["temperatures"] = [] if temperatures == "none" else [float(part) for part in temperatures.split(",")]
    except ValueError:
        raise BadParameter("give numbers apart by commas, or `none`", param_hint="--temperatures") from None
    runtime.configure(threads)
    print(waterorder.validate(**given, progress=runtime.progress).attrs["summary"], f"See {output}.", sep="\n")
