"""Constant pressure by Monte Carlo moves of the cell (Åqvist et al., Chem. Phys. Lett. 384, 288).

A move stretches the cell and carries each molecule's centre of mass with it. The moves obey detailed balance for
V^N exp(-(U + PV)/kT) dV at any step size, and need neither a virial nor a compressibility.
"""

from typing import NamedTuple

import numpy as np

from waterorder.core.cell import volume
from waterorder.core.system import System


class Move(NamedTuple):
    positions: np.ndarray
    cell: np.ndarray
    allowance: float  # eV: the move is accepted if the potential energy rises by less


class Barostat(NamedTuple):
    pressure: float  # eV/Å³
    thermal_energy: float  # kT, in eV
    seed: int
    per_axis: bool = False  # whether each lattice vector changes its length alone, as a crystal needs
    interval: int = 20  # steps between moves
    # eV: a molecule's volume times the modulus of water that has no time to relax, 20 GPa. It only sizes the moves.
    stiffness: float = 3.7

    def propose(self, system: System, positions: np.ndarray, cell: np.ndarray, step: int) -> Move:
        """The move after a step. Its random numbers follow from the seed and the step, so a restart repeats it."""
        rng = np.random.default_rng([self.seed, step])
        molecules = system.waters(positions)
        growth = 2.4 * rng.normal() * np.sqrt(self.thermal_energy / (self.stiffness * len(molecules)))  # of ln V
        shares = np.eye(3)[rng.integers(3)] if self.per_axis else np.full(3, 1 / 3)
        stretched = np.exp(growth * shares)[:, None] * cell
        centres = system.centres(positions)
        moved = molecules + (centres @ np.linalg.solve(cell, stretched - cell))[:, None]
        work = self.pressure * volume(cell) * np.expm1(growth)
        entropy = (len(molecules) + 1) * growth  # the moves are symmetric in ln V, hence the 1
        return Move(moved.reshape(-1, 3), stretched, self.thermal_energy * (entropy + rng.exponential()) - work)
