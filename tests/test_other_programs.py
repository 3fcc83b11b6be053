"""Force fields through OpenMM, and ASE calculators, as potentials."""

import subprocess

import ase.io
import numpy as np
import pytest
from ase.calculators.calculator import Calculator
from ase.calculators.lj import LennardJones
from scipy.spatial.transform import Rotation

import waterorder
from waterorder.core.errors import InputError
from waterorder.core.system import System
from waterorder.io.frames import load_water, system_of
from waterorder.io.models.naming import named
from waterorder.potentials.evaluator import Evaluator


@pytest.fixture
def rigid(reference):
    pytest.importorskip("openmm")
    return reference / "rigid"


@pytest.fixture
def hexamer(reference):
    cage = next(a for a in ase.io.iread(reference / "qtip4pf.extxyz") if a.info["name"] == "hexamer_cage_minimum")
    cage.rattle(0.02, seed=0)
    return cage


def edited(path, folder, old, new):
    text = path.read_text()
    assert old in text
    (folder / path.name).write_text(text.replace(old, new))
    return folder / path.name


def test_a_gromacs_topology_gives_the_reference_forces_in_a_turned_and_wrapped_cell(rigid):
    run, turn = np.load(rigid / "T260.npz"), Rotation.from_rotvec([0.3, -1, 2]).as_matrix()
    cell = [[0, 1, 0], [1, 1, 0], [0, -1, 1]] @ np.diag(run["box"][0]) @ turn  # sheared and left-handed
    atoms = ase.Atoms("OHH" * 216, run["positions"][0].reshape(-1, 3) @ turn, cell=cell, pbc=True)
    atoms.wrap()

    forces = waterorder.calculator(rigid / "topol.top").get_forces(atoms)

    assert np.sqrt(np.mean((forces - run["forces"][0].reshape(-1, 3) @ turn) ** 2)) < 5e-4


def test_water_is_as_rigid_as_the_topology_and_its_includes_say(rigid, tmp_path):
    (tmp_path / "flexible.top").write_text(f'#define FLEXIBLE\n#include "{rigid / "topol.top"}"\n')
    flexible = named(tmp_path / "flexible.top")

    assert named(rigid / "topol.top").constrained(System.water(5)).geometry == pytest.approx((0.9572, 104.52), 1e-5)
    assert flexible.constrained(System.water(5)).geometry is None
    assert str(rigid / "topol.top") in flexible.files


def test_an_openmm_system_is_the_same_as_an_object_and_as_a_file(rigid, hexamer, tmp_path):
    from openmm import XmlSerializer, app

    top = app.GromacsTopFile(str(edited(rigid / "tip5p.top", tmp_path, "SOL 1", "SOL 6")))
    (tmp_path / "system.xml").write_text(XmlSerializer.serialize(system := top.createSystem()))
    potentials = [named(each) for each in (system, tmp_path / "system.xml", rigid / "tip5p.top")]

    fields = [Evaluator(each.build(hexamer.positions, None))(hexamer.positions, None) for each in potentials]

    assert fields[0].energy < -1
    assert [field.energy for field in fields] == pytest.approx([float(fields[2].energy)] * 3, abs=1e-5)
    assert system.getNumConstraints() == 18


def test_amber_water_without_a_bond_between_its_hydrogens_is_rigid_if_its_model_is(rigid, tmp_path):
    """ParmEd converted the file from GROMACS's TIP3P."""
    text, system = (rigid / "hexamer.prmtop").read_text(), System.water(6)
    (other := tmp_path / "other.prmtop").write_text(text.replace("7.59869910E+00", "7.70000000E+00"))

    assert named(rigid / "hexamer.prmtop").constrained(system).geometry == pytest.approx((0.9572, 104.52))
    assert named(other).constrained(system).geometry is None


def test_a_tip5p_dimer_relaxes_to_the_published_minimum(rigid, hexamer):
    """Mahoney and Jorgensen, J. Chem. Phys. 112, 8910, give -6.78 kcal/mol."""
    minimum = waterorder.quench(hexamer[:6], cell="none", potential=rigid / "tip5p.top", tolerance=0.5)

    assert float(minimum["energy"][0]) * 23.060548 == pytest.approx(-6.78, abs=0.01)


@pytest.mark.parametrize("solute", ["free", "frozen"])
def test_a_quench_of_brine_keeps_every_atom(rigid, tmp_path, solute):
    start, output = load_water(rigid / "salt.gro", keep_others=True), tmp_path / "minima.nc"

    waterorder.quench(rigid / "salt.gro", potential=rigid / "salt.top", solute=solute, tolerance=100, output=output)

    minima = load_water(output, keep_others=True)
    system, moves = system_of(minima), np.linalg.norm((minima["coordinates"] - start["coordinates"])[0], axis=-1)
    waters = system.waters(minima["coordinates"].values[0])
    assert minima["converged"].all()
    assert system.numbers[624:].tolist() == [11] * 4 + [17] * 4
    assert np.linalg.norm(waters[:, 1] - waters[:, 2], axis=-1) == pytest.approx(1.5139, abs=1e-5)
    assert moves[:624].mean() > 0.1
    assert moves[624:].max() < 1e-5 if solute == "frozen" else moves[624:].min() > 0.01


def test_brine_is_simulated_around_frozen_ions(rigid):
    start = load_water(rigid / "salt.gro", keep_others=True)

    run = waterorder.simulate(start, potential=rigid / "salt.top", solute="frozen", temperature=300, steps=10)

    moves = np.linalg.norm((run["coordinates"] - start["coordinates"].values)[0], axis=-1)
    assert moves[:624].mean() > 0.05
    assert moves[624:].max() < 1e-5


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("SOL         208", "SOL 207", "describes 629 atoms"),
        ("NA               4\nCL               4", "CL 4\nNA 4", "atom 832, counted from 0"),
        ("[ system ]", "[ polarization ]\n[ system ]", r"does not support \[ polarization \]"),
        ("[ system ]", '#include "lost.itp"\n[ system ]', "lost.itp"),
        ("[ settles ]\n1 1 0.09572 0.15139", "[ constraints ]\n1 2 1 0.09572\n1 3 1 0.09572", "all rigid"),
    ],
)
def test_a_topology_that_does_not_fit_is_refused(rigid, tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        waterorder.quench(rigid / "salt.gro", potential=edited(rigid / "salt.top", tmp_path, old, new))


def test_a_calculator_that_uses_jax_finds_the_published_minimum_with_atoms_in_any_order(hexamer, tmp_path):
    (tmp_path / "jax.yaml").write_text("calculator: waterorder:calculator\narguments: {potential: qtip4pf}\n")
    ase.io.write(tmp_path / "in.xyz", hexamer[np.argsort(hexamer.numbers)], format="xyz")
    command = "waterorder quench in.xyz --cell none --potential jax.yaml --tolerance 0.5 --threads 1 -o out.extxyz"

    subprocess.run(command.split(), cwd=tmp_path, check=True, timeout=300)

    assert ase.io.read(tmp_path / "out.extxyz").get_potential_energy() * 23.060548 == pytest.approx(-50.6475, abs=1e-3)


def test_a_calculator_is_the_same_as_an_object_a_mapping_and_a_file(hexamer, tmp_path):
    (tmp_path / "lj.yaml").write_text("calculator: ase.calculators.lj:LennardJones\narguments: {sigma: 0.9}\n")
    mapping = {"calculator": "ase.calculators.lj.LennardJones", "arguments": {"sigma": 0.9}}

    for potential in (LennardJones(sigma=0.9), mapping, tmp_path / "lj.yaml"):
        field = Evaluator(named(potential).build(hexamer.positions, None))(hexamer.positions, None)
        assert field.forces == pytest.approx(LennardJones(sigma=0.9).get_forces(hexamer), abs=1e-12)


class Failing(Calculator):
    implemented_properties = ("energy", "forces")

    def calculate(self, atoms, *_):
        super().calculate(atoms)
        self.parameters["after"] -= 1
        if self.parameters["after"] < 0:
            raise RuntimeError("no convergence")
        self.results = {"energy": 0.0, "forces": np.ones((len(atoms), 3))}


def test_a_calculator_s_failure_is_named_and_never_taken_for_a_minimum(hexamer, caplog):
    with pytest.raises(InputError, match=r"Failing failed.*no convergence"):
        waterorder.quench(hexamer, cell="none", potential=Failing(after=0))

    result = waterorder.quench(hexamer, cell="none", potential=Failing(after=3))

    assert not result["converged"].any()
    assert "no convergence" in caplog.text
    assert result["evaluations"] < 10
