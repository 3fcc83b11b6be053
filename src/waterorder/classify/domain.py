"""Whether molecules are like those that a model learned from: bulk liquid of one potential, in a range of states.

The state is judged for a run as a whole. Judging each frame would drop those whose volume happens to be large or small,
and so bias every mean over the rest.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from waterorder.core.bonding import bonds_and_angles
from waterorder.descriptors import Frame, harmonics, shell

NEIGHBOURS = 16
# Each reason, and what its warning says. A molecule is marked with the first that holds.
_REASONS = {
    "interfacial": "lie at a surface or next to a solute, where missing neighbours can pass for low-density order",
    "ice": "are ice or clathrate, not liquid",
    "density": "are in frames that are denser or thinner than the training frames",
    "temperature": "are in frames that look colder or hotter than the training frames, as quenched frames do",
    "no_hydrogens": "have no hydrogens, so that p_ld rests on the oxygens alone and is less accurate",
    "bonds": "have bonds unlike those of the training frames, as another potential or quantum nuclei give",
}
DOMAINS = ("inside", *_REASONS)

_CRYSTALS = [harmonics.CHILL_LABELS.index(name) for name in ("hexagonal", "cubic", "hydrate")]
_STRAYS = 0.002  # the share of bulk liquid that may be marked by chance
_RUN_NOISE, _FRAME_NOISE = 3.0, 5.0  # standard deviations allowed. No frame of a run that is inside strays by five.


class Symptom(NamedTuple):
    """A mean over the bulk liquid that gives a state or a potential away. Units are Å and degrees."""

    reason: str
    leeway: float
    noise: float  # the standard deviation of a frame's mean at constant pressure, times the root of its molecules


SYMPTOMS = {
    "d16": Symptom("density", 0.04, 0.5),
    "q": Symptom("temperature", 0.04, 0.3),
    "first_shell_width": Symptom("temperature", 0.04, 0.25),
    "first_gap": Symptom("temperature", 0.01, 0.1),
    "bond": Symptom("bonds", 0.001, 0.02),
    "bond_difference": Symptom("bonds", 0.006, 0.025),  # rounding to 0.01 Å gives a rigid molecule 0.005
    "angle": Symptom("bonds", 0.2, 5.0),
}


class Range(NamedTuple):
    """The lowest and the highest mean of a symptom in the training runs."""

    low: float
    high: float


class Liquid(NamedTuple):
    """Some frames' bulk liquid."""

    sums: np.ndarray  # of each symptom; NaN for those that need hydrogens, if there are none
    molecules: int

    @classmethod
    def of(cls, frame: Frame, interfacial: Any = False) -> "Liquid":
        chosen = ~(frame.once(_crystalline) | interfacial)
        return cls(_symptoms(frame)[:, chosen].sum(axis=1), int(chosen.sum()))

    @classmethod
    def pooled(cls, parts: Collection["Liquid"]) -> "Liquid":
        return cls(sum((part.sums for part in parts), np.zeros(len(SYMPTOMS))), sum(part.molecules for part in parts))

    @property
    def quenched(self) -> bool:
        """In a minimum the two shortest hydrogen bonds differ by about 0.03 Å, and in a liquid by 0.06 Å or more."""
        return self.sums[list(SYMPTOMS).index("first_gap")] < 0.05 * self.molecules

    def misfits(self, ranges: Mapping[str, Range], noise: float = _RUN_NOISE) -> set[str]:
        """The reasons for which it is outside these ranges, which may cover only some of the symptoms."""
        reasons = set()
        for (name, symptom), total in zip(SYMPTOMS.items(), self.sums, strict=True):
            if name in ranges and self.molecules:
                mean, margin = total / self.molecules, symptom.leeway + noise * symptom.noise / self.molecules**0.5
                if mean < ranges[name].low - margin or mean > ranges[name].high + margin:
                    reasons.add(symptom.reason)
        return reasons


def training_ranges(runs: Iterable[Iterable[Frame]]) -> dict[str, Range]:
    means = np.array([np.mean([_symptoms(frame).mean(axis=1) for frame in frames], axis=0) for frames in runs])
    return {name: Range(min(column), max(column)) for name, column in zip(SYMPTOMS, means.T.tolist(), strict=True)}


def place(frame: Frame, interfacial: np.ndarray, ranges: Mapping[str, Range], of_run: set[str]) -> np.ndarray:
    """Each molecule's index in DOMAINS, given the whole run's misfits. A frame adds its own only if it is far out."""
    misfits = of_run | Liquid.of(frame, interfacial).misfits(ranges, _FRAME_NOISE)
    holds: dict[str, Any] = {reason: reason in misfits for reason in _REASONS}
    holds |= {"interfacial": interfacial, "ice": frame.once(_crystalline), "no_hydrogens": frame.arms is None}
    return np.select(list(holds.values()), range(1, len(DOMAINS)))


def warnings(counts: np.ndarray, without_hydrogens: int) -> list[str]:
    """From how many molecules fell in each of DOMAINS, and how many lack hydrogens, which another reason may hide."""
    tally = dict(zip(DOMAINS, counts, strict=True)) | {"no_hydrogens": without_hydrogens}
    return [
        f"{share:.1%} of the molecules are outside the model's training domain: they {text}."
        for reason, text in _REASONS.items()
        if (share := tally[reason] / counts.sum()) > _STRAYS
    ]


def _symptoms(frame: Frame) -> np.ndarray:
    """Over (symptom, molecule)."""
    distance = frame.nearest(NEIGHBOURS).distance.T
    arms = np.full((distance.shape[1], 2, 3), np.nan) if frame.arms is None else frame.arms
    bonds, angle = bonds_and_angles(arms)
    of_oxygens = distance[-1], shell.tetrahedral_order(frame), distance[3] - distance[0], distance[1] - distance[0]
    return np.array([*of_oxygens, bonds.mean(axis=1), abs(bonds[:, 0] - bonds[:, 1]), angle])


def _crystalline(frame: Frame) -> np.ndarray:
    """By CHILL+. The liquid has lone molecules that look like ice, so only whole tetrahedra of them count.

    Two shells around those count too, since heat hides some of a crystal's molecules from CHILL+.
    """
    ordered, contacts = np.isin(harmonics.chill_plus(frame)["label"], _CRYSTALS), frame.nearest(4).index
    crystal = ordered & ordered[contacts].all(axis=1)
    for _ in range(2 if crystal.any() else 0):
        crystal |= crystal[contacts].any(axis=1)
    return crystal
