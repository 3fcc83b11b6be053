"""Text trajectories, compressed or not: blocks of lines, tables of numbers, and where a file was cut short."""

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np

from waterorder.core.errors import InputError

_COMPRESSIONS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_MOST_ATOMS = 50_000_000


class Truncated(Exception):
    """The file ends inside a frame."""


def _opener(path: Path) -> Any:
    with path.open("rb") as stream:
        start = stream.read(6)
    return next((opener for magic, opener in _COMPRESSIONS.items() if start.startswith(magic)), open)


def is_compressed(path: Path) -> bool:
    return _opener(path) is not open


@contextmanager
def opened(path: Path, binary: bool = False) -> Iterator[IO[Any]]:
    """Open a file for reading, through its compression if it has one."""
    options = {"mode": "rb"} if binary else {"mode": "rt", "encoding": "utf-8-sig", "errors": "replace"}
    try:
        with _opener(path)(path, **options) as stream:
            yield stream
    except EOFError as error:
        raise Truncated from error
    except (OSError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error


def next_filled(stream: Iterator[str]) -> str:
    """The next line that is not blank, or "" at the end of the file."""
    line = next((line for line in stream if not line.isspace()), "")
    if line and not line.strip("\0"):  # what a file system shows of the blocks that a crash left unwritten
        raise Truncated
    return line


def checked_count(atoms: int) -> int:
    """A header's number of atoms, before anything is allocated for them."""
    if not 0 <= atoms <= _MOST_ATOMS:
        raise ValueError(f"its header claims {atoms} atoms, so it is damaged (at most {_MOST_ATOMS:,} are read)")
    return atoms


def take(stream: Iterator[str], count: int) -> list[str]:
    lines = list(islice(stream, checked_count(count)))
    if len(lines) < count:
        raise Truncated
    return lines


def take_rows(stream: Iterator[str], count: int) -> list[str]:
    """Take the rows of a table, of which the last may end the file."""
    rows = take(stream, count)
    require_whole(rows)
    return rows


def require_whole(rows: list[str]) -> None:
    """A last row without a newline is whole unless it has fewer fields, or fewer digits, than all rows before it."""
    if len(rows) < 2 or rows[-1].endswith("\n"):
        return
    *before, last = (row.split() or [""] for row in rows[-30:])
    if len(last) < min(map(len, before)):
        raise Truncated
    decimals = {len(row[-1].partition(".")[2]) for row in before}
    if len(decimals) == 1 and len(last[-1].partition(".")[2]) < decimals.pop():
        raise Truncated


def table(rows: list[str], columns: Mapping[str, tuple[Any, list[int]]]) -> dict[str, np.ndarray]:
    """Parse whitespace-separated rows. `columns` maps a name to its type (str, int or float) and column numbers."""
    dtype = [(name, "U16" if kind is str else kind, (len(used),)) for name, (kind, used) in columns.items()]
    numbers = [number for _, used in columns.values() for number in used]

    def parse(lines: list[str]) -> np.ndarray:
        load = partial(np.loadtxt, dtype=dtype, usecols=numbers, comments=None, ndmin=1)
        try:
            return load(lines)
        except ValueError:  # extended xyz allows Fortran's exponents, and text in quotes
            return load([re.sub(r"(?<=[\d.])[dD](?=[-+]?\d+\b)", "e", line) for line in lines], quotechar='"')

    if not rows:
        raise ValueError("it has no atoms")
    try:
        parsed = parse(rows)
    except ValueError:
        while len(rows) > 1:  # bisect for the first bad row
            half = len(rows) // 2
            try:
                parse(rows[:half])
                rows = rows[half:]
            except ValueError:
                rows = rows[:half]
        raise ValueError(f"the line {rows[0].strip()[:100]!r} is not a complete atom line") from None
    if len(parsed) < len(rows):
        raise ValueError("there is a blank line among its atoms")
    return {
        name: np.ascontiguousarray(parsed[name][:, 0] if len(used) == 1 else parsed[name])
        for name, (_, used) in columns.items()
    }


def fixed_columns(rows: list[str], start: int, width: int, count: int = 1) -> np.ndarray:
    """`count` adjacent fields of each row, as text without its padding."""
    stop = start + width * count
    fields = np.array([row[start:stop] for row in rows], f"U{width * count}").view(f"U{width}").reshape(-1, count)
    return np.strings.strip(fields[:, 0] if count == 1 else fields)


def fixed_vectors(rows: list[str], start: int, width: int) -> np.ndarray:
    """Three adjacent numbers of each row, which may touch each other."""
    b, c, stop = start + width, start + 2 * width, start + 3 * width
    return table([f"{row[start:b]} {row[b:c]} {row[c:stop]}" for row in rows], {"xyz": (float, [0, 1, 2])})["xyz"]
