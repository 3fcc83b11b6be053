"""Frames and topologies that ASE or MDAnalysis have read."""

import warnings
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from waterorder.core.errors import InputError
from waterorder.io.trajectories import dcd
from waterorder.io.trajectories.snapshot import PERIODIC, Atoms, Record, Snapshot, cell_from_parameters

ASE_FORMATS = {".traj": "traj", ".cif": "cif"}
TOPOLOGY_FORMATS = {".psf": "PSF", ".tpr": "TPR", ".prmtop": "TOP", ".parm7": "TOP", ".top": "TOP", ".mol2": "MOL2"}


def ase_file_records(path: Path, kind: str) -> Iterator[Record]:
    import ase.io

    return ase_records(ase.io.iread(path, index=":", format=kind, do_not_split_by_at_sign=True))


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
    names = (symbols, None) if types is None else (types.astype(str), symbols)
    # ASE gives pbc=False to whatever comes without a cell, so that is no sign of a cluster.
    periodic = tuple(image.pbc.tolist()) if image.cell.any() else PERIODIC
    snapshot = Snapshot(
        image.get_positions(), image.cell.array.copy(), Atoms(*names, masses, charges=charges), periodic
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
        scalars = {"time": float(step.data["time"]) * 1000} if "time" in step.data else {}
        return Snapshot(group.positions.astype(float), cell, atoms, scalars=scalars)

    def load_dcd(record: Record) -> Snapshot:
        snapshot = record.load()
        return Snapshot(snapshot.positions[group.indices], snapshot.cell, atoms)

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

    try:
        with warnings.catch_warnings(action="ignore"):  # about attributes and coordinates that we do not need
            return _group_atoms(MDAnalysis.Universe(str(path), topology_format=kind, to_guess=()).atoms)
    except Exception as error:  # its parsers raise anything
        reason = str(error).strip().splitlines()[-1:] or [type(error).__name__]
        hint = " For GROMACS, give a gro or tpr file." if path.suffix == ".top" else ""
        raise InputError(f"Cannot read the topology {path}: {reason[0].rstrip('.')}.{hint}") from error


def _group_atoms(group: Any) -> Atoms:
    def text(name: str) -> np.ndarray | None:
        return getattr(group, name).astype(str) if hasattr(group, name) else None

    labels = next((labels for name in ("names", "types") if (labels := text(name)) is not None), None)
    labels = np.full(len(group), "") if labels is None else labels
    masses, charges = getattr(group, "masses", None), getattr(group, "charges", None)
    return Atoms(labels, text("elements"), masses, text("resnames"), group.indices, charges)
