"""The samples on which every learned order parameter is fitted, chosen and tested: those of the honest split."""

from collections.abc import Sequence

import numpy as np

from waterorder.classify.labels import UNKNOWN
from waterorder.classify.samples import PARTS, Labelled, Splitting, honest_split
from waterorder.core.provenance import seed_for


def balanced_parts(runs: Sequence[Labelled], splitting: Splitting, seed: int) -> dict[str, np.ndarray]:
    """All the balanced samples of each of PARTS."""
    parts = honest_split(runs, splitting, [None] * len(PARTS), np.random.default_rng(seed_for(seed, "order parameter")))
    return dict(zip(PARTS, parts, strict=True))


def natural_part(
    runs: Sequence[Labelled], frames: Sequence[range], values: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Each run's values over (frame, molecule), and the labels, for every labelled sample in its `frames`."""
    labels = np.concatenate(
        [run.labels[span.start : span.stop : span.step].ravel() for run, span in zip(runs, frames, strict=True)]
    )
    chosen = np.concatenate(
        [array[span.start : span.stop : span.step].ravel() for array, span in zip(values, frames, strict=True)]
    )
    return chosen[labels != UNKNOWN], labels[labels != UNKNOWN]
