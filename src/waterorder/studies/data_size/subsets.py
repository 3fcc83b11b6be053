"""Which frames each model of the data-size study sees."""

from collections.abc import Sequence

import numpy as np

from waterorder.core.errors import InputError
from waterorder.fitting.data import Labelled
from waterorder.fitting.splitting import split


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
