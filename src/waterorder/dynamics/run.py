"""The description of a run, whatever asks for it. Plans use it, so it loads no array library."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from waterorder.core import limits
from waterorder.core.errors import InputError
from waterorder.potentials.description import Description

if TYPE_CHECKING:
    import numpy as np

    from waterorder.core.system import System

Ensemble = Literal["nvt", "nve", "npt"]

_SAFE_LONG_STEP = 1.0  # fs
_TWICE_AS_LONG_BELOW = {"ttm3f": 330.0, "qtip4pf": 330.0}  # K
# The contracted beads times the temperature.
_KEPT_KELVIN, _USUALLY_KEPT = {"qtip4pf": 2000.0}, 4400.0


@dataclass(frozen=True)
class NewBox:
    """A start in a box of water that we make."""

    molecules: int
    density: float  # g/cm³
    ice: bool = False
    heavy: bool = False  # D2O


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
    beads: int = 1  # of each atom's ring polymer; 1 is classical
    contraction: int | None = None  # the beads on which the full potential is called, if not the usual number


def usual_timestep(
    potential: Description, long: bool = False, system: System | None = None, kelvin: float = math.inf
) -> float:
    """In fs, for a system that by default is pure water. With `long`, flexible water's is the longest that is safe."""
    rigid = (potential if system is None else potential.constrained(system)).geometry is not None
    if system is not None and system.has_loose_hydrogen:
        return limits.INNER_STEP * (2 if rigid else 1)
    safe = _SAFE_LONG_STEP * (2 if kelvin < _TWICE_AS_LONG_BELOW.get(potential.name, 0) else 1)
    return 2.0 if rigid else safe if long else limits.INNER_STEP


def contracted_beads(run: Run, potential: Description) -> int:
    """By default the ring keeps its modes up to the frequency at which the monomer surface holds all that matters."""
    enough = 2 * math.ceil(_KEPT_KELVIN.get(potential.name, _USUALLY_KEPT) / run.temperature / 2 - 0.5) + 1
    return min(run.contraction or enough, run.beads)


def check_run(run: Run, rigid: bool) -> None:
    if run.beads > 1 and rigid:
        raise InputError("`beads` needs a flexible potential. A rigid model was fitted for classical nuclei.")
    if run.contraction and (run.contraction > run.beads or (run.contraction < run.beads and run.contraction % 2 == 0)):
        raise InputError("`contraction` must be an odd number below `beads`, or equal to it.")
    kind = "rigid" if rigid else "ring" if run.beads > 1 else "flexible"
    if run.timestep > (longest := limits.LONGEST_STEP[kind]):
        cause = "turn the molecules too far" if rigid else "resonate with the O-H stretch"
        raise InputError(f"A `timestep` of {run.timestep:g} fs would {cause}. Take at most {longest:g} fs.")
