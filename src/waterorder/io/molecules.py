"""Values per molecule, frame after frame, and their arrangement over (frame, molecule).

A molecule is known by its oxygen's index in the source. Where protons hop, an oxygen is water in only some frames: the
molecule axis then holds every oxygen that is water in any, and `is_water` says when.
"""

from collections import ChainMap
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from waterorder.classify.domain import DOMAINS
from waterorder.core.errors import InputError
from waterorder.descriptors import CATALOGUE
from waterorder.io.trajectories.snapshot import UNITS
from waterorder.io.trajectories.trajectory import Frame
from waterorder.neighbours.surface import at_surface
from waterorder.neighbours.water import Water, composition, find_water

MISSING_INTEGER = -1
_SCALARS = {"file": int, "time": float, "step": int, "energy": float, "kinetic_energy": float}
_SCALARS |= {"converged": bool, "evaluations": int, "max_force": float}


class Column(NamedTuple):
    """A value per molecule."""

    units: str
    long_name: str
    dtype: type = np.float64
    labels: tuple[str, ...] = ()  # if its values are codes: the text for 0, 1, ...


# The values that need a model of water, or a quench.
MODELLED = {
    "p_ld": Column("1", "probability that the molecule quenches into the low-density class"),
    "domain": Column("1", "inside the model's training domain, or why not", np.int8, DOMAINS),
    "ld": Column("1", "1 if the molecule is low-density in the inherent structure, else 0"),
    "v4": Column("eV", "fourth strongest pair energy"),
}
# A view and not a copy, since users add to the catalogue. Its entries have the fields of a Column.
COLUMNS: Mapping[str, Any] = ChainMap[str, Any](CATALOGUE, MODELLED)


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
    has_hydrogens: bool
    reduced: Any = None  # what a Reducer made of it, such as the lines of a text file


@dataclass
class Found:
    """A frame with its water."""

    frame: Frame
    water: Water
    cell: np.ndarray | None  # for finding neighbours
    minimum: Frame | None  # its inherent structure, if that was needed

    @classmethod
    def of(cls, frame: Frame, minimum: Frame | None = None) -> "Found":
        cell = frame.search_cell()
        return cls(frame, find_water(frame.positions, frame.numbers, cell), cell, minimum)

    @cached_property
    def at_surface(self) -> np.ndarray:
        return at_surface(self.oxygens, self.cell)

    @property
    def oxygens(self) -> np.ndarray:
        return self.water.positions[:, 0]

    @property
    def hydrogens(self) -> np.ndarray | None:
        return self.water.positions[:, 1:] if self.water.atoms.shape[1] > 1 else None

    @property
    def interfacial(self) -> np.ndarray:
        return self.water.next_to_other | self.at_surface

    def others_called(self, name: str) -> np.ndarray:
        """The places of the atoms besides water that have this name, or else this element or residue."""
        from ase.data import chemical_symbols

        frame, others = self.frame, self.water.others
        columns = [frame.names[others], np.array(chemical_symbols)[frame.numbers[others]]]
        columns += [] if frame.residues is None else [frame.residues[others]]
        for column in columns:
            if (chosen := np.char.upper(column.astype(str)) == name.upper()).any():
                return others[chosen]
        known = ", ".join(np.unique(np.concatenate(columns).astype(str))[:20]) or "none"
        raise InputError(f"no atom besides the water is called '{name}'. The names are: {known}.")

    def described(self, values: np.ndarray, surfaces: bool = True) -> Described:
        """Without `surfaces`, which cost as much as a descriptor, only water beside other atoms is interfacial."""
        frame, oxygens = self.frame, self.frame.indices[self.water.atoms[:, 0]]
        about = frame.cell, frame.periodic, frame.scalars, self._in_words(), self.hydrogens is not None
        return Described(
            frame.index, oxygens, values, self.interfacial if surfaces else self.water.next_to_other, *about
        )

    def _in_words(self) -> str:
        water, count = self.water, len(self.oxygens)
        text = f"{count} water molecule{'s' * (count != 1)}"
        if self.hydrogens is None:
            text += " without hydrogens (every free oxygen counts as one)"
        if len(water.sites):
            text += f" with {len(water.sites)} virtual sites"
        if not len(water.others):
            return f"{text} and no other atoms"
        return f"{text}; other atoms: {composition(water, self.frame.numbers)}"


Reducer = Callable[[Described, Found], Any]


class Numbers(NamedTuple):
    """Values as numbers that can be averaged. One with classes becomes a share for each, as in "chill_plus_cubic"."""

    keys: list[str]
    units: list[str]
    long_names: list[str]
    rows: np.ndarray  # of a frame's values
    codes: np.ndarray  # of the classes, or -1

    @classmethod
    def of(cls, names: Sequence[str], only: Collection[str] | None = None) -> "Numbers":
        parts: list[tuple[Any, ...]] = [
            (f"{name}_{label}", "%", f"{name}: {label}", row, code)
            if label
            else (name, COLUMNS[name].units, COLUMNS[name].long_name, row, -1)
            for row, name in enumerate(names)
            for code, label in enumerate(COLUMNS[name].labels or [""])
            if only is None or name in only
        ]
        keys, units, long_names, rows, codes = ([part[column] for part in parts] for column in range(5))
        return cls(keys, units, long_names, np.array(rows, int), np.array(codes, int))

    def from_values(self, values: np.ndarray) -> np.ndarray:
        numbers, classes = values[self.rows], self.codes >= 0
        numbers[classes] = np.where(
            np.isnan(numbers[classes]), np.nan, 100 * (numbers[classes] == self.codes[classes, None])
        )
        return numbers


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
        variables[name] = Variable(("frame",), column, {"units": UNITS.get(name, "1")})
    cells = np.array([np.full((3, 3), np.nan) if frame.cell is None else frame.cell for frame in frames])
    variables["cell"] = Variable(("frame", "vector", "spatial"), cells, described_as("lattice vectors", "Å"))
    return variables
