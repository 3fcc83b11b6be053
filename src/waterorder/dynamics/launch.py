"""From the description of a run to a simulation: the only place that sets one up."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from waterorder.core import limits, units
from waterorder.core.errors import InputError
from waterorder.core.rigid import reshaped
from waterorder.core.system import System
from waterorder.dynamics import monomer
from waterorder.dynamics.barostat import Barostat
from waterorder.dynamics.constraints import RigidWater
from waterorder.dynamics.free_motion import Motion
from waterorder.dynamics.integrators import Integrator, NoseHooverChain, VelocityVerlet
from waterorder.dynamics.long_steps import LongSteps
from waterorder.dynamics.ring_polymer import RingPolymer
from waterorder.dynamics.run import NewBox, Run, Structure, check_run, contracted_beads
from waterorder.dynamics.simulation import Simulation
from waterorder.dynamics.start import start_box, warm_up
from waterorder.potentials.contract import DTYPES
from waterorder.potentials.description import Description
from waterorder.potentials.evaluator import Evaluator
from waterorder.potentials.registry import BUILT_IN

_HOTTEST = 900.0  # K: TTM3-F must not break down while it settles a box
_OPENING = 200.0  # fs in which ring polymers spread from points
_UNTRAINED = (
    "A fitted potential does this when it meets structures unlike its training data. Train it on hotter frames, or on "
    "frames from just before the breakdown."
)


def begin(run: Run, potential: Description, rng: np.random.Generator | None = None) -> Simulation:
    """A simulation at step 0. Its random choices come from `rng`, or else from the run's seed."""
    rng = rng or np.random.default_rng(run.seed)
    start = run.start
    if isinstance(start, NewBox):
        settled = potential.fitted and not start.ice
        start = replace((settled_box if settled else new_box)(start, run.temperature, rng), fresh=True)
    simulation = _assembled(run, potential, start)
    if start.fresh:
        warm_up(simulation, run.temperature, rng)
    elif start.velocities is None:
        simulation.draw_velocities(run.temperature, rng)
    else:
        simulation.set_velocities(start.velocities)
    _fit_monomer(simulation)
    if simulation.state.ring:
        simulation.advance(round(_OPENING / run.timestep))
        simulation.step = 0
    return _under_pressure(simulation, run)


def resume(run: Run, potential: Description, saved: Mapping[str, np.ndarray]) -> Simulation:
    """The simulation that `Simulation.checkpoint` saved."""
    # The buffers are sized as they were at first. Format 1 does not say for what, but its callers may.
    first = run.start
    if isinstance(first, NewBox):
        first = Structure(saved["positions"], saved.get("cell"), System.water(first.molecules, first.heavy))
    positions, cell = saved.get("first_positions", first.positions), saved.get("first_cell", first.cell)
    simulation = _under_pressure(_assembled(run, potential, Structure(positions, cell, first.system)), run)
    simulation.restore(saved)
    if "monomer" not in saved:
        _fit_monomer(simulation)
    return simulation


def built_once(potential: Description, start: Structure, precision: str = "single") -> Description:
    """For several runs that are to share one compiled potential, with buffers sized for this start."""
    built = potential.build(start.positions, start.cell, precision, start.system)
    return replace(potential, builder=lambda *_: built)


def new_box(box: NewBox, temperature: float, rng: np.random.Generator) -> Structure:
    system = System.water(box.molecules, box.heavy)
    as_light = box.density * (units.WATER_MASS / units.HEAVY_WATER_MASS if box.heavy else 1)
    if box.ice:
        from waterorder.dynamics.ice import ice_box

        return Structure(*ice_box(box.molecules, as_light, rng), system, fresh=True)
    return Structure(*start_box(box.molecules, as_light, temperature, rng), system, fresh=True)


def settled_box(box: NewBox, temperature: float, rng: np.random.Generator, steps: int = 0) -> Structure:
    """A box that TTM3-F has warmed up, and then run for some steps of 0.5 fs.

    A random packing has contacts that no training set holds, and would break a deep potential that is sound.
    """
    simulation = begin(Run(box, min(temperature, _HOTTEST)), BUILT_IN["ttm3f"], rng)
    simulation.advance(steps)
    frame = simulation.frame()
    return Structure(frame["coordinates"], frame["cell"], simulation.system)


def _assembled(run: Run, potential: Description, start: Structure) -> Simulation:
    system, positions = potential.constrained(start.system or System.filling(start.positions)), start.positions
    if system.geometry is None and 1 in system.numbers[3 * system.molecules :]:
        system = replace(system, molecules=0)  # protons may hop, so that no molecule lasts
    check_run(run, rigid=system.geometry is not None)
    if system.geometry:
        positions = reshaped(positions, system, system.geometry)
    motion, thermal_energy = _motion(run, potential, system), units.BOLTZMANN * run.temperature
    integrator: Integrator = VelocityVerlet(run.timestep, motion)
    if run.ensemble != "nve":
        integrator = NoseHooverChain(run.timestep, thermal_energy, run.thermostat_time, motion)
    built = potential.build(positions, start.cell, run.precision, system).for_dynamics(start.cell)
    simulation = Simulation(integrator, built, positions, start.cell, system)
    simulation.advice = _UNTRAINED if potential.fitted and run.timestep <= limits.INNER_STEP else ""
    return simulation


def _motion(run: Run, potential: Description, system: System) -> Motion:
    inner = math.ceil(run.timestep / limits.INNER_STEP - 1e-9)
    if inner > (2 if system.geometry else 1) and system.has_loose_hydrogen:
        longest = limits.INNER_STEP * (2 if system.geometry else 1)
        raise InputError(f"Hydrogens outside water molecules allow a `timestep` of at most {longest:g} fs.")
    if system.geometry:
        return RigidWater.of(system, system.geometry)
    if run.beads > 1:
        contracted = run.beads if system.has_loose_hydrogen else contracted_beads(run, potential)
        thermal_energy, dtype = units.BOLTZMANN * run.temperature, DTYPES[run.precision]
        return RingPolymer.of(run.beads, contracted, inner, thermal_energy, run.seed, dtype)
    return LongSteps(inner) if inner > 1 and system.molecules else Motion()


def _fit_monomer(simulation: Simulation) -> None:
    if (state := simulation.state).monomer is not None:
        evaluate, cell = Evaluator(simulation.potential), None if state.cell is None else np.asarray(state.cell)
        positions, system, ring = np.asarray(state.positions), simulation.system, state.ring is not None
        simulation.change(monomer=monomer.fitted(lambda at: evaluate(at, cell).forces, positions, system, ring))


def _under_pressure(simulation: Simulation, run: Run) -> Simulation:
    if run.ensemble == "npt":
        thermal_energy = units.BOLTZMANN * run.temperature
        simulation.hold_pressure(Barostat(run.pressure * units.BAR, thermal_energy, run.seed, run.per_axis))
    return simulation
