"""DeepPot-SE against DeePMD-kit's numbers, its symmetries, and its neighbour list."""

import dataclasses
import itertools
import json
import shutil

import ase.io
import h5py
import jax
import numpy as np
import pytest

from waterorder.core import machine_code
from waterorder.core.cell import volume, widths
from waterorder.core.errors import InputError, SimulationError
from waterorder.io.models.dp import read_model
from waterorder.io.models.dp_writing import write_model
from waterorder.neighbours import within
from waterorder.potentials import deep
from waterorder.potentials.deep.model import DeepModel, Layer, forward, select
from waterorder.potentials.deep.pieces import PiecewiseModel
from waterorder.potentials.evaluator import Evaluator
from waterorder.potentials.search import Search


def evaluator(model, atoms, precision="single"):
    cell = atoms.cell.array if atoms.pbc.all() else None
    return Evaluator(deep.build(model, atoms.numbers, atoms.positions, cell, precision))


def field(model, atoms, precision="single"):
    return evaluator(model, atoms, precision)(atoms.positions, atoms.cell.array if atoms.pbc.all() else None, True)


@pytest.mark.parametrize(
    ("name", "precision", "tolerance"),
    [
        ("triclinic_shuffled_unwrapped", "double", 1e-8),
        ("triclinic_tiny", "double", 1e-8),
        ("ice_short_axis", "single", 1e-3),
    ],
)
def test_it_gives_the_numbers_of_deepmd_kit(outside_data, model, name, precision, tolerance):
    frames = ase.io.read(outside_data / "reference/deeppot/expected.xyz", ":")
    (atoms,) = (frame for frame in frames if frame.info["name"] == name)

    found = field(model, atoms, precision)

    assert found.energy == pytest.approx(atoms.get_potential_energy(), abs=tolerance, rel=0)
    assert found.forces == pytest.approx(atoms.get_forces(), abs=tolerance)
    assert found.virial == pytest.approx(atoms.info["virial"].reshape(3, 3), abs=3 * tolerance)


@pytest.mark.parametrize(
    ("frame", "precision", "tolerance"), [(0, "single", 1e-3), (1, "double", 2e-8), (2, "single", 1e-3)]
)
def test_it_gives_deepmd_kits_stored_answers_for_our_own_frames(reference, model, frame, precision, tolerance):
    """A box, a triclinic cell with shuffled and unwrapped atoms, and a cluster, by DeePMD-kit 3.2.0's TensorFlow."""
    atoms = ase.io.read(reference / "deeppot" / "answers.extxyz", frame)

    found = field(model, atoms, precision)

    assert found.energy == pytest.approx(atoms.get_potential_energy(), abs=tolerance, rel=0)
    assert found.forces == pytest.approx(atoms.get_forces(), abs=tolerance)
    assert found.virial == pytest.approx(atoms.info["virial"].reshape(3, 3), abs=3 * tolerance)


@pytest.mark.parametrize("in_loops", [True, False])
def test_steep_embeddings_are_tabulated_in_pieces_at_the_same_accuracy(model, box, monkeypatch, in_loops):
    if not in_loops:  # as on a GPU. Another form keeps the compiled loops from being used again.
        monkeypatch.setattr(machine_code, "available", lambda: False)
        model = dataclasses.replace(model, form=model.form._replace(smooth_from=1.0))
    first, *rest = model.embeddings
    steep, atoms = dataclasses.replace(model, embeddings=(first._replace(weights=40 * first.weights), *rest)), box()

    exact, quick = (field(steep, atoms, precision) for precision in ("double", "single"))

    assert isinstance(evaluator(steep, atoms).potential.model, PiecewiseModel)
    assert np.std(quick.forces - exact.forces) < 5e-4 * exact.forces.std()
    assert quick.energy == pytest.approx(exact.energy, abs=1e-3, rel=0)
    assert quick.virial == pytest.approx(exact.virial, abs=2e-3 * abs(exact.virial).max())


def test_a_tensorflow_model_is_run_without_the_skips_that_tensorflow_lacks(outside_data):
    theirs = np.load(outside_data / "cases/more/tf_doubling_answer.npz")
    atoms = ase.Atoms(np.where(theirs["t"], 1, 8), theirs["x"].reshape(-1, 3), cell=theirs["b"].reshape(3, 3), pbc=True)

    found = field(read_model(outside_data / "cases/more/tf_doubling.dp"), atoms, "double")

    assert found.energy == pytest.approx(theirs["e"].item(), abs=1e-9)
    assert found.forces == pytest.approx(theirs["f"][0], abs=1e-9)


@pytest.mark.parametrize("widths", [(96, 96, 5), (192, 7), (6, 12, 12, 13), (4, 8, 9, 18)])
def test_tensorflow_skips_only_between_equal_hidden_layers(model, tmp_path, widths):
    rng = np.random.default_rng(4)
    shapes = itertools.pairwise((96, *widths, 1))
    layers = tuple(Layer(rng.normal(0, 0.1, (2, *shape)), rng.normal(size=(2, shape[1]))) for shape in shapes)
    write_model(dataclasses.replace(model, fittings=layers), tmp_path / "tf.dp", {})
    with h5py.File(tmp_path / "tf.dp", "r+") as file:
        tree = json.loads(file.attrs["json"])
        file.attrs["json"] = json.dumps(tree | {"backend": "TensorFlow"})
        stored = tree["model"]["fitting"]["nets"]["networks"][0]["layers"]
        *hidden, last = ([file[layer["@variables"][name]][()] for name in "wb"] for layer in stored)
    products = rng.normal(size=(4, 24))
    x = products.T.ravel()
    for place, (weights, bias) in enumerate(hidden):
        x = np.tanh(x @ weights + bias) + (x if place and len(x) == len(bias) else 0)

    *ours, final = select(read_model(tmp_path / "tf.dp").fittings, 0)

    assert forward(ours, products.reshape(1, -1), np)[0] @ final.weights == pytest.approx(x @ last[0])


def test_a_supercell_repeats_the_cell_whatever_the_order_of_its_atoms(model, box):
    small = box()
    large = small.repeat((3, 2, 2))  # enough hydrogens to be taken in chunks
    order = np.random.default_rng(1).permutation(len(large))

    one, many = field(model, small), field(model, large[order])

    assert many.energy / 12 == pytest.approx(one.energy, abs=1e-4, rel=0)
    assert many.forces == pytest.approx(np.tile(one.forces, (12, 1))[order], abs=2e-4)
    assert many.virial / 12 == pytest.approx(one.virial, abs=1e-3)


def test_a_cluster_is_a_box_of_vacuum_even_as_it_spreads(model, box):
    cluster = box(8)
    cluster.pbc = False
    evaluate = evaluator(model, cluster)
    boxed = cluster.copy()
    boxed.set_cell(100 * np.eye(3))
    boxed.pbc = True
    in_vacuum = evaluator(model, boxed)

    for shift in (0, 40):
        positions = cluster.positions + shift * (np.arange(24) < 6)[:, None]
        assert evaluate(positions, None).forces == pytest.approx(in_vacuum(positions, 100 * np.eye(3)).forces, abs=2e-4)


def test_the_list_follows_moving_atoms_and_a_changing_cell(model, box):
    atoms, rng = box(), np.random.default_rng(2)
    kept, fresh = evaluator(model, atoms), evaluator(model, atoms)
    positions, cell = atoms.positions, atoms.cell.array
    drift = np.repeat(rng.normal(0, 0.015, (16, 3)), 3, axis=0)

    for _ in range(25):
        strain = np.eye(3) + rng.normal(0, 0.003, (3, 3))
        positions, cell = (positions + drift) @ strain, cell @ strain
        anew = Evaluator(fresh.potential)(positions, cell, True)
        assert kept(positions, cell, True).forces == pytest.approx(anew.forces, abs=2e-5)


@pytest.mark.parametrize("seed", range(2))
def test_the_search_finds_every_image_in_any_cell(seed):
    rng = np.random.default_rng(seed)
    cell = np.diag(rng.uniform(3, 16, 3)) + rng.uniform(-1, 1, (3, 3))
    positions = rng.uniform(-1, 2, (70, 3)) ** 3 @ cell  # unevenly, so that buffers must grow
    search = Search.plan((70,), 4.0, widths(cell), 3 * volume(cell))

    search, found, _ = search.survey(positions, cell, np.ones(70, bool))

    image, atom = np.divmod(found.codes[0], 70)
    inside = positions - found.wraps @ cell
    distances = np.linalg.norm(inside[atom] + search.images[image] @ cell - inside[:, None], axis=-1)
    assert np.sort(distances[found.codes[0] >= 0]) == pytest.approx(np.sort(within(positions, cell, 4.0).distance))


def test_more_neighbours_than_sel_and_overlapping_atoms_are_errors(model, box):
    atoms = box()
    evaluate = evaluator(model, atoms)
    touching = atoms.positions.copy()
    touching[1] = touching[0] + 0.2

    with pytest.raises(SimulationError, match="closer"):
        evaluate(touching, atoms.cell.array, True)
    with pytest.raises(SimulationError, match="sel"):
        evaluate(0.84 * atoms.positions, 0.84 * atoms.cell.array, True)
    with pytest.raises(InputError, match="Na"):
        deep.build(model, [11, 8], atoms.positions[:2], None)


def test_a_written_model_reads_back_the_same(model, tmp_path):
    write_model(model, tmp_path / "copy.dp", {})

    copy = read_model(tmp_path / "copy.dp")

    assert copy.form == model.form
    assert all(jax.tree.leaves(jax.tree.map(np.array_equal, copy, model)))


def test_skips_from_the_descriptor_survive_its_reordering(model: DeepModel, tmp_path):
    rng = np.random.default_rng(3)
    shapes = [(96, 96), (96, 192), (192, 5), (5, 1)]
    layers = tuple(Layer(rng.normal(0, 0.1, (2, *shape)), rng.normal(size=(2, shape[1]))) for shape in shapes)
    write_model(dataclasses.replace(model, fittings=layers), tmp_path / "wide.dp", {})
    with h5py.File(tmp_path / "wide.dp") as file:
        stored = json.loads(file.attrs["json"])["model"]["fitting"]["nets"]["networks"][0]["layers"]
        in_file = [Layer(*(file[layer["@variables"][name]][()] for name in "wb")) for layer in stored]
    products = rng.normal(size=(4, 24))

    ours = forward(select(layers, 0), products.reshape(1, -1), np)

    assert forward(in_file, products.T.reshape(1, -1), np) == pytest.approx(ours)


@pytest.mark.parametrize(
    ("part", "key", "value", "named"),
    [
        ("descriptor", "type", "dpa2", "dpa2"),
        ("descriptor", "activation_function", "gelu", "gelu"),
        ("descriptor", "exclude_types", [[0, 1]], "exclude_types"),
        ("descriptor", "@version", 3, "compressed"),
        ("fitting", "numb_fparam", 1, "numb_fparam"),
        ("fitting", "type", "dipole", "dipole"),
        ("fitting", "nets", None, "damaged"),
    ],
)
def test_other_models_are_refused_by_name(model_path, tmp_path, part, key, value, named):
    path = shutil.copyfile(model_path, tmp_path / "other.dp")
    with h5py.File(path, "r+") as file:
        tree = json.loads(file.attrs["json"])
        tree["model"][part][key] = value
        file.attrs["json"] = json.dumps(tree)

    with pytest.raises(InputError, match=named):
        read_model(path)
