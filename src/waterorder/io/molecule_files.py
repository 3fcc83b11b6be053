"""Writing values per molecule as NetCDF, CSV, extended xyz or PDB, in memory that does not grow with the frames."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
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
    Found,
    MoleculeAxis,
    Variable,
    arrange,
    is_real,
    scalar_names,
)
from waterorder.io.trajectories import xyz
from waterorder.io.trajectories.snapshot import cell_parameters

_BLOCK_ROWS = 2**15  # molecules times frames per NetCDF write, whose cost is mostly per call

Formatter = Callable[[Sequence[str], Described, Found], list[str]]


class Writer(NamedTuple):
    write: Callable[[Path, Iterable[Described], Sequence[str], Mapping[str, Any]], None]
    formatter: Formatter | None = None  # fills `Described.reduced`; it is the slow part, so the workers run it


def writer_for(path: Path) -> Writer:
    writers = {
        ".nc": Writer(_write_netcdf),
        ".csv": Writer(_write_csv, _csv_rows),
        ".extxyz": Writer(_write_text, _extxyz_lines),
        ".pdb": Writer(_write_text, _pdb_lines),
    }
    if path.suffix not in writers:
        raise InputError(f"Cannot write {path}: its name must end in .nc, .csv, .extxyz or .pdb.")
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


def _csv_rows(names: Sequence[str], frame: Described, found: Found) -> list[str]:
    return _rows(frame, names, ",", as_text=True)


def _write_csv(path: Path, frames: Iterable[Described], names: Sequence[str], settings: Mapping[str, Any]) -> None:
    axis, scalars = MoleculeAxis(), None
    with path.open("w", encoding="utf-8", newline="") as stream:
        for frame in frames:
            if scalars is None:
                scalars = [name for name in ("file", "time") if name in frame.scalars]
                print("frame", *scalars, "molecule,source_index,interfacial", *names, sep=",", file=stream)
            start = ",".join(map(str, [frame.index, *(frame.scalars.get(name, np.nan) for name in scalars)]))
            places = axis.places(frame.source_index).tolist()
            stream.writelines([f"{start},{place},{row}\n" for place, row in zip(places, frame.reduced, strict=True)])


def _write_text(path: Path, frames: Iterable[Described], names: Sequence[str], settings: Mapping[str, Any]) -> None:
    with path.open("w", encoding="utf-8") as stream:
        for frame in frames:
            stream.writelines(frame.reduced)


def _atoms(found: Found) -> Iterator[tuple[int, int, str, list[float]]]:
    """The water and then all other atoms: the molecule or -1, the place in the frame, the element and the position."""
    from ase.data import chemical_symbols

    water, frame = found.water, found.frame
    places = np.append(water.atoms, water.others)
    molecules = np.append(np.indices(water.atoms.shape)[0], np.full(len(water.others), -1))
    positions = np.concatenate([*water.positions, frame.positions[water.others]])
    symbols = np.array(chemical_symbols)[frame.numbers[places]]
    return zip(molecules.tolist(), places.tolist(), symbols.tolist(), positions.tolist(), strict=True)


def _extxyz_lines(names: Sequence[str], frame: Described, found: Found) -> list[str]:
    """Hydrogens carry their molecule's values, so that a viewer colours it as a whole."""
    rows, indices = _rows(frame, names, " ", as_text=False), found.frame.indices
    missing = " ".join("nan" if is_real(name) else str(MISSING_INTEGER) for name in names)
    lines = [
        f"{symbol} {x:.6f} {y:.6f} {z:.6f} "
        + (f"{rows[molecule]} 1\n" if molecule >= 0 else f"{indices[place]} 0 {missing} 0\n")
        for molecule, place, symbol, (x, y, z) in _atoms(found)
    ]
    columns = "".join(f":{name}:{'R' if is_real(name) else 'I'}:1" for name in names)
    properties = f"species:S:1:pos:R:3:source_index:I:1:interfacial:I:1{columns}:is_water:I:1"
    scalars = {"frame": frame.index} | {name: frame.scalars[name] for name in scalar_names(frame)}
    return [xyz.header(len(lines), frame.cell, frame.periodic, properties, scalars), *lines]


def _pdb_lines(names: Sequence[str], frame: Described, found: Found) -> list[str]:
    """The first value is the temperature factor. The occupancy is 1 where there is one, and else 0."""
    lines, turn = [f"REMARK   1 THE TEMPERATURE FACTOR IS {names[0]}\n"], np.eye(3)
    if frame.cell is not None and all(frame.periodic):
        turn = np.linalg.solve(
            frame.cell, np.linalg.cholesky(frame.cell @ frame.cell.T)
        )  # a along x, b in the xy plane
        lines.append(
            "CRYST1{:9.3f}{:9.3f}{:9.3f}{:7.2f}{:7.2f}{:7.2f} P 1\n".format(*chain(*cell_parameters(frame.cell)))
        )
    lines.append(f"MODEL {(frame.index + 1) % 10**8:8}\n")
    for serial, (molecule, place, symbol, position) in enumerate(_atoms(found), 1):
        value = frame.values[0, molecule] if molecule >= 0 else math.nan
        name, residue = (symbol, "HOH") if molecule >= 0 else (found.frame.names[place], "UNK")
        residue = residue if molecule >= 0 or found.frame.residues is None else found.frame.residues[place]
        number = (molecule + 1 if molecule >= 0 else len(frame.source_index) + 1) % 10**4
        x, y, z = position @ turn
        shown = f"  1.00{min(value, 999999):6f}"[:12] if math.isfinite(value) else "  0.00  0.00"
        lines.append(
            f"HETATM{serial % 10**5:5} {name!s:^4.4} {residue!s:4.4} {number:4}    "
            f"{f'{x:8.3f}':.8}{f'{y:8.3f}':.8}{f'{z:8.3f}':.8}{shown}          {symbol.upper():>2}\n"
        )
    return [*lines, "ENDMDL\n"]


def _write_netcdf(path: Path, frames: Iterable[Described], names: Sequence[str], settings: Mapping[str, Any]) -> None:
    import netCDF4

    from waterorder.io.netcdf import stamp

    blocks = batches(frames, lambda frame: len(frame.source_index), _BLOCK_ROWS)
    first = next(blocks)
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
