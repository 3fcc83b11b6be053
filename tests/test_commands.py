"""`simulate`, `quench`, `init` and `run`, as a user types them."""

import subprocess

import ase.io
import MDAnalysis
import numpy as np
import pytest
import xarray as xr
import yaml

from waterorder.io.frames import load_water, system_of
from waterorder.settings import Settings, load

SIMULATE = "simulate --potential qtip4pf --temperature 300 --threads 1"


def waterorder(words, folder, succeeds=True):
    result = subprocess.run(["waterorder", *words.split()], cwd=folder, capture_output=True, text=True)
    assert (result.returncode == 0) == succeeds, result.stderr
    assert "Traceback" not in result.stderr
    return result


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    waterorder(f"{SIMULATE} --molecules 16 --density 1.001 --steps 250 --every 100 -o md.nc", folder)
    return folder


def test_a_trajectory_has_its_energies_and_opens_in_other_programs(folder):
    frames = xr.load_dataset(folder / "md.nc", decode_times=False)
    universe = MDAnalysis.Universe.empty(48).load_new(str(folder / "md.nc"), dt=1)

    assert [step.time for step in universe.trajectory] == pytest.approx([0.05, 0.1, 0.125])
    assert np.prod(universe.dimensions[:3]) == pytest.approx(16 * 18.015 / 0.602214 / 1.001, rel=1e-4)
    assert frames["energy"].values / 16 == pytest.approx(-0.44, abs=0.06)
    assert frames["kinetic_energy"].values / (141 / 2 * 8.617e-5) == pytest.approx(300, rel=0.4)


def test_quenched_frames_are_lower_and_the_same_on_any_number_of_threads(folder):
    waterorder("quench md.nc --potential qtip4pf --threads 1 -o one.extxyz", folder)
    summary = waterorder("quench md.nc --potential qtip4pf --threads 2 -o two.extxyz", folder).stderr
    minima = ase.io.read(folder / "one.extxyz", ":")

    assert "3 of 3 frames converged" in summary
    assert (folder / "one.extxyz").read_text() == (folder / "two.extxyz").read_text()
    for atoms, thermal in zip(minima, xr.load_dataset(folder / "md.nc", decode_times=False)["energy"], strict=True):
        assert atoms.get_potential_energy() < thermal
        assert atoms.info["converged"]
        assert atoms.info["evaluations"] > 1
        assert atoms.info["max_force"] < 0.005


def test_a_run_can_start_from_the_last_frame_of_another(folder):
    waterorder(f"{SIMULATE} --start md.nc --keep-velocities --steps 1 -o on.extxyz", folder)
    (after,), before = ase.io.read(folder / "on.extxyz", ":"), xr.load_dataset(folder / "md.nc", decode_times=False)

    total = after.get_potential_energy() + after.info["kinetic_energy"]
    assert total == pytest.approx(float((before["energy"] + before["kinetic_energy"])[-1]), abs=0.02)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (f"{SIMULATE} --steps 5 -o out.nc", "either --molecules or --start"),
        (f"{SIMULATE} --steps 5 --molecules 16 --density nan -o out.nc", "--density"),
        (f"{SIMULATE} --steps 5 --molecules 16 -o out.pdb", ".nc or .extxyz"),
        (f"{SIMULATE} --steps 500 --start md.nc --timestep 6 -o out.nc", "--timestep of 6 fs would resonate"),
        ("quench md.nc --potential qtip4pf -o md.nc", "would be overwritten"),
        (f"{SIMULATE} --steps 5 --start absent.xyz --cell md.nc -o md.nc", "would be overwritten"),
        ("quench md.nc --potential qtip4p -o out.nc", "Did you mean 'qtip4pf'"),
        ("quench absent.nc --potential ttm3f -o out.nc", "absent.nc"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(folder, words, message):
    before = set(folder.iterdir())

    assert message in waterorder(words, folder, succeeds=False).stderr
    assert set(folder.iterdir()) == before


def test_init_writes_the_defaults_once_and_run_heeds_them(tmp_path):
    waterorder("init", tmp_path)
    config = tmp_path / "config.yaml"
    assert load(yaml.safe_load(config.read_text())) == Settings()
    config.write_text(config.read_text().replace("temperatures_k: null", "temperatures_k: [277]", 1))

    assert "exists already" in waterorder("init", tmp_path, succeeds=False).stderr
    assert "results/inherent/T277/0000.nc" in waterorder("run -n local_order", tmp_path).stdout
    assert "disagree on" in waterorder("run --preset paper -n", tmp_path, succeeds=False).stderr


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [("config.yml", "seed: 2\n", "would be ignored"), ("config.yaml", "md:\n\tmolecules: 64\n", "line 2")],
)
def test_run_names_a_config_that_it_cannot_use(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)

    assert message in waterorder("run -n", tmp_path, succeeds=False).stderr


def test_the_functions_chain_in_memory_to_the_commands_numbers(folder):
    import waterorder as library

    waterorder("quench md.nc --threads 1 -o minima.nc", folder)
    waterorder("describe minima.nc --descriptors lsi -o lsi.nc", folder)
    waterorder("observe md.nc -o observed.nc", folder)
    run = {"molecules": 16, "density": 1.001, "steps": 250, "every": 100}
    frames = library.simulate(potential="qtip4pf", temperature=300, **run)
    minima = library.quench(frames, threads=1)

    for name, found in (("md", frames), ("minima", minima)):
        assert np.array_equal(found["coordinates"], load_water(folder / f"{name}.nc")["coordinates"])
    assert np.array_equal(library.describe(minima, "lsi")["lsi"], xr.load_dataset(folder / "lsi.nc")["lsi"])
    assert np.array_equal(library.observe(frames)["g_oo"], xr.load_dataset(folder / "observed.nc")["g_oo"])


def test_heavy_water_keeps_its_masses_through_a_start_file(folder):
    waterorder(f"{SIMULATE} --start md.nc --heavy --steps 1 -o heavy.extxyz", folder)
    waterorder(f"{SIMULATE} --start heavy.extxyz --steps 1 -o heavy.nc", folder)

    assert system_of(load_water(folder / "heavy.nc")).masses[:3] == pytest.approx([15.9994, 2.0141, 2.0141])
