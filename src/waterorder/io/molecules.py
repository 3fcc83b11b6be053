"""Values per molecule, frame after frame, and their arrangement over (frame, molecule).

A molecule is known by its oxygen's index in the source. Where protons hop, an oxygen is water in only some frames: the
molecule axis then holds every oxygen that is water in any, and `is_water` says when.
"""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from waterorder.classify.domain import DOMAINS
from waterorder.descriptors import CATALOGUE
from waterorder.io.trajectories.snapshot import UNITS

MISSING_INTEGER = -1
_SCALARS = {"time": float, "step": int, "energy": float, "kinetic_energy": float}
_SCALARS |= {"converged": bool, "evaluations": int, "max_force": float}


class Column(NamedTuple):
    """A value per molecule."""

    units: str
    long_name: str
    dtype: type = np.float64
    labels: tuple[str, ...] = ()  # if its values are codes: the text for 0, 1, ...


_PREDICTED = {
    "p_ld": Column("1", "probability that the molecule quenches into the low-density class"),
    "domain": Column("1", "inside the model's training domain, or why not", np.int8, DOMAINS),
}
# A view and not a copy, since users add to the catalogue. Its entries have the fields of a Column.
COLUMNS: Mapping[str, Any] = ChainMap[str, Any](CATALOGUE, _PREDICTED)


@dataclass
class Described:
    """One frame's result."""

    index: int
    source_index: np.ndarray  # (molecule,)
    values: np.ndarray  # (descriptor, molecule); counts and class codes are exact in float64
    interfacial: np.ndarray  # (molecule,)
    cell: np.ndarray | None
    periodic: tuple[bool, ...]
    scalars: dict[str, float]
    found: str  # what the frame holds, in words
    has_hydrogens: bool = True
    text: list[str] = field(default_factory=list)  # for a text file: each molecule's lines


class Variable(NamedTuple):
    dims: tuple[str, ...]
    values: np.ndarray
    attrs: dict[str, Any]


def is_real(name: str) -> bool:
    """Whether a descriptor is a real number, and not a count or a class."""
    return np.dtype(COLUMNS[name].dtype).kind == "f"


def scalar_names(frame: Described) -> list[str]:
    return [name for name in _SCALARS if name in frame.scalars]


class MoleculeAxis:
    """Gives each oxygen a place on the molecule axis, in order of first appearance."""

    def __init__(self) -> None:
        self.source_index = np.zeros(0, int)

    def places(self, source_index: np.ndarray) -> np.ndarray:
        if np.array_equal(source_index, self.source_index):
            return np.arange(len(source_index))
        self.source_index = np.append(self.source_index, source_index[~np.isin(source_index, self.source_index)])
        order = np.argsort(self.source_index)
        return order[np.searchsorted(self.source_index, source_index, sorter=order)]


def arrange(
    frames: Sequence[Described], names: Sequence[str], scalars: Sequence[str], axis: MoleculeAxis
) -> dict[str, Variable]:
    """The variables of these frames. Where an oxygen is not water, reals are NaN, counts -1 and classes empty."""
    places = [axis.places(frame.source_index) for frame in frames]
    shape, both = (len(frames), len(axis.source_index)), ("frame", "molecule")
    values = np.full((len(names), *shape), np.nan)
    is_water, interfacial = np.zeros(shape, bool), np.zeros(shape, bool)
    for row, (frame, columns) in enumerate(zip(frames, places, strict=True)):
        values[:, row, columns] = frame.values
        is_water[row, columns], interfacial[row, columns] = True, frame.interfacial

    def described_as(text: str, units: str = "1") -> dict[str, Any]:
        return {"units": units, "long_name": text}

    variables = {}
    for name, column in zip(names, values, strict=True):
        entry = COLUMNS[name]
        if not is_real(name):
            column = np.where(is_water, column, MISSING_INTEGER).astype(np.int64)
        column = np.array([*entry.labels, ""])[column] if entry.labels else column
        variables[name] = Variable(both, column, described_as(entry.long_name, entry.units))
    indices = np.array([frame.index for frame in frames])
    variables |= {
        "interfacial": Variable(both, interfacial, described_as("at a surface, or next to an atom that is not water")),
        "is_water": Variable(both, is_water, described_as("the oxygen holds exactly two hydrogens in this frame")),
        "frame": Variable(("frame",), indices, described_as("index of the frame in the source, from 0")),
        "source_index": Variable(("molecule",), axis.source_index, described_as("index of the oxygen in the source")),
    }
    for name in scalars:
        kind = _SCALARS[name]
        missing = {float: np.nan, int: MISSING_INTEGER, bool: False}[kind]
        column = np.array([frame.scalars.get(name, missing) for frame in frames], kind)
        variables[name] = Variable(("frame",), column, {"units": UNITS[name]})
    cells = np.array([np.full((3, 3), np.nan) if frame.cell is None else frame.cell for frame in frames])
    variables["cell"] = Variable(("frame", "vector", "spatial"), cells, described_as("lattice vectors", "Å"))
    return variables
