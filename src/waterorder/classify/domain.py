"""Whether molecules are like those that a model learned from: bulk liquid with hydrogens, in a range of states."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from waterorder.descriptors import Frame, harmonics, shell

NEIGHBOURS = 16
# Each reason, and what its warning says. A molecule is marked with the first that holds.
_REASONS = {
    "interfacial": "lie at a surface or next to a solute, where missing neighbours can pass for low-density order",
    "ice": "are ice or clathrate, not liquid",
    "density": "are in frames that are denser or thinner than the training frames",
    "temperature": "are in frames that look colder or hotter than the training frames, as quenched frames do",
    "no_hydrogens": "have no hydrogens, so that p_ld rests on the oxygens alone and is less accurate",
}
DOMAINS = ("inside", *_REASONS)

_CRYSTALS = [harmonics.CHILL_LABELS.index(name) for name in ("hexagonal", "cubic", "hydrate")]
SYMPTOMS = {"d16": "density", "q": "temperature", "first_shell_width": "temperature"}
_LEEWAY, _NOISE = 0.25, 5.0  # in standard deviations of one molecule, and in standard errors of a frame's mean
_STRAYS = 0.002  # the share of bulk liquid that may be marked by chance


class Range(NamedTuple):
    """Of a quantity in the training runs: the lowest and the highest mean of a run, and the spread among molecules."""

    low: float
    high: float
    spread: float


def training_ranges(runs: Iterable[Iterable[Frame]]) -> dict[str, Range]:
    samples = [np.hstack([_symptoms(frame) for frame in frames]) for frames in runs]
    means, spreads = (np.array([reduce(run, axis=1) for run in samples]) for reduce in (np.mean, np.std))
    ranges = np.transpose([means.min(axis=0), means.max(axis=0), spreads.mean(axis=0)]).tolist()
    return dict(zip(SYMPTOMS, map(Range._make, ranges), strict=True))


def place(frame: Frame, interfacial: np.ndarray, ranges: Mapping[str, Range]) -> np.ndarray:
    """Each molecule's index in DOMAINS. The state of a frame is judged from the mean over its bulk liquid."""
    holds: dict[str, Any] = dict.fromkeys(_REASONS, False)
    holds |= {"interfacial": interfacial, "ice": _crystalline(frame), "no_hydrogens": frame.arms is None}
    if count := np.count_nonzero(liquid := ~interfacial & ~holds["ice"]):
        for (name, reason), mean in zip(SYMPTOMS.items(), _symptoms(frame)[:, liquid].mean(axis=1), strict=True):
            low, high, spread = ranges[name]
            margin = spread * max(_LEEWAY, _NOISE / np.sqrt(count))
            holds[reason] |= not low - margin <= mean <= high + margin
    return np.select(list(holds.values()), range(1, len(DOMAINS)))


def warnings(counts: np.ndarray, without_hydrogens: int) -> list[str]:
    """From how many molecules fell in each of DOMAINS, and how many lack hydrogens, which another reason may hide."""
    shares = np.append(counts[1:-1], without_hydrogens) / counts.sum()
    return [
        f"{share:.1%} of the molecules are outside the model's training domain: they {text}."
        for text, share in zip(_REASONS.values(), shares, strict=True)
        if share > _STRAYS
    ]


def _symptoms(frame: Frame) -> np.ndarray:
    distance = frame.nearest(NEIGHBOURS).distance
    return np.array([distance[:, -1], shell.tetrahedral_order(frame), distance[:, 3] - distance[:, 0]])


def _crystalline(frame: Frame) -> np.ndarray:
    """By CHILL+. The liquid has lone molecules that look like ice, so only whole tetrahedra of them count.

    Two shells around those count too, since heat hides some of a crystal's molecules from CHILL+.
    """
    ordered, contacts = np.isin(harmonics.chill_plus(frame)["label"], _CRYSTALS), frame.nearest(4).index
    crystal = ordered & ordered[contacts].all(axis=1)
    for _ in range(2 if crystal.any() else 0):
        crystal |= crystal[contacts].any(axis=1)
    return crystal
