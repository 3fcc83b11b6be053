"""Starting structures for potentials that were fitted to sound water only."""

import numpy as np

from waterorder import units
from waterorder.dynamics.integrators import NoseHooverChain
from waterorder.dynamics.simulation import Simulation
from waterorder.dynamics.start import start_box, warm_up
from waterorder.potentials import classical

_HOTTEST = 900.0  # K: TTM3-F must not break down itself


def settled_box(
    molecules: int, density: float, temperature: float, rng: np.random.Generator, steps: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """A box that TTM3-F has warmed up, and then run for some steps of 0.5 fs.

    A random packing has contacts that no training set holds, and would break a deep potential that is sound.
    """
    temperature = min(temperature, _HOTTEST)
    positions, cell = start_box(molecules, density, temperature, rng)
    integrator = NoseHooverChain(0.5, units.BOLTZMANN * temperature, 100.0)
    simulation = Simulation(integrator, classical.build("ttm3f", molecules, cell), positions, cell)
    warm_up(simulation, temperature, rng)
    simulation.advance(steps)
    return simulation.frame()["coordinates"], cell
