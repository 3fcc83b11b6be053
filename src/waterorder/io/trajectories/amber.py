"""Trajectories in the Amber NetCDF convention, which is also that of our own .nc frames.

The convention stores a cell as lengths and angles, so it fixes the orientation: a along x, b in the xy plane. We turn
each frame into that orientation, which keeps it right for every reader, and store the rotation to turn it back.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import netCDF4
import numpy as np

from waterorder.core.errors import InputError
from waterorder.core.units import BOHR
from waterorder.io.trajectories.snapshot import ISOLATED, Atoms, Record, Snapshot, cell_from_parameters, cell_parameters
from waterorder.io.trajectories.text import Truncated

if TYPE_CHECKING:
    import xarray as xr

_LENGTHS = {"angstrom": 1.0, "nanometer": 10.0, "bohr": BOHR}
_TIMES = {"picosecond": 1000.0, "femtosecond": 1.0}
_BLOCK_ATOMS = 100_000  # the library's cost is per call, so small frames are read many at a time


def records(path: Path) -> Iterator[Record]:
    _require_whole(path)
    with netCDF4.Dataset(path) as file:
        file.set_auto_mask(False)
        if not {"coordinates", "scaled_coordinates", "unwrapped_coordinates"} & file.variables.keys():
            raise InputError(f"{path} has no variable 'coordinates', so it is not a trajectory.")
        count = len(file.dimensions["frame"]) if "frame" in file.dimensions else 1
        size = max(1, _BLOCK_ATOMS // len(file.dimensions["atom"]))
        for start in range(0, count, size):
            block = _Block(file, slice(start, min(start + size, count)))
            for offset in range(min(size, count - start)):
                yield Record(partial(block.snapshot, offset))


def _require_whole(path: Path) -> None:
    """The NetCDF library reads zeros past the end of a classic file. SciPy's reader notices the missing bytes."""
    with path.open("rb") as stream:
        if stream.read(4) not in (b"CDF\x01", b"CDF\x02"):
            return
        stream.seek(0)
        from scipy.io import netcdf_file

        try:
            netcdf_file(stream, mmap=True).close()
        except (ValueError, IndexError, TypeError) as error:
            raise Truncated from error


class _Block:
    """Consecutive frames, read when the first of them is asked for."""

    def __init__(self, file: netCDF4.Dataset, frames: slice) -> None:
        self.file, self.frames = file, frames
        self.ours = "waterorder_format" in file.ncattrs()
        self.arrays: dict[str, np.ndarray] = {}
        self.units: dict[str, str] = {}

    def _read(self) -> None:
        for name, variable in self.file.variables.items():
            if name != "forces" and np.dtype(variable.dtype).kind in "fiu":
                values = variable[self.frames] if "frame" in variable.dimensions else variable[...][None]
                values = values.astype(bool) if variable.__dict__.get("dtype") == "bool" else values
                self.arrays[name] = np.broadcast_to(values, (self.frames.stop - self.frames.start, *values.shape[1:]))
                self.units[name] = str(getattr(variable, "units", "unknown"))

    def snapshot(self, offset: int) -> Snapshot:
        if not self.arrays:
            self._read()
        frame = {name: values[offset] for name, values in self.arrays.items()}
        snapshot = _snapshot(frame, self.units)
        snapshot.whole = self.ours
        if snapshot.cell is None and self.ours:
            snapshot.periodic = ISOLATED
        return snapshot


def _snapshot(frame: dict[str, np.ndarray], units: Mapping[str, str]) -> Snapshot:
    def length(name: str) -> np.ndarray:
        return frame[name].astype(float) * _LENGTHS.get(units[name].lower().rstrip("s"), 1.0)

    name = next(name for name in ("coordinates", "unwrapped_coordinates", "scaled_coordinates") if name in frame)
    snapshot = Snapshot(length(name))
    if "cell" in frame:
        snapshot.cell = length("cell")
    elif "cell_lengths" in frame:
        lengths = length("cell_lengths")
        if lengths.any():
            snapshot.cell = cell_from_parameters(np.where(lengths > 0, lengths, 1), frame["cell_angles"])
            snapshot.periodic = tuple(bool(periodic) for periodic in lengths > 0)  # the convention's mark
    if name == "scaled_coordinates" and snapshot.cell is not None:
        snapshot.positions, snapshot.scaled = frame[name] @ snapshot.cell, True
    if per_fs := _TIMES.get(units.get("velocities", "").lower().partition("/")[2]):
        snapshot.velocities = frame["velocities"].astype(float) / per_fs
    if "rotation" in frame:
        for field in ("positions", "cell", "velocities"):
            if getattr(snapshot, field) is not None:
                setattr(snapshot, field, getattr(snapshot, field) @ frame["rotation"].T)

    order = np.argsort(frame["id"]) if "id" in frame else slice(None)
    snapshot.positions = snapshot.positions[order]
    snapshot.velocities = None if snapshot.velocities is None else snapshot.velocities[order]
    if (types := frame.get("atom_types", frame.get("type"))) is not None:
        indices = frame["id"][order] - 1 if "id" in frame else frame.get("source_index")
        snapshot.atoms = Atoms(types[order].astype("U3"), indices=indices)
    snapshot.scalars = {name: value.item() for name, value in frame.items() if value.ndim == 0 and name != "time"}
    snapshot.units = {name: units[name] for name in snapshot.scalars}
    if in_fs := _TIMES.get(units.get("time", "").lower().rstrip("s")):
        snapshot.scalars["time"] = round(float(frame["time"]) * in_fs, 6)
    return snapshot


@contextmanager
def create(path: Path, attributes: Mapping[str, Any]) -> Iterator[netCDF4.Dataset]:
    file = netCDF4.Dataset(path, "w", format="NETCDF3_64BIT_OFFSET")
    file.set_fill_off()
    file.setncatts({"Conventions": "AMBER", "ConventionVersion": "1.0", "program": "waterorder", **attributes})
    try:
        yield file
        file.sync()
    finally:
        file._close(False)  # if `close` raises, as on a full disk, the library closes again on exit and crashes


def append(file: netCDF4.Dataset, frames: "xr.Dataset") -> None:
    """Add frames of water, with the same atoms and variables as those already in the file."""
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
    variables["coordinates"] = (("atom", "spatial"), frames["coordinates"].values @ rotation, "angstrom")
    if "velocities" in frames:
        velocities = frames["velocities"].values @ rotation * _TIMES["picosecond"]
        variables["velocities"] = (("atom", "spatial"), velocities, "angstrom/picosecond")
    for name, variable in frames.variables.items():
        if name == "time":
            variables["time"] = ((), variable.values / _TIMES["picosecond"], "picosecond")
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
        "atom_types": (("atom",), np.tile(np.array([8, 1, 1], "i4"), atoms // 3)),
    }
    if "source_index" in frames:
        fixed["source_index"] = (("atom",), frames["source_index"].values.astype("i4"))
    for name, (dimensions, values) in fixed.items():
        file.createVariable(name, values.dtype, dimensions).setncatts({"units": "1"})
    for name, (dimensions, values, units) in variables.items():
        kind = {"b": "i1", "i": "i4", "u": "i4"}.get(values.dtype.kind, "f8")
        attributes = {"units": units} | ({"dtype": "bool"} if kind == "i1" else {})  # xarray's mark for booleans
        file.createVariable(name, kind, ("frame", *dimensions)).setncatts(attributes)
    for name, (_, values) in fixed.items():
        file[name][:] = values
