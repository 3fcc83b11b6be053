"""Reading the snapshots of one block, which may lie in several files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import xarray as xr

from waterorder.io.frames import read_water


def read_block(files: Sequence[str | Path], ranges: Sequence[str], chunk: int = 100) -> Iterator[xr.Dataset]:
    """Chunks of frames, given each file's START:STOP:STEP."""
    for file, frames in zip(files, ranges, strict=True):
        yield from read_water(file, frames=frames, chunk=chunk)
