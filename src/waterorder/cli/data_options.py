"""Options of the commands that read labelled frames."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from waterorder.cli import options

Data = Annotated[
    list[Path],
    Argument(metavar="DATA...", help="DeePMD folders, extxyz, n2p2 or CP2K files, with energies and forces."),
]
BadFrames = Annotated[
    Literal["stop", "drop", "keep-outliers", "keep"],
    Option(help="What to do about NaNs, overlaps, outliers and wrong units."),
]
Threads = Annotated[int, Option(min=1, help="How many cores to use. Only frames of many atoms gain from more.")]

reads_labelled = options.taking(
    types=options.Types,
    cell=options.Cell,
    length_unit=options.LengthUnit,
    energy_unit=Annotated[
        str | None, Option(metavar="ev|hartree|rydberg|kcal/mol|kj/mol", help="The file's unit, if not the usual one.")
    ],
    force_unit=Annotated[
        str | None, Option(metavar="ENERGY/LENGTH", help="Such as hartree/bohr, if it is not the ratio of those two.")
    ],
    key_prefix=Annotated[str | None, Option(help="What precedes energy and forces in an extxyz file, such as REF_.")],
    format=Annotated[str | None, Option("--format", help="Read with this format of dpdata, such as qe/pw/scf.")],
)
