"""Trajectories in the Amber NetCDF convention, which is also that of our own .nc frames.

The convention stores a cell as lengths and angles, so it fixes the orientation: a along x, b in the xy plane. We turn
each frame into that orientation, which keeps it right for every reader, and store the rotation to turn it back.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import netCDF4
import numpy as np

from waterorder.core.errors import InputError
from waterorder.io.trajectories.snapshot import Record, Snapshot, cell_parameters, unit_size
from waterorder.io.trajectories.text import Truncated, checked_count
from waterorder.io.trajectories.variables import POSITIONS, recorded, snapshot_of

if TYPE_CHECKING:
    import xarray as xr

_PICOSECOND = 1000.0  # fs
_VELOCITY = "angstrom/picosecond"  # dividing by what the reader multiplies with, a file written again is the same
_BLOCK_ATOMS = 100_000  # the library's cost is per call, so small frames are read many at a time
_TYPE_BYTES = (0, 1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8)  # by a classic file's number for the type


def records(path: Path) -> Iterator[Record]:
    with path.open("rb") as stream:
        whole = _whole_records(stream, path.stat().st_size) if stream.read(3) == b"CDF" else None
    with netCDF4.Dataset(path) as file:
        file.set_auto_mask(False)
        name = next((name for name in POSITIONS if name in file.variables), None)
        if name is None:
            raise InputError(f"{path} has no variable 'coordinates', so it is not a trajectory.")
        *frames, atoms, _ = file[name].shape
        count, size = frames[0] if frames else 1, max(1, _BLOCK_ATOMS // checked_count(atoms))
        whole = count if whole is None else min(whole, count)
        for start in range(0, whole, size):
            block = cache(partial(_block, file, file[name].dimensions[:-2], slice(start, min(start + size, whole))))
            for offset in range(min(size, whole - start)):
                yield Record(partial(_snapshot, block, offset))
    if whole < count:
        raise Truncated


def _block(file: netCDF4.Dataset, axis: tuple[str, ...], frames: slice) -> tuple[dict[str, np.ndarray], Any, Any]:
    """The arrays of consecutive frames, their units, and the settings if the file is ours."""
    arrays, units = {}, {}
    for name, variable in file.variables.items():
        if name != "forces" and np.dtype(variable.dtype).kind in "fiu":
            values = variable[frames] if axis and variable.dimensions[:1] == axis else variable[...][None]
            values = values.astype(bool) if variable.__dict__.get("dtype") == "bool" else values
            arrays[name] = np.broadcast_to(values, (frames.stop - frames.start, *values.shape[1:]))
            units[name] = str(getattr(variable, "units", "unknown"))
    return arrays, units, recorded(file.__dict__) if "waterorder_format" in file.ncattrs() else None


def _snapshot(block: Any, offset: int) -> Snapshot:
    arrays, units, settings = block()
    return snapshot_of({name: values[offset] for name, values in arrays.items()}, units, settings)


def _whole_records(stream: IO[bytes], end: int) -> int | None:
    """How many records a classic file has room for, by its header. The library reads zeros past the end."""
    version = stream.read(1)

    def number(size: int = 8 if version == b"\x05" else 4) -> int:
        if stream.tell() + size > end:
            raise Truncated
        return int.from_bytes(stream.read(size))

    def skip(size: int) -> None:
        stream.seek(min(size + -size % 4, end), 1)

    def named() -> Iterator[None]:
        number(4)
        for _ in range(number()):
            skip(number())
            yield

    def skip_attributes() -> None:
        for _ in named():
            skip(_TYPE_BYTES[number(4)] * number())

    number()
    lengths = [number() for _ in named()]  # 0 for the dimension of the records
    skip_attributes()
    first, record = end, 0
    for _ in named():
        shape = [lengths[number()] for _ in range(number())]
        skip_attributes()
        _, size, start = number(4), number(), number(4 if version == b"\x01" else 8)
        if shape[:1] == [0]:
            first, record = min(first, start), record + size
        elif start + size > end + 3:  # the last may lack its padding
            raise Truncated
    return (end - first) // record if record else None


@contextmanager
def create(path: Path, attributes: Mapping[str, Any]) -> Iterator[netCDF4.Dataset]:
    file = netCDF4.Dataset(path, "w", format="NETCDF3_64BIT_OFFSET")
    file.set_fill_off()
    file.setncatts({"Conventions": "AMBER", "ConventionVersion": "1.0", "program": "waterorder", **attributes})
    try:
        yield file
        file.sync()
    finally:
        file._close(
            False
        )  # private: if `close` raises, as on a full disk, the library closes again on exit and crashes


def append(file: netCDF4.Dataset, frames: "xr.Dataset") -> None:
    """Add frames that have `numbers`, with the same atoms and variables as those already in the file."""
    variables = _variables(frames)
    if not file.dimensions:
        _define(file, frames, variables)
    start = len(file.dimensions["frame"])
    for name, (_, values, _) in variables.items():
        file[name][start : start + len(values)] = values


def _variables(frames: "xr.Dataset") -> dict[str, tuple[tuple[str, ...], np.ndarray, str]]:
    variables: dict[str, tuple[tuple[str, ...], np.ndarray, str]] = {}
    rotation = np.eye(3)
    lengths, angles = np.zeros((frames.sizes["frame"], 3)), np.full((frames.sizes["frame"], 3), 90.0)
    if "cell" in frames:
        cell = frames["cell"].values
        cell = cell * np.sign(np.linalg.det(cell))[:, None, None]  # the same lattice, right-handed
        rotation, triangle = np.linalg.qr(cell.swapaxes(1, 2))
        rotation = rotation * np.sign(np.diagonal(triangle, axis1=1, axis2=2))[:, None]
        lengths, angles = cell_parameters(cell)
        variables["cell"] = (("vector", "spatial"), cell @ rotation, "angstrom")
        variables["rotation"] = (("vector", "spatial"), rotation, "1")
    variables["cell_lengths"] = (("cell_spatial",), lengths, "angstrom")
    variables["cell_angles"] = (("cell_angular",), angles, "degree")
    for name, variable in frames.variables.items():
        if name == "time":
            variables["time"] = ((), variable.values / _PICOSECOND, "picosecond")
        elif name == "velocities":
            variables["velocities"] = (
                ("atom", "spatial"),
                variable.values @ rotation / unit_size(_VELOCITY),
                _VELOCITY,
            )
        elif variable.dims == ("frame", "atom", "spatial"):
            variables[str(name)] = (
                ("atom", "spatial"),
                variable.values @ rotation,
                variable.attrs.get("units", "angstrom"),
            )
        elif variable.dims == ("frame",):
            variables[str(name)] = ((), variable.values, variable.attrs.get("units", "unknown"))
    return variables


def _define(
    file: netCDF4.Dataset, frames: "xr.Dataset", variables: Mapping[str, tuple[tuple[str, ...], np.ndarray, str]]
) -> None:
    atoms = frames.sizes["atom"]
    sizes = {"frame": None, "atom": atoms, "spatial": 3, "vector": 3, "cell_spatial": 3, "cell_angular": 3, "label": 5}
    for dimension, size in sizes.items():
        file.createDimension(dimension, size)
    fixed = {
        "spatial": (("spatial",), np.array(list("xyz"), "S1")),
        "cell_spatial": (("cell_spatial",), np.array(list("abc"), "S1")),
        "cell_angular": (("cell_angular", "label"), np.array(list("alphabeta gamma"), "S1").reshape(3, 5)),
        "atom_types": (("atom",), frames["numbers"].values.astype("i4")),
    }
    for name, kind in {"source_index": "i4", "masses": "f8", "is_water": "i1"}.items():
        if name in frames:
            fixed[name] = (("atom",), frames[name].values.astype(kind))
    for name, (dimensions, values) in fixed.items():
        file.createVariable(name, values.dtype, dimensions).setncatts({"units": "dalton" if name == "masses" else "1"})
    for name, (dimensions, values, units) in variables.items():
        kind = {"b": "i1", "i": "i4", "u": "i4"}.get(values.dtype.kind, "f8")
        attributes = {"units": units} | ({"dtype": "bool"} if kind == "i1" else {})  # xarray's mark for booleans
        file.createVariable(name, kind, ("frame", *dimensions)).setncatts(attributes)
    for name, (_, values) in fixed.items():
        file[name][:] = values
