"""The blocks of GROMOS (trc, cnf) and of GROMACS's g96. ASE reads one frame of the second, and MDAnalysis the first."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from waterorder.io.trajectories.gromacs import NM, PS, box_cell
from waterorder.io.trajectories.snapshot import ISOLATED, Atoms, Record, Snapshot, cell_from_parameters
from waterorder.io.trajectories.text import Truncated, fixed_columns, opened, table

_Blocks = dict[str, list[str]]
_NAMES = 24  # columns before the numbers, in a block that is not reduced


def records(path: Path) -> Iterator[Record]:
    """A frame ends where one of its blocks comes again."""
    frame: _Blocks = {}
    known: set[str] = set()
    with opened(path) as stream:
        lines = (line for line in stream if not line.startswith("#") and not line.isspace())
        for heading in lines:
            name, rows = heading.strip(), []
            if name in frame or (name != "TITLE" and not heading.endswith("\n") and known and known <= frame.keys()):
                yield from _record(frame)
                known, frame = frame.keys() & {"BOX", "GENBOX", "POSITION", "POSITIONRED"}, {}
            for line in lines:
                if line.startswith("END"):
                    break
                rows.append(line)
            else:
                raise Truncated
            frame[name] = rows
    if not known <= frame.keys():
        raise Truncated
    yield from _record(frame)


def _record(frame: _Blocks) -> Iterator[Record]:
    if frame.keys() & {"POSITION", "POSITIONRED"}:
        yield Record(partial(_parse, frame), int(frame["TIMESTEP"][0].split()[0]) if "TIMESTEP" in frame else None)


def _parse(frame: _Blocks) -> Snapshot:
    def vectors(name: str) -> np.ndarray:
        rows = [row[_NAMES:] for row in frame[name]] if name in frame else frame[f"{name}RED"]
        return table(rows, {name: (float, [0, 1, 2])})[name] * NM

    def numbers(name: str) -> np.ndarray:
        return np.array("".join(frame[name]).split(), float)

    snapshot = Snapshot(vectors("POSITION"), length_unit=NM)
    if named := frame.get("POSITION"):
        snapshot.atoms = Atoms(fixed_columns(named, 12, 5), residues=fixed_columns(named, 6, 5))
    if frame.keys() & {"VELOCITY", "VELOCITYRED"}:
        snapshot.velocities = vectors("VELOCITY") / PS
    if "TIMESTEP" in frame:
        snapshot.scalars["time"] = round(float(numbers("TIMESTEP")[1]) * PS, 6)
    if "BOX" in frame:
        snapshot.cell = box_cell("".join(frame["BOX"]))
    elif "GENBOX" in frame:  # a kind, lengths, angles and Euler angles
        if (box := numbers("GENBOX"))[0] == 0:
            snapshot.periodic = ISOLATED
        elif box[0] > 0 and not box[7:10].any():  # we do not build a truncated octahedron or a turned cell
            snapshot.cell = cell_from_parameters(box[1:4] * NM, box[4:7])
    return snapshot
