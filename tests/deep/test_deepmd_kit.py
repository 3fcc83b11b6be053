"""Our models in the real programs. DEEPMD_BIN names the folder that holds `dp`, `lmp` and their `python`."""

import json
import os
import subprocess
from pathlib import Path

import ase.io
import numpy as np
import pytest

import waterorder

pytestmark = pytest.mark.skipif(not os.environ.get("DEEPMD_BIN"), reason="needs DeePMD-kit and LAMMPS: set DEEPMD_BIN")

EVALUATE = """
import sys, numpy as np
from deepmd.infer import DeepPot
frame = np.load("frame.npz")
energy, forces, virial = DeepPot(sys.argv[1]).eval(frame["positions"][None], frame["cell"][None], frame["types"])
np.savez("result.npz", energy=energy.item(), forces=forces[0], virial=virial.reshape(3, 3))
"""

LAMMPS = """
units metal
atom_style atomic
read_data water.data
pair_style deepmd {model}
pair_coeff * * O H
dump forces all custom 1 forces.dump id type x y z fx fy fz
dump_modify forces sort id format float %.10g
run 0
"""


def run(folder, program, *arguments):
    path = Path(os.environ["DEEPMD_BIN"], program)
    result = subprocess.run([path, *arguments], cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, (result.stdout + result.stderr)[-3000:]


def in_deepmd(folder, model, atoms):
    np.savez(folder / "frame.npz", positions=atoms.positions, cell=atoms.cell.array, types=(atoms.numbers == 1) * 1)
    run(folder, "python", "-c", EVALUATE, model)
    return np.load(folder / "result.npz")


def in_lammps(folder, model, atoms):
    ase.io.write(folder / "water.data", atoms, format="lammps-data", specorder=["O", "H"], masses=True)
    (folder / "in.lammps").write_text(LAMMPS.format(model=model))
    run(folder, "lmp", "-in", "in.lammps")
    return np.loadtxt(folder / "forces.dump", skiprows=9)[:, 5:]


def assert_same(theirs, path, atoms):
    atoms.calc = waterorder.calculator(path, "double")
    assert -atoms.get_stress(voigt=False) * atoms.get_volume() == pytest.approx(theirs["virial"], abs=1e-7)
    assert atoms.get_potential_energy() == pytest.approx(theirs["energy"], abs=1e-7, rel=0)
    assert atoms.get_forces() == pytest.approx(theirs["forces"], abs=1e-7)


@pytest.fixture(autouse=True)
def on_the_path(monkeypatch):
    monkeypatch.setenv("PATH", os.environ["DEEPMD_BIN"], prepend=os.pathsep)


@pytest.mark.parametrize("recipe", ["fast", "paper"])
def test_a_trained_model_runs_in_deepmd_kit_and_lammps(recipe, labelled, box, tmp_path):
    path, atoms = tmp_path / "water.dp", box(seed=5)
    waterorder.train(
        labelled, output=tmp_path / "water.pb", recipe=recipe, steps=1000, fitting=(16, 16, 4), probe=False
    )
    atoms.calc = waterorder.calculator(path)

    run(tmp_path, "dp", "compress", "-i", "water.pb", "-o", "compressed.pb")

    for model in ("water.pb", "compressed.pb"):
        assert np.sqrt(np.mean((in_lammps(tmp_path, model, atoms) - atoms.get_forces()) ** 2)) < 1e-3
    assert_same(in_deepmd(tmp_path, "water.pb", atoms), path, atoms)


def test_a_model_trained_by_deepmd_kit_runs_here(labelled, write_deepmd, box, tmp_path):
    descriptor = {"type": "se_e2_a", "sel": [50, 100], "rcut": 5.5, "rcut_smth": 2.0, "axis_neuron": 4}
    settings = {
        "model": {
            "type_map": ["O", "H"],
            "descriptor": descriptor | {"neuron": [2, 4, 4, 8], "type_one_side": True, "resnet_dt": True},
            "fitting_net": {"neuron": [12, 24, 24]},
        },
        "learning_rate": {"type": "exp", "start_lr": 1e-2, "stop_lr": 1e-3, "decay_steps": 10},
        "training": {"training_data": {"systems": [str(write_deepmd(labelled, tmp_path / "data"))]}, "numb_steps": 100},
    }
    (tmp_path / "input.json").write_text(json.dumps(settings))
    atoms = box(seed=5)

    run(tmp_path, "dp", "train", "input.json", "--skip-neighbor-stat")
    run(tmp_path, "dp", "freeze", "-o", "model.pb")

    assert_same(in_deepmd(tmp_path, "model.pb", atoms), tmp_path / "model.pb", atoms)
