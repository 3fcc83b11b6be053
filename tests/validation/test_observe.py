"""`waterorder observe` on files as people have them: a right answer, or none and the reason."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from waterorder.api.observe import observe
from waterorder.cli import application
from waterorder.core.errors import InputError
from waterorder.dynamics.ice import ice_box
from waterorder.io.frames import water_frames, write_frames
from waterorder.io.netcdf import read_dataset
from waterorder.io.trajectories.trajectory import Trajectory

START, CELL = ice_box(64, 1.0, np.random.default_rng(0))


def brownian(frames=120, spacing=200.0):
    """Whole, unwrapped molecules with D = 2.3 × 10⁻⁹ m²/s."""
    steps = np.random.default_rng(1).normal(0, np.sqrt(4.6e-4 * spacing), (frames, 64, 3))
    steps[0] = 0
    return START + np.repeat(steps.cumsum(axis=0), 3, axis=1)


def wrapped(positions, cell):
    return positions @ np.linalg.inv(cell) % 1 @ cell


@pytest.fixture
def observed(tmp_path):
    def run(positions, cell=CELL, frame_spacing=None, frames=None, **scalars):
        write_frames(water_frames(positions, cell, **scalars), tmp_path / "run.nc", {})
        return observe(Trajectory(tmp_path / "run.nc", frames=frames), frame_spacing)

    return run


def times(frames=120, spacing=200.0):
    return spacing * np.arange(frames)


def test_wrapping_drift_and_a_breathing_cell_change_nothing(observed):
    positions = brownian()
    plain = observed(positions, time=times())
    scales = 1 + np.append(0, np.random.default_rng(2).normal(0, 0.01, 119))[:, None, None]
    far = positions + [300, -200, 500] * CELL.diagonal() + 0.4 * np.arange(120)[:, None, None]
    flipped = np.array([CELL] * 60 + [[[1, 0, 0], [1, 1, 0], [0, 0, 1]] @ CELL] * 60)

    assert plain["diffusion"] == pytest.approx(2.3, abs=3 * float(plain["diffusion_error"]))
    assert plain["density"] == pytest.approx(1)
    for moved, cell in (wrapped(far, CELL), CELL), (far * scales, CELL * scales), (wrapped(far, flipped), flipped):
        results = observed(moved, cell, time=times())
        assert results["diffusion"] == pytest.approx(float(plain["diffusion"]), rel=0.01)
        assert results["g_oo"][:200].sum() == pytest.approx(float(plain["g_oo"][:200].sum()), rel=0.01)


def test_coarse_frames_give_diffusion_only_if_they_are_unwrapped(observed):
    positions, time = brownian(spacing=50_000), times(spacing=50_000)
    followed, lost = observed(positions, time=time), observed(wrapped(positions, CELL), time=time)

    assert followed["diffusion"] == pytest.approx(2.3, rel=0.1)
    assert "diffusion" not in lost
    assert "cross too much of the cell" in lost.attrs["notes"]
    assert "No spectrum: it needs frames at most" in lost.attrs["notes"]


def test_the_frame_spacing_is_that_of_the_file_whichever_frames_are_read(observed):
    positions = brownian()
    stated, given = (
        observed(positions, frames="::2", time=times()),
        observed(positions, frames="::2", frame_spacing=200),
    )
    untimed = observed(positions)

    assert given["diffusion"] == stated["diffusion"]
    assert "diffusion" not in untimed
    assert "--frame-spacing" in untimed.attrs["notes"]


def test_times_in_the_wrong_unit_give_no_dynamics(observed):
    results = observed(brownian(), time=times() / 1000)

    assert not {"diffusion", "vdos", "msd"} & set(results)
    assert "cannot move as far" in results.attrs["notes"]


def test_a_repeated_frame_is_passed_over_and_a_gap_ends_the_dynamics(observed):
    positions, time = brownian(), times()
    repeated, gap = np.r_[0, 0:50, 49:120], np.r_[0:80, 90:120]
    across = observed(positions[gap], frame_spacing=200, step=400 * gap)

    assert observed(positions[repeated], time=time[repeated])["msd"].equals(observed(positions, time=time)["msd"])
    assert across["msd"].equals(observed(positions[:80], time=time[:80])["msd"])
    assert "steps stop rising evenly at frame 80" in across.attrs["notes"]


def test_a_breakdown_is_timed_and_what_follows_is_left_out(observed):
    torn, energy = brownian(), np.zeros(120)
    torn[70:, 4] += 2.5
    energy[40:] = -20
    broken = observed(torn, time=times())
    runaway = observed(brownian(), time=times(), conserved_energy=(energy, "eV"))

    assert (broken["breakdown_time"], broken.attrs["frames"]) == (14, 70)
    assert runaway["breakdown_time"] == 8
    assert "UNSTABLE: the conserved energy" in runaway.attrs["notes"]


def test_the_drift_is_per_molecule_and_picosecond(observed):
    results = observed(brownian(), time=times(), conserved_energy=(64 * 2e-8 * times(), "eV"))

    assert results["energy_drift"] == pytest.approx(0.02)


def test_a_slab_is_not_taken_for_bulk(observed):
    results = observed(brownian(), CELL * [1, 1, 4], time=times())

    assert "not bulk water" in results.attrs["notes"]
    assert "diffusion_corrected" not in results


def test_the_command_writes_the_same_numbers_to_both_formats(tmp_path):
    write_frames(water_frames(wrapped(brownian(), CELL), CELL), tmp_path / "run.extxyz", {})

    def command(*words):
        return CliRunner().invoke(application(), ["observe", str(tmp_path / "run.extxyz"), *map(str, words)])

    printed = [command("--frame-spacing", 200, "-o", tmp_path / name).stdout for name in ("out.nc", "out.csv")]
    results, table = read_dataset(tmp_path / "out.nc"), pd.read_csv(tmp_path / "out.csv").set_index("quantity")

    assert "120 frames of 64 water molecules" in printed[0]
    assert table.loc["diffusion", "value"] == pytest.approx(float(results["diffusion"]))
    assert table.loc["g_oh", "error"].to_numpy() == pytest.approx(results["g_oh_error"].values)
    assert all("units" in variable.attrs for variable in results.variables.values())
    for words in ("-o", tmp_path / "out.txt"), ("--viscosity", 1, "-o", tmp_path / "bad.nc"):
        assert isinstance(command(*words).exception, InputError)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.csv", "out.nc", "run.extxyz"]


def test_other_programs_files(outside_data):
    folder = outside_data / "data" / "trajectories"
    slab = observe(Trajectory(folder / "airwater.trr", topology=folder / "airwater.gro"))
    one_site = observe(Trajectory(folder / "mW_cubic.lammpstrj", types="1=O"))
    salty = observe(Trajectory(folder / "salt_water.gro"))

    assert "not bulk water" in slab.attrs["notes"]
    assert "g_oh" not in one_site
    assert one_site["g_oo_first_peak_r"] == pytest.approx(2.7, abs=0.06)
    assert "Cl" in salty.attrs["notes"]
