"""The barostat against the virial, which it never sees: the mean pressure should be the one that was set.

python benchmarks/pressure.py [POTENTIAL...]
"""

import sys

from waterorder.core.runtime import configure

configure(threads=1)

import numpy as np

from waterorder.core import series, units
from waterorder.core.cell import volume
from waterorder.dynamics import launch
from waterorder.dynamics.run import NewBox, Run, usual_timestep
from waterorder.io.models.naming import named
from waterorder.observables.tables import with_error
from waterorder.potentials.evaluator import Evaluator

MOLECULES, ROOM = 64, 300.0


def pressure(system, field, positions, cell):
    """In bar, from the virial of the molecules' centres, which is free of the bonds' noise and of constraints."""
    inner = np.sum((system.waters(positions) - system.centres(positions)[:, None]) * system.waters(field.forces))
    return (MOLECULES * units.BOLTZMANN * ROOM + (np.trace(field.virial) - inner) / 3) / volume(cell) / units.BAR


print("| model | set (bar) | from the virial (bar) | density (g/cm³) |\n|---|---|---|---|")
for potential in map(named, sys.argv[1:] or ["ttm3f", "tip4p2005"]):
    for bar in (1.0, 2000.0):
        timestep = usual_timestep(potential, long=True)
        simulation = launch.begin(
            Run(NewBox(MOLECULES, 1.0), ROOM, ensemble="npt", timestep=timestep, pressure=bar), potential
        )
        system, evaluate = simulation.system, Evaluator(simulation.potential)
        simulation.advance(10_000)
        rows = [
            (pressure(system, evaluate(*frame, virial=True), *frame), system.density(frame[1]))
            for chunk in simulation.record(60_000, 60)
            for frame in zip(chunk["coordinates"], chunk["cell"], strict=True)
        ]
        cells = (with_error(*series.mean(column)[:2]) for column in np.transpose(rows))
        print(f"| {potential.title} | {bar:g} |", " | ".join(cells), "|", flush=True)
