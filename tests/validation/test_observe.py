"""`waterorder observe` on files as people have them: a right answer, or none and the reason."""

import ase.io
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from waterorder import observe
from waterorder.cli import application
from waterorder.core.errors import InputError
from waterorder.dynamics.ice import ice_box
from waterorder.io.frames import water_frames, write_frames
from waterorder.io.netcdf import read_dataset

START, CELL = ice_box(64, 1.0, np.random.default_rng(0))


def brownian(frames=120, spacing=200.0, seed=1):
    """Whole, unwrapped molecules with D = 2.3 × 10⁻⁹ m²/s."""
    steps = np.random.default_rng(seed).normal(0, np.sqrt(4.6e-4 * spacing), (frames, 64, 3))
    steps[0] = 0
    return START + np.repeat(steps.cumsum(axis=0), 3, axis=1)


def wrapped(positions, cell):
    return positions @ np.linalg.inv(cell) % 1 @ cell


def observed(positions, cell=CELL, frame_spacing=None, frames=None, **scalars):
    return observe(water_frames(positions, cell, **scalars), frame_spacing=frame_spacing, select=frames)


def as_atoms(positions=START, cell=CELL, **more):
    return ase.Atoms("OH2" * (len(positions) // 3), positions, cell=cell, **{"pbc": True} | more)


def times(frames=120, spacing=200.0):
    return spacing * np.arange(frames)


def test_wrapping_drift_and_a_breathing_cell_change_nothing():
    positions = brownian()
    plain = observed(positions, time=times())
    scales = 1 + np.append(0, np.random.default_rng(2).normal(0, 0.01, 119))[:, None, None]
    far = positions + [300, -200, 500] * CELL.diagonal() + 0.4 * np.arange(120)[:, None, None]
    flipped = np.array([CELL] * 60 + [[[1, 0, 0], [1, 1, 0], [0, 0, 1]] @ CELL] * 60)

    assert plain["diffusion"] == pytest.approx(2.3, rel=0.15)
    assert plain["density"] == pytest.approx(1)
    for moved, cell in (wrapped(far, CELL), CELL), (far * scales, CELL * scales), (wrapped(far, flipped), flipped):
        results = observed(moved, cell, time=times())
        assert results["diffusion"] == pytest.approx(float(plain["diffusion"]), rel=0.01)
        assert results["g_oo"][:200].sum() == pytest.approx(float(plain["g_oo"][:200].sum()), rel=0.01)


def test_coarse_frames_give_diffusion_only_if_they_are_unwrapped():
    positions, time = brownian(spacing=50_000), times(spacing=50_000)
    followed, lost = observed(positions, time=time), observed(wrapped(positions, CELL), time=time)

    assert followed["diffusion"] == pytest.approx(2.3, rel=0.1)
    assert "diffusion" not in lost
    assert "cross too much of the cell" in lost.attrs["notes"]
    assert "No spectrum: it needs frames at most" in lost.attrs["notes"]


def test_the_frame_spacing_is_that_of_the_file_whichever_frames_are_read():
    positions = brownian()
    stated, given = (
        observed(positions, frames="::2", time=times()),
        observed(positions, frames="::2", frame_spacing=200),
    )
    untimed = observed(positions)

    assert given["diffusion"] == stated["diffusion"]
    assert "diffusion" not in untimed
    assert "`frame_spacing`" in untimed.attrs["notes"]


def test_times_in_the_wrong_unit_give_no_dynamics():
    results = observed(brownian(), time=times() / 1000)

    assert not {"diffusion", "vdos", "msd"} & set(results)
    assert "cannot move as far" in results.attrs["notes"]


def test_repeats_are_passed_over_and_the_frames_on_both_sides_of_a_gap_count():
    positions, time = brownian(), times()
    repeated, gap = np.r_[0, 0:50, 45:120], np.r_[0:50, 70:120]
    positions[70:] = brownian(50, seed=2) + 1
    across = observed(positions[gap], frame_spacing=200, step=400 * gap)
    apart = [observed(positions[part], time=time[part])["msd"] for part in np.split(gap, 2)]

    assert observed(brownian()[repeated], time=time[repeated])["msd"].equals(observed(brownian(), time=time)["msd"])
    assert across["msd"].values == pytest.approx(np.mean(apart, axis=0))
    assert "at frame 50" in across.attrs["notes"]


def test_several_sources_are_parts_of_one_run_or_replicas():
    runs = [water_frames(brownian(60, seed=seed), CELL, time=times(60)) for seed in range(3)]
    whole, pooled = observe(runs[0]), observe(runs, replicas=True)
    parts = observe([runs[0].isel(frame=slice(31)), runs[0].isel(frame=slice(30, None))])

    assert parts["msd"].equals(whole["msd"])
    assert pooled["msd"].values == pytest.approx(np.mean([observe(run)["msd"] for run in runs], axis=0))
    assert np.isnan(whole["diffusion_error"])
    assert pooled["diffusion"] == pytest.approx(2.3, abs=2 * float(pooled["diffusion_error"]))
    with pytest.raises(InputError, match="no replica"):
        observe([runs[0], as_atoms(START[:-3])], replicas=True)


def test_image_flags_follow_molecules_through_coarse_frames(tmp_path):
    size, lines = CELL.diagonal(), []
    for step, positions in enumerate(brownian(30, 10_000)):
        lines += ["ITEM: TIMESTEP", step, "ITEM: NUMBER OF ATOMS", 192, "ITEM: BOX BOUNDS pp pp pp"]
        lines += [*(f"0 {length}" for length in size), "ITEM: ATOMS id element x y z ix iy iz"]
        for atom, (image, place) in enumerate(zip(*np.divmod(positions, size), strict=True)):
            lines.append(" ".join(map(str, [atom + 1, "OHH"[atom % 3], *place, *image.astype(int)])))
    (tmp_path / "run.lammpstrj").write_text("\n".join(map(str, lines)) + "\n")

    assert observe(tmp_path / "run.lammpstrj", frame_spacing=10_000)["diffusion"] == pytest.approx(2.3, rel=0.15)


def test_the_density_counts_isotopes_and_solutes():
    heavy, salty = as_atoms(masses=[15.9994, 2.0141, 2.0141] * 64), as_atoms(START[6:])
    salty += ase.Atoms("NaCl", START[[0, 3]])

    assert observe(heavy)["density"] == pytest.approx(20.0276 / 18.0154, rel=1e-4)
    assert observe(salty)["density"] == pytest.approx((62 + 58.44 / 18.0154) / 64, rel=1e-4)


def test_the_minima_say_which_kind_a_molecule_counts_for():
    thermal = START + np.repeat(np.random.default_rng(0).normal(0, 0.05, (6, 64, 3)), 3, axis=1)
    frames, minima = (water_frames(positions, CELL, time=times(6)) for positions in (thermal, [START] * 6))
    results = observe(frames, by_kind=True, inherent=minima)

    assert "s_oo_hd" not in results  # in perfect ice, all are of low density
    assert results["s_oo_ld"].values == pytest.approx(results["s_oo"].values, rel=1e-4)
    with pytest.raises(InputError, match="need `by_kind`"):
        observe(frames, inherent=minima)


def test_ring_polymers_give_structure_from_beads_and_diffusion_from_centroids():
    centroids = brownian()
    beads = centroids + np.random.default_rng(0).normal(0, 0.03, centroids.shape)
    results = observed(beads, time=times(), centroids=centroids, quantum_kinetic_energy=(64 * 0.35, "eV"))

    assert results["msd"].equals(observed(centroids, time=times())["msd"])
    assert results["g_oh"].equals(observed(beads, time=times())["g_oh"])
    assert results["quantum_kinetic_energy"] == pytest.approx(350)
    assert "ring polymers" in results.attrs["notes"]


def test_a_breakdown_is_timed_and_what_follows_is_left_out():
    torn, energy = brownian(), np.zeros(120)
    torn[70:, 4] += 2.5
    energy[40:] = -20
    broken = observed(torn, time=times())
    runaway = observed(brownian(), time=times(), conserved_energy=(energy, "eV"))

    assert (broken["breakdown_time"], broken.attrs["frames"]) == (14, 70)
    assert runaway["breakdown_time"] == 8
    assert "UNSTABLE: the conserved energy" in runaway.attrs["notes"]


def test_the_drift_is_per_molecule_and_picosecond():
    results = observed(brownian(), time=times(), conserved_energy=(64 * 2e-8 * times(), "eV"))

    assert results["energy_drift"] == pytest.approx(0.02)


@pytest.mark.parametrize("shape", ["thick slab", "wall", "bubble", "pore"])
def test_the_whole_cell_is_never_taken_for_the_liquid(shape):
    atoms = as_atoms().repeat((1, 1, 20) if shape == "thick slab" else 2)
    if shape in ("thick slab", "wall"):
        top = atoms.positions[:, 2].max()
        atoms.cell[2, 2] += 6
        atoms += ase.Atoms("Pt" * (shape == "wall"), [[1, 1, top + 3]] * (shape == "wall") or None)
    else:
        oxygens = atoms.positions[::3] - atoms.cell.diagonal() / 2
        distances = np.linalg.norm(oxygens[:, : 3 if shape == "bubble" else 2], axis=1)
        wall = ase.Atoms("C" * np.sum(distances < 5), atoms.positions[::3][distances < 5])
        atoms = atoms[np.repeat(distances > 7, 3)] + (wall if shape == "pore" else ase.Atoms())
    results = observe(atoms)

    assert not {"density", "g_oo", "s_oo"} & set(results)
    assert results["cell_density"] == pytest.approx(atoms.get_masses().sum() / atoms.get_volume() / 0.6022, rel=1e-3)
    assert "not bulk water" in results.attrs["notes"]
    assert "density" in observe(atoms, bulk=True)


def test_a_slab_diffuses_along_its_plane():
    positions = brownian()
    positions[..., 2] = START[:, 2]
    frames = water_frames(positions, CELL * [1, 1, 4], time=times())
    found, along_x = observe(frames), observe(frames, axes="x")

    assert found.attrs["axes"] == "xy"
    assert [found["diffusion"], along_x["diffusion"]] == pytest.approx([2.3, 2.3], rel=0.25)
    assert "diffusion_corrected" not in found
    assert "diffusion" not in observe(frames, axes="z")


def test_the_command_writes_the_same_numbers_to_both_formats(tmp_path):
    write_frames(water_frames(wrapped(brownian(), CELL), CELL), tmp_path / "run.extxyz", {})

    def command(*words):
        return CliRunner().invoke(application(), ["observe", str(tmp_path / "run.extxyz"), *map(str, words)])

    printed = [command("--frame-spacing", 200, "-o", tmp_path / name).stdout for name in ("out.nc", "out.csv")]
    command("--frames", ":2", "-o", tmp_path / "two.nc", "--plot", tmp_path / "two.svg")
    results, table = read_dataset(tmp_path / "out.nc"), pd.read_csv(tmp_path / "out.csv").set_index("quantity")

    assert "120 frames of 64 water molecules" in printed[0]
    assert table.loc["diffusion", "value"] == pytest.approx(float(results["diffusion"]))
    assert table.loc["g_oh", "value"].to_numpy() == pytest.approx(results["g_oh"].values)
    assert results.equals(observe(tmp_path / "run.extxyz", frame_spacing=200))
    assert "S(k)" in (tmp_path / "two.svg").read_text()
    assert all("units" in variable.attrs for variable in results.variables.values())
    for words in ("-o", tmp_path / "out.txt"), ("--viscosity", 1, "-o", tmp_path / "bad.nc"):
        assert isinstance(command(*words).exception, InputError)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.csv", "out.nc", "run.extxyz", "two.nc", "two.svg"]


def test_other_programs_files(outside_data):
    folder = outside_data / "data" / "trajectories"
    slab = observe(folder / "airwater.trr", topology=folder / "airwater.gro")
    one_site = observe(folder / "mW_cubic.lammpstrj", types="1=O")
    salty = observe(folder / "salt_water.gro")

    assert "not bulk water" in slab.attrs["notes"]
    assert "g_oh" not in one_site
    assert one_site["g_oo_first_peak_r"] == pytest.approx(2.7, abs=0.06)
    assert "Cl" in salty.attrs["notes"]


@pytest.mark.parametrize("shift", [0, 5])
def test_a_thin_gap_anywhere_in_the_cell_leaves_no_density(reference, shift):
    atoms = ase.io.read(reference / "descriptors/liquid_cubic.extxyz")
    oxygens = wrapped(atoms.positions[::3], atoms.cell.array)
    atoms.positions += np.repeat(oxygens - atoms.positions[::3], 3, axis=0)
    atoms.cell[2, 2] += 2.5
    atoms.positions[:, 2] = (atoms.positions[:, 2] + shift) % atoms.cell[2, 2]

    assert not {"density", "g_oo"} & set(observe(atoms))


def test_frames_that_were_turned_without_their_cell_are_refused():
    ice = as_atoms().repeat(2)
    frames = [ice.copy() for _ in range(20)]
    for number, frame in enumerate(frames):
        frame.rotate(2 * number, (1, 2, 3), center="COP")

    with pytest.raises(InputError, match="rotational fit"):
        observe(frames)
