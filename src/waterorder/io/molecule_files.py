"""Writing values per molecule as NetCDF, CSV or extended xyz, in memory that does not grow with the frames."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from waterorder.core.errors import InputError
from waterorder.core.workers import batches
from waterorder.io.molecules import (
    COLUMNS,
    MISSING_INTEGER,
    Described,
    MoleculeAxis,
    Variable,
    arrange,
    is_real,
    scalar_names,
)
from waterorder.io.trajectories import xyz

_BLOCK_ROWS = 2**15  # molecules times frames per NetCDF write, whose cost is mostly per call

Formatter = Callable[[Described, np.ndarray, Sequence[str]], list[str]]  # also takes the molecules' positions


class Writer(NamedTuple):
    write: Callable[[Path, Iterable[Described], Sequence[str], Mapping[str, Any]], None]
    formatter: Formatter | None = None  # fills `Described.text`; it is the slow part, so the workers run it


def writer_for(path: Path) -> Writer:
    writers = {
        ".nc": Writer(_write_netcdf),
        ".csv": Writer(_write_csv, _csv_rows),
        ".extxyz": Writer(_write_extxyz, _extxyz_rows),
    }
    if path.suffix not in writers:
        raise InputError(f"Cannot write {path}: its name must end in .nc, .csv or .extxyz.")
    return writers[path.suffix]


def _rows(frame: Described, names: Sequence[str], separator: str, as_text: bool) -> list[str]:
    """Per molecule: its source index, its flag and its values."""
    columns, formats = [frame.source_index.tolist(), frame.interfacial.tolist()], ["%d", "%d"]
    for name, values in zip(names, frame.values, strict=True):
        if is_real(name):
            columns.append(values.tolist())
        elif as_text and COLUMNS[name].labels:
            columns.append(np.array(COLUMNS[name].labels)[values.astype(int)].tolist())
        else:
            columns.append(values.astype(int).tolist())
        formats.append("%.10g" if is_real(name) else "%s")
    template = separator.join(formats)
    return [template % row for row in zip(*columns, strict=True)]


def _csv_rows(frame: Described, positions: np.ndarray, names: Sequence[str]) -> list[str]:
    return _rows(frame, names, ",", as_text=True)


def _write_csv(path: Path, frames: Iterable[Described], names: Sequence[str], settings: Mapping[str, Any]) -> None:
    axis, timed = MoleculeAxis(), None
    with path.open("w", encoding="utf-8", newline="") as stream:
        for frame in frames:
            if timed is None:
                timed = "time" in frame.scalars
                print("frame", *["time"] * timed, "molecule,source_index,interfacial", *names, sep=",", file=stream)
            start = f"{frame.index},{frame.scalars.get('time', np.nan)}" if timed else frame.index
            places = axis.places(frame.source_index).tolist()
            stream.writelines([f"{start},{place},{row}\n" for place, row in zip(places, frame.text, strict=True)])


def _extxyz_rows(frame: Described, positions: np.ndarray, names: Sequence[str]) -> list[str]:
    """Hydrogens carry their molecule's values, so that a viewer colours it as a whole."""
    rows = _rows(frame, names, " ", as_text=False)
    return [
        f"{symbol} {x:.6f} {y:.6f} {z:.6f} {row}\n"
        for row, molecule in zip(rows, positions.tolist(), strict=True)
        for symbol, (x, y, z) in zip("OHH", molecule, strict=False)
    ]


def _write_extxyz(path: Path, frames: Iterable[Described], names: Sequence[str], settings: Mapping[str, Any]) -> None:
    columns = "".join(f":{name}:{'R' if is_real(name) else 'I'}:1" for name in names)
    properties = f"species:S:1:pos:R:3:source_index:I:1:interfacial:I:1{columns}"
    with path.open("w", encoding="utf-8") as stream:
        for frame in frames:
            scalars = {"frame": frame.index} | {name: frame.scalars[name] for name in scalar_names(frame)}
            stream.write(xyz.header(len(frame.text), frame.cell, frame.periodic, properties, scalars))
            stream.writelines(frame.text)


def _write_netcdf(path: Path, frames: Iterable[Described], names: Sequence[str], settings: Mapping[str, Any]) -> None:
    import netCDF4

    from waterorder.io.netcdf import stamp

    blocks = batches(frames, lambda frame: len(frame.source_index), _BLOCK_ROWS)
    first = next(blocks)  # workers start here, before there is an open file for them to inherit
    axis, scalars, start, rows = MoleculeAxis(), scalar_names(first[0]), 0, 0
    with netCDF4.Dataset(path, "w") as file:
        file.setncatts(stamp(settings) | {"found": first[0].found})
        for block in chain([first], blocks):
            known = len(axis.source_index)
            for name, variable in arrange(block, names, scalars, axis).items():
                variable = _storable(variable)
                if not start:
                    _define(file, name, variable)
                corner = [start if dimension == "frame" else 0 for dimension in variable.dims]
                region = tuple(slice(low, low + size) for low, size in zip(corner, variable.values.shape, strict=True))
                file[name][region] = variable.values
                if start and known < len(axis.source_index) and variable.dims[1:] == ("molecule",):
                    # Earlier frames have no values for an oxygen that has only now become water.
                    gap = {"float64": np.nan, "int64": MISSING_INTEGER, "int8": False}[variable.values.dtype.name]
                    file[name][:start, known : len(axis.source_index)] = gap
            start, rows = start + len(block), rows + sum(len(frame.source_index) for frame in block)
        for name in names:
            # Only now, and only if there are gaps: xarray reads an integer variable with this mark as floats.
            if rows < start * len(axis.source_index) and file[name].dtype.kind == "i":
                file[name].missing_value = file[name].dtype.type(MISSING_INTEGER)


def _storable(variable: Variable) -> Variable:
    """Booleans and text in the forms that xarray turns back into them."""
    dims, values, attrs = variable
    if values.dtype.kind == "b":
        return Variable(dims, values.astype("i1"), attrs | {"dtype": "bool"})
    if values.dtype.kind == "U":
        letters = values.view("u4").reshape(*values.shape, -1).astype("u1").view("S1")
        return Variable((*dims, f"string{letters.shape[-1]}"), letters, attrs | {"_Encoding": "utf-8"})
    return variable


def _define(file: Any, name: str, variable: Variable) -> None:
    dims, values, attrs = variable
    for dimension, size in zip(dims, values.shape, strict=True):
        if dimension not in file.dimensions:
            file.createDimension(dimension, None if dimension in ("frame", "molecule") else size)
    chunks = [
        math.ceil(size / 4) if name == "molecule" else size for name, size in zip(dims, values.shape, strict=True)
    ]
    fill = np.nan if values.dtype.kind == "f" else None
    stored = file.createVariable(name, values.dtype, dims, chunksizes=chunks, fill_value=fill)
    stored.set_var_chunk_cache(size=1)  # each variable would otherwise gather megabytes
    stored.set_auto_chartostring(False)
    stored.setncatts(attrs | ({"coordinates": "source_index"} if dims[:2] == ("frame", "molecule") else {}))
