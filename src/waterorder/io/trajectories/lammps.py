"""LAMMPS's units, and its dumps in text or binary. Atoms are put in the order of their ids."""

import math
import re
import struct
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from waterorder.core.units import BOHR, HARTREE
from waterorder.io.trajectories.snapshot import Atoms, Record, Snapshot, unit_size
from waterorder.io.trajectories.text import (
    Truncated,
    checked_count,
    next_filled,
    opened,
    table,
    take,
    take_rows,
)


class Style(NamedTuple):
    """The sizes of a `units` style's units, in Å, fs and eV."""

    length: float
    time: float
    velocity: float
    energy: float = math.nan
    pressure: float = math.nan


STYLES = {
    "real": Style(1.0, 1.0, 1.0, unit_size("kcal/mol"), unit_size("atm")),
    "metal": Style(1.0, 1e3, 1e-3, 1.0, unit_size("bar")),
    "electron": Style(BOHR, 1.0, BOHR / 1.03275, HARTREE, unit_size("Pa")),
    "nano": Style(10.0, 1e6, 1e-5),
    "micro": Style(1e4, 1e9, 1e-5),
    "cgs": Style(1e8, 1e15, 1e-7),
    "si": Style(1e10, 1e15, 1e-5),
}
_LONGEST_STEP = 0.03  # ps; and no one takes as few fs
_FASTEST = 0.3  # Å/fs rms, that of hydrogen at 100,000 K; as many Å/ps are slower than water at 1 K
_Block = tuple[dict[str, str], list[str], Any]  # a frame's items, its columns' names, and its rows or its numbers
_OLD_COLUMNS = ["id", "type", "xs", "ys", "zs"]  # before dumps named theirs


def likely_style(clocks: list[tuple[int, float]], velocities: np.ndarray | None) -> str | None:
    """Whether a file in Å that names no units is "real" or "metal", by its first steps and times, or its velocities.

    The two differ by a factor of 1000, which is far more than time steps and temperatures do.
    """
    for (first, start), (last, end) in pairwise([(0, 0.0), *clocks][::-1]):
        if first > last and start > end:
            return "metal" if (start - end) / (first - last) < _LONGEST_STEP else "real"
    if velocities is None or not velocities.any():
        return None
    return "metal" if np.sqrt(np.mean(velocities**2)) > _FASTEST else "real"


def dump_records(path: Path, binary: bool = False) -> Iterator[Record]:
    clocks: list[tuple[int, float]] = []
    for items, names, rows in (_binary_blocks if binary else _dump_blocks)(path):
        step = int(items["TIMESTEP"].split()[0]) if "TIMESTEP" in items else None
        if step is not None and "TIME" in items:
            clocks = [*clocks[-1:], (step, float(items["TIME"]))]
        yield Record(partial(_parse_dump, items, names, rows, clocks), step)


def _dump_blocks(path: Path) -> Iterator[_Block]:
    items: dict[str, str] = {}
    with opened(path) as stream:
        while line := next_filled(stream):
            if not line.endswith("\n"):
                raise Truncated
            if not line.startswith("ITEM:"):
                raise ValueError(f"expected a line that starts with ITEM:, but found {line.strip()[:60]!r}")
            name = line[5:].strip()
            if name.startswith("BOX BOUNDS"):
                items |= {"BOX": name, "BOUNDS": "".join(take(stream, 3))}
            elif name.startswith("ATOMS"):
                if not {"BOX", "NUMBER OF ATOMS"} <= items.keys():
                    raise ValueError("it lacks BOX BOUNDS or NUMBER OF ATOMS")
                yield items, name.split()[1:] or _OLD_COLUMNS, take_rows(stream, int(items["NUMBER OF ATOMS"]))
                items = {name: text for name, text in items.items() if name == "UNITS"}  # stated once
            else:
                items[name] = take(stream, 1)[0].strip()
    if items.keys() - {"UNITS"}:
        raise Truncated


def _binary_blocks(path: Path) -> Iterator[_Block]:
    """The layout since 2020, which names its columns. ASE reads it only if it is told them."""
    end, units = path.stat().st_size, ""
    with path.open("rb") as stream:

        def raw(size: int) -> bytes:
            if not 0 <= size <= end - stream.tell():
                raise Truncated
            return stream.read(size)

        def read(layout: str) -> tuple[Any, ...]:
            return struct.unpack(f"<{layout}", raw(struct.calcsize(f"<{layout}")))

        while stream.tell() < end:
            raw(-read("q")[0] + 8)  # the format's name, byte order and revision
            step, count, tilted, *boundaries = read("2q7i")
            box = np.array(read(f"{(6, 9, 12)[tilted]}d"))
            bounds = box.reshape(4, 3) if tilted == 2 else box[:6].reshape(3, 2)
            bounds = np.c_[bounds[:3], box[-3:]] if tilted else bounds
            title = "abc " * (tilted == 2) + " ".join("ff" if each else "pp" for each in boundaries[::2])
            width, units = read("i")[0], raw(read("i")[0]).decode() or units
            items = {"TIMESTEP": str(step), "BOX": title, "BOUNDS": " ".join(map(str, bounds.flat)), "UNITS": units}
            items |= {"TIME": str(read("d")[0])} if read("?")[0] else {}
            names = raw(read("i")[0]).decode().split()
            numbers = np.frombuffer(b"".join(raw(8 * read("i")[0]) for _ in range(read("i")[0])), "<f8")
            yield items, names, numbers.reshape(checked_count(count), width)


def _picked(numbers: np.ndarray, columns: dict[str, tuple[Any, list[int]]]) -> dict[str, np.ndarray]:
    """As `table` does for text. The columns of elements and labels hold only the type."""
    found = {name: numbers[:, used if len(used) > 1 else used[0]] for name, (_, used) in columns.items()}
    return found | {
        name: found[name].astype(int).astype(kind) for name, (kind, _) in columns.items() if kind is not float
    }


def _dump_box(title: str, bounds: str) -> tuple[np.ndarray, np.ndarray]:
    """The cell and its origin. A tilted cell is stored as the box that bounds it, with the tilts beside."""
    numbers = np.array(bounds.split(), float).reshape(3, -1)
    if "abc" in title:
        return numbers[:, :3], numbers[:, 3]
    xy, xz, yz = numbers[:, 2] if numbers.shape[1] > 2 else (0, 0, 0)
    low = numbers[:, 0] - [min(0, xy, xz, xy + xz), min(0, yz), 0]
    x, y, z = numbers[:, 1] - [max(0, xy, xz, xy + xz), max(0, yz), 0] - low
    return np.array([[x, 0, 0], [xy, y, 0], [xz, yz, z]]), low


def _parse_dump(items: dict[str, str], names: list[str], rows: Any, clocks: list[tuple[int, float]]) -> Snapshot:
    def vector(pattern: str) -> list[int]:
        axes = [pattern.format(axis) for axis in "xyz"]
        return [names.index(axis) for axis in axes] if set(axes) <= set(names) else []

    wrapped, unwrapped = (next(filter(vector, kinds), "") for kinds in (("{}", "{}s"), ("{}u", "{}su")))
    if not (wrapped or unwrapped):
        raise ValueError(f"its columns ({' '.join(names)}) hold no coordinates")
    kinds = {"id": int, "type": str, "typelabel": str, "element": str, "mass": float, "q": float}
    columns = {name: (kind, [names.index(name)]) for name, kind in kinds.items() if name in names}
    columns |= {kind: (float, vector(kind)) for kind in (wrapped, unwrapped or "i{}", "v{}") if kind and vector(kind)}
    found = by_id(table(rows, columns) if isinstance(rows, list) else _picked(rows, columns))

    style = STYLES.get(items.get("UNITS") or likely_style(clocks, found.get("v{}")) or "")
    length = style.length if style else 1.0
    cell, origin = _dump_box(items["BOX"], items["BOUNDS"])
    places = {
        kind: (found[kind] @ cell + origin if "s" in kind else found[kind]) * length
        for kind in (wrapped, unwrapped)
        if kind
    }
    positions = places[wrapped or unwrapped]
    snapshot = Snapshot(positions, cell * length, length_unit=length, scaled="s" in (wrapped or unwrapped))
    snapshot.unwrapped = positions + found["i{}"] @ cell * length if "i{}" in found else places.get(unwrapped)
    labels = next((found[name] for name in ("type", "typelabel", "element") if name in found), None)
    snapshot.atoms = Atoms(
        np.full(len(positions), "") if labels is None else labels,
        symbols=found.get("element", found.get("typelabel")),
        masses=found.get("mass"),
        indices=found["id"] - 1 if "id" in found else None,
        charges=found.get("q"),
    )
    if len(boundaries := re.findall(r"\b[pfsm]{2}\b", items["BOX"])) == 3:
        snapshot.periodic = tuple(boundary == "pp" for boundary in boundaries)
        snapshot.cell = snapshot.cell if any(snapshot.periodic) else None
    if "TIME" in items and (style or not float(items["TIME"])):
        snapshot.scalars["time"] = round(float(items["TIME"]) * (style.time if style else 0), 6)
    if "v{}" in found and (style or not found["v{}"].any()):
        snapshot.velocities = found["v{}"] * (style.velocity if style else 0)
    return snapshot


def by_id(found: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    if "id" not in found:
        return found
    order = np.argsort(found["id"], kind="stable")
    if len(twice := np.flatnonzero(np.diff(found["id"][order]) == 0)):
        raise ValueError(f"two atoms have the id {found['id'][order[twice[0]]]}")
    return {name: values[order] for name, values in found.items()}
