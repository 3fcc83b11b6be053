"""From the description of a run to a simulation: the only place that sets one up."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from waterorder.core import units
from waterorder.core.system import System
from waterorder.dynamics.barostat import Barostat
from waterorder.dynamics.integrators import Integrator, NoseHooverChain, VelocityVerlet
from waterorder.dynamics.run import NewBox, Run, Structure
from waterorder.dynamics.simulation import Simulation
from waterorder.dynamics.start import start_box, warm_up
from waterorder.potentials.description import Description
from waterorder.potentials.registry import BUILT_IN

_HOTTEST = 900.0  # K: TTM3-F must not break down while it settles a box


def begin(run: Run, potential: Description, rng: np.random.Generator | None = None) -> Simulation:
    """A simulation at step 0. Its random choices come from `rng`, or else from the run's seed."""
    rng = rng or np.random.default_rng(run.seed)
    start = run.start
    if isinstance(start, NewBox):
        settled = potential.fitted and not start.ice
        start = replace((settled_box if settled else new_box)(start, run.temperature, rng), fresh=True)
    built = potential.build(start.positions, start.cell, run.precision, start.system)
    simulation = Simulation(_integrator(run), built, start.positions, start.cell, start.system)
    if start.fresh:
        warm_up(simulation, run.temperature, rng)
    elif start.velocities is None:
        simulation.draw_velocities(run.temperature, rng)
    else:
        simulation.set_velocities(start.velocities)
    return _under_pressure(simulation, run)


def resume(run: Run, potential: Description, saved: Mapping[str, np.ndarray]) -> Simulation:
    """The simulation that `Simulation.checkpoint` saved."""
    # The buffers are sized as they were at first. Format 1 does not say for what, but its callers may.
    first = run.start if isinstance(run.start, Structure) else Structure(saved["positions"], saved.get("cell"))
    positions, cell = saved.get("first_positions", first.positions), saved.get("first_cell", first.cell)
    system = first.system or System.filling(positions)
    built = potential.build(positions, cell, run.precision, system)
    return _under_pressure(Simulation.resume(_integrator(run), built, saved, system), run)


def new_box(box: NewBox, temperature: float, rng: np.random.Generator) -> Structure:
    if box.ice:
        from waterorder.dynamics.ice import ice_box

        return Structure(*ice_box(box.molecules, box.density, rng), fresh=True)
    return Structure(*start_box(box.molecules, box.density, temperature, rng), fresh=True)


def settled_box(box: NewBox, temperature: float, rng: np.random.Generator, steps: int = 0) -> Structure:
    """A box that TTM3-F has warmed up, and then run for some steps of 0.5 fs.

    A random packing has contacts that no training set holds, and would break a deep potential that is sound.
    """
    simulation = begin(Run(box, min(temperature, _HOTTEST)), BUILT_IN["ttm3f"], rng)
    simulation.advance(steps)
    frame = simulation.frame()
    return Structure(frame["coordinates"], frame["cell"])


def _integrator(run: Run) -> Integrator:
    if run.ensemble == "nve":
        return VelocityVerlet(run.timestep)
    return NoseHooverChain(run.timestep, units.BOLTZMANN * run.temperature, run.thermostat_time)


def _under_pressure(simulation: Simulation, run: Run) -> Simulation:
    if run.ensemble == "npt":
        thermal_energy = units.BOLTZMANN * run.temperature
        simulation.hold_pressure(Barostat(run.pressure * units.BAR, thermal_energy, run.seed, run.per_axis))
    return simulation
