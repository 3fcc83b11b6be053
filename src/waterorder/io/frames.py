"""Frames of pure water, as our potentials take them: reading them from any format, and writing them.

In memory they are a Dataset with atoms ordered O, H, H and molecules whole: `coordinates(frame, atom, spatial)`,
`cell(frame, vector, spatial)` unless they are clusters, and optionally `velocities`, `source_index(atom)` and scalars
per frame such as `time`.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import xarray as xr

from waterorder.errors import InputError
from waterorder.io import amber, xyz
from waterorder.io.atomic import replacing
from waterorder.io.netcdf import stamp
from waterorder.io.snapshot import Snapshot
from waterorder.provenance import versions

UNITS = {
    "time": "fs",
    "energy": "eV",
    "kinetic_energy": "eV",
    "temperature": "K",
    "pressure": "bar",
    "converged": "1",
    "evaluations": "1",
    "max_force": "eV/angstrom",
}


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


def read_water(
    path: str | Path, *, chunk: int = 100, frames: str | None = None, **options: Any
) -> Iterator[xr.Dataset]:
    path = Path(path)
    reader = amber if path.suffix == ".nc" else xyz
    window = slice(*(int(part) if part else None for part in (frames or ":").split(":")))
    snapshots = (record.load() for record in islice(reader.records(path), window.start, window.stop, window.step))
    while block := list(islice(snapshots, chunk)):
        yield _stack(block)


def _stack(block: list[Snapshot]) -> xr.Dataset:
    first = block[0]
    scalars = {
        name: ([snapshot.scalars[name] for snapshot in block], first.units.get(name, UNITS.get(name, "unknown")))
        for name in first.scalars
        if all(name in snapshot.scalars for snapshot in block)
    }
    moving = all(snapshot.velocities is not None for snapshot in block)
    return water_frames(
        [snapshot.positions for snapshot in block],
        None if first.cell is None else [snapshot.cell for snapshot in block],
        velocities=[snapshot.velocities for snapshot in block] if moving else None,
        source_index=first.atoms.indices if first.atoms else None,
        **scalars,
    )


def load_water(path: str | Path, **options: Any) -> xr.Dataset:
    """All the frames of `read_water` at once."""
    (frames,) = read_water(path, **options | {"chunk": 2**62})
    return frames


def count_frames(path: str | Path, **options: Any) -> int:
    return sum(frames.sizes["frame"] for frames in read_water(path, **options))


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


def write_frames(frames: xr.Dataset, path: str | Path, settings: Mapping[str, Any]) -> None:
    with frame_writer(path, settings) as append:
        append(frames)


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
