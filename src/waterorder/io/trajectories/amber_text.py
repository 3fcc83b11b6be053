"""Amber's text files: restarts (rst7, inpcrd) and trajectories (mdcrd). MDAnalysis drops a restart's cell."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np

from waterorder.io.trajectories.snapshot import Record, Snapshot, cell_from_parameters
from waterorder.io.trajectories.text import Truncated, checked_count, opened, take

_VELOCITY = 20.455e-3  # Å/fs


def restart_records(path: Path) -> Iterator[Record]:
    """The coordinates are followed by the velocities and by the cell, each of which may be missing."""
    with opened(path) as stream:
        count, *time = take(stream, 2)[1].split()
        size, numbers = 3 * checked_count(int(count)), _numbers(list(stream), 12)
    moving = len(numbers) >= 2 * size and len(numbers) != size + 6
    if len(box := numbers[size * (1 + moving) :]) not in (0, 3, 6) or len(numbers) < size:
        raise Truncated
    snapshot = Snapshot(
        numbers[:size].reshape(-1, 3), _cell(box), scalars={"time": 1000 * float(time[0])} if time else {}
    )
    snapshot.velocities = numbers[size : 2 * size].reshape(-1, 3) * _VELOCITY if moving else None
    yield Record(lambda: snapshot)


def trajectory_records(path: Path, atoms: int) -> Iterator[Record]:
    """Ten numbers make a line, and a line with the cell may follow each frame. A topology tells a frame's length."""
    length = -(-3 * atoms // 10)
    with opened(path) as stream:
        lines = (
            line
            for line in islice(stream, 1, None)
            if not line.isspace() and not line.startswith(("REMD", "HREMD", "RXSGLD"))
        )
        start = list(islice(lines, length + 1))
        boxed = len(start) > length and len(start[-1].rstrip()) in (24, 48)
        rest = chain(start, lines)
        while rows := list(islice(rest, length + boxed)):
            if len(rows) < length + boxed or (
                not rows[-1].endswith("\n") and len(rows[-1]) < len(start[length + boxed - 1].rstrip())
            ):
                raise Truncated
            yield Record(partial(_parse, rows[:length], rows[length:], atoms))


def _parse(rows: list[str], box: list[str], atoms: int) -> Snapshot:
    if len(numbers := _numbers(rows, 8)) != 3 * atoms:
        raise ValueError(f"its lines do not make frames of the topology's {atoms} atoms")
    return Snapshot(numbers.reshape(-1, 3), _cell(_numbers(box, 8)))


def _numbers(rows: list[str], width: int) -> np.ndarray:
    """Fields of this width, which may touch each other."""
    text = "".join(map(str.rstrip, rows)).encode()
    if len(text) % width:
        raise Truncated
    return np.frombuffer(text, f"S{width}").astype(float)


def _cell(box: np.ndarray) -> np.ndarray | None:
    return cell_from_parameters(box[:3], np.append(box[3:], [90] * 3)[:3]) if len(box) else None
