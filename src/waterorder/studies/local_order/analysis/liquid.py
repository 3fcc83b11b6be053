"""What the study needs of a state's coordinates, beyond the descriptors in its shards."""

import logging
from collections.abc import Sequence

import xarray as xr

from waterorder.api.correlate import correlate
from waterorder.api.observe import observe


def observed(files: Sequence[str]) -> xr.Dataset:
    """All that `observe` gives, and the correlation of q in space, `q_space` over `distance`."""
    logging.disable(logging.WARNING)  # its notes are on errors and times that the study does not use
    try:
        order = correlate(list(files), "q", threads=1)[["q_space"]]
    finally:
        logging.disable(logging.NOTSET)
    return observe(list(files)).merge(order.rename(r="distance"))
