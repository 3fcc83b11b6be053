"""Molecular dynamics from settings to files."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from waterorder import units
from waterorder.dynamics import Simulation, start_box, warm_up
from waterorder.dynamics.integrators import NoseHooverChain
from waterorder.dynamics.settling import settled_box
from waterorder.io.arrays import read_arrays, write_arrays
from waterorder.io.frames import frame_writer, water_frames
from waterorder.io.potential import load_potential


def recorded(
    simulation: Simulation, steps: int, every: int, progress: Callable[[float], None] = lambda steps: None
) -> Iterator[xr.Dataset]:
    """Advance, and yield the frames in chunks."""
    for chunk in simulation.record(steps, every, progress):
        conserved = chunk.pop("conserved_energy"), "eV"
        yield water_frames(cell=chunk.pop("cell", None), conserved_energy=conserved, **chunk)


def run_segment(
    settings: Mapping[str, Any], previous: str | Path | None, frames: str | Path, restart: str | Path
) -> None:
    """One link of a chain of canonical runs. The first builds its own box, and the others resume `previous`."""
    temperature = settings["temperature_k"]
    integrator = NoseHooverChain(settings["timestep_fs"], units.BOLTZMANN * temperature, settings["thermostat_time_fs"])
    rng = np.random.default_rng(settings["seed"])
    positions, cell = start_box(settings["molecules"], settings["density_g_cm3"], temperature, rng)
    potential = load_potential(settings["potential"], positions, cell, settings["precision"])
    if previous is None:
        if settings["potential"].endswith(".dp"):
            positions, _ = settled_box(settings["molecules"], settings["density_g_cm3"], temperature, rng)
        simulation = Simulation(integrator, potential, positions, cell)
        warm_up(simulation, temperature, rng)
    else:
        simulation = Simulation.resume(integrator, potential, read_arrays(previous))
    with frame_writer(frames, settings) as append:
        for chunk in recorded(simulation, settings["steps"], settings["every"]):
            append(chunk)
    write_arrays(simulation.checkpoint(), restart, settings)
