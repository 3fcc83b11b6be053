"""DeePMD's systems: folders of npy files or raw text, and the same layout at any depth of an HDF5 file."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
from numpy.lib import format as npy

from waterorder.core.errors import InputError
from waterorder.fitting.data import Labelled
from waterorder.io.labelled.gathering import LabelledFrame, LabelReading, gathered, warn_of_cut
from waterorder.io.trajectories.elements import parse_types
from waterorder.io.trajectories.text import Truncated, opened, require_whole

_MOST_COMPRESSED = 2000  # times: more than gzip can reach, so such a dataset was declared and never written


class _Array(NamedTuple):
    values: np.ndarray  # flat
    size: int | None  # that it should have, which is more if it was cut. Cut text does not say.


_Set = Callable[[str], _Array | None]  # by name, such as "coord"


def folder(path: Path, reading: LabelReading) -> list[Labelled]:
    def words(name: str) -> list[str]:
        return [word for row in _rows(path / name) for word in row.split()] if (path / name).exists() else []

    sets: dict[str, _Set] = {str(part): partial(_npy, part) for part in sorted(path.glob("set.*")) if part.is_dir()}
    sets = sets or {str(path): partial(_raw, path)}
    return _system(str(path), words("type.raw"), words("type_map.raw"), (path / "nopbc").exists(), sets, reading)


def hdf5(path: Path, reading: LabelReading, inside: str = "") -> list[Labelled]:
    """Every system in the file, or below the group that DeePMD-kit would name as FILE#GROUP."""
    systems = []
    with h5py.File(path, "r") as file:
        if inside and inside not in file:
            raise InputError(f"{path} has no group {inside}.")
        for place, group in _groups(file[inside or "/"], f"/{inside.strip('/')}".rstrip("/"), set()):
            name = f"{path}#{place}".removesuffix("#")
            sets: dict[str, _Set] = {
                f"{name}/{key}": partial(_stored, group[key]) for key in sorted(group) if key.startswith("set.")
            }
            names = _whole(group["type_map.raw"]).astype(bytes).astype(str).tolist() if "type_map.raw" in group else []
            is_cluster = "nopbc" in group and bool(np.all(group["nopbc"][()]))
            systems += _system(name, _whole(group["type.raw"]), names, is_cluster, sets, reading)
    return systems


def _groups(group: h5py.Group, place: str, seen: set[h5py.Group]) -> Iterator[tuple[str, h5py.Group]]:
    """Those that hold a system, each once. The library's own walk passes over links."""
    seen.add(group)
    if "type.raw" in group:
        yield place, group
    for key in sorted(group):
        if isinstance(item := group[key], h5py.Group) and item not in seen:
            yield from _groups(item, f"{place}/{key}", seen)


def _system(
    name: str, words: Any, names: list[str], is_cluster: bool, sets: dict[str, _Set], reading: LabelReading
) -> list[Labelled]:
    types, given, scale = np.array(words, float).astype(int), parse_types(reading.types), reading.scales()
    if not len(types):
        raise InputError(f"{name}: type.raw is empty.")
    elements: dict[int, int] = {}

    def element(kind: int) -> int:
        if kind not in elements:
            if kind >= len(names) and str(kind) not in given:
                raise InputError(
                    f"{name}: no type_map.raw names type {kind}. Give the elements, as in `types=0=O,1=H`."
                )
            elements[kind] = reading.elements([names[kind]])[0] if kind < len(names) else given[str(kind)]
        return elements[kind]

    needed: dict[str, tuple[int, ...]] = {"coord": (len(types), 3), "energy": (), "force": (len(types), 3)}
    needed |= {"box": (3, 3)} if reading.cell is None and not is_cluster else {}

    def frames() -> Iterator[LabelledFrame]:
        number, cell = 0, reading.cell_or(None)
        for where, load in sets.items():
            for found in _frames(where, load, needed, {"virial": (3, 3), "real_atom_types": (len(types),)}):
                kinds = found.get("real_atom_types", types).astype(int)
                real = kinds >= 0
                yield LabelledFrame(
                    number,
                    np.array(list(map(element, kinds[real].tolist())), int),
                    scale.length * found["coord"][real],
                    scale.length * found["box"] if "box" in found else cell,
                    scale.energy * found["energy"],
                    scale.force * found["force"][real],
                    scale.energy * found["virial"] if "virial" in found else None,
                )
                number += 1

    return gathered(name, frames())


def _frames(where: str, load: _Set, needed: dict[str, Any], optional: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The whole frames of one set, given the shape of each array in a frame."""
    shapes = needed | optional
    arrays = {name: array for name in shapes if (array := load(name)) is not None}
    if missing := [name for name in needed if name not in arrays]:
        raise InputError(f"{where} has no {missing[0]}.")
    widths = {name: math.prod(shapes[name]) for name in arrays}
    sizes = {name: array.size for name, array in arrays.items() if array.size is not None}
    count = next((size // widths[name] for name, size in sizes.items()), math.inf)
    for name, size in sizes.items():
        if size != count * widths[name]:
            raise InputError(f"{where}: {name} holds {size} numbers, which is not {count} frames of {widths[name]}.")
    whole = min(len(array.values) // widths[name] for name, array in arrays.items())
    if whole < count:
        warn_of_cut(where, whole)
    for frame in range(whole):
        yield {
            name: array.values[frame * widths[name] : (frame + 1) * widths[name]].reshape(shapes[name]).astype(float)
            for name, array in arrays.items()
        }


def _npy(part: Path, name: str) -> _Array | None:
    """It reads what the file holds, whatever size its header claims."""
    if not (path := part / f"{name}.npy").exists():
        return None
    with path.open("rb") as file:
        header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        shape, by_column, dtype = header(file)
        if dtype.kind not in "fiu":
            raise InputError(f"{path} does not hold numbers.")
        values = np.fromfile(file, dtype)[: math.prod(shape)]
    return _Array(values.reshape(shape, order="F").ravel() if by_column else values, math.prod(shape))


def _raw(part: Path, name: str) -> _Array | None:
    if not (path := part / f"{name}.raw").exists():
        return None
    rows = _rows(path)
    try:
        require_whole(rows)
    except Truncated:
        return _Array(np.loadtxt(rows[:-1]).ravel(), None)
    values = np.loadtxt(rows).ravel() if rows else np.zeros(0)
    return _Array(values, len(values))


def _rows(path: Path) -> list[str]:
    with opened(path) as stream:
        return [row for line in stream if (row := line.partition("#")[0]).strip()]


def _stored(group: h5py.Group, name: str) -> _Array | None:
    if f"{name}.npy" not in group:
        return None
    values = _whole(group[f"{name}.npy"])
    return _Array(values, len(values))


def _whole(dataset: h5py.Dataset) -> np.ndarray:
    if dataset.nbytes > _MOST_COMPRESSED * dataset.id.get_storage_size() + 2**20:
        raise InputError(
            f"{dataset.file.filename}#{dataset.name} claims the shape {dataset.shape}, but is nearly empty."
        )
    return np.ravel(dataset[()])
