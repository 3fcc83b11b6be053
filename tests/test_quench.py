"""Minimisers against known minima, and the marking of failures."""

import ase.io
import numpy as np
import pytest

import waterorder
from waterorder.io.frames import water_frames
from waterorder.io.models.naming import named
from waterorder.minimise import METHODS, quench, quench_batch


def case(reference, model, name):
    return next(atoms for atoms in ase.io.read(reference / f"{model}.extxyz", ":") if atoms.info["name"] == name)


@pytest.mark.parametrize("method", METHODS)
def test_a_shaken_hexamer_returns_to_the_published_minimum(reference, method):
    cage = case(reference, "qtip4pf", "hexamer_cage_minimum")
    shaken = cage.positions + 0.04 * np.random.default_rng(0).normal(size=(18, 3))

    result = quench(named("qtip4pf").build(np.zeros((18, 3)), None), shaken, None, method, tolerance=2e-4)

    assert result.converged
    assert result.energy * 23.060548 == pytest.approx(-50.6475, abs=2e-4)


def test_a_liquid_frame_reaches_the_tolerance_downhill_in_few_calls(reference):
    atoms = case(reference, "ttm3f", "liquid128_240K")
    thermal_energy = atoms.get_potential_energy()

    result = quench(named("ttm3f").build(atoms.positions, atoms.cell.array), atoms.positions, atoms.cell.array)

    atoms.positions, atoms.calc = result.coordinates, waterorder.calculator("ttm3f")
    assert result.converged
    assert result.evaluations < 200
    assert np.linalg.norm(atoms.get_forces(), axis=1).max() == pytest.approx(result.max_force, abs=1e-4)
    assert result.max_force < 0.005
    assert atoms.get_potential_energy() == pytest.approx(result.energy, abs=1e-3)
    assert result.energy < thermal_energy - 128 * 0.05


def test_failures_are_retried_marked_and_do_not_touch_other_frames(reference, caplog):
    minimum = case(reference, "qtip4pf", "hexamer_cage_minimum").positions
    distorted = case(reference, "qtip4pf", "hexamer_prism_distorted").positions
    broken = minimum.copy()
    broken[1] += 3
    frames = water_frames([distorted, broken, minimum], None, time=[0, 25, 50])

    result = waterorder.quench(iter([frames]), potential="qtip4pf", max_evaluations=4, threads=2)

    assert result["converged"].values.tolist() == [False, False, True]
    assert result["evaluations"].values.tolist() == [8, 2, 1]
    assert np.isnan(result["energy"][1])
    assert result["time"].values.tolist() == [0, 25, 50]
    assert "ran out of force calls" in caplog.text
    assert "O-H bond" in caplog.text


def test_a_batch_that_refills_its_slots_finds_each_snapshot_s_own_minimum(reference):
    cage = case(reference, "qtip4pf", "hexamer_cage_minimum").positions
    sizes = np.array([0.05, 0.0, 0.02, 0.05, 0.01])[:, None, None]
    snapshots = cage + np.arange(5)[:, None, None] + sizes * np.random.default_rng(1).normal(size=(5, 18, 3))
    potential = named("qtip4pf").build(np.zeros((18, 3)), None)

    together = quench_batch(potential, snapshots, None, slots=2)

    for result, snapshot in zip(together, snapshots, strict=True):
        alone = quench(potential, snapshot, None)
        assert result.coordinates == pytest.approx(alone.coordinates, abs=0.01)
        assert abs(result.evaluations - alone.evaluations) <= 3
