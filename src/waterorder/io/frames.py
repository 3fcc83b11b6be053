"""Frames of pure water, as our potentials take them: reading them from any format, and writing them.

In memory they are a Dataset with atoms ordered O, H, H and molecules whole: `coordinates(frame, atom, spatial)`,
`cell(frame, vector, spatial)` unless they are clusters, and optionally `velocities`, `source_index(atom)` and scalars
per frame such as `time`.
"""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import xarray as xr

from waterorder.core.atomic import replacing
from waterorder.core.errors import InputError
from waterorder.core.provenance import versions
from waterorder.core.system import System
from waterorder.io.netcdf import stamp
from waterorder.io.trajectories import amber, xyz
from waterorder.io.trajectories.snapshot import UNITS
from waterorder.io.trajectories.trajectory import Frame, Trajectory

_RESERVED = ("frame", "atom", "spatial", "vector", "coordinates", "cell", "velocities", "source_index")


def water_frames(coordinates: Any, cell: Any, **per_frame: Any) -> xr.Dataset:
    """Build frames from coordinates (frame, atom, 3) and one cell, a cell per frame, or None for clusters.

    The keywords are `velocities`, `source_index` and scalars per frame. Those that are None are left out. A scalar
    whose name is not in `UNITS` may be given as a pair (values, units).
    """
    coordinates = np.asarray(coordinates, float)
    count, vectors = len(coordinates), ("frame", "atom", "spatial")
    variables: dict[str, Any] = {"coordinates": (vectors, coordinates, {"units": "angstrom"})}
    if cell is not None:
        cells = np.broadcast_to(np.asarray(cell, float), (count, 3, 3)).copy()
        variables["cell"] = (("frame", "vector", "spatial"), cells, {"units": "angstrom"})
    for name, values in per_frame.items():
        if values is None:
            continue
        if name == "velocities":
            variables[name] = (vectors, np.asarray(values, float), {"units": "angstrom/fs"})
        elif name == "source_index":
            variables[name] = ("atom", np.asarray(values), {"units": "1"})
        else:
            values, units = values if isinstance(values, tuple) else (values, UNITS.get(name, "unknown"))
            values = np.broadcast_to(np.asarray(values, float if name == "time" else None), count).copy()
            variables[name] = ("frame", values.astype(float) if values.dtype.kind == "f" else values, {"units": units})
    return xr.Dataset(variables)


def system_of(frames: xr.Dataset) -> System:
    """The system that frames, or one frame, hold."""
    return System.filling(frames["coordinates"])


def read_water(path: Any, *, chunk: int = 100, allow_others: bool = False, **options: Any) -> Iterator[xr.Dataset]:
    """Stream any trajectory as frames of pure water, `chunk` at a time. The options are those of `Trajectory`.

    Virtual sites are dropped. Any other atom that is not part of a water molecule is an error, unless `allow_others`
    is set: then such atoms are left out and counted in `other_atoms`, and the frames are unfit for a potential.
    """
    frames = _pure_frames(Trajectory(path, **options), allow_others)
    while block := list(islice(frames, chunk)):
        first = block[0]
        moving = all(frame.velocities is not None for frame in block)
        yield water_frames(
            [frame.positions for frame in block],
            None if first.cell is None else [frame.cell for frame in block],
            velocities=[frame.velocities for frame in block] if moving else None,
            source_index=first.indices,
        ).assign(_scalars(block))


def _pure_frames(trajectory: Trajectory, allow_others: bool) -> Iterator[Frame]:
    """The frames with their atoms in O, H, H order. All have the same size, so that they can be stacked."""
    first = None
    for frame in trajectory:
        with frame.blamed():
            frame = frame if frame.whole else _pure(frame, allow_others)
            if allow_others:
                frame.scalars.setdefault("other_atoms", 0)
            if first is None and not (frame.whole or allow_others) and trajectory.has_heavy_hydrogen():
                logging.getLogger("waterorder").warning(
                    f"{trajectory.name} has heavy hydrogens, which are read as H. That does not affect a quench, but "
                    "molecular dynamics will be that of light water."
                )
            first = first or frame
            if len(frame.positions) != len(first.positions) or frame.periodic != first.periodic:
                raise InputError(
                    f"it differs from frame {first.index} in the number of molecules ({len(frame.positions) // 3} "
                    f"against {len(first.positions) // 3}) or in being periodic. Select like frames with --frames."
                )
            if not np.array_equal(frame.indices[::3], first.indices[::3]) and allow_others:
                raise InputError(
                    f"other oxygens are water than in frame {first.index}, as when a proton hops. "
                    "Select frames without a hop with --frames."
                )
        yield frame


def _pure(frame: Frame, allow_others: bool) -> Frame:
    from waterorder.neighbours.water import composition, find_water

    cell = frame.search_cell()
    water = find_water(frame.positions, frame.numbers, cell)
    if water.atoms.shape[1] == 1:
        raise InputError("it has no hydrogens, as in a one-site model such as mW. The potentials need O, H and H.")
    if len(water.others) and not allow_others:
        raise InputError(
            f"besides {len(water.atoms)} water molecules it holds {composition(water, frame.numbers)}. "
            "The potentials know only pure water, without ions, solutes or walls."
        )
    if any(frame.periodic) and not all(frame.periodic) and not allow_others:
        raise InputError(
            "it is periodic in only some directions, and the potentials need all three or none. "
            "Give a cell with enough vacuum with --cell."
        )
    order = water.atoms.ravel()
    velocities = None if frame.velocities is None else frame.velocities[order]
    scalars = frame.scalars | ({"other_atoms": len(water.others)} if allow_others else {})
    changed: dict[str, Any] = {"indices": frame.indices[order], "velocities": velocities, "scalars": scalars}
    return replace(frame, positions=water.positions.reshape(-1, 3), cell=cell, **changed)


def _scalars(frames: Sequence[Frame]) -> dict[str, Any]:
    """The scalars that every one of the frames has, as variables of a Dataset."""
    return {
        name: ("frame", np.array([frame.scalars[name] for frame in frames], float if name == "time" else None), attrs)
        for name in frames[0].scalars
        if name not in _RESERVED and all(name in frame.scalars for frame in frames)
        for attrs in [{"units": frames[0].units.get(name, UNITS.get(name, "unknown"))}]
    }


def load_water(path: str | Path, **options: Any) -> xr.Dataset:
    """All the frames of `read_water` at once."""
    (frames,) = read_water(path, chunk=sys.maxsize, **options)
    return frames


def count_frames(path: str | Path, *, allow_others: bool = False, **options: Any) -> int:
    """How many frames `read_water` will give. It finds a truncated file, but does not look inside the frames."""
    return Trajectory(path, **options).count()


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
                yield partial(amber.append, file)
        else:
            with temporary.open("w", encoding="utf-8") as stream:
                yield partial(_append_extxyz, stream)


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


def _append_extxyz(stream: IO[str], frames: xr.Dataset) -> None:
    atoms = frames.sizes["atom"]
    columns, properties, row = [frames["coordinates"].values], "species:S:1:pos:R:3", " %.10f" * 3
    if "velocities" in frames:
        columns.append(frames["velocities"].values)
        properties, row = f"{properties}:velo:R:3", row + " %.10g" * 3
    if "source_index" in frames:
        columns.append(np.broadcast_to(frames["source_index"].values[:, None], (frames.sizes["frame"], atoms, 1)))
        properties, row = f"{properties}:source_index:I:1", row + " %d"
    template = f"O{row}\nH{row}\nH{row}\n" * (atoms // 3)
    scalars = {str(name): variable.values for name, variable in frames.variables.items() if variable.dims == ("frame",)}
    cells = frames["cell"].values if "cell" in frames else None
    for index, numbers in enumerate(np.concatenate(columns, axis=2)):
        cell, keys = None if cells is None else cells[index], {name: values[index] for name, values in scalars.items()}
        stream.write(xyz.header(atoms, cell, [cell is not None] * 3, properties, keys))
        stream.write(template % tuple(numbers.ravel().tolist()))
