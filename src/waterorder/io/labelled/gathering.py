"""What the readers of labelled frames share: the user's options, and gathering frames into systems."""

import logging
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ase.data import chemical_symbols

from waterorder.core.errors import InputError, suggestion
from waterorder.fitting.data import Labelled
from waterorder.io.trajectories.cell_files import parse_cell
from waterorder.io.trajectories.elements import identify, parse_types
from waterorder.io.trajectories.snapshot import ENERGY_UNITS, LENGTH_UNITS, Atoms

warn = logging.getLogger("waterorder").warning


class Scales(NamedTuple):
    """The sizes of a file's units, in Å and eV."""

    length: float
    energy: float
    force: float


class LabelReading(NamedTuple):
    """The options for reading labelled frames. docs/deep-potential.md explains each."""

    types: str | Mapping[Any, str] | None = None
    cell: Any = None
    length_unit: str | None = None
    energy_unit: str | None = None
    force_unit: str | None = None
    key_prefix: str | None = None  # picks one set of labels in an extxyz file that has several
    format: str | None = None  # one of dpdata's

    def scales(self, stated: Callable[[str], float | None] = lambda quantity: None) -> Scales:
        """The user's units, or else those that the file states, or else Å, eV and their ratio."""
        length = _size(self.length_unit, LENGTH_UNITS) or stated("length") or 1.0
        energy = _size(self.energy_unit, ENERGY_UNITS) or stated("energy") or 1.0
        forces = {f"{a}/{b}": ENERGY_UNITS[a] / LENGTH_UNITS[b] for a in ENERGY_UNITS for b in LENGTH_UNITS}
        return Scales(length, energy, _size(self.force_unit, forces) or stated("force") or energy / length)

    def cell_or(self, own: np.ndarray | None) -> np.ndarray | None:
        if self.cell is None or str(self.cell).lower() == "none":
            return own if self.cell is None else None
        if isinstance(given := parse_cell(self.cell), Path):
            raise InputError(f"`cell={given}` lists a cell per step, which suits only CP2K's own files.")
        return given

    def elements(self, labels: Any) -> np.ndarray:
        return identify(Atoms(np.asarray(labels, str)), parse_types(self.types))

    def require_own_units(self, source: Path | str) -> None:
        for name in ("length_unit", "energy_unit", "force_unit"):
            if getattr(self, name):
                raise InputError(
                    f"The format of {source} fixes its units, so it takes no `{name}`. If they are wrong, "
                    "write the frames as extxyz."
                )


def _size(unit: str | None, known: Mapping[str, float]) -> float | None:
    if unit is not None and unit.lower() not in known:
        raise InputError(f"The unit {unit} is not known. {suggestion(unit.lower(), known)}")
    return None if unit is None else known[unit.lower()]


class LabelledFrame(NamedTuple):
    number: int
    elements: np.ndarray  # atomic numbers
    positions: np.ndarray
    cell: np.ndarray | None
    energy: float
    forces: np.ndarray
    virial: np.ndarray | None = None


def gathered(name: Path | str, frames: Iterable[LabelledFrame]) -> list[Labelled]:
    """Gather frames by composition. Atoms keep the order of its first frame, element for element."""
    groups: dict[Any, list[LabelledFrame]] = {}
    for frame in frames:
        if not len(frame.elements) or not frame.elements.all():
            raise InputError(f"{name}, frame {frame.number}: an atom is no element. Name each with `types`.")
        group = groups.setdefault((np.sort(frame.elements).tobytes(), frame.cell is None), [])
        if group and (frame.elements != group[0].elements).any():
            order = np.argsort(frame.elements, kind="stable")[np.argsort(np.argsort(group[0].elements, kind="stable"))]
            frame = frame._replace(positions=frame.positions[order], forces=frame.forces[order])
        group.append(frame)
    systems = []
    for group in groups.values():
        numbers, elements, positions, cells, energies, forces, virials = zip(*group, strict=True)
        known = np.array([np.zeros((3, 3)) if virial is None else virial for virial in virials], float)
        known[~known.any(axis=(1, 2))] = np.nan  # programs write zeros where they have none
        systems.append(
            Labelled(
                name=str(name),
                symbols=tuple(chemical_symbols[number] for number in elements[0]),
                positions=np.array(positions, float),
                cells=None if cells[0] is None else np.array(cells, float),
                energies=np.array(energies, float),
                forces=np.array(forces, float),
                virials=None if np.isnan(known).all() else known,
                numbers=np.array(numbers),
            )
        )
    return systems


def warn_of_cut(name: Path | str, whole: int) -> None:
    warn(f"{name} is truncated inside frame {whole}. The {whole} whole frames before it are read.")
