"""Frames of pure water for the potentials."""

import subprocess
import sys

import ase
import ase.io
import numpy as np
import pytest
import xarray as xr
from ase.geometry import find_mic
from scipy.spatial.transform import Rotation

from waterorder.core.errors import InputError
from waterorder.io.frames import (
    frame_writer,
    load_water,
    read_scalars,
    read_water,
    settings_of,
    system_of,
    water_frames,
    write_frames,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")


@pytest.fixture
def frames(sample):
    turn = Rotation.random(random_state=3).as_matrix()
    return water_frames(
        [sample.molecules.reshape(-1, 3) @ turn + shift for shift in range(3)],
        sample.cell @ turn,
        velocities=np.random.default_rng(0).normal(0, 0.01, (3, sample.count, 3)),
        source_index=np.arange(sample.count),
        time=[0, 0.7, 1.4],
        energy=[-1.0, -2.5, -3.25],
        converged=[True, False, True],
        evaluations=[3, 4, 5],
    )


@pytest.mark.parametrize("suffix", [".nc", ".extxyz"])
def test_frames_come_back_as_written(frames, tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    with frame_writer(path, {}) as append:
        append(frames.isel(frame=[0]))
        append(frames.isel(frame=[1, 2]))

    back = load_water(path)

    xr.testing.assert_allclose(back, frames, rtol=0, atol=1e-12 if suffix == ".nc" else 1e-9)
    assert {name: (v.dtype.kind, v.units) for name, v in back.items()} == {
        name: (v.dtype.kind, v.units) for name, v in frames.items()
    }
    assert [chunk.sizes["frame"] for chunk in read_water(path, chunk=2)] == [2, 1]
    assert set(read_scalars(path)) == {"time", "energy", "converged", "evaluations"}


@pytest.mark.parametrize("handedness", [1, -1])
def test_other_programs_read_the_same_structure_from_our_netcdf(sample, frames, tmp_path, handedness):
    import MDAnalysis

    frames["cell"][:, 0] *= handedness
    write_frames(frames, tmp_path / "a.nc", {})
    universe = MDAnalysis.Universe(sample.write(tmp_path / "a.gro"), tmp_path / "a.nc")

    sample.check(ase.io.read(tmp_path / "a.nc"))
    sample.check(universe, 3)
    assert universe.trajectory[1].time == pytest.approx(0.0007)


@pytest.mark.parametrize("suffix", [".nc", ".extxyz"])
def test_clusters_stay_clusters(frames, tmp_path, suffix):
    write_frames(frames.drop_vars("cell").isel(atom=slice(3)), tmp_path / f"a{suffix}", {})

    assert "cell" not in load_water(tmp_path / f"a{suffix}")


def test_atoms_are_sorted_into_whole_molecules_and_only_virtual_sites_are_dropped(sample, tmp_path):
    sites = ase.Atoms("X" * 144, sample.molecules[:, 0] + 0.1)
    atoms = (sample.atoms + sites)[np.random.default_rng(0).permutation(sample.count + 144)]
    ase.io.write(tmp_path / "a.extxyz", atoms)

    frames = load_water(tmp_path / "a.extxyz")

    molecules = frames["coordinates"].values.reshape(-1, 3, 3)
    assert atoms.numbers[frames["source_index"]].tolist() == [8, 1, 1] * 144
    assert np.linalg.norm(molecules[:, 1:] - molecules[:, :1], axis=2) == pytest.approx(0.9572, abs=0.001)
    shifts = (frames["coordinates"].values[0] - atoms.positions[frames["source_index"]]) @ np.linalg.inv(sample.cell)
    np.testing.assert_allclose(shifts, shifts.round(), atol=1e-7)


@pytest.mark.parametrize(("symbol", "named"), [("Na", "1 Na"), ("X", "1 of no known element"), ("O", "1 O")])
def test_anything_but_water_is_refused_by_name(sample, tmp_path, symbol, named):
    ase.io.write(tmp_path / "a.extxyz", sample.atoms[3:] + ase.Atoms(symbol, sample.positions[:1]))

    with pytest.raises(InputError, match=f"143 water molecules it holds {named}"):
        load_water(tmp_path / "a.extxyz")


def test_our_own_netcdf_needs_no_slow_import(frames, tmp_path):
    write_frames(frames, tmp_path / "a.nc", {})
    script = "import sys; from waterorder.io.frames import *; load_water(sys.argv[1]); print(*sys.modules)"

    loaded = subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.nc"], text=True).split()

    assert not {"MDAnalysis", "ase", "numba", "jax"} & set(loaded)


def test_other_atoms_may_be_left_out_while_the_same_oxygens_stay_water(sample, tmp_path):
    atoms = sample.atoms[3:] + ase.Atoms("Na", sample.positions[:1])
    ase.io.write(tmp_path / "a.extxyz", [atoms, atoms, atoms[::-1]])

    frames = load_water(tmp_path / "a.extxyz", allow_others=True, frames=":2")

    assert frames.sizes["atom"] == sample.count - 3
    assert frames["other_atoms"].values.tolist() == [1, 1]
    with pytest.raises(InputError, match="frame 2: other oxygens"):
        load_water(tmp_path / "a.extxyz", allow_others=True)


def test_ase_momenta_become_velocities(sample, tmp_path):
    velocities = np.random.default_rng(0).normal(0, 0.01, (sample.count, 3))
    sample.atoms.set_velocities(velocities / ase.units.fs)
    ase.io.write(tmp_path / "a.extxyz", sample.atoms)

    frames = load_water(tmp_path / "a.extxyz")

    np.testing.assert_allclose(frames["velocities"][0], velocities[frames["source_index"]], rtol=1e-4, atol=1e-8)


@pytest.mark.parametrize("suffix", [".nc", ".extxyz"])
def test_isotopes_are_kept_but_repartitioned_masses_are_not(sample, save, tmp_path, suffix):
    def molecule_mass(source, **options):
        write_frames(load_water(source, **options), tmp_path / f"out{suffix}", {})
        return system_of(load_water(tmp_path / f"out{suffix}")).masses.sum() / 144

    named = save("named.xyz", sample.xyz(names=[symbol.replace("H", "D") for symbol in sample.symbols]))
    assert molecule_mass(named, cell=sample.option) == pytest.approx(20.0276, abs=1e-3)
    assert molecule_mass(save("a.dump", sample.dump()), types="1=O,2=D") == pytest.approx(20.0276, abs=1e-3)
    for oxygen, hydrogen, true in [(16, 2.014, 20.0276), (17.999, 1, 20.015), (11.9674, 3.024, 18.015)]:
        sample.atoms.set_masses(np.where(sample.atoms.numbers == 1, hydrogen, oxygen))
        ase.io.write(tmp_path / "weighed.extxyz", sample.atoms)
        assert molecule_mass(tmp_path / "weighed.extxyz") == pytest.approx(true, abs=1e-3)
        assert molecule_mass(sample.atoms) == pytest.approx(true, abs=1e-3)


@pytest.mark.parametrize("suffix", [".nc", ".extxyz"])
def test_a_solution_keeps_every_atom_in_its_order_with_centroids_and_settings(sample, tmp_path, suffix):
    order = np.random.default_rng(0).permutation(sample.count - 4)
    brine = (sample.atoms[6:] + ase.Atoms("NaCl", sample.positions[[0, 3]]))[order]
    frames = load_water(brine, keep_others=True)
    frames["centroids"] = (frames["coordinates"] + 0.25).assign_attrs(units="angstrom")
    settings = {"potential": 'my "own" model.dp', "beads": 8}
    write_frames(frames, tmp_path / f"a{suffix}", settings)

    back, outside = load_water(tmp_path / f"a{suffix}", keep_others=True), ase.io.read(tmp_path / f"a{suffix}")

    system = system_of(back)
    assert (system.molecules, sorted(system.numbers[-2:])) == (142, [11, 17])
    assert system.masses.sum() == pytest.approx(brine.get_masses().sum(), rel=1e-4)
    xr.testing.assert_allclose(back, frames, atol=1e-8)
    assert settings_of(back) == settings
    assert outside.numbers.tolist() == brine.numbers.tolist()
    assert find_mic(outside.positions - brine.positions, brine.cell)[1].max() < 1e-5


def test_a_proton_may_hop_while_all_atoms_are_kept(sample):
    hopped = sample.atoms.copy()
    hopped.positions[1] = sample.molecules[1, 0] + np.cross(*(sample.molecules[1, 1:] - sample.molecules[1, 0]))

    frames = load_water([sample.atoms, hopped], keep_others=True)

    assert find_mic(frames["coordinates"].values[1] - hopped.positions, sample.cell)[1].max() < 1e-9


def test_a_dataset_reads_as_its_file_does_and_so_does_the_file_opened_by_xarray(frames, tmp_path):
    write_frames(frames, tmp_path / "a.nc", {})

    for source in (frames, xr.load_dataset(tmp_path / "a.nc"), [frames.isel(frame=0), frames.isel(frame=[1, 2])]):
        xr.testing.assert_allclose(load_water(source), load_water(tmp_path / "a.nc"), rtol=0, atol=1e-12)
    assert load_water(frames, frames="1:").sizes["frame"] == 2


def test_a_dataset_whose_atoms_were_wrapped_is_made_whole_again(sample):
    molecules = load_water(water_frames([sample.atoms.get_positions(wrap=True)], sample.cell))["coordinates"].values

    assert abs(np.diff(molecules.reshape(-1, 3, 3), axis=1)).max() < 1.6


def test_the_frames_before_a_bad_one_are_handed_out(sample):
    chunks = read_water([sample.atoms, sample.atoms, sample.atoms[1:]])

    assert next(chunks).sizes["frame"] == 2
    with pytest.raises(InputError, match="frame 2"):
        next(chunks)


def test_the_netcdf_library_still_has_the_private_way_of_closing_that_we_use(tmp_path):
    import netCDF4

    file = netCDF4.Dataset(tmp_path / "a.nc", "w")
    assert hasattr(file, "_close"), "netCDF4 has changed: revise `create` in io/trajectories/amber.py"
    file._close(False)
    assert not file.isopen()
