"""Molecular dynamics: `waterorder.simulate`."""

import logging
import os
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, Unpack, get_args
from uuid import uuid4

import numpy as np
import xarray as xr

from waterorder.api.arguments import (
    Progress,
    Reading,
    no_progress,
    protect,
    reader_options,
    recorded_settings,
    require_choice,
    require_count,
    require_range,
)
from waterorder.core import limits, units
from waterorder.core.errors import InputError
from waterorder.core.system import System
from waterorder.dynamics import launch
from waterorder.dynamics.ice_lattice import ICE_DENSITY
from waterorder.dynamics.run import Ensemble, NewBox, Run, Structure, usual_timestep
from waterorder.dynamics.simulation import BreakdownError, Simulation
from waterorder.io.arrays import read_arrays, write_arrays
from waterorder.io.frames import frame_writer, read_water, system_of, water_frames
from waterorder.io.models.deepmd import pressure_doubt
from waterorder.io.models.naming import named
from waterorder.io.resuming import Saved, identity_of, resumably
from waterorder.potentials.description import Description

_LEG = 100  # the most steps between two looks at the clock
_VALUES_PER_CHUNK = 2**20  # bounds the memory of frames in hand


def simulate(
    start: Any = None,
    *,
    potential: Any,
    temperature: float,
    steps: int,
    output: str | Path | None = None,
    molecules: int | None = None,
    ice: bool = False,
    heavy: bool = False,
    ensemble: Ensemble = "nvt",
    density: float | None = None,
    pressure: float | None = None,
    barostat: Literal["isotropic", "per-axis"] | None = None,
    every: int = 50,
    timestep: float | None = None,
    beads: int = 1,
    contraction: int | None = None,
    thermostat_time: float = 100.0,
    keep_velocities: bool = False,
    solute: Literal["free", "frozen"] = "free",
    seed: int = 0,
    precision: str = "single",
    progress: Progress = no_progress,
    **reading: Unpack[Reading],
) -> xr.Dataset | None:
    """Run molecular dynamics from a new box of `molecules`, or from the last frame of `start`.

    The keywords are the options of `waterorder simulate`. The frames are returned, or streamed to `output`. A call
    with an `output` goes on from where the same call was interrupted, or had ended after fewer `steps`.
    """
    given, options, description = dict(locals()), reader_options(reading), named(potential)
    if (molecules is None) == (start is None):
        raise InputError("Give either `molecules` or `start`.")
    if start is None and (unused := [*["keep_velocities"] * keep_velocities, *options]):
        raise InputError(f"`{unused[0]}` needs `start`.")
    if start is not None and (density is not None or ice):
        raise InputError("`density` and `ice` describe a new box. With `start` the cell is the file's.")
    if ensemble != "npt" and (pressure is not None or barostat):
        raise InputError("`pressure` and `barostat` need `ensemble=npt`.")
    require_choice("solute", solute, ("free", "frozen"))
    require_choice("ensemble", ensemble, get_args(Ensemble))
    require_choice("barostat", barostat or "isotropic", ("isotropic", "per-axis"))
    counts = {"steps": (steps, 10**12), "every": (every, 10**12), "beads": (beads, limits.BEADS)}
    counts |= {"molecules": (molecules or 1, limits.BOX_MOLECULES), "contraction": (contraction or 1, limits.BEADS)}
    for name, (count, most) in counts.items():
        require_count(name, count, most)
    if density is None:
        density = (ICE_DENSITY if ice else 1.0) * (units.HEAVY_WATER_MASS / units.WATER_MASS if heavy else 1)
    pressure = 1.0 if pressure is None else pressure
    require_range("pressure", pressure, *limits.PRESSURE)
    require_range("temperature", temperature, *limits.TEMPERATURE)
    require_range("density", density, *limits.DENSITY)
    protect([output], [start, *options.values(), *description.files])

    origin: NewBox | Structure = NewBox(molecules or 0, density, ice, heavy)
    if molecules is None:
        origin = _last_frame(start, keep_velocities, heavy, options | {"keep_others": not description.molecular})
        if solute == "frozen" and origin.system:
            origin = replace(origin, system=origin.system.with_solute_frozen())
    if timestep is None:
        timestep = usual_timestep(description, system=origin.system if isinstance(origin, Structure) else None)
    require_range("timestep", timestep, 0, 10)
    require_range("thermostat_time", thermostat_time, limits.THERMOSTAT_STEPS * timestep, 1e9)
    per_axis = ice if barostat is None else barostat == "per-axis"
    run = Run(
        origin, temperature, steps, every, ensemble, timestep, thermostat_time, pressure, per_axis, seed, precision
    )
    run = replace(run, beads=beads, contraction=contraction)
    given |= {"potential": description.name, "timestep": timestep, **options}
    settings = recorded_settings(**{name: given[name] for name in given.keys() - {"progress", "reading", "output"}})
    # A potential that exists only in memory may be another one next time, under the same name.
    known = isinstance(potential, str | os.PathLike) or uuid4().hex
    identity = identity_of(*_deciding(run), description.name, *map(Path, description.files), known)
    make = partial(_frames, run, description, steps, progress)
    return resumably(make, output, settings, identity, steps)


def carry_out(
    run: Run,
    potential: Any,
    settings: Mapping[str, Any],
    output: str | Path,
    *,
    previous: str | Path | None,
    restart: str | Path,
) -> None:
    """One segment of a chain: a run's steps, from its start or the restart file `previous` to the file `restart`."""
    saved: Saved | None = None if previous is None else read_arrays(previous)
    goal = run.steps + (0 if saved is None else int(saved["step"]))
    with frame_writer(output, settings) as append:
        for frames, checkpoint in _frames(run, named(potential), goal, no_progress, saved):
            saved = checkpoint
            if frames is not None:
                append(frames)
    write_arrays(saved or {}, restart, settings)


def _frames(
    run: Run, potential: Description, goal: int, progress: Progress, saved: Saved | None
) -> Iterator[tuple[xr.Dataset | None, Saved]]:
    """The frames up to the step `goal`, in chunks of about a second's work, each with the checkpoint after it."""
    if run.ensemble == "npt" and saved is None and (doubt := pressure_doubt(potential)):
        logging.getLogger("waterorder").warning(doubt)
    with progress("Preparing", None):
        simulation = launch.begin(run, potential) if saved is None else launch.resume(run, potential, saved)
    with progress("Simulating", goal) as advance:
        advance(simulation.step)
        frames: list[dict[str, np.ndarray]] = []
        began = time.monotonic()
        while simulation.step < goal:
            count = min(goal - simulation.step, run.every - simulation.step % run.every, _LEG - simulation.step % _LEG)
            try:
                simulation.advance(count)
            except BreakdownError:
                yield chunk_of(simulation, frames), {}
                raise
            advance(count)
            if simulation.step % run.every == 0 or simulation.step == goal:
                frames.append(simulation.frame())
            full = len(frames) * (simulation.state.positions.size + 500) > _VALUES_PER_CHUNK
            if full or simulation.step == goal or time.monotonic() > began + 1:
                counts = {"done": np.array(simulation.step), "frames": np.array(simulation.step // run.every)}
                yield chunk_of(simulation, frames), simulation.checkpoint() | counts
                frames, began = [], time.monotonic()


def chunk_of(simulation: Simulation, frames: Sequence[Mapping[str, np.ndarray]]) -> xr.Dataset | None:
    if not frames:
        return None
    columns: dict[str, Any] = {name: np.stack([frame[name] for frame in frames]) for name in frames[0]}
    columns |= {name: (values, "eV") for name, values in columns.items() if name.endswith("energy")}
    return water_frames(cell=columns.pop("cell", None), system=simulation.system, **columns)


def _deciding(run: Run) -> list[Any]:
    """All that decides a run's frames, other than its length and its potential."""
    start = vars(run.start) | (vars(run.start.system) if isinstance(run.start, Structure) and run.start.system else {})
    return [vars(run) | {"start": None, "steps": None}, *(start[name] for name in sorted(start.keys() - {"system"}))]


def _last_frame(start: Any, keep_velocities: bool, heavy: bool, options: Mapping[str, Any]) -> Structure:
    options = {"frames": "-1:", "allow_gap": True, **options}
    frame = deque(read_water(start, **options), maxlen=1)[0].isel(frame=-1)
    if keep_velocities and "velocities" not in frame:
        raise InputError("The start has no velocities. Leave out `keep_velocities` to draw new ones.")
    system, cell = system_of(frame), frame["cell"].values if "cell" in frame else None
    velocities = frame["velocities"].values if keep_velocities else None
    if heavy:
        water = System.water(system.molecules, heavy).masses
        masses = np.concatenate([water, system.masses[len(water) :]])
        velocities = None if velocities is None else velocities * np.sqrt(system.masses / masses)[:, None]
        system = replace(system, masses=masses)
    return Structure(frame["coordinates"].values, cell, system, velocities)
