"""One frame, as the observables see it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from waterorder.core.system import System


class Stretch(Protocol):
    """Frames between which no join or gap lies. Its spacing may become more exact until the run has been read."""

    @property
    def spacing(self) -> float | None:
        """The time of one tick in fs, if it is known."""


@dataclass(frozen=True)
class _Unbroken:
    spacing: float | None = 1.0


class Moment(NamedTuple):
    molecules: np.ndarray  # (molecule, site, 3), each whole. The sites are O, H, H, or O alone.
    moving: np.ndarray  # the same, or for a ring polymer its centroids
    masses: np.ndarray  # (molecule, site) Da
    mass: float  # Da, of all the atoms, solutes included
    cell: np.ndarray | None
    scalars: Mapping[str, Any]
    tick: float  # the time since the stretch began, in its spacings
    stretch: Stretch = _Unbroken()
    unwrapped: bool = True  # whether `moving` is known never to be folded into the cell
    low_density: np.ndarray | None = None  # each molecule's kind, where it is wanted

    @classmethod
    def of(cls, system: System, frame: Mapping[str, Any]) -> "Moment":
        """From a simulation's frame, with its `time` in fs."""
        molecules, moving = (
            system.waters(np.asarray(frame.get(name, frame["coordinates"]))) for name in ("coordinates", "centroids")
        )
        masses = system.waters(system.masses[:, None])[..., 0]
        return cls(molecules, moving, masses, system.masses.sum(), frame.get("cell"), frame, float(frame["time"]))

    def centres(self) -> np.ndarray:
        """The molecules' centres of mass."""
        return (self.masses[:, None] @ self.moving)[:, 0] / self.masses.sum(axis=1, keepdims=True)


def times_of(ticks: list[float], stretches: list[Stretch]) -> np.ndarray:
    """In fs, and NaN if unknown. They start again with each stretch, so a break is wherever they do not rise."""
    return np.array(ticks) * [stretch.spacing or np.nan for stretch in stretches]
