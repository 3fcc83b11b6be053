"""What every reader returns: one frame as its file states it, before anything is known about water."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from waterorder.core.units import BAR, BOHR, HARTREE, KCAL_PER_MOL

LENGTH_UNITS = {"angstrom": 1.0, "bohr": BOHR, "nm": 10.0, "pm": 0.01}
ENERGY_UNITS = {
    "ev": 1.0,
    "hartree": HARTREE,
    "rydberg": HARTREE / 2,
    "kcal/mol": KCAL_PER_MOL,
    "kj/mol": KCAL_PER_MOL / 4.184,
}
_SIZES = LENGTH_UNITS | ENERGY_UNITS | {
    **dict.fromkeys(("a", "å", "aa", "ang", "angstroem", "electronvolt", "fs", "femtosecond"), 1.0),
    **dict.fromkeys(("ps", "picosecond"), 1e3),
    **dict.fromkeys(("ns", "nanosecond"), 1e6),
    **dict.fromkeys(("ha", "eh"), HARTREE),
    **{"a0": BOHR, "nanometer": 10.0, "picometer": 0.01, "m": 1e10, "meter": 1e10, "s": 1e15, "second": 1e15},
    **{"mev": 1e-3, "ry": HARTREE / 2, "kcal": KCAL_PER_MOL, "kj": ENERGY_UNITS["kj/mol"], "mol": 1.0, "mole": 1.0},
    **{"bar": BAR, "kbar": 1e3 * BAR, "atm": 1.01325 * BAR, "pa": 1e-5 * BAR, "mpa": 10 * BAR, "gpa": 1e4 * BAR},
}  # fmt: skip
_SPELLINGS = {
    **{"³": "3", r"\*\*": "^", "[ _]per[ _]": "/", "metre": "meter", "ångström": "å", r"\be_h": "eh", "a_0": "a0"},
    **{r"-(?=[a-zå])": " ", r"^(ha|hartree|ry|rydberg)/a\.?u\.?$": r"\1/bohr"},
}  # fmt: skip
# Of the values per frame that we know by name.
UNITS = {
    "velocities": "angstrom/fs",
    "time": "fs",
    "step": "1",
    "stretch": "1",
    "source_frame": "1",
    "energy": "eV",
    "kinetic_energy": "eV",
    "conserved_energy": "eV",
    "temperature": "K",
    "pressure": "bar",
    "converged": "1",
    "evaluations": "1",
    "other_atoms": "1",
    "max_force": "eV/angstrom",
}
PERIODIC = (True, True, True)
ISOLATED = (False, False, False)


@dataclass(frozen=True)
class Atoms:
    """What a file says about its atoms. Every array has one entry per atom."""

    labels: np.ndarray  # names or types, as text: the keys of `types`
    symbols: np.ndarray | None = None  # an element column, possibly with blanks
    masses: np.ndarray | None = None
    residues: np.ndarray | None = None  # residue names
    indices: np.ndarray | None = None  # LAMMPS id - 1; elsewhere an atom's index is its place in the file
    charges: np.ndarray | None = None  # e
    numbers: np.ndarray | None = None  # atomic numbers, in frames of our own


@dataclass
class Snapshot:
    positions: np.ndarray  # Å
    cell: np.ndarray | None = None
    atoms: Atoms | None = None
    periodic: tuple[bool, ...] = PERIODIC
    velocities: np.ndarray | None = None  # Å/fs
    unwrapped: np.ndarray | None = None  # the positions, had they never been folded into the cell
    vectors: dict[str, np.ndarray] = field(default_factory=dict)  # further ones per atom, in frames of our own
    settings: dict[str, Any] = field(default_factory=dict)  # that a file of our own records
    scalars: dict[str, float] = field(default_factory=dict)  # time (fs), energy (eV), ...
    units: dict[str, str] = field(default_factory=dict)  # of the scalars, where the file gives them
    length_unit: float = 1.0  # Å per unit of the file, already applied
    given_cell: np.ndarray | None = None  # from a separate file; it replaces `cell`
    whole: bool = False  # we wrote it: whole molecules in O, H, H order
    scaled: bool = False  # the positions were fractions of the cell, so they follow it if it is replaced


class Record(NamedTuple):
    """A frame found but not yet parsed, so that skipping it is cheap. Load it before asking for the next."""

    load: Callable[[], Snapshot]
    step: int | None = None
    where: str = ""  # names it in a message


@lru_cache
def unit_size(text: str) -> float:
    """The size in Å, fs and eV of a unit such as "nanometers", "hartree/bohr", "eV/A^3" or "nm ps-1"."""
    size, divided = 1.0, False
    plain = text.lower()
    for spelling, usual in _SPELLINGS.items():
        plain = re.sub(spelling, usual, plain)
    for word in re.findall(r"/|[^\s/*()_·]+", plain) or [""]:
        divided |= word == "/"
        found = re.fullmatch(r"(a0|[a-zå]+|/)\^?(-?\d)?", word)
        name = found and next((name for name in (found[1], found[1].removesuffix("s")) if name in _SIZES), None)
        if found and name:
            size *= _SIZES[name] ** (int(found[2] or 1) * (-1 if divided else 1))
        elif word != "/":
            raise ValueError(f"the unit '{text}' is not known")
    return size


def cell_from_parameters(lengths: np.ndarray, angles: np.ndarray) -> np.ndarray | None:
    """The cell with a along x and b in the xy plane, or None if no cell has these lengths and angles (degrees)."""
    (a, b, c), degrees = map(float, lengths), list(map(float, angles))
    if not (a > 0 and b > 0 and c > 0 and all(0 < angle < 180 for angle in degrees)):
        return None
    alpha, beta, gamma = (0.0 if angle == 90 else math.cos(math.radians(angle)) for angle in degrees)
    if (squared_volume := 1 - alpha**2 - beta**2 - gamma**2 + 2 * alpha * beta * gamma) <= 1e-9:
        return None
    sine = math.sqrt(1 - gamma**2)
    return np.array(
        [
            [a, 0, 0],
            [b * gamma, b * sine, 0],
            [c * beta, c * (alpha - beta * gamma) / sine, c * math.sqrt(squared_volume) / sine],
        ]
    )


def cell_parameters(cell: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lengths, and the angles in degrees, of one cell or a stack of them."""
    lengths = np.linalg.norm(cell, axis=-1)
    unit = cell / lengths[..., None]
    return lengths, np.degrees(np.arccos(np.sum(unit[..., [1, 0, 0], :] * unit[..., [2, 2, 1], :], axis=-1)))
