"""Molecular dynamics from settings to files."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from waterorder import units
from waterorder.dynamics import Simulation, start_box, warm_up
from waterorder.dynamics.integrators import NoseHooverChain
from waterorder.io.frames import frame_writer, water_frames
from waterorder.io.netcdf import read_dataset, write_dataset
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
        simulation = Simulation(integrator, potential, positions, cell)
        warm_up(simulation, temperature, rng)
    else:
        saved = read_dataset(previous)
        simulation = Simulation.resume(integrator, potential, {str(name): saved[name].values for name in saved})
    with frame_writer(frames, settings) as append:
        for chunk in recorded(simulation, settings["steps"], settings["every"]):
            append(chunk)
    write_dataset(_checkpoint(simulation), restart, settings)


def _checkpoint(simulation: Simulation) -> xr.Dataset:
    return xr.Dataset(
        {
            name: ([f"{name}_{axis}" for axis in range(array.ndim)], array, {"units": "angstrom, fs and eV"})
            for name, array in simulation.checkpoint().items()
        }
    )
