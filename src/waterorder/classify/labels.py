"""The class of each molecule in each frame, from the LSI of its inherent structure."""

import numpy as np
import xarray as xr

from waterorder.classify.timeline import half_window

HD, LD, UNKNOWN = 0, 1, -1


def spacing(run: xr.Dataset) -> float:
    """The time between the evenly spaced frames of a run, in fs."""
    time = run["time"].values
    return float(time[-1] - time[0]) / (len(time) - 1)


def converged(run: xr.Dataset) -> np.ndarray:
    """Which frames count. Frames that nothing marks, such as a user's inherent structures, all do."""
    return run["converged"].values.astype(bool) if "converged" in run else np.ones(run.sizes["frame"], bool)


def window_mean(values: np.ndarray, half: int) -> np.ndarray:
    """The mean of the 2 half + 1 frames around each frame; NaN where one of them is NaN or outside the run."""
    mean = np.full(values.shape, np.nan)
    inner = len(values) - 2 * half
    if inner > 0:
        mean[half : half + inner] = sum(values[shift : shift + inner] for shift in range(2 * half + 1))
    return mean / (2 * half + 1)


def joins(run: xr.Dataset) -> np.ndarray:
    """The frames that do not follow on from the one before, as where a user's run has a gap."""
    return np.flatnonzero(np.diff(run["stretch"].values)) + 1 if "stretch" in run else np.zeros(0, int)


def unbroken_mean(run: xr.Dataset, values: np.ndarray, half: int) -> np.ndarray:
    """The `window_mean` of a run's values, which crosses none of its `joins`."""
    return np.concatenate([window_mean(piece, half) for piece in np.split(values, joins(run))])


def usable(run: xr.Dataset, name: str, window_fs: float = 0.0) -> np.ndarray:
    """A descriptor over (frame, molecule), averaged over a centred window; NaN wherever a failed quench enters."""
    values = np.where(converged(run)[:, None], run[name].values.astype(float), np.nan)
    return unbroken_mean(run, values, half_window(window_fs, spacing(run))) if window_fs else values


def classes(lsi: np.ndarray, threshold: float) -> np.ndarray:
    """LD above the threshold, HD at or below it, UNKNOWN for NaN."""
    return np.where(np.isnan(lsi), UNKNOWN, lsi > threshold).astype(np.int8)
