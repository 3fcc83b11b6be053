"""`waterorder simulate`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

import waterorder
from waterorder.cli import options
from waterorder.core import limits, runtime


@options.reads_trajectory
def simulate(
    potential: options.PotentialName,
    temperature: Annotated[float, Option(help="In K, of the first velocities and of the thermostat.")],
    steps: Annotated[int, Option(min=1, help="How many time steps to take.")],
    output: options.Output,
    molecules: Annotated[int | None, Option(min=1, max=limits.BOX_MOLECULES, help="Start from a new box.")] = None,
    start: Annotated[Path | None, Option(help="Start from the last selected frame of this file.")] = None,
    ice: Annotated[bool, Option("--ice", help="Make the new box proton-disordered ice Ih.")] = False,
    ensemble: Annotated[
        Literal["nvt", "nve", "npt"], Option(help="nvt uses a Nosé-Hoover chain; npt adds a Monte Carlo barostat.")
    ] = "nvt",
    density: Annotated[
        float | None, Option(help="Of a new box, in g/cm³.  [default: 1.0; ice 0.917; D2O 11% more]")
    ] = None,
    pressure: Annotated[float | None, Option(help="For npt, in bar.  [default: 1.0]")] = None,
    barostat: Annotated[
        Literal["isotropic", "per-axis"] | None,
        Option(help="How npt changes the cell. A crystal needs per-axis.  [default: isotropic; per-axis with --ice]"),
    ] = None,
    every: Annotated[int, Option(min=1, help="Steps between frames. The last step is always written.")] = 50,
    timestep: Annotated[
        float | None, Option(help="In fs, between calls of the full potential.  [default: 0.5; 2 for rigid water]")
    ] = None,
    beads: Annotated[int, Option(help="Of each atom's ring polymer, for quantum nuclei. Water wants 32.")] = 1,
    contraction: Annotated[
        int | None, Option(help="The beads on which the full potential is called.  [default: as few as are safe]")
    ] = None,
    heavy: Annotated[bool, Option("--heavy", help="Make the water D2O.")] = False,
    thermostat_time: Annotated[float, Option(help="The thermostat's relaxation time, in fs.")] = 100.0,
    keep_velocities: Annotated[bool, Option("--keep-velocities", help="Use those of --start.")] = False,
    solute: Annotated[Literal["free", "frozen"], Option(help="Whether atoms other than water move.")] = "free",
    seed: options.Seed = 0,
    precision: options.Precision = "single",
    threads: options.Threads = None,
    **reading: Any,
) -> None:
    """Run molecular dynamics of water, and write frames to .nc or .extxyz.

    Repeat the command to go on after an interruption, or with more --steps to extend the run.
    """
    given = {name: value for name, value in locals().items() if name not in ("threads", "reading")}
    runtime.configure(threads)
    waterorder.simulate(**given, **reading, progress=runtime.progress)
