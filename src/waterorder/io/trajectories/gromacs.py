"""GROMACS gro, xtc and trr files.

MDAnalysis decodes xtc and trr frames. We find where they start, because it takes a frame that is cut short for the end
of the file and leaves offset files behind. It reads only the first frame of a gro file.
"""

import re
import struct
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from waterorder.io.trajectories.snapshot import Atoms, Record, Snapshot
from waterorder.io.trajectories.text import (
    Truncated,
    checked_count,
    fixed_columns,
    fixed_vectors,
    next_filled,
    opened,
    take,
)

XTC_MAGIC, TRR_MAGIC = struct.pack(">i", 1995), struct.pack(">i", 1993)
NM, PS = 10.0, 1000.0  # in Å and fs


def title_scalars(title: str) -> dict[str, float]:
    """The time and the step in the title that GROMACS gives to the frames of gro and PDB files."""
    time, step = re.findall(r"\bt=\s*(-?\d+\.?\d*)", title), re.findall(r"\bstep=\s*(\d+)", title)
    return ({"time": round(float(time[-1]) * PS, 6)} if time else {}) | ({"step": int(step[-1])} if step else {})


def box_cell(box: str) -> np.ndarray:
    numbers = box.split()
    if len(numbers) not in (3, 9):
        raise ValueError(f"expected the box, but found {box.strip()[:60]!r}")
    return np.array([*numbers, *["0"] * 6], float)[[[0, 3, 4], [5, 1, 6], [7, 8, 2]]] * NM


def gro_records(path: Path) -> Iterator[Record]:
    with opened(path) as stream:
        for title in stream:
            count = next_filled(stream)
            if not count and title.isspace():
                return
            if not count.endswith("\n"):
                raise Truncated
            if not count.strip().isdecimal():
                raise ValueError(f"expected the number of atoms, but found {count.strip()[:60]!r}")
            *rows, box = take(stream, int(count) + 1)
            decimals = {len(number.partition(".")[2]) for number in box.split()}
            if not box.endswith("\n") and (len(box.split()) not in (3, 9) or len(decimals) > 1):
                raise Truncated
            yield Record(partial(_parse_gro, title, rows, box))


def _parse_gro(title: str, rows: list[str], box: str) -> Snapshot:
    columns = re.match(r".{20}[^.]*\.([^.]*\.)", rows[0]) if rows else None
    if columns is None:
        raise ValueError("its first atom line has no coordinates")
    width = len(columns[1])  # the format allows any precision, told by the distance between decimal points
    atoms = Atoms(fixed_columns(rows, 10, 5), residues=fixed_columns(rows, 5, 5))
    snapshot = Snapshot(fixed_vectors(rows, 20, width) * NM, box_cell(box), atoms, length_unit=NM)
    snapshot.scalars = title_scalars(title)
    if min(map(len, rows)) >= 20 + 6 * width and not rows[0][20 + 3 * width :].isspace():
        snapshot.velocities = fixed_vectors(rows, 20 + 3 * width, width) * (NM / PS)
    return snapshot


class _Header(NamedTuple):
    size: int  # of the whole frame, in bytes
    atoms: int
    has_positions: bool
    step: int


def _xtc_header(start: bytes) -> _Header:
    atoms, step = struct.unpack_from(">2i", start, 4)
    if atoms <= 9:  # stored without compression
        return _Header(56 + 12 * atoms, atoms, True, step)
    (packed,) = struct.unpack_from(">I", start, 88)
    if checked_count(atoms) > 8 * packed:  # each takes more than a bit
        raise ValueError(f"its header claims {atoms} atoms in {packed} bytes, so it is damaged")
    return _Header(92 + (packed + 3) // 4 * 4, atoms, True, step)


def _trr_header(start: bytes) -> _Header:
    *blocks, atoms, step = struct.unpack_from(">11Ii", start, 24)
    box, positions = blocks[2], blocks[7]
    real = box // 9 or max(blocks[7:]) // (3 * max(atoms, 1))  # 4 or 8 bytes
    if positions not in (0, 3 * real * checked_count(atoms)) or real not in (4, 8):
        raise ValueError(f"its header claims {atoms} atoms in {positions} bytes, so it is damaged")
    return _Header(76 + 2 * real + sum(blocks), atoms, positions > 0, step)


def xtc_records(path: Path) -> Iterator[Record]:
    return _xdr_records(path, "XTCFile", XTC_MAGIC, _xtc_header)


def trr_records(path: Path) -> Iterator[Record]:
    """Frames that hold only velocities or forces are passed over."""
    return _xdr_records(path, "TRRFile", TRR_MAGIC, _trr_header)


def _xdr_records(path: Path, decoder: str, magic: bytes, parse: Callable[[bytes], _Header]) -> Iterator[Record]:
    from MDAnalysis.lib.formats import libmdaxdr

    end, offset = path.stat().st_size, 0
    if end < 92:
        raise Truncated
    with path.open("rb", buffering=0) as stream, getattr(libmdaxdr, decoder)(str(path)) as file:
        while offset < end:
            stream.seek(offset)
            start = stream.read(92)
            try:
                header = parse(start)
            except struct.error:
                raise Truncated from None
            if not start.startswith(magic) or header.atoms != file.n_atoms:
                raise ValueError("it is damaged, or belongs to another system than the frames before it")
            if offset + header.size > end:
                raise Truncated
            if header.has_positions:
                yield Record(partial(_decode, file, offset), header.step)
            offset += header.size


def _decode(file: Any, offset: int) -> Snapshot:
    file.set_offsets(np.array([0, offset]))
    file.seek(1)
    frame = file.read()
    snapshot = Snapshot(frame.x.astype(float) * NM, frame.box.astype(float) * NM, length_unit=NM)
    snapshot.scalars = {"time": round(float(str(np.float32(frame.time))) * PS, 6)}  # the decimal that was meant
    if getattr(frame, "hasv", False):
        snapshot.velocities = frame.v.astype(float) * (NM / PS)
    return snapshot
