"""Frames held as named arrays with units: in a Dataset, or in a NetCDF file of the Amber convention."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

import numpy as np

from waterorder.core.errors import InputError
from waterorder.core.limits import BROKEN_BOND
from waterorder.core.system import System, by_molecule
from waterorder.io.trajectories.snapshot import (
    ISOLATED,
    UNITS,
    Atoms,
    Record,
    Snapshot,
    cell_from_parameters,
    unit_size,
)

POSITIONS = ("coordinates", "unwrapped_coordinates", "scaled_coordinates")


def recorded(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """The settings among the attributes of a Dataset or a file of ours."""
    return json.loads(attributes.get("settings", "{}"))


def dataset_records(frames: Any) -> Iterator[Record]:
    if "coordinates" not in frames or frames["coordinates"].dims[-2:] != ("atom", "spatial"):
        raise InputError("The Dataset has no 'coordinates' over (frame, atom, spatial), so it holds no frames.")
    arrays = {
        name: (each.values, "frame" in each.dims)
        for name, each in frames.variables.items()
        if each.dtype.kind in "bfiu"
    }
    units = {name: frames[name].attrs.get("units", UNITS.get(name, "unknown")) for name in arrays.keys() - {"frame"}}
    ours = "waterorder_format" in frames.attrs or "Conventions" not in frames.attrs
    settings = recorded(frames.attrs) if ours else None

    def load(index: int) -> Snapshot:
        frame = {name: arrays[name][0][index] if arrays[name][1] else arrays[name][0] for name in units}
        snapshot = snapshot_of(frame, units, settings)
        if snapshot.whole:  # unless its maker has wrapped or reordered the atoms
            molecules = by_molecule(snapshot.positions)
            snapshot.whole = bool(abs(molecules - molecules[:, :1]).max() < BROKEN_BOND)
        return snapshot

    return (Record(partial(load, index)) for index in range(frames.sizes.get("frame", 1)))


def snapshot_of(frame: Mapping[str, np.ndarray], units: Mapping[str, str], settings: dict[str, Any] | None) -> Snapshot:
    """`settings` is None unless the frame is our own."""

    def converted(name: str) -> np.ndarray:
        return frame[name].astype(float) * (1.0 if units[name] in ("unknown", "") else unit_size(units[name]))

    snapshot = Snapshot(np.empty(0))
    if "cell" in frame:
        snapshot.cell = converted("cell")
    elif "cell_lengths" in frame and (lengths := converted("cell_lengths")).any():
        snapshot.cell = cell_from_parameters(np.where(lengths > 0, lengths, 1), frame["cell_angles"])
        snapshot.periodic = tuple(bool(periodic) for periodic in lengths > 0)  # the convention's mark

    names = [name for name in frame if name in POSITIONS[:2] or (name == "velocities" and "/" in units[name])]
    if settings is not None:
        names = [name for name, values in frame.items() if values.ndim == 2 and name not in ("cell", "rotation")]
    vectors = {name: converted(name) for name in names}
    if "scaled_coordinates" in frame and not vectors.keys() & POSITIONS and snapshot.cell is not None:
        vectors["coordinates"], snapshot.scaled = frame["scaled_coordinates"] @ snapshot.cell, True
    if {"ix", "iy", "iz"} <= frame.keys() and "coordinates" in vectors and snapshot.cell is not None:
        vectors[POSITIONS[1]] = vectors["coordinates"] + np.c_[frame["ix"], frame["iy"], frame["iz"]] @ snapshot.cell
    if "rotation" in frame and snapshot.cell is not None:
        vectors = {name: values @ frame["rotation"].T for name, values in vectors.items()}
        snapshot.cell = snapshot.cell @ frame["rotation"].T
    order = np.argsort(frame["id"]) if "id" in frame else slice(None)
    vectors = {name: values[order] for name, values in vectors.items()}
    snapshot.positions = vectors.pop("coordinates") if "coordinates" in vectors else vectors[POSITIONS[1]]
    snapshot.unwrapped, snapshot.velocities = vectors.pop(POSITIONS[1], None), vectors.pop("velocities", None)

    types = next((frame[name][order] for name in ("numbers", "atom_types", "type") if name in frame), None)
    if settings is not None:
        water = _water_numbers(len(snapshot.positions))
        numbers = water if types is None else types
        if len(numbers) != len(snapshot.positions):
            raise ValueError(
                f"its {len(snapshot.positions)} atoms are not molecules of O, H and H, and it has no 'numbers'"
            )
        snapshot.atoms = Atoms(numbers, masses=frame.get("masses"), indices=frame.get("source_index"), numbers=numbers)
        snapshot.whole = np.array_equal(numbers, water) and ("is_water" not in frame or bool(frame["is_water"].all()))
        snapshot.vectors, snapshot.settings = vectors, settings
        snapshot.periodic = ISOLATED if snapshot.cell is None else snapshot.periodic
    elif types is not None:
        masses = next((frame[name][order] for name in ("masses", "mass") if name in frame), None)
        snapshot.atoms = Atoms(
            types.astype("U3"), masses=masses, indices=frame["id"][order] - 1 if "id" in frame else None
        )

    snapshot.scalars = {name: value.item() for name, value in frame.items() if value.ndim == 0 and name != "time"}
    snapshot.units = {name: units[name] for name in snapshot.scalars}
    with suppress(KeyError, ValueError):  # no time, or one in an unknown unit
        snapshot.scalars["time"] = round(float(str(frame["time"].ravel()[0])) * unit_size(units["time"]), 6)
    return snapshot


@lru_cache(maxsize=4)
def _water_numbers(atoms: int) -> np.ndarray:
    return System.filling(np.empty((atoms, 0))).numbers
