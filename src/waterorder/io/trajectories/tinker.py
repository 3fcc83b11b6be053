"""Tinker's xyz and arc files."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from waterorder.io.trajectories.snapshot import Atoms, Record, Snapshot, cell_from_parameters
from waterorder.io.trajectories.text import Truncated, next_filled, opened, table, take


def records(path: Path) -> Iterator[Record]:
    with opened(path) as stream:
        while header := next_filled(stream):
            (line,) = take(stream, 1)
            boxed = not line.lstrip().startswith("1 ")
            rows = take(stream if boxed else chain([line], stream), int(header.split()[0]))
            if not rows or (not rows[-1].endswith("\n") and len(rows[-1].split()) < 6):  # the type follows z
                raise Truncated
            yield Record(partial(_parse, line if boxed else "", rows))


def _parse(box: str, rows: list[str]) -> Snapshot:
    found, numbers = table(rows, {"names": (str, [1]), "xyz": (float, [2, 3, 4])}), np.array(box.split(), float)
    return Snapshot(
        found["xyz"], cell_from_parameters(numbers[:3], numbers[3:]) if box else None, Atoms(found["names"])
    )
