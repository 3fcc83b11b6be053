"""The snapshots of one block, which may lie in several files."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import xarray as xr

from waterorder.io.frames import read_water
from waterorder.studies.local_order.tasks import ImportTask


def read_block(
    files: Sequence[str | Path], ranges: Sequence[str], chunk: int = 100, supplied: ImportTask | None = None
) -> Iterator[xr.Dataset]:
    """Chunks of frames, given each file's START:STOP:STEP. With `supplied`, the ranges are those of its frames."""
    if supplied is None:
        for file, frames in zip(files, ranges, strict=True):
            yield from read_water(file, frames=frames, chunk=chunk, keep_others=True, keep_repeats=True)
    else:
        from waterorder.studies.local_order.jobs.own_trajectories import imported

        for frames in ranges:
            yield from imported(supplied.entry, supplied.structure, slice(*map(int, frames.split(":"))), chunk)


def displaced(chunks: Iterable[xr.Dataset], displacement: float, seed: int) -> Iterator[xr.Dataset]:
    """Each coordinate gains Gaussian noise whose standard deviation is `displacement`, in Å."""
    rng = np.random.default_rng(seed)
    for frames in chunks:
        coordinates = frames["coordinates"]
        yield frames.assign(coordinates=coordinates.copy(data=rng.normal(coordinates.values, displacement)))
