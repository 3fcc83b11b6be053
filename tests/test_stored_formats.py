"""Files that each release wrote still open. Most come from 16 q-TIP4P/F molecules at 260 K. Never renew them."""

import json
from pathlib import Path

import numpy as np
import pytest
from ase import Atoms

import waterorder
from waterorder.core.errors import InputError
from waterorder.descriptors import PAPER
from waterorder.dynamics.launch import resume
from waterorder.dynamics.run import NewBox, Run
from waterorder.io.arrays import read_arrays
from waterorder.io.frames import load_water
from waterorder.io.labelled.reading import read_labelled
from waterorder.io.models.naming import named
from waterorder.io.netcdf import FORMAT_VERSION, read_dataset


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def samples(request):
    return Path(__file__).parent / f"reference/formats/{request.param}"


def first_frame(samples):
    frames = load_water(samples / "frames.nc")
    return Atoms("OH2" * 16, frames["coordinates"][0].values, cell=frames["cell"][0].values, pbc=True)


def test_a_shard_holds_the_descriptors_of_its_frames(samples):
    shard, described = read_dataset(samples / "shard.nc"), waterorder.describe(first_frame(samples), PAPER)

    assert shard["time"].values.tolist() == [25, 50]
    assert shard["converged"].all()
    for name in PAPER:
        assert shard[name][0].values == pytest.approx(described[name][0].values), name


def test_a_restart_goes_on_with_its_conserved_energy(samples):
    saved = read_arrays(samples / "restart.nc")
    simulation = resume(Run(NewBox(16, 1.001), 260), named("qtip4pf"), saved)
    before = simulation.frame()

    simulation.advance(100)

    assert simulation.frame()["time"] == before["time"] + 50 == 350
    assert simulation.frame()["conserved_energy"] == pytest.approx(before["conserved_energy"], abs=0.02)


def test_a_classifier_keeps_its_scores_and_settings(samples):
    stored = read_dataset(samples / "classifier.nc")

    assert stored["split"].values.tolist() == ["honest", "paper"]
    assert stored["accuracy"].values == pytest.approx(11 / 12)
    assert json.loads(stored.attrs["settings"])["threshold"] == 0.13


def test_a_potential_gives_the_energy_that_it_gave(samples):
    energy = waterorder.calculator(samples / "potential.dp", "double").get_potential_energy(first_frame(samples))

    assert energy == pytest.approx(-3.6721116586627, abs=1e-9)


def test_an_order_parameter_gives_the_probabilities_that_it_gave(samples, reference):
    found = waterorder.predict(reference / "descriptors/liquid_ttm3f.extxyz", samples / "order_model.nc")

    assert found["p_ld"].values[0, :4] == pytest.approx([0.2666, 0.19023, 0.25223, 0.33273], abs=1e-4)


def test_labelled_frames_keep_their_forces(samples):
    (system,) = read_labelled([samples / "labelled.nc"])

    assert system.forces.shape == (30, 24, 3)
    assert np.abs(system.forces.sum(axis=1)).max() < 1e-3 < np.abs(system.forces).mean()


def test_a_later_format_is_refused(samples, tmp_path):
    read_dataset(samples / "shard.nc").assign_attrs(waterorder_format=FORMAT_VERSION + 1).to_netcdf(tmp_path / "new.nc")

    with pytest.raises(InputError, match="newer waterorder"):
        read_dataset(tmp_path / "new.nc")
