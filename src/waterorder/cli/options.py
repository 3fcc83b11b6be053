"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Output = Annotated[Path, Option("--output", "-o", help="The file to write. Its extension sets the format.")]
Threads = Annotated[int | None, Option(min=1, help="How many cores to use.  [default: all]")]
Seed = Annotated[int, Option(min=0, help="The seed of all random choices.")]
PotentialName = Annotated[str, Option("--potential", help="ttm3f or qtip4pf.")]

Topology = Annotated[Path | None, Option(help="A file that names the atoms, for formats that do not (xtc, trr, dcd).")]
Types = Annotated[str | None, Option(metavar="1=O,2=H", help="The element of each atom type.")]
Cell = Annotated[str | None, Option(metavar="a,b,c[,α,β,γ]|FILE", help="The cell, for files that have none.")]
Frames = Annotated[str | None, Option(metavar="START:STOP:STEP", help="Which frames to read, counted from 0.")]
LengthUnit = Annotated[str | None, Option(metavar="angstrom|bohr|nm|pm", help="The file's unit, if not the usual one.")]
