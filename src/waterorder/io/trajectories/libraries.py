"""Frames and topologies that ASE or MDAnalysis have read."""

import os
import shutil
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from waterorder.core.errors import InputError
from waterorder.io.trajectories import dcd
from waterorder.io.trajectories.snapshot import PERIODIC, Atoms, Record, Snapshot, cell_from_parameters
from waterorder.io.trajectories.text import opened

TOPOLOGY_FORMATS = {".psf": "PSF", ".tpr": "TPR", ".prmtop": "TOP", ".parm7": "TOP", ".top": "TOP", ".mol2": "MOL2"}
# Those of its formats for which neither we nor ASE have a reader.
_KINDS = ("COOR", "DMS", "FHIAIMS", "GMS", "MMCIF", "MMTF", "MOL2", "NAMDBIN", "PDBQT", "PQR", "TNG", "TPR", "TRZ")
MDANALYSIS_FORMATS = {f".{kind.lower()}": kind for kind in _KINDS}
UNKNOWN_FORMAT = (
    "its format is not known. The formats that are read are those of ASE and MDAnalysis, which docs/trajectories.md "
    "lists. Text must be ASCII or UTF-8."
)


def ase_format(path: Path) -> str | None:
    """None of ASE's readers of single files unpickles."""
    from ase.io.formats import UnknownFileTypeError, filetype, ioformats

    with suppress(UnknownFileTypeError, OSError, EOFError):
        kind = filetype(str(path.absolute()))  # it takes a name that starts with "mysql" for a server
        return kind if kind in ioformats and ioformats[kind].can_read and not kind.endswith("sql") else None
    return None


def ase_file_records(path: Path, kind: str) -> Iterator[Record]:
    return ase_records(ase_images(path, kind))


def ase_images(path: Path, kind: str) -> Iterator[Any]:
    import ase.io

    count = 0
    try:
        for image in ase.io.iread(str(path.absolute()), index=":", format=kind, do_not_split_by_at_sign=True):
            yield image
            count += 1
    except Exception as error:  # its readers raise anything
        cause = f"ASE fails on it as {kind} ({_reason(error)})"
        raise ValueError(cause if count else f"{cause}. It is damaged, or {UNKNOWN_FORMAT}") from error
    if not count:
        raise ValueError(f"ASE finds no frame in it as {kind}. It is damaged, or {UNKNOWN_FORMAT}")


def mdanalysis_records(path: Path, kind: str, atoms: int | None) -> Iterator[Record]:
    import MDAnalysis

    if kind == "TNG" and not find_spec("pytng"):
        raise InputError(f"To read {path}, install pytng, or convert it with gmx trjconv.")
    named = kind not in ("COOR", "NAMDBIN", "TNG", "TRZ")
    if not (named or atoms):
        raise InputError(f"{path} does not name its atoms. Give a file that does with `topology`.")
    try:
        with warnings.catch_warnings(action="ignore"):
            if named:
                universe = MDAnalysis.Universe(str(path), topology_format=kind, format=kind, to_guess=())
            else:
                universe = MDAnalysis.Universe.empty(atoms).load_new(str(path), format=kind)
    except Exception as error:  # its readers raise anything
        raise ValueError(f"MDAnalysis fails on it as {kind} ({_reason(error)})") from error
    with universe.trajectory:
        yield from universe_records(universe)


def _reason(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[-1].rstrip(".")[:200]


def ase_records(images: Iterable[Any]) -> Iterator[Record]:
    for image in images:
        if not hasattr(image, "get_chemical_symbols"):
            raise InputError(f"Expected ASE Atoms, but the list of frames holds a {type(image).__name__}.")
        yield Record(partial(_from_ase, image))


def _from_ase(image: Any) -> Snapshot:
    from ase import units
    from ase.data import chemical_symbols

    # ASE reads a LAMMPS type as an atomic number, but keeps the type too.
    symbols, masses = np.array(chemical_symbols)[image.numbers], image.arrays.get("masses")
    types, charges = image.arrays.get("type"), image.arrays.get("initial_charges")
    labels, elements = (symbols, None) if types is None else (types.astype(str), symbols)
    # ASE gives pbc=False to whatever comes without a cell, so that is no sign of a cluster.
    periodic = tuple(image.pbc.tolist()) if image.cell.any() else PERIODIC
    snapshot = Snapshot(
        image.get_positions(), image.cell.array.copy(), Atoms(labels, elements, masses, charges=charges), periodic
    )
    snapshot.velocities = image.get_velocities() * units.fs if image.has("momenta") else None
    if "energy" in getattr(image.calc, "results", {}) and not image.calc.check_state(image):
        snapshot.scalars["energy"] = float(image.calc.results["energy"])
    return snapshot


def universe_records(selection: Any) -> Iterator[Record]:
    """The frames of a Universe or AtomGroup. Its trajectory is left at the frame where it was."""
    group, reader = selection.atoms, selection.universe.trajectory
    atoms, current = _group_atoms(group), reader.ts.frame

    def load(index: int | None) -> Snapshot:
        step = reader.ts if index is None else reader[index]
        cell = None if step.dimensions is None else cell_from_parameters(step.dimensions[:3], step.dimensions[3:])
        scalars = {"time": round(float(step.data["time"]) * 1000, 6)} if "time" in step.data else {}
        scalars |= {"step": int(step.data["step"])} if "step" in step.data else {}
        velocities = group.velocities.astype(float) / 1000 if step.has_velocities else None
        return Snapshot(group.positions.astype(float), cell, atoms, velocities=velocities, scalars=scalars)

    def load_dcd(record: Record) -> Snapshot:
        snapshot = record.load()
        return replace(snapshot, positions=snapshot.positions[group.indices], atoms=atoms)

    if getattr(reader, "format", None) == "DCD" and not reader.transformations:  # it loses the orientation of the cell
        yield from (Record(partial(load_dcd, record)) for record in dcd.records(Path(reader.filename)))
    elif len(reader) == 1:  # reading it again would undo changes made in memory
        yield Record(partial(load, None))
    else:
        try:
            yield from (Record(partial(load, index)) for index in range(len(reader)))
        finally:
            reader[current]


def read_topology(path: Path, kind: str) -> Atoms:
    import MDAnalysis
    from MDAnalysis.topology.core import get_parser_for

    options = {}
    with opened(path, binary=True) as stream:
        if kind == "TOP" and not stream.read(1).startswith(b"%"):  # GROMACS uses Amber's suffix
            kind, options = "ITP", {"include_dir": _gromacs_library()}
    try:
        # Its warnings are about attributes that we do not need. A Universe of the path would parse a tpr twice.
        with warnings.catch_warnings(action="ignore"), get_parser_for(str(path), format=kind)(str(path)) as parser:
            atoms = _group_atoms(MDAnalysis.Universe(parser.parse(**options), to_guess=()).atoms)
    except Exception as error:  # its parsers raise anything
        hints = {
            "ITP": " Set GMXLIB to the folder of its force field, or give a gro file.",
            "TPR": " Give a gro or top file.",
        }
        raise InputError(f"Cannot read the topology {path}: {_reason(error)}.{hints.get(kind, '')}") from error
    return replace(atoms, symbols=None) if kind == "ITP" else atoms  # it guesses oxygen for every type opls_*


def _gromacs_library() -> str:
    """Where GROMACS looks for the files that a topology includes."""
    program = Path(shutil.which("gmx") or shutil.which("gmx_mpi") or "/usr/local/gromacs/bin/gmx")
    return os.environ.get("GMXLIB", "").split(os.pathsep)[0] or str(program.resolve().parents[1] / "share/gromacs/top")


def _group_atoms(group: Any) -> Atoms:
    def text(name: str) -> np.ndarray | None:
        return getattr(group, name).astype(str) if hasattr(group, name) else None

    labels = next((labels for name in ("names", "types") if (labels := text(name)) is not None), None)
    labels = np.full(len(group), "") if labels is None else labels
    masses, charges = getattr(group, "masses", None), getattr(group, "charges", None)
    return Atoms(labels, text("elements"), masses, text("resnames"), group.indices, charges)
