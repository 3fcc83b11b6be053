"""Descriptors of one frame as arrays, and of many frames as a dataset."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from waterorder.descriptors.catalogue import CATALOGUE, resolve
from waterorder.descriptors.frame import Frame

if TYPE_CHECKING:
    import xarray as xr


def compute(
    oxygens: np.ndarray, hydrogens: np.ndarray | None, cell: np.ndarray | None, names: Iterable[str] | None = None
) -> dict[str, np.ndarray]:
    """The named descriptors (default: all that the input allows) of one frame, each with one value per molecule.

    Takes oxygens (molecule, 3), hydrogens (molecule, 2, 3) or None, and a cell (3, 3) or None for a cluster, in Å.
    Atoms may lie in any periodic image. Descriptors with labels come as integer codes.
    """
    entries = {name: CATALOGUE[name] for name in resolve(names, hydrogens is not None, cell is not None)}
    if not any(entry.hydrogens for entry in entries.values()):
        hydrogens = None
    frame = Frame(oxygens, hydrogens, cell, max(entry.neighbours for entry in entries.values()))
    values: dict[str, np.ndarray] = {}
    for name, entry in entries.items():
        result = frame.once(entry.function, *entry.arguments)
        if entry.column is not None:
            result = result[entry.column] if isinstance(entry.column, str) else result[:, entry.column]
        values[name] = np.array(result, dtype=entry.dtype)  # a copy, which lets the frame's larger arrays go
    return values


def variables(values: Mapping[str, np.ndarray], dims: tuple[str, ...]) -> dict[str, tuple[Any, ...]]:
    """Descriptor values as the variables of an xarray.Dataset: with their units, and with text in place of codes."""
    result = {}
    for name, value in values.items():
        entry = CATALOGUE[name]
        attrs = {"units": entry.units, "long_name": entry.long_name}
        result[name] = dims, np.array(entry.labels)[value] if entry.labels else value, attrs
    return result


def describe_frames(frames: "xr.Dataset", names: Iterable[str] | None = None) -> "xr.Dataset":
    """Descriptors over (frame, molecule) of frames in O, H, H order, with the frames' own scalars beside them."""
    names = resolve(names, hydrogens=True, periodic="cell" in frames)
    count, molecules = frames.sizes["frame"], frames.sizes["atom"] // 3
    atoms = frames["coordinates"].to_numpy().reshape(count, molecules, 3, 3)
    cells = frames["cell"].to_numpy() if "cell" in frames else [None] * count
    values: dict[str, np.ndarray] = {name: np.empty((count, molecules), CATALOGUE[name].dtype) for name in names}
    for i, cell in enumerate(cells):
        for name, value in compute(atoms[i, :, 0], atoms[i, :, 1:], cell, names).items():
            values[name][i] = value
    scalars = frames.drop_dims([dim for dim in frames.dims if dim != "frame"]).drop_attrs(deep=False)
    return scalars.assign(variables(values, ("frame", "molecule")))
