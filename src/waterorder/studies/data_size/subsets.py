"""Which frames each model of the data-size study sees, and how many frames an error target takes."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from waterorder.core.errors import InputError
from waterorder.fitting.data import Labelled
from waterorder.fitting.splitting import split

_FARTHEST = 10  # times the largest set: an extrapolation beyond it says nothing


def choose_frames(
    systems: Sequence[Labelled], kind: str, fraction: float, share: float, fold: int, seed: int
) -> dict[str, np.ndarray]:
    """The "train" and "test" frames of one fit. Smaller fractions are subsets of larger ones, with one test set.

    The kinds "consecutive" and "decorrelated" take the first and the second of two systems, at the same places in
    each. Both are also scored on the held-out "decorrelated" frames.
    """
    if kind in ("consecutive", "decorrelated"):
        length = min(map(len, systems))
        train, test = split([systems[0].take(np.arange(length))], share)
        start = len(systems[0]) * (kind == "decorrelated")
        chosen = {"train": train + start, "test": test + start, "decorrelated": test + len(systems[0])}
    else:
        train, test = split(systems, share, fold)
        count = max(round(fraction * len(train)), 1)
        chosen = {"train": np.sort(np.random.default_rng(seed).permutation(train)[:count]), "test": test}
    if not all(map(len, chosen.values())):
        raise InputError(f"{sum(map(len, systems))} frames are too few to hold out a share of {share:.2g} of them.")
    return chosen


class Need(NamedTuple):
    frames: float
    basis: Literal["at most", "interpolated", "extrapolated", "out of reach"]


def frames_needed(sizes: np.ndarray, errors: np.ndarray, target: float) -> Need:
    """The size from which the error stays at the target or below, with a power law between the rising `sizes`."""
    failing = np.flatnonzero(errors > target)
    if not len(failing):
        return Need(sizes[0], "at most")
    last = failing[-1]
    beyond = last == len(sizes) - 1
    # Errors level off, so only the upper end says where they are going.
    used = (
        slice(min(np.searchsorted(sizes, sizes[-1] / 3), max(last - 1, 0)), None) if beyond else slice(last, last + 2)
    )
    if len(set(sizes[used])) > 1:
        slope = np.polyfit(np.log(sizes[used]), np.log(errors[used]), 1)[0]
        if slope < 0 and (growth := np.log(target / errors[last]) / slope) < (np.log(_FARTHEST) if beyond else np.inf):
            return Need(sizes[last] * np.exp(growth), "extrapolated" if beyond else "interpolated")
    return Need(np.nan, "out of reach")
