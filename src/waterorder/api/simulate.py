"""Molecular dynamics: `waterorder.simulate`."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, Unpack

import xarray as xr

from waterorder.api.arguments import (
    Progress,
    Reading,
    no_progress,
    protect,
    reader_options,
    recorded_settings,
    require_range,
)
from waterorder.core import limits
from waterorder.core.errors import InputError
from waterorder.dynamics import launch
from waterorder.dynamics.ice_lattice import ICE_DENSITY
from waterorder.dynamics.run import Ensemble, NewBox, Run, Structure
from waterorder.dynamics.simulation import Simulation
from waterorder.io.arrays import read_arrays, write_arrays
from waterorder.io.frames import delivered, read_water, system_of, water_frames
from waterorder.io.models.naming import named


def simulate(
    start: Any = None,
    *,
    potential: Any,
    temperature: float,
    steps: int,
    output: str | Path | None = None,
    molecules: int | None = None,
    ice: bool = False,
    ensemble: Ensemble = "nvt",
    density: float | None = None,
    pressure: float | None = None,
    barostat: Literal["isotropic", "per-axis"] | None = None,
    every: int = 50,
    timestep: float = 0.5,
    thermostat_time: float = 100.0,
    keep_velocities: bool = False,
    seed: int = 0,
    precision: str = "single",
    progress: Progress = no_progress,
    **reading: Unpack[Reading],
) -> xr.Dataset | None:
    """Run molecular dynamics from a new box of `molecules`, or from the last frame of `start`.

    The keywords are the options of `waterorder simulate`. The frames are returned, or streamed to `output`.
    """
    arguments, options = dict(locals()), reader_options(reading)
    settings = recorded_settings(**{name: arguments[name] for name in arguments.keys() - {"progress", "reading"}})
    if (molecules is None) == (start is None):
        raise InputError("Give either `molecules` or `start`.")
    if start is None and (unused := [*["keep_velocities"] * keep_velocities, *options]):
        raise InputError(f"`{unused[0]}` needs `start`.")
    if start is not None and (density is not None or ice):
        raise InputError("`density` and `ice` describe a new box. With `start` the cell is the file's.")
    if ensemble != "npt" and (pressure is not None or barostat):
        raise InputError("`pressure` and `barostat` need `ensemble=npt`.")
    density = (ICE_DENSITY if ice else 1.0) if density is None else density
    pressure = 1.0 if pressure is None else pressure
    require_range("pressure", pressure, *limits.PRESSURE)
    require_range("temperature", temperature, *limits.TEMPERATURE)
    require_range("density", density, *limits.DENSITY)
    require_range("timestep", timestep, 0, 10)
    require_range("thermostat_time", thermostat_time, limits.THERMOSTAT_STEPS * timestep, 1e9)
    protect([output], [start, *options.values(), *named(potential).files])
    origin = _last_frame(start, keep_velocities, options) if molecules is None else NewBox(molecules, density, ice)
    per_axis = ice if barostat is None else barostat == "per-axis"
    run = Run(
        origin, temperature, steps, every, ensemble, timestep, thermostat_time, pressure, per_axis, seed, precision
    )
    return carry_out(run, potential, settings | recorded_settings(**options), output, progress=progress)


def carry_out(
    run: Run,
    potential: Any,
    settings: Mapping[str, Any],
    output: str | Path | None = None,
    *,
    previous: str | Path | None = None,
    restart: str | Path | None = None,
    progress: Progress = no_progress,
) -> xr.Dataset | None:
    """Take a run's steps, from its start or from the restart file `previous`, and leave its state in `restart`."""

    def chunks() -> Iterator[xr.Dataset]:
        if previous is None:
            with progress("Warming up", None):
                simulation = launch.begin(run, named(potential))
        else:
            simulation = launch.resume(run, named(potential), read_arrays(previous))
        with progress("Simulating", run.steps) as advance:
            yield from _recorded(simulation, run, advance)
        if restart:
            write_arrays(simulation.checkpoint(), restart, settings)

    return delivered(chunks(), output, settings)


def _recorded(simulation: Simulation, run: Run, advance: Callable[[float], None]) -> Iterator[xr.Dataset]:
    for chunk in simulation.record(run.steps, run.every, advance):
        conserved = chunk.pop("conserved_energy"), "eV"
        yield water_frames(cell=chunk.pop("cell", None), conserved_energy=conserved, **chunk)


def _last_frame(start: Any, keep_velocities: bool, options: Mapping[str, Any]) -> Structure:
    frame = deque(read_water(start, **({"frames": "-1:"} | dict(options))), maxlen=1)[0].isel(frame=-1)
    if keep_velocities and "velocities" not in frame:
        raise InputError("The start has no velocities. Leave out `keep_velocities` to draw new ones.")
    cell = frame["cell"].values if "cell" in frame else None
    velocities = frame["velocities"].values if keep_velocities else None
    return Structure(frame["coordinates"].values, cell, system_of(frame), velocities)
