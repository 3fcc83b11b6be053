"""Frames of pure water for the potentials."""

import subprocess
import sys

import ase
import ase.io
import numpy as np
import pytest
import xarray as xr
from scipy.spatial.transform import Rotation

from waterorder.core.errors import InputError
from waterorder.io.frames import frame_writer, load_water, read_scalars, read_water, water_frames, write_frames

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


def test_heavy_water_is_read_as_light_water_with_a_warning(sample, save, tmp_path, caplog):
    load_water(sample.path)
    assert not caplog.text

    named = save("named.xyz", sample.xyz(names=[symbol.replace("H", "D") for symbol in sample.symbols]))
    sample.atoms.set_masses(np.where(sample.atoms.numbers == 1, 2.014, 15.999))
    ase.io.write(tmp_path / "weighed.extxyz", sample.atoms)
    for path in (named, tmp_path / "weighed.extxyz"):
        assert load_water(path, cell=sample.option).sizes["atom"] == sample.count
        assert f"{path.name} has heavy hydrogens" in caplog.text
