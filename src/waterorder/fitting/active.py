"""Active learning: a committee of models explores, and ranks the frames by how much its members disagree."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from waterorder.core.errors import SimulationError
from waterorder.dynamics.launch import begin
from waterorder.dynamics.run import Run, Structure
from waterorder.dynamics.simulation import BreakdownError
from waterorder.potentials.description import Description
from waterorder.potentials.evaluator import Evaluator

TIMESTEP = 0.5  # fs
EVERY = 20  # steps between frames: often enough to catch the way into a breakdown
_GAP = 10  # frames between two that are chosen, so that one event is not labelled twice


class Exploration(NamedTuple):
    frames: np.ndarray  # (frame, atom, 3)
    breakdowns: int


def explore(
    potential: Description, start: Structure, temperature: float, count: int, rng: np.random.Generator
) -> Exploration:
    """The start, and about so many frames of canonical dynamics. After a breakdown the run starts over."""
    frames, breakdowns = [start.positions], 0
    while len(frames) + breakdowns <= count:
        simulation = begin(Run(start, temperature, timestep=TIMESTEP), potential, rng)
        try:
            while len(frames) + breakdowns <= count:
                simulation.advance(EVERY)
                frames.append(np.asarray(simulation.state.positions))
        except BreakdownError:
            breakdowns += 1
    return Exploration(np.array(frames), breakdowns)


def disagreement(committee: Sequence[Evaluator], frames: np.ndarray, cell: np.ndarray | None) -> np.ndarray:
    """Each frame's largest standard deviation of an atom's force, in eV/Å (Zhang et al., Phys. Rev. Materials 3,
    023804). It is infinite where a member cannot evaluate the frame."""
    values = np.full(len(frames), np.inf)
    for number, positions in enumerate(frames):
        with suppress(SimulationError):
            forces = np.array([member(positions, cell).forces for member in committee])
            values[number] = np.sqrt(forces.var(axis=0).sum(axis=1).max())
    return values


def ranking(disagreements: np.ndarray, limit: float) -> list[int]:
    """The frames of one run, most worth labelling first.

    Beyond the limit a frame is probably no longer water, so those follow the others, mildest first. Frames close
    in time to a better one come last of all.
    """
    beyond = disagreements > limit
    apart: list[int] = []
    twins: list[int] = []
    for frame in np.lexsort((np.where(beyond, disagreements, -disagreements), beyond)).tolist():
        (twins if any(abs(frame - other) < _GAP for other in apart) else apart).append(frame)
    return apart + twins
