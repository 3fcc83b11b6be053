"""H5MD files. MDAnalysis reads only those that have units and a cell in every frame, and drops their images."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from waterorder.io.trajectories import amber, lammps
from waterorder.io.trajectories.snapshot import Atoms, Record, Snapshot, unit_size
from waterorder.io.trajectories.text import checked_count


def records(path: Path) -> Iterator[Record]:
    """Any other HDF5 file is taken for NetCDF 4."""
    with h5py.File(path, locking=False) as file:
        if "particles" in file:
            yield from _records(file)
            return
    yield from amber.records(path)


def _records(file: h5py.File) -> Iterator[Record]:
    groups = {name: group for name, group in file["particles"].items() if "position" in group}
    if len(groups) != 1 and "all" not in groups:
        raise ValueError(f"it needs one group of particles with positions, and has: {', '.join(groups) or 'none'}")
    group = groups.get("all") or next(iter(groups.values()))
    names = ("position", "box/edges", "image", "velocity", "id", "species", "mass", "charge")
    elements = {name: _Element(group[name]) for name in names if name in group}
    position = elements["position"]
    checked_count(position.values.shape[-2])
    clocks = list(zip(position.steps[:2], position.times[:2], strict=False))
    by_lammps = (
        "lammps" in _text(file["h5md/creator"].attrs.get("name", "")).lower() if "h5md/creator" in file else False
    )
    style = lammps.STYLES.get((by_lammps and lammps.likely_style(clocks, None)) or "")
    per_time = position.time_unit or (style and style.time)
    boundary = group["box"].attrs.get("boundary", ["periodic"] * 3) if "box" in group else ["periodic"] * 3
    periodic = tuple(_text(each).startswith("periodic") for each in boundary)

    def load(index: int, step: int) -> Snapshot:
        found = {name: values for name, each in elements.items() if (values := each.at(index, step)) is not None}
        edges, order = found.pop("box/edges", None), np.argsort(found["id"]) if "id" in found else slice(None)
        found = {name: values[order] for name, values in found.items()}
        unit = position.unit() or 1.0
        snapshot = Snapshot(found["position"].astype(float) * unit, periodic=periodic, length_unit=unit)
        if edges is not None:
            snapshot.cell = (np.diag(edges) if edges.ndim == 1 else edges).astype(float) * (
                elements["box/edges"].unit() or unit
            )
            snapshot.unwrapped = snapshot.positions + found["image"] @ snapshot.cell if "image" in found else None
        if "velocity" in found and (speed := elements["velocity"].unit() or (style and style.velocity)):
            snapshot.velocities = found["velocity"].astype(float) * speed
        if "species" in found:
            snapshot.atoms = Atoms(
                found["species"].astype(int).astype(str), masses=found.get("mass"), charges=found.get("charge")
            )
        if per_time and index < len(position.times):
            snapshot.scalars["time"] = round(float(str(position.times[index])) * per_time, 6)
        return snapshot

    for index, step in enumerate(list(map(int, position.steps)) or [0]):
        yield Record(partial(load, index, step), step)


class _Element:
    """An array that is fixed, or a series of them at its own steps."""

    def __init__(self, node: Any) -> None:
        series = isinstance(node, h5py.Group)
        self.values, self.time_unit = node["value"] if series else node, None
        self.steps, self.times = (
            self._axis(node[name]) if series and name in node else np.zeros(0) for name in ("step", "time")
        )
        self._places = {step: index for index, step in enumerate(self.steps.tolist())}
        with suppress(KeyError, ValueError):  # no time, or one in an unknown unit
            self.time_unit = unit_size(_text(node["time"].attrs["unit"])) if series else None

    def _axis(self, stored: Any) -> np.ndarray:
        """A single number is the interval."""
        count = checked_count(len(self.values))
        return stored[:count] if stored.ndim else stored.attrs.get("offset", 0) + stored[()] * np.arange(count)

    def unit(self) -> float | None:
        return unit_size(_text(self.values.attrs["unit"])) if "unit" in self.values.attrs else None

    def at(self, index: int, step: int) -> np.ndarray | None:
        if not self._places:
            return self.values[()]
        place = index if index < len(self.steps) and self.steps[index] == step else self._places.get(step)
        return None if place is None else self.values[place]


def _text(attribute: Any) -> str:
    return attribute.decode() if isinstance(attribute, bytes) else str(attribute)
