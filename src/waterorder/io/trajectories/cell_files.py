"""The `cell` option: numbers, "none", CP2K's .cell file, NAMD's .xsc, or any structure file that has a cell."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import islice, repeat
from pathlib import Path
from typing import Any

import numpy as np

from waterorder.core.errors import InputError
from waterorder.io.trajectories.formats import detect
from waterorder.io.trajectories.snapshot import Record, Snapshot, cell_from_parameters
from waterorder.io.trajectories.text import Truncated, opened

_USAGE = (
    "Give a,b,c[,alpha,beta,gamma] in Å and degrees, nine numbers for three vectors, a file, or none for a cluster."
)


def is_cell(cell: np.ndarray | None) -> bool:
    """Programs that have no cell to write put zeros, or a cube of 1 Å."""
    if cell is None:
        return False
    (a, b, c), (d, e, f), (g, h, i) = cell.tolist()  # it is asked for every frame, and NumPy takes ten times as long
    return 1.001 < abs(a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)) < math.inf


def parse_cell(option: Any) -> np.ndarray | Path:
    """A fixed cell, or the path of a file that lists one per step."""
    if isinstance(option, str | Path) and Path(option).is_file():
        return _from_file(Path(option))
    try:
        words = re.split(r"[,\s]+", option.strip()) if isinstance(option, str) else option
        return _from_numbers(np.array(words, float).ravel(), str(option))
    except InputError:
        raise
    except (ValueError, TypeError):
        raise InputError(f"`cell={option}` is neither a file nor a list of numbers. {_USAGE}") from None


def _from_numbers(numbers: np.ndarray, origin: str) -> np.ndarray:
    cell = None
    if len(numbers) in (3, 6):
        cell = cell_from_parameters(numbers[:3], np.append(numbers[3:], [90] * 3)[:3])
    elif len(numbers) == 9:
        cell = numbers.reshape(3, 3)
    if cell is None or not is_cell(cell):
        raise InputError(f"`cell={origin}` does not describe a cell. {_USAGE}")
    return cell


def _from_file(path: Path) -> np.ndarray | Path:
    try:
        with opened(path) as stream:
            lines = [line for line in stream.readlines(2000) if line.strip() and not line.lstrip().startswith("#")]
        words = "".join(lines).replace(",", " ").split()
        if words and all(re.fullmatch(r"[-+.\deE]+", word) for word in words):
            return path if len(lines[0].split()) >= 11 else _from_numbers(np.array(words, float), str(path))
        with closing(detect(path).records(path)) as records:
            cell = next((record.load().cell for record in records), None)
    except InputError:
        raise
    except (ValueError, Truncated) as error:
        raise InputError(f"Cannot read the cell in {path}: {str(error) or 'the file is truncated'}.") from error
    if cell is None or not is_cell(cell):
        raise InputError(f"`cell={path}`: that file has no cell. {_USAGE}")
    return cell


def _rows(path: Path) -> Iterator[tuple[int, np.ndarray]]:
    """Each row is a step, a time, three vectors and the volume. NAMD's xsc and xst files lack the time."""
    first = 2
    with opened(path) as stream:
        for line in stream:
            first = 1 if line.startswith("#$LABELS") else first
            words = line.partition("#")[0].split()
            if not words:
                continue
            try:
                step, cell, _ = int(words[0]), np.array(words[first : first + 9], float).reshape(3, 3), words[11]
            except (ValueError, IndexError):
                raise InputError(f"{path} is truncated or damaged at the line {line.strip()[:40]!r}.") from None
            yield step, cell


def with_cells(records: Callable[[], Iterator[Record]], path: Path) -> Iterator[Record]:
    """Give each frame the cell of its step in a CP2K .cell file, which may be written more or less often."""
    rows = _rows(path)
    first = next(rows)[1]
    if not is_cell(first):
        raise InputError(f"`cell={path}` does not describe a cell. {_USAGE}")
    pairs: Iterable[tuple[Record, np.ndarray | None]]
    if all(np.array_equal(cell, first) for _, cell in rows):
        pairs = zip(records(), repeat(first))
    elif any(record.step is not None for record in islice(records(), 1)):
        pairs = _by_step(records(), path)
    elif (frames := sum(1 for _ in records())) == (cells := sum(1 for _ in _rows(path))):
        pairs = zip(records(), (cell for _, cell in _rows(path)), strict=False)
    else:
        raise InputError(
            f"{path} lists {cells} cells for {frames} frames, which have no step numbers to match them by."
        )
    return (record._replace(load=partial(_load, record, cell, path)) for record, cell in pairs)


def _by_step(records: Iterator[Record], path: Path) -> Iterator[tuple[Record, np.ndarray | None]]:
    """Both files are read in order, so that the steps which a restart repeats pair up with their own repeats."""
    end = (math.inf, None)
    rows, previous = _rows(path), -1
    step, cell = next(rows, end)
    for record in records:
        wanted = previous + 1 if record.step is None else record.step
        if wanted <= previous:  # a restart: go to where the cell file steps back too, or else to its start
            step, cell = next((row for row in rows if row[0] <= wanted), end)
            if cell is None:
                rows, step = _rows(path), -1
        while step < wanted:
            step, cell = next(rows, end)
        previous = wanted
        yield record, cell if step == record.step else None


def _load(record: Record, cell: np.ndarray | None, path: Path) -> Snapshot:
    if cell is None:
        raise ValueError(f"{path} has no cell for its step, {record.step}. Use `select` to select the steps it lists")
    snapshot = record.load()
    snapshot.given_cell = cell
    return snapshot
