"""How far two quenches of the same snapshots agree on the classes."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from waterorder.classify.labels import LD, UNKNOWN, classes, converged
from waterorder.core.series import Measured, mean


class Comparison(NamedTuple):
    counts: np.ndarray  # by [first class, second class]
    snapshots: int = 0
    failed: int = 0  # of the second quenches
    difference: Measured | None = None  # the first LD share less the second

    @property
    def same_populations(self) -> bool | None:
        """Whether noise gives so large a difference more than once in a hundred. None if that cannot be told."""
        if self.difference is None or np.isnan(self.difference.error):
            return None
        return not self.difference.p_value < 0.01


def compare(first: xr.Dataset, second: xr.Dataset, threshold: float) -> Comparison:
    """Over the snapshots of `second`, which `first` must hold too, and only those that both converged."""
    frames = np.abs(first["time"].values - second["time"].values[:, None]).argmin(axis=1)
    one, other = (
        classes(np.where(converged(run)[:, None], run["lsi"].values, np.nan), threshold)
        for run in (first.isel(frame=frames), second)
    )
    known = (one != UNKNOWN) & (other != UNKNOWN)
    change = np.where(known, 1.0 * (one == LD) - (other == LD), np.nan)
    counts = np.bincount(2 * one[known] + other[known], minlength=4).reshape(2, 2)
    return Comparison(counts, int(known.any(axis=1).sum()), int(np.sum(~converged(second))), mean(change))


def agreement(counts: np.ndarray) -> dict[str, float]:
    """What a matrix of counts says. The balanced agreement is the mean over the first's classes, like an accuracy."""
    with np.errstate(invalid="ignore"):
        return {
            "agreement": counts.trace() / counts.sum(),
            "balanced_agreement": np.mean(counts.diagonal() / counts.sum(axis=1)),
            "n_lsi": counts[LD].sum() / counts.sum(),
            "n_lsi_other_minimiser": counts[:, LD].sum() / counts.sum(),
        }
