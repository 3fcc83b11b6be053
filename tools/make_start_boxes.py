"""Make the equilibrated TTM3-F boxes that the package ships, by cooling one box in stages. It takes 15 minutes."""

from waterorder.core.runtime import configure

configure(threads=1)

import numpy as np

from waterorder.core import units
from waterorder.dynamics import start
from waterorder.dynamics.integrators import NoseHooverChain
from waterorder.dynamics.simulation import Simulation
from waterorder.dynamics.start import warm_up
from waterorder.io.models.naming import named

MOLECULES, EDGE, TIMESTEP = 128, 15.64, 0.5
PICOSECONDS = {370: 30, 360: 20, 330: 30, 300: 50, 280: 80, 260: 150, 240: 300}

rng = np.random.default_rng(0)
cell = EDGE * np.eye(3)
potential = named("ttm3f").build(np.zeros((3 * MOLECULES, 3)), cell)
positions, boxes = start.random_packing(MOLECULES, EDGE, rng), []
for temperature, duration in PICOSECONDS.items():
    simulation = Simulation(NoseHooverChain(TIMESTEP, units.BOLTZMANN * temperature, 100.0), potential, positions, cell)
    warm_up(simulation, temperature, rng)
    energies = np.concatenate([chunk["energy"] for chunk in simulation.record(round(1000 * duration / TIMESTEP), 100)])
    print(temperature, "K, eV per molecule by fifths:", energies.reshape(5, -1).mean(axis=1) / MOLECULES, flush=True)
    molecules = simulation.frame()["coordinates"].reshape(-1, 3, 3)
    positions = (molecules - EDGE * np.floor(molecules[:, :1] / EDGE)).reshape(-1, 3)
    boxes.append(positions)
np.savez(start.EQUILIBRATED, positions=np.float32(boxes), temperatures=list(PICOSECONDS), edge=EDGE)
