"""The barostat against the virial, which it never sees: the mean pressure of TTM3-F should be the one that was set."""

from waterorder.core.runtime import configure

configure(threads=1)

import numpy as np

from waterorder.core import units
from waterorder.dynamics.barostat import Barostat
from waterorder.dynamics.integrators import NoseHooverChain
from waterorder.dynamics.launch import settled_box
from waterorder.dynamics.run import NewBox
from waterorder.dynamics.simulation import Simulation
from waterorder.io.models.naming import named
from waterorder.observables.blocks import mean_of
from waterorder.observables.motion import centres_of
from waterorder.observables.structure import density_of
from waterorder.observables.tables import with_error
from waterorder.potentials.evaluator import Evaluator

MOLECULES, ROOM = 64, 300.0
KT = units.BOLTZMANN * ROOM


def pressure(evaluate: Evaluator, positions: np.ndarray, cell: np.ndarray) -> float:
    """In bar, from the virial of the molecules' centres, which is free of the bonds' noise."""
    field = evaluate(positions, cell, virial=True)
    molecules = positions.reshape(-1, 3, 3)
    inner = np.sum((molecules - centres_of(molecules)[:, None]) * field.forces.reshape(-1, 3, 3))
    return (MOLECULES * KT + (np.trace(field.virial) - inner) / 3) / np.linalg.det(cell) / units.BAR


rng = np.random.default_rng(0)
box = settled_box(NewBox(MOLECULES, 1.0), ROOM, rng)
positions, cell = box.positions, box.cell
potential = named("ttm3f").build(positions, cell)
print("| set (bar) | from the virial (bar) | density (g/cm³) |\n|---|---|---|")
for bar in (1.0, 2000.0):
    simulation, evaluate = Simulation(NoseHooverChain(0.5, KT, 100.0), potential, positions, cell), Evaluator(potential)
    simulation.draw_velocities(ROOM, rng)
    simulation.hold_pressure(Barostat(bar * units.BAR, KT, seed=0))
    simulation.advance(6000)
    rows = [
        (pressure(evaluate, *frame), density_of(MOLECULES, frame[1]))
        for chunk in simulation.record(40_000, 60)
        for frame in zip(chunk["coordinates"], chunk["cell"], strict=True)
    ]
    print(f"| {bar:g} |", *(f"{with_error(*mean_of(series)[:2])} |" for series in np.transpose(rows)), flush=True)
