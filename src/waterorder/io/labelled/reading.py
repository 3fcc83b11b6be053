"""Frames with energies and forces, from any of the usual files, as checked `Labelled`s."""

import glob
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr

from waterorder.core.errors import InputError, suggestion
from waterorder.fitting.data import Labelled
from waterorder.io.labelled import cp2k, deepmd_systems, readers
from waterorder.io.labelled.gathering import LabelReading
from waterorder.io.netcdf import read_dataset, write_dataset
from waterorder.io.trajectories.libraries import ase_format
from waterorder.io.trajectories.text import Truncated, opened

_KNOWN = (
    "These are read: DeePMD's folders and HDF5 files, extxyz, n2p2's input.data, CP2K's -pos- and -frc- files, what "
    "ASE reads with forces, and with `format` whatever dpdata reads."
)
_DPDATA_NAMES = {r"OUTCAR.*": "vasp/outcar", r"vasprun.*\.xml": "vasp/xml"}

Reader = Callable[[Path, LabelReading], list[Labelled]]


def read_labelled(sources: Sequence[Any], **options: Any) -> list[Labelled]:
    """Read files, folders and ASE Atoms. The options are the fields of `LabelReading`."""
    if unknown := sorted(options.keys() - LabelReading._fields):
        raise InputError(f"There is no option '{unknown[0]}'. {suggestion(unknown[0], LabelReading._fields)}")
    reading, seen = LabelReading(**options), set()
    paths = [Path(source) for source in sources if isinstance(source, str | os.PathLike)]
    systems = readers.from_atoms((source for source in sources if not isinstance(source, str | os.PathLike)), reading)
    for source, reader in (found for path in paths for found in _sources(path, reading)):
        if source.resolve() in seen:  # as when a shell pattern matches both of CP2K's files
            continue
        seen.add(source.resolve())
        try:
            found = reader(source, reading)
        except InputError as error:  # labelled frames have no selection
            raise InputError(re.sub(r"(?<=\.) [^.]*`select[^.]*\.", "", str(error))) from error
        except (Truncated, EOFError) as error:
            raise InputError(f"{source} is truncated.") from error
        except (OSError, ValueError, LookupError) as error:
            raise InputError(f"Cannot read {source}: {str(error).rstrip('.')}.") from error
        if not found:
            raise InputError(f"{source} holds no frames with energies and forces.")
        systems += found
    return systems


def _sources(path: Path, reading: LabelReading) -> Iterator[tuple[Path, Reader]]:
    file, _, group = str(path).partition("#")
    by_dpdata = reading.format and not reading.format.lower().startswith("deepmd")
    if by_dpdata and any(path.parent.glob(f"{glob.escape(path.name)}*")):
        yield path, readers.through_dpdata
    elif group and not path.exists() and h5py.is_hdf5(file):
        yield path, lambda _, reading: deepmd_systems.hdf5(Path(file), reading, group)
    elif not path.exists():
        raise InputError(f"Cannot read {path}: there is no such file or folder.")
    elif path.is_dir():
        folders = sorted(Path(folder) for folder, _, names in os.walk(path, followlinks=True) if "type.raw" in names)
        runs = sorted(path.glob("*-pos-*xyz*"))
        if not folders and not runs:
            raise InputError(f"{path} holds no type.raw, at any depth, and no CP2K run. Name the files. {_KNOWN}")
        yield from ((folder, deepmd_systems.folder) for folder in folders)
        yield from (found for run in runs if not folders for found in _sources(run, reading))
    elif path.suffix == ".nc":
        yield path, _ours
    elif h5py.is_hdf5(path):
        yield path, deepmd_systems.hdf5
    elif cp2k.is_cp2k(path, start := _start(path)):
        yield cp2k.part(path, "pos"), cp2k.run
    elif kind := next((kind for name, kind in _DPDATA_NAMES.items() if re.fullmatch(name, path.name)), None):
        yield path, partial(_in_format, kind)
    elif re.search(r"^\s*begin\b", start, re.MULTILINE | re.IGNORECASE):
        yield path, readers.n2p2
    elif re.match(r"\s*\d+\s*\n", start):
        yield path, readers.extxyz
    elif start.strip() and (kind := ase_format(path)):
        yield path, partial(readers.through_ase, kind)
    else:
        raise InputError(f"{path} is {'not in a known format' if start.strip() else 'empty'}. {_KNOWN}")


def _in_format(kind: str, path: Path, reading: LabelReading) -> list[Labelled]:
    return readers.through_dpdata(path, reading._replace(format=kind))


def _ours(path: Path, reading: LabelReading) -> list[Labelled]:
    reading.require_own_units(path)
    return read_systems(path)


def _start(path: Path) -> str:
    try:
        with opened(path) as stream:
            return stream.read(4096)
    except Truncated as error:
        raise InputError(f"{path} is truncated.") from error


def write_systems(systems: Sequence[Labelled], path: str | Path, settings: Mapping[str, Any]) -> None:
    """Our own NetCDF file of a data set. Sites run through the atoms of every frame; NaN marks what a frame lacks."""

    def joined(name: str, *shape: int) -> np.ndarray:
        parts = (getattr(system, name) for system in systems)
        return np.concatenate(
            [
                np.full((len(system), *shape), np.nan) if part is None else part.reshape(-1, *shape)
                for system, part in zip(systems, parts, strict=True)
            ]
        )

    variables = {
        "positions": (("site", "spatial"), joined("positions", 3), {"units": "angstrom"}),
        "forces": (("site", "spatial"), joined("forces", 3), {"units": "eV/angstrom"}),
        "cells": (("frame", "vector", "spatial"), joined("cells", 3, 3), {"units": "angstrom"}),
        "virials": (("frame", "vector", "spatial"), joined("virials", 3, 3), {"units": "eV"}),
        "energies": ("frame", joined("energies"), {"units": "eV"}),
        "numbers": ("frame", joined("numbers"), {"units": "1"}),
    }
    index = json.dumps([(system.name, " ".join(system.symbols), len(system)) for system in systems])
    write_dataset(xr.Dataset(variables, attrs={"systems": index}), path, settings)


def read_systems(path: str | Path) -> list[Labelled]:
    dataset = read_dataset(path)
    if "systems" not in dataset.attrs:
        raise InputError(f"{path} holds no forces to train on or to compare with. {_KNOWN}")
    systems, frame, site = [], 0, 0
    for name, text, count in json.loads(dataset.attrs["systems"]):
        symbols = tuple(text.split())
        part = dataset.isel(frame=slice(frame, frame + count), site=slice(site, site + count * len(symbols)))
        arrays: dict[str, Any] = {str(key): part[key].values for key in part}
        arrays |= {key: arrays[key].reshape(count, -1, 3) for key in ("positions", "forces")}
        arrays |= {key: None for key in ("cells", "virials") if np.isnan(arrays[key]).all()}
        systems.append(Labelled(name, symbols, **arrays))
        frame, site = frame + count, site + count * len(symbols)
    return systems
