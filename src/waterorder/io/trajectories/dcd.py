"""DCD files of CHARMM, NAMD, OpenMM, LAMMPS and CP2K. MDAnalysis decodes the frames; we interpret the cell."""

import re
import struct
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from waterorder.io.trajectories import lammps
from waterorder.io.trajectories.snapshot import Record, Snapshot, cell_from_parameters
from waterorder.io.trajectories.text import Truncated, checked_count

_AKMA = 48.88821  # fs


class _Header(NamedTuple):
    version: int
    frames: int  # that the file holds whole
    cut: bool
    first_step: int
    interval: int  # steps
    timestep: float  # in its writer's unit


def records(path: Path) -> Iterator[Record]:
    from MDAnalysis.lib.formats.libdcd import DCDFile

    header = _header(path)
    if header.frames:
        with DCDFile(str(path)) as file:
            stated = file.header
            timestep, boxed = _timestep(stated["remarks"], header.timestep), stated["is_periodic"]
            for index in range(header.frames):
                scalars = {"time": timestep * (header.first_step + index * header.interval)} if timestep else {}
                yield Record(partial(_decode, file, index, header.version if boxed else None, scalars))
    if header.cut:
        raise Truncated


def _header(path: Path) -> _Header:
    """The library counts whole frames and ignores what is left over, so we work out their sizes too."""
    with path.open("rb") as stream:
        start = stream.read(100)
        order = "<" if start[0] else ">"
        try:
            _, first, interval, *_, fixed, timestep, boxed, four = struct.unpack_from(f"{order}9if2i", start, 8)
            version, _, _, lines = struct.unpack_from(f"{order}4I", start, 84)
            title = 4 + 80 * lines  # old versions of MDAnalysis misstate this length
            stream.seek(title + 4, 1)
            (atoms,) = struct.unpack(f"{order}i", stream.read(4))
        except struct.error:
            raise Truncated from None
    # Only CHARMM's variant, which has a version, has a cell or a fourth axis. Fixed atoms stand in one frame alone.
    axes, box = (3 + (four == 1), 56 * bool(boxed)) if version else (3, 0)
    full, later = (box + axes * (8 + 4 * checked_count(count)) for count in (atoms, atoms - fixed))
    body = path.stat().st_size - (title + 112 + bool(fixed) * (8 + 4 * (atoms - fixed)))
    more, rest = divmod(body - full, later)
    return _Header(version, max(1 + more, 0), bool(rest) or body < 0, first, interval, timestep if version else 0.0)


def _timestep(remarks: str, stated: float) -> float:
    """In fs, or 0. Converters such as VMD and catdcd fill it in at will, so only the MD programs are believed."""
    if "Written by LAMMPS" in remarks:
        return float(f"{stated:.6g}") * lammps.STYLES[lammps.likely_style([(1, stated)], None) or "real"].time
    timestep = float(f"{stated * _AKMA:.5g}")
    return timestep if re.search("Created by OpenMM|CREATED BY NAMD", remarks) and 0 < timestep <= 20 else 0.0


def _decode(file: Any, index: int, version: int | None, scalars: dict[str, float]) -> Snapshot:
    """The version is None if the file has no cells."""
    file.seek(index)
    frame = file.read()
    return Snapshot(
        frame.xyz.astype(float), None if version is None else _cell(frame.unitcell, version), scalars=scalars
    )


def _cell(stored: np.ndarray, version: int) -> np.ndarray | None:
    """Six numbers are a symmetric matrix in files of CHARMM itself, whose orientation the coordinates share.

    Other programs, which call themselves version 24, store lengths with either angles or their cosines.
    """
    matrix = stored[[[0, 1, 3], [1, 2, 4], [3, 4, 5]]].astype(float)
    lengths, angles = stored[[0, 2, 5]], stored[[4, 3, 1]]
    if version > 25 and np.all(np.linalg.eigvalsh(matrix) > 0) and np.any(angles != 90):
        return matrix
    if np.all(abs(angles) <= 1):
        return cell_from_parameters(lengths, np.degrees(np.arccos(angles)))
    return matrix if np.any(angles < 0) else cell_from_parameters(lengths, angles)
