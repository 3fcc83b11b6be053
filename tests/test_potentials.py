"""The classical models against independent implementations, and against the symmetries of any potential."""

import ase.io
import numpy as np
import pytest
from ase import Atoms
from ase.calculators.calculator import PropertyNotImplementedError
from scipy.spatial.transform import Rotation

import waterorder
from waterorder.core import machine_code, runtime
from waterorder.core.errors import InputError, SimulationError
from waterorder.dynamics.start import random_packing
from waterorder.io.models.naming import named
from waterorder.potentials import reciprocal
from waterorder.potentials.evaluator import Evaluator

MODELS = ["ttm3f", "qtip4pf"]


def cases(reference, model, periodic):
    return [atoms for atoms in ase.io.read(reference / f"{model}.extxyz", ":") if atoms.pbc.all() == periodic]


def evaluate(atoms, model, precision="single"):
    atoms = atoms.copy()
    atoms.calc = waterorder.calculator(model, precision)
    return atoms.get_potential_energy(), atoms.get_forces()


def rms(values):
    return np.sqrt(np.mean(values**2))


@pytest.fixture(scope="module")
def small_box():
    """Eight molecules in a skewed cell far narrower than the cutoff, so that each sees its own images."""
    atoms = Atoms("OH2" * 8, random_packing(8, 6.4, np.random.default_rng(1)), cell=[6.4] * 3, pbc=True)
    atoms.set_cell(atoms.cell.array @ [[1, 0.08, -0.05], [0.12, 1, 0.03], [-0.04, 0.1, 1]], scale_atoms=True)
    return atoms


@pytest.mark.parametrize("model", MODELS)
def test_clusters_match_the_reference_in_double_precision(reference, model):
    for atoms in cases(reference, model, periodic=False):
        energy, forces = evaluate(atoms, model, "double")
        assert energy == pytest.approx(atoms.get_potential_energy(), abs=1e-8), atoms.info["name"]
        assert forces == pytest.approx(atoms.get_forces(), abs=1e-8), atoms.info["name"]


@pytest.mark.parametrize("model", MODELS)
def test_boxes_match_the_converged_lattice_sum(reference, model):
    for atoms in cases(reference, model, periodic=True):
        energy, forces = evaluate(atoms, model)
        assert energy / 128 == pytest.approx(atoms.get_potential_energy() / 128, abs=1e-4)
        assert rms(forces - atoms.get_forces()) < 2e-4


def test_a_box_is_the_same_in_any_basis_orientation_wrapping_and_order(reference):
    atoms = cases(reference, "qtip4pf", periodic=True)[0]
    rng = np.random.default_rng(0)
    turn, order = Rotation.from_quat(rng.normal(size=4)).as_matrix(), rng.permutation(len(atoms))
    cell = [[0, 1, 0], [1, 1, 0], [0, -1, 1]] @ atoms.cell.array @ turn  # sheared and left-handed
    other = Atoms(atoms.numbers[order], atoms.positions[order] @ turn + 100 * rng.random(3), cell=cell, pbc=True)
    other.wrap()

    energy, forces = evaluate(other, "qtip4pf")

    assert energy / 128 == pytest.approx(atoms.get_potential_energy() / 128, abs=1e-4)
    assert rms(forces - atoms.get_forces()[order] @ turn) < 2e-4


def test_a_narrow_skewed_cell_equals_its_supercell(small_box):
    energy, forces = evaluate(small_box, "ttm3f", "double")
    tiled_energy, tiled_forces = evaluate(small_box.repeat((3, 2, 1)), "ttm3f")

    assert tiled_energy / 48 == pytest.approx(energy / 8, abs=2e-4)
    assert rms(tiled_forces - np.tile(forces, (6, 1))) < 3e-4


@pytest.mark.parametrize(("model", "copies"), [("ttm3f", (2, 2, 2)), ("qtip4pf", (5, 1, 1))])
def test_a_large_box_equals_the_small_one(reference, model, copies):
    atoms = cases(reference, model, periodic=True)[0]
    large = atoms.repeat(copies)
    large.cell[1] += 2 * atoms.cell[0]  # the same periodic system, in a skewed cell

    energy, forces = evaluate(large, model)

    assert 3 * energy / len(large) == pytest.approx(atoms.get_potential_energy() / 128, abs=1e-4)
    assert rms(forces - np.tile(atoms.get_forces(), (np.prod(copies), 1))) < 2.5e-4


@pytest.mark.parametrize("cores", [1, 3])
def test_the_accuracy_for_dynamics_stays_within_its_budget_on_any_cores(reference, monkeypatch, cores):
    monkeypatch.setattr(runtime, "threads", lambda: cores)
    atoms = cases(reference, "qtip4pf", periodic=True)[0]
    large = atoms.repeat((5, 1, 1))
    evaluator = Evaluator(named("qtip4pf").build(large.positions, large.cell.array).for_dynamics(large.cell.array))

    field, *again = (evaluator(large.positions, large.cell.array) for _ in range(20))

    assert evaluator.potential.parts == cores
    assert field.energy / 640 == pytest.approx(atoms.get_potential_energy() / 128, abs=2e-4)
    assert rms(field.forces - np.tile(atoms.get_forces(), (5, 1))) < 5e-4
    assert all(np.array_equal(each.forces, field.forces) for each in again)


@pytest.mark.parametrize(("model", "kind"), [("ttm3f", "waves"), ("spce", "mesh"), ("spce", "cluster")])
def test_the_array_operations_of_a_gpu_agree_with_the_loops_of_a_cpu(small_box, monkeypatch, model, kind):
    structure = small_box.positions, None if kind == "cluster" else small_box.cell.array
    monkeypatch.setattr(reciprocal, "_MODES_PER_MESH_POINT", 0 if kind == "mesh" else 50)
    with monkeypatch.context() as patch:
        patch.setattr(machine_code, "available", bool)
        potential = named(model).build(*structure)

    arrays, loops = (Evaluator(each)(*structure) for each in (potential, named(model).build(*structure)))

    assert arrays.energy == pytest.approx(loops.energy, abs=3e-4)
    assert rms(arrays.forces - loops.forces) < 2e-4


def test_a_droplet_in_a_wide_box_is_nearly_the_cluster(reference):
    atoms = cases(reference, "qtip4pf", periodic=False)[-1]
    boxed = Atoms(atoms.numbers, atoms.positions, cell=[60, 60, 60], pbc=True)

    energy, forces = evaluate(boxed, "qtip4pf")

    assert energy / 20 == pytest.approx(atoms.get_potential_energy() / 20, abs=3e-4)
    assert rms(forces - atoms.get_forces()) < 5e-4


def test_a_pair_list_that_is_too_short_grows_and_drops_nothing(reference):
    atoms = cases(reference, "qtip4pf", periodic=True)[0]
    potential = named("qtip4pf").build(atoms.positions, atoms.cell.array)
    periodic = potential.periodic._replace(search=potential.periodic.search._replace(slots=30))
    cramped = type(potential)(potential.model, potential.accuracy, periodic, potential.parts)

    field = Evaluator(cramped)(atoms.positions, atoms.cell.array)

    assert rms(field.forces - atoms.get_forces()) < 2e-4


def test_a_calculator_follows_large_moves_and_a_new_atom_order(reference):
    cold, hot = cases(reference, "ttm3f", periodic=True)
    calculator = waterorder.calculator("ttm3f")
    order = np.argsort(hot.numbers, kind="stable")
    for atoms, expected in ((cold, cold.get_forces()), (hot, hot.get_forces()), (hot[order], hot.get_forces()[order])):
        assert rms(calculator.get_forces(atoms) - expected) < 2e-4


DIMER = [[0, 0, 0], [0.96, 0, 0], [-0.24, 0.93, 0], [2.9, 0, 0], [3.3, 0.4, 0.76], [3.3, 0.4, -0.76]]


@pytest.mark.parametrize(
    ("atoms", "message"),
    [
        (Atoms("OH2Na", DIMER[:4]), "1 Na"),
        (Atoms("OH2OH2", [DIMER[0], [1.9, 0, 0], *DIMER[2:]]), "no ions"),
        (Atoms("OH2OH2", DIMER, cell=[9, 9, 9], pbc=[True, True, False]), "all three"),
        (Atoms("OH2OH2", DIMER, cell=[500, 500, 500], pbc=True), "over the limit"),
    ],
)
def test_what_is_not_pure_water_in_a_cell_is_refused(atoms, message):
    with pytest.raises(InputError, match=message):
        evaluate(atoms, "ttm3f")


def test_a_calculator_is_sound_again_after_a_refusal(reference):
    atoms = cases(reference, "ttm3f", periodic=True)[0]
    calculator = waterorder.calculator("ttm3f")
    calculator.get_forces(atoms)
    with pytest.raises(InputError, match="pure water"):
        calculator.get_forces(Atoms("OH", DIMER[:2]))

    assert rms(calculator.get_forces(atoms) - atoms.get_forces()) < 2e-4


def test_misuse_is_named():
    with pytest.raises(InputError, match="Did you mean 'ttm3f'"):
        waterorder.calculator("TTM3-F")
    with pytest.raises(PropertyNotImplementedError):
        waterorder.calculator("ttm3f").get_stress(Atoms("OH2", DIMER[:3]))
    with pytest.raises(SimulationError, match="O-H bond"):
        evaluate(Atoms("OH2", [[0, 0, 0], [2.5, 0, 0], DIMER[2]]), "ttm3f", "double")
