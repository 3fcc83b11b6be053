"""Options that several commands share."""

from collections.abc import Callable
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from typer import Option

Output = Annotated[Path, Option("--output", "-o", help="The file to write. Its extension sets the format.")]
Threads = Annotated[int | None, Option(min=1, help="How many cores to use.  [default: all]")]
Seed = Annotated[int, Option(min=0, help="The seed of all random choices.")]
PotentialName = Annotated[
    str,
    Option(
        "--potential",
        help="A built-in model such as ttm3f or tip4p2005, a deep model, a force field (.top, .prmtop, .xml) "
        "or an ASE calculator (.yaml).",
    ),
]
Precision = Annotated[Literal["single", "double"], Option(help="Of the potential's inner kernels.")]

Topology = Annotated[Path | None, Option(help="A file that names the atoms, for formats that do not (xtc, trr, dcd).")]
Types = Annotated[str | None, Option(metavar="1=O,2=H", help="The element of each atom type.")]
Cell = Annotated[
    str | None, Option(metavar="a,b,c[,α,β,γ]|FILE", help="The cell, if the file has none; `none` for a cluster.")
]
Frames = Annotated[
    str | None, Option("--frames", metavar="START:STOP:STEP", help="Which frames to read, counted from 0.")
]
LengthUnit = Annotated[str | None, Option(metavar="angstrom|bohr|nm|pm", help="The file's unit, if not the usual one.")]

Command = TypeVar("Command", bound=Callable[..., None])


def taking(**shared: Any) -> Callable[[Command], Command]:
    """Give a command more options, by name and annotation. They default to None and arrive in its `**keywords`."""

    def extended(command: Command) -> Command:
        own = [each for each in signature(command).parameters.values() if each.kind != each.VAR_KEYWORD]
        more = [Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=shared[name]) for name in shared]
        command.__signature__ = Signature(own + more)  # type: ignore[attr-defined]
        return command

    return extended


reads_trajectory = taking(topology=Topology, types=Types, cell=Cell, select=Frames, length_unit=LengthUnit)
