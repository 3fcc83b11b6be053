"""DCD files of CHARMM, NAMD, OpenMM, LAMMPS and CP2K. MDAnalysis decodes the frames; we interpret the cell."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from waterorder.io.trajectories.snapshot import Record, Snapshot, cell_from_parameters
from waterorder.io.trajectories.text import Truncated


def records(path: Path) -> Iterator[Record]:
    from MDAnalysis.lib.formats.libdcd import DCDFile

    try:
        file = DCDFile(str(path))
    except OSError as error:
        raise Truncated from error
    with file:
        with path.open("rb") as stream:
            start = stream.read(88)
        version = int.from_bytes(start[84:], "little" if start[0] else "big")
        # The library counts whole frames and ignores what is left over.
        body = path.stat().st_size - file._header_size
        whole, rest = divmod(body - file._firstframesize + file._framesize, file._framesize)
        for index in range(whole):
            yield Record(partial(_decode, file, index, version))
        if rest:
            raise Truncated


def _decode(file: Any, index: int, version: int) -> Snapshot:
    file.seek(index)
    frame = file.read()
    return Snapshot(frame.xyz.astype(float), _cell(frame.unitcell, version) if file.header["is_periodic"] else None)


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
