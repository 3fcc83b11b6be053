"""Frames with a little noise, to see whether they still quench to the same labels."""

from collections.abc import Iterable, Iterator

import numpy as np
import xarray as xr


def displaced(chunks: Iterable[xr.Dataset], *, displacement: float, seed: int) -> Iterator[xr.Dataset]:
    """Each coordinate gains Gaussian noise whose standard deviation is `displacement`, in Å."""
    rng = np.random.default_rng(seed)
    for frames in chunks:
        coordinates = frames["coordinates"]
        yield frames.assign(coordinates=coordinates.copy(data=rng.normal(coordinates.values, displacement)))
