"""The description of a run, whatever asks for it. Plans use it, so it loads no array library."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import numpy as np

    from waterorder.core.system import System

Ensemble = Literal["nvt", "nve", "npt"]


@dataclass(frozen=True)
class NewBox:
    """A start in a box of water that we make."""

    molecules: int
    density: float  # g/cm³
    ice: bool = False


@dataclass(frozen=True, eq=False)
class Structure:
    """A start from given positions, in the system's layout. Without a system they are those of light water."""

    positions: np.ndarray
    cell: np.ndarray | None
    system: System | None = None
    velocities: np.ndarray | None = None  # Å/fs; without them, new ones are drawn
    fresh: bool = False  # whether it was built and not simulated, so that all its modes must first be warmed up


@dataclass(frozen=True)
class Run:
    start: NewBox | Structure
    temperature: float  # K, of the first velocities and of the thermostat
    steps: int = 0
    every: int = 50  # steps between frames
    ensemble: Ensemble = "nvt"
    timestep: float = 0.5  # fs
    thermostat_time: float = 100.0  # fs
    pressure: float = 1.0  # bar, for "npt"
    per_axis: bool = False  # whether the barostat changes each lattice vector alone, as a crystal needs
    seed: int = 0
    precision: str = "single"
