"""Bringing a user's trajectory and its inherent structures into the workflow."""

import ase.io
import numpy as np
import pytest

from waterorder.io.frames import load_water
from waterorder.settings.sampling import TrajectorySettings
from waterorder.studies.local_order.jobs.own_trajectories import import_inherent, import_thermal


def imported(folder, path, inherent, **options):
    entry = TrajectorySettings(path=str(path), inherent=str(inherent), temperature_k=300, frame_spacing_fs=1, **options)
    settings = {"spacing_fs": entry.spacing_fs, "reading": entry.reading()}
    import_thermal(path, folder / "thermal.nc", settings)
    import_inherent(inherent, folder / "thermal.nc", folder / "inherent.nc", settings)
    return load_water(folder / "thermal.nc"), load_water(folder / "inherent.nc")


@pytest.fixture
def minima(sample, tmp_path):
    """Molecules moved about as far as a quench moves them, in a cell that the minimiser's program has turned."""
    shifts = np.random.default_rng(0).uniform(-0.15, 0.15, (len(sample.molecules), 1, 3))
    atoms = ase.Atoms(sample.symbols, (sample.molecules + shifts).reshape(-1, 3), cell=sample.cell, pbc=True)
    atoms.rotate(40, (1, 2, 3), rotate_cell=True)
    ase.io.write(tmp_path / "minima.extxyz", atoms)
    return tmp_path / "minima.extxyz"


def test_minima_need_not_share_the_types_or_the_virtual_sites_of_the_trajectory(sample, minima, save, tmp_path, caplog):
    sites = {"names": ("OW", "HW1", "HW2", "MW")}
    xtc, gro = (sample.write(tmp_path / name, **sites) for name in ("md.xtc", "md.gro"))

    for path, options in ((xtc, {"topology": str(gro)}), (save("dump", sample.dump()), {"types": "1=O,2=H"})):
        thermal, inherent = imported(tmp_path, path, minima, **options)
        assert thermal.sizes["atom"] == inherent.sizes["atom"] == sample.count
        assert thermal["surface_share"] == 0
    assert not caplog.text


def test_a_slab_given_as_its_own_minimum_is_noticed_on_both_counts(sample, tmp_path, caplog):
    fractions = sample.molecules[:, :1] @ np.linalg.inv(sample.cell)
    molecules = sample.molecules - np.floor(fractions) @ sample.cell
    slab = ase.Atoms(sample.symbols, molecules.reshape(-1, 3), cell=sample.cell * [[1], [1], [3]], pbc=True)
    ase.io.write(tmp_path / "slab.extxyz", slab)

    thermal, _ = imported(tmp_path, tmp_path / "slab.extxyz", tmp_path / "slab.extxyz")

    assert 0.2 < thermal["surface_share"] < 0.7
    assert "the thermal frames themselves" in caplog.text
