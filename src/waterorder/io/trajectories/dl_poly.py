"""DL_POLY's HISTORY, CONFIG and REVCON. MDAnalysis drops their times and their cell's orientation."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from waterorder.io.trajectories.snapshot import ISOLATED, Atoms, Record, Snapshot
from waterorder.io.trajectories.text import Truncated, checked_count, opened, require_whole, table, take

_PS = 1000.0  # fs
_XYZ = {"xyz": (float, [0, 1, 2])}


def history_records(path: Path) -> Iterator[Record]:
    with opened(path) as stream:
        for line in stream:
            if not line.endswith("\n") and line.strip():
                raise Truncated
            if line.startswith("timestep"):  # all else is the heading of the file, or of one that was appended
                _, step, count, level, boundary, timestep, *time = line.split()
                (following,) = take(stream, 1)
                rest, boxed = chain([following], stream), _is_vector(following)
                box, rows = take(rest, 3 * boxed), take(rest, checked_count(int(count)) * (2 + int(level)))
                require_whole(rows[1 + int(level) :: 2 + int(level)])
                scalars = {"time": round(_PS * (float(time[0]) if time else int(step) * float(timestep)), 6)}
                yield Record(partial(_parse, box, rows, int(level), int(boundary), scalars), int(step))


def config_records(path: Path) -> Iterator[Record]:
    with opened(path) as stream:
        level, boundary, *more = take(stream, 2)[1].split()
        rows = [line for line in stream if not line.isspace()]
    size, boxed = 2 + int(level), 3 * _is_vector(rows[0])
    count, rest = divmod(len(rows) - boxed, size)
    if rest or (
        len(more) != 2 and more and more[0].isdecimal() and count < int(more[0])
    ):  # of two, the first is a step
        raise Truncated
    require_whole(rows[boxed + size - 1 :: size])
    yield Record(partial(_parse, rows[:boxed], rows[boxed:], int(level), int(boundary), {}))


def _is_vector(line: str) -> bool:
    return not line.lstrip()[:1].isalpha()


def _parse(box: list[str], rows: list[str], level: int, boundary: int, scalars: dict[str, float]) -> Snapshot:
    """Each atom has a line with its name, then one with its position and, by `level`, its velocity and its force.

    Only a HISTORY, which has `scalars`, gives masses and charges.
    """
    heads = rows[:: 2 + level]
    columns = {"names": (str, [0]), "ids": (int, [1]), "masses": (float, [2]), "charges": (float, [3])}
    found = table(heads, dict(list(columns.items())[: min(len(heads[0].split()), 4 if scalars else 2)]))
    order = np.argsort(found["ids"], kind="stable") if "ids" in found else slice(None)
    found = {name: values[order] for name, values in found.items()}
    atoms = Atoms(found["names"], masses=found.get("masses"), charges=found.get("charges"))
    snapshot = Snapshot(table(rows[1 :: 2 + level], _XYZ)["xyz"][order], atoms=atoms, scalars=scalars)
    snapshot.velocities = table(rows[2 :: 2 + level], _XYZ)["xyz"][order] / _PS if level else None
    if boundary in (1, 2, 3, 6):  # for the other shapes the vectors are no lattice
        snapshot.cell, snapshot.periodic = table(box, _XYZ)["xyz"], (True, True, boundary != 6)
    elif not boundary:
        snapshot.periodic = ISOLATED
    return snapshot
