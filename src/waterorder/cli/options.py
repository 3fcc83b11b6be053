"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from waterorder.errors import InputError

Output = Annotated[Path, Option("--output", "-o", help="The file to write. Its extension sets the format.")]
Threads = Annotated[int | None, Option(min=1, help="How many cores to use.  [default: all]")]
Seed = Annotated[int, Option(min=0, help="The seed of all random choices.")]
PotentialName = Annotated[str, Option("--potential", help="ttm3f, qtip4pf or the path of a .dp model.")]
Precision = Annotated[Literal["single", "double"], Option(help="Of the potential's inner kernels.")]

Topology = Annotated[Path | None, Option(help="A file that names the atoms, for formats that do not (xtc, trr, dcd).")]
Types = Annotated[str | None, Option(metavar="1=O,2=H", help="The element of each atom type.")]
Cell = Annotated[
    str | None, Option(metavar="a,b,c[,α,β,γ]|FILE", help="The cell, if the file has none; `none` for a cluster.")
]
Frames = Annotated[str | None, Option(metavar="START:STOP:STEP", help="Which frames to read, counted from 0.")]
LengthUnit = Annotated[str | None, Option(metavar="angstrom|bohr|nm|pm", help="The file's unit, if not the usual one.")]


def protect(output: Path, *inputs: Path | None) -> None:
    """Refuse an output that would replace one of the inputs."""
    if output.exists() and any(path is not None and path.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"The output {output} would replace an input. Give it another name.")


def require_range(option: str, value: float, low: float, high: float) -> None:
    """Refuse a number outside (low, high], NaN included."""
    if not low < value <= high:
        raise InputError(f"{option} must be above {low:g} and at most {high:g}, not {value:g}.")
