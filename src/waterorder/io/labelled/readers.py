"""One reader per format of labelled frames. Each gives `Labelled`s in Å and eV."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ase.data import chemical_symbols

from waterorder.core import units
from waterorder.core.cell import volume
from waterorder.core.errors import InputError, suggestion
from waterorder.fitting.data import Labelled
from waterorder.io.trajectories.cell_files import parse_cell
from waterorder.io.trajectories.elements import identify, parse_types
from waterorder.io.trajectories.snapshot import LENGTH_UNITS, Atoms
from waterorder.io.trajectories.text import Truncated, next_filled, opened, table, take
from waterorder.io.trajectories.trajectory import Trajectory

ENERGY_UNITS = {
    "ev": 1.0,
    "hartree": units.HARTREE,
    "rydberg": units.HARTREE / 2,
    "kcal/mol": units.KCAL_PER_MOL,
    "kj/mol": units.KCAL_PER_MOL / 4.184,
}
_PREFIXES = ("", "ref_", "dft_", "total_", "tot")  # of the extxyz keys that hold labels


class Reading(NamedTuple):
    """The user's options. Forces are taken to be in the energy unit over the length unit."""

    types: str | Mapping[Any, str] | None = None
    cell: Any = None
    length_unit: str | None = None
    energy_unit: str | None = None
    key_prefix: str | None = None  # picks one set of labels in an extxyz file that has several
    format: str | None = None  # one of dpdata's

    def scales(self, length: str = "angstrom", energy: str = "ev") -> tuple[float, float]:
        """Å and eV per unit of a file whose format suggests these units."""
        length, energy = (self.length_unit or length).lower(), (self.energy_unit or energy).lower()
        for unit, known in ((length, LENGTH_UNITS), (energy, ENERGY_UNITS)):
            if unit not in known:
                raise InputError(f"The unit {unit} is not known. {suggestion(unit, known)}")
        return LENGTH_UNITS[length], ENERGY_UNITS[energy]

    def cell_or(self, own: np.ndarray | None) -> np.ndarray | None:
        if self.cell is None or str(self.cell).lower() == "none":
            return own if self.cell is None else None
        if isinstance(given := parse_cell(self.cell), Path):
            raise InputError(f"`cell={given}` lists a cell per step, which suits only CP2K's own files.")
        return given

    def elements(self, labels: Any) -> np.ndarray:
        return identify(Atoms(np.asarray(labels, str)), parse_types(self.types))

    def require_own_units(self, path: Path) -> None:
        if self.length_unit or self.energy_unit:
            raise InputError(f"The format of {path} fixes its units. Leave out `length_unit` and `energy_unit`.")


class _Frame(NamedTuple):
    number: int
    elements: np.ndarray  # atomic numbers
    positions: np.ndarray
    cell: np.ndarray | None
    energy: float
    forces: np.ndarray
    virial: np.ndarray | None = None


def _systems(path: Path | str, frames: Iterable[_Frame]) -> list[Labelled]:
    """Gather frames by composition. Atoms keep the order of its first frame, element for element."""
    groups: dict[Any, list[_Frame]] = {}
    for frame in frames:
        if not frame.elements.all():
            raise InputError(f"{path}, frame {frame.number}: an atom is no element. Name each with `types`.")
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
                name=str(path),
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


def deepmd(folder: Path, reading: Reading) -> list[Labelled]:
    """A DeePMD system: `set.*` folders of npy files or, without them, raw text."""
    sets = sorted(path for path in folder.glob("set.*") if path.is_dir())

    def words(name: str) -> list[str]:
        with opened(folder / name) as stream:
            return [word for line in stream for word in line.partition("#")[0].split()]

    def load(name: str, *shape: int, needed: bool = True, like: Any = None) -> Any:
        files = [part / f"{name}.npy" for part in sets] or [folder / f"{name}.raw"]
        if missing := [file for file in files if not file.exists()]:
            if needed:
                raise InputError(f"{missing[0]} is missing.")
            return None
        parts = [np.load(file) if sets else np.loadtxt(file, encoding="utf-8-sig") for file in files]
        values = np.concatenate([part.ravel() for part in parts]).astype(float)
        size = int(np.prod(shape))
        if values.size % size or (like is not None and values.size != size * len(like)):
            expected = f"{len(like)} frames of {size}" if like is not None else f"frames of {size}"
            raise InputError(f"{folder}: {name} holds {values.size} numbers, which is not {expected}.")
        return values.reshape(-1, *shape)

    types = np.array(words("type.raw"), float).astype(int)
    names = dict(enumerate(words("type_map.raw"))) if (folder / "type_map.raw").exists() else {}
    length, energy = reading.scales()
    positions = length * load("coord", len(types), 3)
    boxed = reading.cell is None and not (folder / "nopbc").exists()
    cells = length * load("box", 3, 3, like=positions) if boxed else [reading.cell_or(None)] * len(positions)
    energies = energy * load("energy", like=positions)
    forces = energy / length * load("force", len(types), 3, like=positions)
    virials = load("virial", 3, 3, needed=False, like=positions)
    mixed = load("real_atom_types", len(types), needed=False, like=positions)
    kinds = np.broadcast_to(types, positions.shape[:2]) if mixed is None else mixed.astype(int)

    given, used = parse_types(reading.types), np.unique(kinds[kinds >= 0]).tolist()
    if unnamed := [kind for kind in used if kind not in names and str(kind) not in given]:
        raise InputError(
            f"{folder}: no type_map.raw names type {unnamed[0]}. Give the elements, as in `types=0=O,1=H`."
        )
    elements = np.zeros(max(used, default=0) + 1, int)
    elements[used] = [reading.elements([names[kind]])[0] if kind in names else given[str(kind)] for kind in used]

    def frame(number: int) -> _Frame:
        real = kinds[number] >= 0
        virial = None if virials is None else energy * virials[number]
        atoms = elements[kinds[number, real]], positions[number, real]
        return _Frame(number, *atoms, cells[number], energies[number], forces[number, real], virial)

    return _systems(folder, map(frame, range(len(positions))))


def extxyz(path: Path, reading: Reading) -> list[Labelled]:
    length, energy = reading.scales()
    trajectory = Trajectory(path, types=reading.types, cell=reading.cell, length_unit=reading.length_unit)

    def frames() -> Iterator[_Frame]:
        for frame, (comment, rows) in zip(trajectory, _xyz_blocks(path), strict=True):
            try:
                labels = _xyz_labels(comment, rows, reading.key_prefix)
            except ValueError as error:
                raise InputError(f"{frame.where}: {error}.") from error
            cell, virial = frame.search_cell(), None
            if "virial" in labels:
                virial = energy * labels["virial"]
            elif "stress" in labels and cell is not None and all(frame.periodic):
                virial = -energy / length**3 * labels["stress"] * volume(cell)
            forces = energy / length * labels["force"]
            yield _Frame(frame.index, frame.numbers, frame.positions, cell, energy * labels["energy"], forces, virial)

    return _systems(path, frames())


def _xyz_blocks(path: Path) -> Iterator[tuple[str, list[str]]]:
    with opened(path) as stream:
        for header in iter(partial(next_filled, stream), ""):
            comment, *rows = take(stream, int(header.split()[0]) + 1)
            yield comment, rows


def _xyz_labels(comment: str, rows: list[str], prefix: str | None) -> dict[str, Any]:
    from ase.io.extxyz import key_val_str_to_dict
    from ase.stress import voigt_6_to_full_3x3_stress

    prefixes = _PREFIXES if prefix is None else (prefix.lower(),)
    found = {key.lower(): value for key, value in key_val_str_to_dict(comment.strip()).items()}
    fields, start = str(found.get("properties", "")).lower().split(":"), 0
    for name, width in zip(fields[::3], map(int, fields[2::3]), strict=False):
        if width == 3 and name.removesuffix("s").endswith("force"):
            found[name] = table(rows, {name: (float, [start, start + 1, start + 2])})[name]
        start += width

    labels: dict[str, Any] = {}
    for label in ("energy", "force", "virial", "stress"):
        keys = [key for start in prefixes for key in (f"{start}{label}", f"{start}{label}s") if key in found]
        if label == "energy" and not keys and "free_energy" in found and prefix is None:
            keys = ["free_energy"]
        values = [np.asarray(found[key], float) for key in keys]
        if not keys and label in ("energy", "force"):
            raise ValueError(f"it has no {prefix or ''}{label}. If the key has a prefix, give that with `key_prefix`")
        if any(value.shape != values[0].shape or not np.allclose(value, values[0], 0, 1e-5) for value in values[1:]):
            raise ValueError(f"{' and '.join(keys)} differ. Choose with `key_prefix`, such as ref_ or ''")
        if keys and label in ("virial", "stress"):
            labels[label] = voigt_6_to_full_3x3_stress(values[0]) if values[0].size == 6 else values[0].reshape(3, 3)
        elif keys:
            labels[label] = values[0].item() if label == "energy" else values[0]
    return labels


def from_atoms(images: Iterable[Any]) -> list[Labelled]:
    """ASE Atoms, each with a calculator that holds or computes its energy and forces."""

    def frame(number: int, atoms: Any) -> _Frame:
        try:
            energy, forces = atoms.get_potential_energy(apply_constraint=False), atoms.get_forces(False)
        except (AttributeError, RuntimeError) as error:
            raise InputError(f"Frame {number} is no path, nor ASE Atoms with an energy and forces: {error}") from error
        cell, virial = atoms.cell.array if atoms.pbc.any() else None, None
        if atoms.pbc.all():
            with suppress(NotImplementedError):
                virial = -atoms.get_stress(voigt=False, apply_constraint=False) * atoms.get_volume()
        return _Frame(number, atoms.numbers, atoms.positions, cell, energy, forces, virial)

    return _systems("the Atoms", (frame(*item) for item in enumerate(images)))


def n2p2(path: Path, reading: Reading) -> list[Labelled]:
    """The `input.data` of n2p2 and RuNNer, in bohr and hartree unless the user says otherwise."""
    length, energy = reading.scales("bohr", "hartree")

    def parsed(number: int, lines: dict[str, list[str]]) -> _Frame:
        if len(lines.get("energy", [])) != 1 or len(lines.get("lattice", [])) not in (0, 3):
            raise ValueError("it needs one energy line, and three lattice lines or none")
        atoms = table(lines.get("atom", []), {"r": (float, [1, 2, 3]), "kind": (str, [4]), "f": (float, [7, 8, 9])})
        own = length * table(lines["lattice"], {"a": (float, [1, 2, 3])})["a"] if "lattice" in lines else None
        total = energy * float(lines["energy"][0].split()[1])
        elements = reading.elements(atoms["kind"])
        return _Frame(number, elements, length * atoms["r"], reading.cell_or(own), total, energy / length * atoms["f"])

    frames: list[_Frame] = []
    lines: dict[str, list[str]] = {}
    with opened(path) as stream:
        for line in stream:
            keyword = (line.split(maxsplit=1) or ["#"])[0].lower()
            if keyword == "end":
                try:
                    frames.append(parsed(len(frames), lines))
                except (ValueError, IndexError) as error:
                    raise InputError(f"{path}, frame {len(frames)}: {str(error).rstrip('.')}.") from error
                lines = {}
            elif keyword in ("begin", "lattice", "atom", "energy"):
                lines.setdefault(keyword, []).append(line)
            elif keyword not in ("comment", "c", "charge") and not keyword.startswith("#"):
                raise InputError(f"{path}, frame {len(frames)}: cannot understand the line {line.strip()[:60]!r}.")
    if lines:
        raise Truncated
    return _systems(path, frames)


def cp2k(path: Path, reading: Reading) -> list[Labelled]:
    """A run's positions and forces, paired by step and energy. The cell comes from its .cell file, if not given."""
    reading.require_own_units(path)
    forces_path = path.with_name(path.name.replace("-pos-", "-frc-"))
    if not forces_path.exists():
        raise InputError(f"{path} needs its forces, {forces_path}. CP2K writes them with &MOTION &PRINT &FORCES.")
    cells = path.with_name(f"{path.name.replace('-pos-', '-').partition('.xyz')[0]}.cell")
    cell = cells if reading.cell is None and cells.exists() else reading.cell

    def by_step(file: Path, cell: Any) -> dict[Any, Any]:
        frames = list(Trajectory(file, types=reading.types, cell=cell))
        if lacking := [frame for frame in frames if not {"step", "energy"} <= frame.scalars.keys()]:
            raise InputError(f"{lacking[0].where}: its comment line is not CP2K's 'i = ..., E = ...'.")
        return {(frame.scalars["step"], frame.scalars["energy"]): frame for frame in frames}

    positions, forces = by_step(path, cell), by_step(forces_path, "none")
    if lone := len(positions.keys() - forces.keys()):
        logging.getLogger("waterorder").warning(f"{path}: {lone} frames have no forces, and are left out.")
    scale = units.HARTREE / units.BOHR
    frames = (
        _Frame(frame.index, frame.numbers, frame.positions, frame.cell, key[1], scale * forces[key].positions)
        for key, frame in positions.items()
        if key in forces
    )
    return _systems(path, frames)


def through_dpdata(path: Path, reading: Reading) -> list[Labelled]:
    import dpdata
    from dpdata.format import Format

    reading.require_own_units(path)
    kind = str(reading.format).lower()
    if kind not in Format.get_formats():
        raise InputError(f"dpdata has no format {kind}. {suggestion(kind, Format.get_formats())}")
    try:
        parts: list[Any] = []
        with suppress(NotImplementedError):  # only some kinds of file hold several systems
            parts = list(dpdata.MultiSystems.from_file(str(path), fmt=kind).systems.values()) if path.is_file() else []
        parts = parts or [dpdata.LabeledSystem(str(path), fmt=kind)]
    except Exception as error:  # each of its readers fails in its own way
        raise InputError(f"dpdata cannot read {path} as {kind}: {type(error).__name__}: {error}") from error
    systems = []
    for part in parts:
        data, elements = part.data, reading.elements(part["atom_names"])[part["atom_types"]]
        cells = [reading.cell_or(None if part.nopbc else cell) for cell in data["cells"]]
        virials = data["virials"] if "virials" in data else [None] * len(part)
        rows = zip(data["coords"], cells, data["energies"], data["forces"], virials, strict=True)
        name = f"{path} ({part.formula})" if len(parts) > 1 else path
        systems += _systems(name, (_Frame(number, elements, *row) for number, row in enumerate(rows)))
    return systems
