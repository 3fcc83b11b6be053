"""The readers of labelled frames that need no module of their own. Each gives `Labelled`s in Å and eV."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from ase.stress import voigt_6_to_full_3x3_stress

from waterorder.core import units
from waterorder.core.cell import volume
from waterorder.core.errors import InputError, suggestion
from waterorder.fitting.data import Labelled
from waterorder.io.labelled.gathering import LabelledFrame, LabelReading, gathered, warn, warn_of_cut
from waterorder.io.trajectories.comment import Comment
from waterorder.io.trajectories.libraries import ase_images
from waterorder.io.trajectories.text import Truncated, opened, table
from waterorder.io.trajectories.trajectory import Frame, Trajectory
from waterorder.io.trajectories.xyz import blocks

_PREFIXES = ("", "ref_", "dft_", "total_", "tot")  # of the extxyz keys that hold labels
_OTHER_ENERGIES = ("free_energy", "potential_energy")


def extxyz(path: Path, reading: LabelReading) -> list[Labelled]:
    options = {"types": reading.types, "cell": reading.cell, "length_unit": reading.length_unit}

    def frames() -> Iterator[LabelledFrame]:
        # The trajectory comes first, so it is the one to meet a cut end, and to warn of it.
        for frame, (comment, rows) in zip(Trajectory(path, keep_repeats=True, **options), blocks(path), strict=False):
            try:
                yield _labelled(frame, comment, rows, reading)
            except ValueError as error:
                raise InputError(f"{frame.where}: {str(error).rstrip('.')}.") from error

    return gathered(path, frames())


def _labelled(frame: Frame, comment: Comment, rows: list[str], reading: LabelReading) -> LabelledFrame:
    prefix = reading.key_prefix
    starts = _PREFIXES if prefix is None else (prefix.lower(),)

    def label(name: str, *others: str) -> np.ndarray | None:
        present = comment.columns if name == "force" else comment.keys
        keys = [key for start in starts for key in (f"{start}{name}", f"{start}{name}s") if key in present]
        keys = keys or [key for key in others if key in present and prefix is None][:1]
        values = [comment.column(rows, key) if name == "force" else comment.array(key) for key in keys]
        if any(value.shape != values[0].shape or not np.allclose(value, values[0], 0, 1e-5) for value in values[1:]):
            raise ValueError(f"{' and '.join(keys)} differ. Choose with `key_prefix`, such as ref_ or ''")
        return values[0] if values else None

    energy, forces = label("energy", *_OTHER_ENERGIES), label("force")
    if len(rows) == 1 and forces is None:  # a lone atom, which no fit uses
        energy, forces = np.full(1, np.nan) if energy is None else energy, np.zeros((1, 3))
    if energy is None or forces is None:
        missing = f"{prefix or ''}{'energy' if energy is None else 'force'}"
        raise ValueError(f"it has no {missing}. If the key has a prefix, give that with `key_prefix`")
    if energy.size != 1 or forces.shape != (len(rows), 3):
        raise ValueError("its energy must be one number, and its forces three columns")
    if comment.is_lammps and not (comment.unit("energy") or reading.energy_unit):
        raise ValueError("LAMMPS wrote it, in units that it does not show. Give `energy_unit`")
    scale, cell, virial = reading.scales(comment.unit), frame.search_cell(), None
    if (tensor := label("virial")) is not None:
        virial = (comment.unit("virial") or scale.energy) * _tensor(tensor)
    # LAMMPS's stress includes the atoms' motion.
    elif (tensor := label("stress")) is not None and cell is not None and all(frame.periodic) and not comment.is_lammps:
        virial = -(comment.unit("stress") or scale.energy / scale.length**3) * volume(cell) * _tensor(tensor)
    labels = scale.energy * energy.item(), scale.force * forces, virial
    return LabelledFrame(frame.index, frame.numbers, frame.positions, cell, *labels)


def _tensor(values: np.ndarray) -> np.ndarray:
    if values.size not in (6, 9):
        raise ValueError(f"a stress or virial needs six or nine numbers, not {values.size}")
    return voigt_6_to_full_3x3_stress(values) if values.size == 6 else values.reshape(3, 3)


def from_atoms(images: Iterable[Any], reading: LabelReading, name: str = "the Atoms") -> list[Labelled]:
    """ASE Atoms, each with a calculator that holds or computes its energy and forces."""

    def labelled(number: int, atoms: Any) -> LabelledFrame:
        reading.require_own_units(name)
        try:
            energy, forces = atoms.get_potential_energy(apply_constraint=False), atoms.get_forces(False)
        except (AttributeError, RuntimeError) as error:
            cause = "has no energy and forces" if hasattr(atoms, "calc") else "is no path, nor ASE Atoms"
            raise InputError(f"Frame {number} of {name} {cause}: {error}") from error
        (frame,), virial = Trajectory(atoms, cell=reading.cell), None
        if atoms.pbc.all():
            with suppress(NotImplementedError):
                virial = -atoms.get_stress(voigt=False, apply_constraint=False) * atoms.get_volume()
        return LabelledFrame(number, frame.numbers, frame.positions, frame.search_cell(), energy, forces, virial)

    return gathered(name, (labelled(*item) for item in enumerate(images)))


def through_ase(kind: str, path: Path, reading: LabelReading) -> list[Labelled]:
    return from_atoms(ase_images(path, kind), reading, str(path))


def n2p2(path: Path, reading: LabelReading) -> list[Labelled]:
    """The `input.data` of n2p2 and RuNNer, in bohr and hartree unless the user says otherwise."""
    length, energy, force = reading.scales({"length": units.BOHR, "energy": units.HARTREE}.get)

    def parsed(number: int, lines: dict[str, list[str]]) -> LabelledFrame:
        if len(lines.get("energy", [])) != 1 or len(lines.get("lattice", [])) not in (0, 3):
            raise ValueError("it needs one energy line, and three lattice lines or none")
        atoms = table(lines.get("atom", []), {"r": (float, [1, 2, 3]), "kind": (str, [4]), "f": (float, [7, 8, 9])})
        own = length * table(lines["lattice"], {"a": (float, [1, 2, 3])})["a"] if "lattice" in lines else None
        total, elements = energy * float(lines["energy"][0].split()[1]), reading.elements(atoms["kind"])
        return LabelledFrame(number, elements, length * atoms["r"], reading.cell_or(own), total, force * atoms["f"])

    frames: list[LabelledFrame] = []
    lines: dict[str, list[str]] = {}
    with suppress(Truncated), opened(path) as stream:
        for line in stream:
            keyword = (line.split(maxsplit=1) or ["#"])[0].lower()
            if keyword == "end":
                try:
                    frames.append(parsed(len(frames), lines))
                except (ValueError, IndexError) as error:
                    raise InputError(f"{path}, frame {len(frames)}: {str(error).rstrip('.')}.") from error
                lines = {}
            elif keyword in ("comment", "c", "charge") or keyword.startswith("#"):
                continue
            elif keyword in ("begin", "lattice", "atom", "energy") or not line.endswith("\n"):
                lines.setdefault(keyword, []).append(line)
            else:
                raise InputError(f"{path}, frame {len(frames)}: cannot understand the line {line.strip()[:60]!r}.")
    if lines:
        warn_of_cut(path, len(frames))
    return gathered(path, frames)


def through_dpdata(path: Path, reading: LabelReading) -> list[Labelled]:
    """`path` may be the prefix of several files, as some of its formats have it."""
    import dpdata
    from dpdata.format import Format

    reading.require_own_units(path)
    kind = str(reading.format).lower()
    if kind not in Format.get_formats():
        raise InputError(f"dpdata has no format {kind}. {suggestion(kind, Format.get_formats())}")
    try:
        with warnings.catch_warnings(record=True) as said:
            warnings.simplefilter("always", UserWarning)
            parts: list[Any] = []
            with suppress(NotImplementedError):  # only some kinds of file hold several systems
                parts = [*dpdata.MultiSystems.from_file(str(path), fmt=kind).systems.values()] if path.is_file() else []
            parts = parts or [dpdata.LabeledSystem(str(path), fmt=kind)]
            notes = [str(each.message) for each in said if each.category is UserWarning]
            if kind.removeprefix("vasp/") in ("xml", "outcar"):
                total = len(dpdata.LabeledSystem(str(path), fmt=kind, convergence_check=False))
                if total > len(parts[0]):
                    notes.append(f"{total - len(parts[0])} of {total} frames did not converge, and are left out.")
    except Exception as error:  # each of its readers fails in its own way
        raise InputError(f"dpdata cannot read {path} as {kind}: {type(error).__name__}: {error}") from error
    for note in notes:
        warn(f"{path}: {note}")
    systems = []
    for part in (part for part in parts if len(part)):
        data, elements = part.data, reading.elements(part["atom_names"])[part["atom_types"]]
        cells = [reading.cell_or(None if part.nopbc else cell) for cell in data["cells"]]
        virials = data["virials"] if "virials" in data else [None] * len(part)
        rows = zip(data["coords"], cells, data["energies"], data["forces"], virials, strict=True)
        name = f"{path} ({part.formula})" if len(parts) > 1 else path
        systems += gathered(name, (LabelledFrame(number, elements, *row) for number, row in enumerate(rows)))
    return systems
