"""Bringing a user's trajectory and its inherent structures into the workflow."""

import ase.io
import numpy as np
import pytest

from waterorder.settings.state import TrajectorySettings
from waterorder.studies.local_order.jobs import own_trajectories
from waterorder.studies.local_order.jobs.shards import shard_of


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def imported(path, inherent, **options):
    entry = TrajectorySettings(path=str(path), inherent=str(inherent), temperature_k=300, frame_spacing_fs=1, **options)
    return [next(own_trajectories.imported(entry, structure)) for structure in ("thermal", "inherent")]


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
        thermal, inherent = imported(path, minima, **options)
        assert thermal.sizes["atom"] == inherent.sizes["atom"] == sample.count
        assert not shard_of([thermal], "inherent")["interfacial"].any()
    assert not caplog.text


def test_a_slab_given_as_its_own_minimum_is_noticed_on_both_counts(sample, tmp_path, caplog):
    fractions = sample.molecules[:, :1] @ np.linalg.inv(sample.cell)
    molecules = sample.molecules - np.floor(fractions) @ sample.cell
    slab = ase.Atoms(sample.symbols, molecules.reshape(-1, 3), cell=sample.cell * [[1], [1], [3]], pbc=True)
    ase.io.write(tmp_path / "slab.extxyz", slab)

    thermal, _ = imported(tmp_path / "slab.extxyz", tmp_path / "slab.extxyz")

    assert 0.2 < shard_of([thermal], "inherent")["interfacial"].mean() < 0.7
    assert "the thermal frames themselves" in caplog.text
