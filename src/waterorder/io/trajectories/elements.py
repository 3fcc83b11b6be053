"""The element and mass of each atom, from what a file offers: an element column, names, masses, or the user's types.

Only O and H decide what is water. The other elements serve to name what else was found. Atomic number 0 stands for a
virtual site or anything else that is no element.
"""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from waterorder.core.errors import InputError
from waterorder.core.system import WATER_NUMBERS
from waterorder.core.units import DEUTERIUM_MASS, HYDROGEN_MASS, OXYGEN_MASS, WATER_MASS
from waterorder.io.trajectories.snapshot import Atoms

_SITE = re.compile(r"(X|M|MW|OM|OD|VW|SW|DW|DOH2|EP\w*|LP\w*)|(X|M|MW|VW)\d+", re.IGNORECASE)
_HEAVY_HYDROGEN = re.compile(r"[DT]|D\d+|DW\d", re.IGNORECASE)
_CHARMM_IONS = {"SOD": "Na", "POT": "K", "CLA": "Cl", "CAL": "Ca", "CES": "Cs", "LIT": "Li", "RUB": "Rb", "BAR": "Ba"}
_HYDROGENS, _OXYGENS = (HYDROGEN_MASS, DEUTERIUM_MASS, 3.016), (OXYGEN_MASS, 16.9991, 17.9992)  # Da, of the isotopes
_HELIUM_MASS = 4.0026


@cache
def _numbers() -> dict[str, int]:
    from ase.data import atomic_numbers

    return {**atomic_numbers, "D": 1, "T": 1, "M": 0, "Ep": 0}


def parse_types(types: str | Mapping[Any, str] | None) -> dict[str, int]:
    """Atomic numbers by label."""
    return {label: _numbers()[symbol] for label, symbol in type_symbols(types).items()}


def type_symbols(types: str | Mapping[Any, str] | None) -> dict[str, str]:
    """Turn "1=O,2=H" or {1: "O", 2: "H"} into symbols by label."""
    if isinstance(types, str):
        pairs = [entry.split("=") for entry in re.split(r"[,\s]+", re.sub(r"\s*=\s*", "=", types)) if entry]
        if any(len(pair) != 2 for pair in pairs) or len({pair[0] for pair in pairs}) < len(pairs):
            raise InputError(f"Cannot understand `types={types}`. Name each type once, as in `types=1=O,2=H`.")
        types = dict(pairs)
    for symbol in (types or {}).values():
        if str(symbol).capitalize() not in _numbers():
            raise InputError(f"`types`: '{symbol}' is not an element. Use X for virtual sites and other particles.")
    return {str(label): symbol.capitalize() for label, symbol in (types or {}).items()}


def identify(atoms: Atoms, types: Mapping[str, int]) -> np.ndarray:
    """Atomic numbers."""
    if atoms.numbers is not None:
        return atoms.numbers
    masses, blank = _stated_masses(atoms), [""] * len(atoms.labels)
    columns = [blank if column is None else column.tolist() for column in (atoms.labels, atoms.symbols, atoms.residues)]
    rows = list(zip(*columns, masses.tolist(), strict=True))
    kinds = set(rows)
    labels = {kind[0] for kind in kinds}
    if types and not labels & types.keys():
        raise InputError(f"`types` names none of the file's atom types, which are {_listed(labels)}.")

    # Numbers that include 1 and 8, and skip some between, are atomic numbers rather than types.
    atomic = {"1", "8"} <= labels and not {"2", "3", "4"} & labels and all(map(str.isdecimal, labels))
    present = {kind[3] for kind in kinds}
    numbers = {}
    for kind in kinds:
        label = kind[0]
        number = types[label] if label in types else _element(label, kind[1], kind[2], kind[3], present)
        numbers[kind] = int(label) if number is None and atomic and not types and int(label) < 119 else number
    if unknown := {kind[0] for kind, number in numbers.items() if number is None}:
        if unknown == {""}:
            raise InputError("The file does not name its atoms. Give a file that does with `topology`.")
        raise InputError(
            f"The file does not say which elements its atom types {_listed(unknown)} are. Name every type with "
            "`types`, as in `types=1=O,2=H` (X for a virtual site). Or give a file with masses with `topology`."
        )
    return np.array([numbers[row] for row in rows], np.int16)


def masses_of(atoms: Atoms, numbers: np.ndarray, types: Mapping[str, str]) -> np.ndarray:
    """In Da: as the file states them, or else those of the elements and of the isotopes that it names."""
    masses = _stated_masses(atoms)
    usual = np.select([numbers == 8, numbers == 1], [OXYGEN_MASS, HYDROGEN_MASS])
    if (others := (numbers > 0) & (usual == 0)).any():
        from ase.data import atomic_masses

        usual[others] = atomic_masses[numbers[others]]
    masses = np.where(masses > 0, masses, usual)
    for column in (atoms.labels, atoms.symbols):
        for name in set() if column is None else set(column[numbers == 1].tolist()):
            if _HEAVY_HYDROGEN.fullmatch(isotope := types.get(name, str(name))):  # libraries guess D the mass of H
                masses[(column == name) & (masses < 1.4)] = _HYDROGENS[2 if isotope.upper() == "T" else 1]
    return masses


def names_of(atoms: Atoms) -> np.ndarray:
    """The labels, or in frames of our own the elements' symbols."""
    if atoms.numbers is None:
        return np.array(atoms.labels.tolist())  # no wider than they are
    if np.isin(atoms.numbers, WATER_NUMBERS).all():  # spares the import
        return np.where(atoms.numbers == 8, "O", "H")
    from ase.data import chemical_symbols

    return np.take(chemical_symbols, atoms.numbers)


def isotopes(masses: np.ndarray) -> np.ndarray:
    """The true masses over (molecule, site). A force field may have moved some from the oxygen to the hydrogens."""

    def nearest(stated: np.ndarray, known: tuple[float, ...]) -> np.ndarray:
        if abs(stated - known[0]).max() < 0.1:
            return np.full_like(stated, known[0])
        errors = abs(stated[..., None] - known)
        return np.take(known, np.where((errors.min(axis=-1) < 0.03) & (masses[:, :1] > 15.5), errors.argmin(-1), 0))

    return np.hstack([nearest(masses[:, :1], _OXYGENS), nearest(masses[:, 1:], _HYDROGENS)])


def _stated_masses(atoms: Atoms) -> np.ndarray:
    """-1 where there is none."""
    if atoms.masses is None or (np.ptp(atoms.masses) == 0 and atoms.masses[0] < 15):  # placeholders
        return np.full(len(atoms.labels), -1.0)
    return np.nan_to_num(atoms.masses.astype(float), nan=-1.0)


def _listed(labels: set[str]) -> str:
    ordered = sorted(labels, key=lambda label: (len(label), label))
    return ", ".join(ordered[:20]) + (", ..." if len(ordered) > 20 else "")


def _element(label: str, symbol: str, residue: str, mass: float, masses: set[float]) -> int | None:
    if _SITE.fullmatch(label) and label != "mW" and (mass < 0.9 or label == "OM"):  # libraries guess OM to be O
        return 0
    if 0 < mass < 0.9:  # a Drude particle
        return 0
    if symbol.capitalize() in _numbers() and symbol != "X":
        return _numbers()[symbol.capitalize()]
    named = _from_name(label, residue) if re.search("[A-Za-z]", label) else _from_name(symbol, "")
    if mass < 0 or (named in (1, 8) and mass < 20):
        return named
    return _from_mass(mass, masses) or named or 0


def _from_name(name: str, residue: str) -> int | None:
    word = re.search("[A-Za-z]+", name)
    if word is None:
        return None
    letters, numbers = word[0], _numbers()
    if letters == "mW":
        return 8
    if _HEAVY_HYDROGEN.fullmatch(name):
        return 1
    if letters in _CHARMM_IONS:
        return numbers[_CHARMM_IONS[letters]]
    # In capitals, CA and HG are atoms of a protein unless they make up a residue of their own.
    is_ion = letters.upper() == re.sub("[^A-Z]", "", residue.upper()) or letters == "CL"
    is_symbol = letters.istitle() or is_ion or letters[0].upper() not in ("HCNOSP" if residue else "HO")
    if is_symbol and letters.capitalize() in numbers and letters.upper() not in ("D", "T"):
        return numbers[letters.capitalize()]
    return numbers[letters[0].upper()] if letters[0].upper() in "HCNOSPF" else 0


def _from_mass(mass: float, masses: set[float]) -> int:
    """Force fields move mass from an oxygen to its hydrogens, for a longer time step, or to its Drude particle."""
    from ase.data import atomic_masses

    if 0.9 <= mass < 4.2 and abs(mass - _HELIUM_MASS) > 0.001:
        return 1
    oxygens = [*_OXYGENS, WATER_MASS]  # the last is a one-site model
    oxygens += [OXYGEN_MASS - other for other in masses if 0 < other < 0.9]
    oxygens += [WATER_MASS - 2 * other for other in masses if 1.2 < other < 4.2]
    errors = abs(atomic_masses[1:100] - mass)
    if min(abs(mass - oxygen) for oxygen in oxygens) <= min(0.016, errors.min()):
        return 8
    nearest = int(errors.argmin()) + 1
    return nearest if errors.min() < 0.1 and (nearest != 8 or errors.min() < 0.016) else 0
