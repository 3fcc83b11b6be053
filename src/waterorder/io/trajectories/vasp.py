"""VASP's XDATCAR, with a fixed or a changing cell, and POSCAR or CONTCAR."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from waterorder.io.trajectories.snapshot import Atoms, Record, Snapshot
from waterorder.io.trajectories.text import Truncated, next_filled, opened, table, take, take_rows


class _Header(NamedTuple):
    cell: np.ndarray
    scale: np.ndarray
    atoms: Atoms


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
            rows = take_rows(chain([following], stream), len(header.atoms.labels))
            yield Record(partial(_parse, header, bool(re.match(r"\s*(?!Konfig)[CcKk]", mode)), rows))
            if first and "=" not in mode and "XDATCAR" not in path.name.upper():
                return  # a CONTCAR goes on with velocities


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
    return _Header(cell * scale, scale, Atoms(np.repeat(np.array(names, str), counts)))


def _parse(header: _Header, cartesian: bool, rows: list[str]) -> Snapshot:
    numbers = table(rows, {"xyz": (float, [0, 1, 2])})["xyz"]
    positions = numbers * header.scale if cartesian else numbers @ header.cell
    return Snapshot(positions, header.cell, header.atoms, scaled=not cartesian)
