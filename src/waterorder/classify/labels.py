"""The class of each molecule in each frame, from the LSI of its inherent structure."""

import numpy as np
import xarray as xr

from waterorder.classify.timeline import block_count, half_window

HD, LD, UNKNOWN = 0, 1, -1


def spacing(run: xr.Dataset) -> float:
    """The time between the evenly spaced frames of a run, in fs."""
    time = run["time"].values
    return float(time[-1] - time[0]) / (len(time) - 1)


def time_blocks(frames: int, spacing_fs: float, block_fs: float) -> np.ndarray:
    """The number of the block that each of some consecutive frames lies in."""
    return np.arange(frames) * block_count(frames, spacing_fs, block_fs) // frames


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


def usable(run: xr.Dataset, name: str, window_fs: float = 0.0) -> np.ndarray:
    """A descriptor over (frame, molecule), averaged over a centred window; NaN wherever a failed quench enters."""
    values = np.where(converged(run)[:, None], run[name].values.astype(float), np.nan)
    return window_mean(values, half_window(window_fs, spacing(run))) if window_fs else values


def classes(lsi: np.ndarray, threshold: float) -> np.ndarray:
    """LD above the threshold, HD at or below it, UNKNOWN for NaN."""
    return np.where(np.isnan(lsi), UNKNOWN, lsi > threshold).astype(np.int8)
