"""Descriptors of one frame."""

from collections.abc import Iterable

import numpy as np

from waterorder.descriptors.catalogue import CATALOGUE, resolve
from waterorder.descriptors.frame import Frame
from waterorder.descriptors.partners import Partners


def compute(
    oxygens: np.ndarray,
    hydrogens: np.ndarray | None,
    cell: np.ndarray | None,
    names: Iterable[str] | None = None,
    partners: Partners | None = None,
) -> dict[str, np.ndarray]:
    """The named descriptors (default: all that the input allows) of one frame, each with one value per molecule.

    Takes oxygens (molecule, 3), hydrogens (molecule, 2, 3) or None, and a cell (3, 3) or None for a cluster, in Å.
    Atoms may lie in any periodic image. Descriptors with labels come as integer codes. `partners` count as neighbours.
    """
    entries = {name: CATALOGUE[name] for name in resolve(names, hydrogens is not None, cell is not None)}
    if not any(entry.hydrogens for entry in entries.values()):
        hydrogens = None
    frame = Frame(oxygens, hydrogens, cell, max(entry.neighbours for entry in entries.values()), partners)
    values: dict[str, np.ndarray] = {}
    for name, entry in entries.items():
        result = frame.once(entry.function, *entry.arguments)
        if entry.column is not None:
            result = result[entry.column] if isinstance(entry.column, str) else result[:, entry.column]
        values[name] = np.array(result[: len(oxygens)], entry.dtype)  # a copy, which lets larger arrays go
    return values
