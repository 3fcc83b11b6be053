"""What every reader returns: one frame as its file states it, before anything is known about water."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from waterorder.core.units import BOHR

LENGTH_UNITS = {"angstrom": 1.0, "bohr": BOHR, "nm": 10.0, "pm": 0.01}
# Of the scalars per frame that we know by name.
UNITS = {
    "time": "fs",
    "step": "1",
    "energy": "eV",
    "kinetic_energy": "eV",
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

    labels: np.ndarray  # names or types, as text: the keys of --types
    symbols: np.ndarray | None = None  # an element column, possibly with blanks
    masses: np.ndarray | None = None
    residues: np.ndarray | None = None  # residue names
    indices: np.ndarray | None = None  # LAMMPS id - 1; elsewhere an atom's index is its place in the file


@dataclass
class Snapshot:
    positions: np.ndarray  # Å
    cell: np.ndarray | None = None
    atoms: Atoms | None = None
    periodic: tuple[bool, ...] = PERIODIC
    velocities: np.ndarray | None = None  # Å/fs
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


def cell_from_parameters(lengths: np.ndarray, angles: np.ndarray) -> np.ndarray | None:
    """The cell with a along x and b in the xy plane, or None if no cell has these lengths and angles (degrees)."""
    lengths, angles = np.asarray(lengths, float), np.asarray(angles, float)
    alpha, beta, gamma = np.where(angles == 90, 0, np.cos(np.radians(angles)))
    metric = np.array([[1, gamma, beta], [gamma, 1, alpha], [beta, alpha, 1]])
    if not (np.all(lengths > 0) and np.all((angles > 0) & (angles < 180)) and np.linalg.det(metric) > 1e-9):
        return None
    return lengths[:, None] * np.linalg.cholesky(metric)


def cell_parameters(cell: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lengths, and the angles in degrees, of one cell or a stack of them."""
    lengths = np.linalg.norm(cell, axis=-1)
    unit = cell / lengths[..., None]
    return lengths, np.degrees(np.arccos(np.sum(unit[..., [1, 0, 0], :] * unit[..., [2, 2, 1], :], axis=-1)))
