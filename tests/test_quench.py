"""Minimisers against known minima, and the marking of failures."""

from contextlib import contextmanager

import ase.io
import numpy as np
import pytest

import waterorder
from waterorder.core.errors import InputError
from waterorder.io.frames import load_water, water_frames, write_frames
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


@pytest.fixture
def hexamers(reference, tmp_path):
    """A file of 40 frames that records q-TIP4P/F as their model."""
    cage = case(reference, "qtip4pf", "hexamer_cage_minimum").positions
    frames = water_frames(cage + 0.03 * np.random.default_rng(2).normal(size=(40, 18, 3)), None, time=np.arange(40))
    write_frames(frames, tmp_path / "frames.extxyz", {"potential": "qtip4pf"})
    return tmp_path / "frames.extxyz"


def test_the_model_that_made_the_frames_is_taken_and_another_is_marked(hexamers, reference, caplog):
    own = waterorder.quench(hexamers, select=":1")
    other = waterorder.quench(hexamers, select=":1", potential="tip4p")

    assert own.attrs["model"].startswith("q-TIP4P/F, from")
    assert float(own["energy"][0]) * 23.060548 == pytest.approx(-50.6475, abs=0.01)
    assert "though the frames were made with q-TIP4P/F" in other.attrs["settings"]
    assert "another low-density share" in caplog.text
    with pytest.raises(InputError, match=r"TIP4P/2005 .* or TIP4P-D"):
        waterorder.quench(reference / "rigid" / "conf.gro")


def test_an_interrupted_quench_goes_on_to_the_same_bits(hexamers, tmp_path):
    advances = []

    @contextmanager
    def interrupting(title, total):
        def advance(frames):
            advances.append(frames)
            if len(advances) == 36:
                raise KeyboardInterrupt

        yield advance

    output = tmp_path / "minima.nc"
    with pytest.raises(KeyboardInterrupt):
        waterorder.quench(hexamers, output=output, threads=1, progress=interrupting)
    assert not output.exists()

    scalars = waterorder.quench(hexamers, output=output, threads=2, progress=interrupting)

    waterorder.quench(hexamers, output=tmp_path / "unbroken.nc")
    assert advances[36] >= 32  # frames that were not quenched again
    assert load_water(output, keep_repeats=True).equals(load_water(tmp_path / "unbroken.nc", keep_repeats=True))
    assert scalars["converged"].values.tolist() == [True] * 40
    assert {path.name for path in tmp_path.iterdir()} == {"frames.extxyz", "minima.nc", "unbroken.nc"}


def test_the_minima_before_a_bad_frame_are_kept_under_another_name(hexamers, tmp_path):
    lines = hexamers.read_text().splitlines()
    lines[5 * 20 + 2] = "O nan nan nan"
    hexamers.write_text("\n".join([*lines, ""]))

    with pytest.raises(InputError, match="frame 5"):
        waterorder.quench(hexamers, output=tmp_path / "minima.nc")

    assert not (tmp_path / "minima.nc").exists()
    assert load_water(tmp_path / "minima.UNFINISHED.nc")["time"].values.tolist() == [0, 1, 2, 3, 4]


def test_a_deep_potential_pulls_water_to_an_ion(outside_data):
    water = np.array([[2.9, 0, 0], [3.5, 0.76, 0], [3.5, -0.76, 0]])
    shell = [np.roll(sign * water, axis, axis=1) for sign in (1, -1) for axis in range(3)]
    atoms = ase.Atoms("Na" + "OHH" * 6, np.concatenate([[[0.1, 0, 0]], *shell]))

    minimum = waterorder.quench(atoms, cell="none", potential=outside_data / "data/models/nacl.dp", tolerance=50)

    positions, numbers = minimum["coordinates"].values[0], minimum["numbers"].values
    distances = np.linalg.norm(positions[numbers == 8] - positions[numbers == 11], axis=1)
    assert minimum["converged"].all()
    assert np.median(distances) == pytest.approx(2.4, abs=0.2)
