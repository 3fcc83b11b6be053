"""What is asked of a potential beside its dynamics: the dimer's energy, and the local order of its quenched liquid."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import xarray as xr
from ase import Atoms

import waterorder
from waterorder.core.errors import WaterorderError
from waterorder.core.system import Geometry, System
from waterorder.dynamics.start import start_box
from waterorder.io.frames import water_frames
from waterorder.io.models.deepmd import pressure_doubt
from waterorder.io.models.naming import named
from waterorder.settings.classifiers import LabelSettings

_SEPARATIONS = np.arange(220, 701, 5) / 100  # Å
_MONOMER = Geometry(bond=0.9572, angle=104.52)
_BENT_BOND, _FLAP = np.radians([-5.5, 57.0])  # from the O-O axis: of the donated O-H, and of the acceptor's bisector
_EDGE = 30.0  # Å: a cell in which the images hardly count, since not every potential takes a cluster


def require_buildable(potential: Any, molecules: int) -> None:
    """Raise if a potential's files cannot be read, or are not for so much water."""
    named(potential).build(*start_box(molecules, 1.0, 300.0, np.random.default_rng(0)))


def low_density(snapshots: Sequence[np.ndarray], cell: np.ndarray, potential: Any, precision: str) -> np.ndarray:
    """Over (snapshot, molecule), 1 where the quenched LSI is above the usual threshold. A failed quench gives NaN."""
    minima = waterorder.quench(water_frames(snapshots, cell), potential=potential, precision=precision, threads=1)
    labels = np.full((len(snapshots), System.filling(snapshots[0]).molecules), np.nan, np.float32)
    if (converged := minima["converged"].values.astype(bool)).any():
        lsi = waterorder.describe(minima.isel(frame=converged), "lsi", threads=1)["lsi"]
        labels[converged] = (lsi > LabelSettings().threshold_angstrom2).where(lsi.notnull())
    return labels


def probed(potential: Any) -> xr.Dataset:
    """What takes no run: the dimer's curve, and any reason to doubt the densities."""
    return dimer_curve(potential).assign(pressure_doubt=pressure_doubt(named(potential)) or "")


def dimer_curve(potential: Any) -> xr.Dataset:
    """The energy of two unrelaxed molecules in a hydrogen bond against their O-O distance, and its lowest point."""
    potential = named(potential)
    bond, angle = _MONOMER
    with suppress(WaterorderError):
        bond, angle = potential.constrained(System.water(2)).geometry or _MONOMER
    turns, half = _BENT_BOND - np.radians([0, angle]), np.radians(angle) / 2
    donor = bond * np.array([[0, 0, 0], *([np.cos(turn), np.sin(turn), 0] for turn in turns)])
    bisector = np.cos(half) * np.array([np.cos(_FLAP), np.sin(_FLAP), 0])
    acceptor = bond * np.array([[0, 0, 0], *(bisector + np.array([0, 0, side * np.sin(half)]) for side in (1, -1))])
    calculator, energies = waterorder.calculator(potential), np.full(len(_SEPARATIONS) + 1, np.nan)
    for place, shift in enumerate([np.full(3, _EDGE / 2), *np.outer(_SEPARATIONS, [1, 0, 0])]):
        atoms = Atoms("OHHOHH", [*donor, *(acceptor + shift)], cell=[_EDGE] * 3, pbc=True, calculator=calculator)
        with suppress(WaterorderError):  # as from a topology of a fixed size
            energies[place] = atoms.get_potential_energy()
    separation = xr.Variable("separation", _SEPARATIONS, {"units": "angstrom"})
    curve = xr.DataArray(1000 * (energies[1:] - energies[0]), {"separation": separation}, attrs={"units": "meV"})
    lowest = {"dimer_well": curve.min(keep_attrs=True), "dimer_well_r": curve.idxmin().assign_attrs(separation.attrs)}
    return xr.Dataset({"dimer": curve} | lowest)
