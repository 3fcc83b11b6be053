"""Frames as our potentials take them: reading them from any source, and writing them.

In memory they are a Dataset in the layout of `core.system`, with molecules whole: `coordinates(frame, atom, spatial)`,
`cell(frame, vector, spatial)` unless they are clusters, and optionally further vectors such as `velocities`,
`source_index(atom)`, and scalars per frame such as `time`. Anything but pure light water also has `numbers`, `masses`
and `is_water` over `atom`.
"""

import json
import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from waterorder.core.atomic import replacing
from waterorder.core.errors import InputError
from waterorder.core.provenance import versions
from waterorder.core.system import System
from waterorder.io.netcdf import stamp
from waterorder.io.trajectories import amber, xyz
from waterorder.io.trajectories.layout import arranged
from waterorder.io.trajectories.one_frame import Frame
from waterorder.io.trajectories.snapshot import UNITS
from waterorder.io.trajectories.trajectory import Trajectory
from waterorder.io.trajectories.variables import recorded

_VECTORS = ("frame", "atom", "spatial")
_RESERVED = (*_VECTORS, "vector", "coordinates", "cell", "velocities", "source_index", "numbers", "masses", "is_water")


def water_frames(coordinates: Any, cell: Any, system: System | None = None, **per_frame: Any) -> xr.Dataset:
    """Build frames from coordinates (frame, atom, 3) and one cell, a cell per frame, or None for clusters.

    Without a `system` they are light water. The keywords are `source_index`, vectors such as `velocities` and
    `centroids`, and scalars per frame. Those that are None are left out. One whose name is not in `UNITS` may be given
    as a pair (values, units).
    """
    coordinates = np.asarray(coordinates, float)
    count = len(coordinates)
    variables: dict[str, Any] = {"coordinates": (_VECTORS, coordinates, {"units": "angstrom"})}
    if cell is not None:
        cells = np.broadcast_to(np.asarray(cell, float), (count, 3, 3)).copy()
        variables["cell"] = (("frame", "vector", "spatial"), cells, {"units": "angstrom"})
    variables |= {} if system is None else _system_variables(system)
    for name, values in per_frame.items():
        values, units = values if isinstance(values, tuple) else (values, UNITS.get(name))
        if values is None:
            continue
        if name == "source_index":
            variables[name] = ("atom", np.asarray(values), {"units": "1"})
        elif (values := np.asarray(values)).ndim == 3:
            variables[name] = (_VECTORS, np.asarray(values, float), {"units": units or "angstrom"})
        else:
            values = np.broadcast_to(values, count).astype(
                float if name == "time" or values.dtype.kind == "f" else values.dtype
            )
            variables[name] = ("frame", values, {"units": units or "unknown"})
    return xr.Dataset(variables)


def _system_variables(system: System) -> dict[str, Any]:
    """Those that tell it from light water in its own order."""
    light, variables = System.water(system.molecules), {}
    if not np.array_equal(system.masses, light.masses):
        variables["numbers"] = ("atom", system.numbers.astype(int), {"units": "1"})
        variables["masses"] = ("atom", system.masses, {"units": "dalton"})
        variables["is_water"] = ("atom", np.arange(len(system)) < len(light), {"units": "1"})
    if not np.array_equal(system.places, light.places):
        variables["source_index"] = ("atom", system.places, {"units": "1"})
    return variables


def system_of(frames: xr.Dataset) -> System:
    """The system that frames, or one frame, hold."""
    system = System.filling(frames["coordinates"])
    if "numbers" in frames:
        molecules = np.count_nonzero(frames["is_water"].values & (frames["numbers"].values == 8))
        system = System(
            frames["numbers"].values, frames["masses"].values, int(molecules), np.arange(frames.sizes["atom"])
        )
    return replace(system, places=frames["source_index"].values) if "source_index" in frames else system


def settings_of(frames: xr.Dataset) -> dict[str, Any]:
    """The settings with which the frames were made, such as `potential`. Those of another program have none."""
    return recorded(frames.attrs)


def read_water(
    source: Any, *, chunk: int = 100, allow_others: bool = False, keep_others: bool = False, **options: Any
) -> Iterator[xr.Dataset]:
    """Stream any trajectory as frames, `chunk` at a time. The source and the options are those of `Trajectory`.

    Virtual sites are dropped, and any other atom that is not part of a water molecule is an error. With `keep_others`
    such atoms follow the water that the first frame has. With `allow_others` they are left out and counted in
    `other_atoms`, and the frames are unfit for a potential.
    """
    return _chunks(Trajectory(source, **options), chunk, allow_others, keep_others)


def read_run(
    source: Any,
    *,
    frame_spacing: float | None = None,
    chunk: int = 100,
    allow_others: bool = False,
    keep_others: bool = False,
    **options: Any,
) -> Iterator[xr.Dataset]:
    """As `read_water`, with each frame's `stretch` and `source_frame`, and a `time` from 0 if the spacing is known.

    Time runs evenly within a stretch, and on by one spacing to the next. The source is read twice.
    """
    from waterorder.io.trajectories.continuity import Timeline

    timeline = Timeline(Trajectory(source, **options), frame_spacing)
    stretches = timeline.survey()
    usual = max(stretches, key=lambda stretch: stretch.frames).spacing
    for note in timeline.notes():
        logging.getLogger("waterorder").warning(note)

    def timed() -> Iterator[Frame]:
        spacings = [stretch.spacing or usual or 0 for stretch in stretches]
        starts = np.cumsum(
            [0, *(spacing * stretch.frames for spacing, stretch in zip(spacings, stretches, strict=True))]
        )
        for frame, stretch in timeline:
            scalars = {name: value for name, value in frame.scalars.items() if name not in ("time", "step")}
            scalars |= {"stretch": stretch.number, "source_frame": frame.index}
            if usual:
                scalars["time"] = starts[stretch.number] + (stretch.frames - 1) * spacings[stretch.number]
            yield replace(
                frame, scalars=scalars, positions=frame.positions if frame.unwrapped is None else frame.unwrapped
            )

    return _chunks(timed(), chunk, allow_others, keep_others)


def _chunks(source: Iterable[Frame], size: int, allow_others: bool, keep_others: bool) -> Iterator[xr.Dataset]:
    """The frames before a bad one are handed out before its error is raised."""
    block: list[tuple[Frame, System]] = []
    try:
        for pair in arranged(source, allow_others, keep_others):
            block.append(pair)
            if len(block) == size:
                yield _stacked(block)
                block = []
    except InputError:
        if block:
            yield _stacked(block)
        raise
    if block:
        yield _stacked(block)


def _stacked(block: list[tuple[Frame, System]]) -> xr.Dataset:
    frames, (first, system) = [frame for frame, _ in block], block[0]
    moving = all(frame.velocities is not None for frame in frames)
    chunk = water_frames(
        [frame.positions for frame in frames],
        None if first.cell is None else [frame.cell for frame in frames],
        system,
        velocities=[frame.velocities for frame in frames] if moving else None,
        source_index=system.places,
        **{name: [frame.vectors[name] for frame in frames] for name in first.vectors},
    ).assign(_scalars(frames))
    return chunk.assign_attrs(settings=json.dumps(first.settings)) if first.settings else chunk


def _scalars(frames: Sequence[Frame]) -> dict[str, Any]:
    """The scalars that every one of the frames has, as variables of a Dataset."""
    return {
        name: ("frame", np.array([frame.scalars[name] for frame in frames], float if name == "time" else None), attrs)
        for name in frames[0].scalars
        if name not in _RESERVED and all(name in frame.scalars for frame in frames)
        for attrs in [{"units": frames[0].units.get(name, UNITS.get(name, "unknown"))}]
    }


def load_water(path: Any, **options: Any) -> xr.Dataset:
    """All the frames of `read_water` at once."""
    (frames,) = read_water(path, chunk=sys.maxsize, **options)
    return frames


def read_scalars(path: str | Path, **options: Any) -> xr.Dataset:
    """Only the variables over `frame`, such as time and energy."""
    chunks = read_water(path, **options)
    return xr.concat([chunk.drop_dims(["atom", "spatial"]) for chunk in chunks], "frame")


@contextmanager
def frame_writer(path: str | Path, settings: Mapping[str, Any]) -> Iterator[Callable[[xr.Dataset], None]]:
    """Yield a function that appends frames to a .nc or .extxyz file, which appears only if the block succeeds."""
    suffix = Path(path).suffix
    if suffix not in (".nc", ".extxyz"):
        raise InputError(f"Cannot write frames to {path}: its name must end in .nc or .extxyz.")
    with replacing(path) as temporary:
        if suffix == ".nc":
            with amber.create(temporary, stamp(settings) | {"programVersion": versions()["waterorder"]}) as file:
                yield partial(_append, partial(amber.append, file))
        else:
            with temporary.open("w", encoding="utf-8") as stream:
                yield partial(_append, partial(xyz.append, stream, settings))


def delivered(chunks: Iterable[xr.Dataset], path: str | Path | None, settings: Mapping[str, Any]) -> xr.Dataset | None:
    """Stream chunks of frames to a file, or without one return them joined."""
    if path is None:
        return xr.concat(list(chunks), "frame", data_vars="minimal").assign_attrs(stamp(settings))
    with frame_writer(path, settings) as append:
        for chunk in chunks:
            append(chunk)
    return None


def write_frames(frames: xr.Dataset, path: str | Path, settings: Mapping[str, Any]) -> None:
    delivered([frames], path, settings)


def _append(write: Callable[[xr.Dataset], None], frames: xr.Dataset) -> None:
    """With other atoms, a file has its source's order, so that the source's topology and selections still fit."""
    system = system_of(frames)
    frames = frames.assign(numbers=("atom", system.numbers))
    write(frames if system.is_pure else frames.isel(atom=np.argsort(system.places)))
