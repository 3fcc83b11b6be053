"""VASP's XDATCAR, with a fixed or a changing cell, POSCAR and CONTCAR, and through ASE its OUTCAR and vasprun.xml."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from waterorder.io.trajectories.libraries import ase_file_records
from waterorder.io.trajectories.snapshot import Atoms, Record, Snapshot
from waterorder.io.trajectories.text import Truncated, next_filled, opened, table, take, take_rows


class _Header(NamedTuple):
    cell: np.ndarray
    scale: np.ndarray
    names: np.ndarray
    counts: list[int]


def records(path: Path) -> Iterator[Record]:
    """Each frame starts with a line such as "Direct configuration= 1". If the cell changes, a header precedes it."""
    header = None
    with opened(path) as stream:
        for mode in stream:
            following = next_filled(stream)
            if not following and mode.isspace():
                return
            if not following.endswith("\n"):
                raise Truncated
            first = header is None
            if header is None or len(_numbers(following)) == 1:  # then `mode` was a title
                header = _header(following, stream)
                mode, following = take(stream, 2)
                if mode.lstrip().startswith(("S", "s")):  # selective dynamics
                    mode, following = following, *take(stream, 1)
            rows = take_rows(chain([following], stream), sum(header.counts))
            yield Record(partial(_parse, header, bool(re.match(r"\s*(?!Konfig)[CcKk]", mode)), rows))
            if first and "=" not in mode and "XDATCAR" not in path.name.upper():
                return  # a CONTCAR goes on with velocities


def output_records(path: Path, kind: str) -> Iterator[Record]:
    """ASE gives neither the times nor a sign that the file was cut."""
    with path.open("rb") as stream:
        start = stream.read(2**22).decode(errors="replace")
        stream.seek(max(path.stat().st_size - 2**14, 0))
        finished = re.search(rb"General timing|</modeling>", stream.read())
    tags = dict(re.findall(r"""\b(IBRION|POTIM|ML_LMLFF)(?: *=|">) *([\w.+-]+)""", start))
    # With a learned force field, ASE sees only the steps that were computed from first principles.
    timestep = float(tags.get("POTIM", 0)) if tags.get("IBRION") == "0" and "T" not in tags.get("ML_LMLFF", "") else 0

    def timed(record: Record, index: int) -> Snapshot:
        snapshot = record.load()
        snapshot.scalars |= {"time": index * timestep} if timestep else {}
        return snapshot

    try:
        for index, record in enumerate(ase_file_records(path, kind)):
            yield Record(partial(timed, record, index))
    except ValueError:
        if finished:
            raise
    if not finished:
        raise Truncated


def _numbers(line: str) -> list[str]:
    return re.split(r"[!#]", line)[0].split()


def _header(scale_line: str, stream: Iterator[str]) -> _Header:
    *vectors, species = lines = take(stream, 4)
    named = not "".join(_numbers(species)).isdecimal()  # VASP 4 names no elements
    if named:
        lines += take(stream, 1)
    if not lines[-1].endswith("\n"):
        raise Truncated
    counts = [int(count) for count in _numbers(lines[-1])]
    names = [re.split(r"[_/]", name)[0] for name in _numbers(species)] if named else range(1, len(counts) + 1)
    cell = np.array([_numbers(vector)[:3] for vector in vectors], float)
    scale = np.array(_numbers(scale_line), float)
    if scale[0] < 0:  # the volume
        scale = np.cbrt(-scale / abs(np.linalg.det(cell)))
    return _Header(cell * scale, scale, np.array(names, str), counts)


def _parse(header: _Header, cartesian: bool, rows: list[str]) -> Snapshot:
    numbers = table(rows, {"xyz": (float, [0, 1, 2])})["xyz"]
    positions = numbers * header.scale if cartesian else numbers @ header.cell
    return Snapshot(positions, header.cell, Atoms(np.repeat(header.names, header.counts)), scaled=not cartesian)
