"""PDB files with any number of frames, closed by ENDMDL or, as CP2K, i-PI and VMD write them, by END alone."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from waterorder.core.units import HARTREE
from waterorder.io.trajectories.gromacs import title_scalars
from waterorder.io.trajectories.snapshot import Atoms, Record, Snapshot, cell_from_parameters
from waterorder.io.trajectories.text import Truncated, fixed_columns, fixed_vectors, opened
from waterorder.io.trajectories.xyz import ipi_position_unit, ipi_unit

_STEP = re.compile(r"\bStep:?\s+(\d+)")
_CP2K = re.compile(r"Step \d+, time = *([-\d.]+), E = *([-\d.]+)")


def records(path: Path) -> Iterator[Record]:
    rows: list[str] = []
    crystal = title = ""
    needs_end, size = False, 0
    with opened(path) as stream:
        for line in stream:
            if line.startswith(("ATOM", "HETATM")):
                rows.append(line)
                continue
            if rows and line.startswith(("END", "MODEL")):
                yield _record(title, crystal, rows)
                size, rows, title, needs_end = len(rows), [], "", True
            if line.startswith("CRYST1"):
                crystal = line  # it holds until the next one
            elif line.startswith("TITLE") or (line.startswith("REMARK") and _STEP.search(line)):
                title += line
            needs_end |= line.startswith("MODEL")
    if rows:  # a last frame without END is whole if it is as long as the one before
        cut = not rows[-1].endswith("\n") and len(rows[-1]) < min(len(row.rstrip()) for row in rows[-4:-1] or rows)
        if cut or (needs_end and len(rows) != size):
            raise Truncated
        yield _record(title, crystal, rows)
    elif title and needs_end:
        raise Truncated


def _record(title: str, crystal: str, rows: list[str]) -> Record:
    step = _STEP.search(title)
    return Record(partial(_parse, title, crystal, rows), int(step[1]) if step else None)


def _parse(title: str, crystal: str, rows: list[str]) -> Snapshot:
    unit = ipi_position_unit(title, 1.0)
    atoms = Atoms(fixed_columns(rows, 12, 4), fixed_columns(rows, 76, 2), residues=fixed_columns(rows, 17, 4))
    snapshot = Snapshot(fixed_vectors(rows, 30, 8) * unit, atoms=atoms, scalars=title_scalars(title), length_unit=unit)
    if cp2k := _CP2K.search(title):
        snapshot.scalars |= {"time": float(cp2k[1]), "energy": float(cp2k[2]) * HARTREE}
    if crystal:
        numbers = np.array(crystal[6:].split()[:6], float)
        if len(numbers) < 6:
            raise ValueError(f"the line {crystal.strip()!r} does not hold three lengths and three angles")
        snapshot.cell = cell_from_parameters(numbers[:3] * ipi_unit(title, "cell", 1.0), numbers[3:])
    return snapshot
