"""Training: it learns, the file holds what was trained, and it resumes."""

import json
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pytest
from ase import Atoms
from ase.calculators.lj import LennardJones
from typer.testing import CliRunner

import waterorder
from waterorder.api.train import train_model
from waterorder.cli import application
from waterorder.core.errors import InputError, SimulationError
from waterorder.core.system import by_molecule
from waterorder.fitting.corpus import prepare
from waterorder.fitting.recipe import Misfit
from waterorder.fitting.scoring import compare, score
from waterorder.fitting.training import Training
from waterorder.io.models.dp import read_model
from waterorder.studies.data_size.labelling import label
from waterorder.studies.data_size.plan import scaled_fitting

TRAIN, TEST = np.arange(36), np.arange(36, 40)


@pytest.fixture(scope="module")
def corpus(labelled):
    return prepare([labelled], ("O", "H"), 6.0)


def gap(training):
    """The rms difference in eV/Å between the forces that were trained and those of the saved networks."""
    networks = jax.tree.map(np.float32, training.model())
    kernels = (networks, training.recipe.kernel(training.params))
    exact, trained = (compare(kernel, training.offsets, training.corpus, TEST).forces[1] for kernel in kernels)
    return np.sqrt(np.mean((exact - trained) ** 2))


@pytest.fixture(scope="module")
def trained(images):
    return waterorder.train(images, steps=600, test_share=0.1)


def test_the_commands_give_the_numbers_of_the_functions(trained, labelled, images, write_deepmd, tmp_path):
    data, path = str(write_deepmd(labelled, tmp_path / "data")), str(tmp_path / "model.dp")

    fitted = CliRunner().invoke(application(), ["train", data, "--steps", "600", "--test-share", "0.1", "-o", path])
    evaluated = CliRunner().invoke(application(), ["evaluate", path, data])

    parts, whole, force = json.loads(fitted.stdout), json.loads(evaluated.stdout), "force_mae_mev_per_angstrom"
    assert parts["test"]["force_rmse_mev_per_angstrom"] < 0.05 * 1000 * labelled.forces.std()
    assert parts["test"]["energy_rmse_mev_per_atom"] < 0.2 * 1000 * labelled.energies.std() / 48
    assert whole[force] == pytest.approx(sum(part["frames"] * part[force] for part in parts.values()) / 40, rel=1e-4)
    assert parts["test"][force] == pytest.approx(trained.errors["test"][force].item(), rel=1e-4)
    assert whole[force] == pytest.approx(waterorder.evaluate(trained, images)[force].item(), rel=1e-4)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["data", "model.curve.csv", "model.dp"]


def test_a_model_trained_in_memory_conserves_energy_and_quenches(trained, images):
    run = waterorder.simulate(images[0], potential=trained, temperature=300, steps=40, every=10, ensemble="nve")
    minimum = waterorder.quench(images[0], potential=trained)

    assert np.ptp(run["conserved_energy"].values) < 0.05 * np.ptp(run["kinetic_energy"].values)
    assert minimum["converged"].item()
    molecules = by_molecule(minimum["coordinates"].values[0])
    assert np.linalg.norm(molecules[:, 1:] - molecules[:, :1], axis=-1) == pytest.approx(0.97, abs=0.02)


def test_an_interrupted_training_resumes_bit_for_bit(corpus, tmp_path):
    def interrupt(line):
        if line.startswith("Step 600"):
            raise KeyboardInterrupt

    whole, curve = train_model(corpus, TRAIN, TEST, tmp_path / "whole.dp", steps=600)
    with pytest.raises(KeyboardInterrupt):
        train_model(corpus, TRAIN, TEST, tmp_path / "parts.dp", steps=600, report=interrupt)
    assert not (tmp_path / "parts.dp").exists()
    lines = []

    resumed, same_curve = train_model(corpus, TRAIN, TEST, tmp_path / "parts.dp", steps=600, report=lines.append)

    assert lines[0] == "Resuming from step 500 of 600."
    assert all(jax.tree.leaves(jax.tree.map(np.array_equal, resumed, whole)))
    assert same_curve == curve


@pytest.mark.parametrize("recipe", ["fast", "paper"])
def test_the_saved_networks_are_what_was_trained(corpus, recipe):
    fitting = (32, 16, 4, 2) if recipe == "paper" else None
    training = Training(corpus, TRAIN, TEST, recipe=recipe, fitting=fitting)
    before = training.record()

    training.advance(600)

    assert training.record()["test_force_rmse_mev_per_angstrom"] < 0.5 * before["test_force_rmse_mev_per_angstrom"]
    assert gap(training) < 1e-3


def test_the_paper_recipe_has_the_papers_schedule_and_networks(corpus):
    training = Training(corpus, TRAIN, TEST, recipe="paper", fitting=scaled_fitting(0.1))
    recipe, steps = training.recipe, training.steps
    model = recipe.finish(training.params, training.offsets)

    assert steps == 2_000_000
    assert [recipe.rate(step, steps) for step in (4999, 5000, steps)] == pytest.approx([1e-3, 0.9747e-3, 3.51e-8], 1e-4)
    assert [recipe.loss(Misfit(*unit), 0, steps) for unit in np.eye(3)] == pytest.approx([0.02, 1500, 0], 1e-4)
    assert [recipe.loss(Misfit(*unit), steps, steps) for unit in np.eye(3)] == pytest.approx([8, 1.053, 0], 1e-3)
    assert [layer.bias.shape[-1] for layer in model.embeddings + model.fittings] == [25, 50, 100, 32, 16, 4, 2, 1]
    assert (scaled_fitting(0.5), scaled_fitting(0.3)) == ([160, 80, 16, 8], [96, 48, 10, 5])
    assert (np.array(model.form.sel) >= 1.2 * corpus.most.max(axis=0)).all()


def test_padding_a_smaller_system_changes_nothing(labelled, model_path):
    model = read_model(model_path)
    cluster = replace(labelled.take([0]), cells=None, virials=None)
    parts = [
        replace(
            cluster,
            symbols=cluster.symbols[:size],
            positions=cluster.positions[:, :size],
            forces=cluster.forces[:, :size],
        )
        for size in (9, 48, 1)
    ]
    alone, together = prepare(parts[:1], ("O", "H"), 6.0), prepare(parts, ("O", "H"), 6.0)

    assert len(together.groups) == 1
    assert [centre for centre, _ in together.pairs(np.array([2]))] == [0]
    for one, other in zip(score(model, alone), score(model, together, np.array([0])), strict=True):
        assert one == pytest.approx(other, abs=1e-4, rel=0)


def test_frames_with_more_neighbours_than_sel_are_not_scored(labelled, model):
    dense = replace(labelled.take([0]), positions=0.8 * labelled.positions[:1], cells=0.8 * labelled.cells[:1])

    with pytest.raises(InputError, match="`sel` allows 46"):
        score(model, prepare([dense], ("O", "H"), 6.0))


def test_any_ase_calculator_can_label(labelled):
    labeller = {"calculator": "ase.calculators.lj.LennardJones", "arguments": {"sigma": 0.9}}

    system = label("run", labelled.positions[:2], labelled.cells[0], labeller, first=5)

    atoms = Atoms(
        system.symbols, system.positions[1], cell=system.cells[1], pbc=True, calculator=LennardJones(sigma=0.9)
    )
    assert system.numbers.tolist() == [5, 6]
    assert system.forces[1] == pytest.approx(atoms.get_forces())
    assert system.virials[1] == pytest.approx(-atoms.get_stress(voigt=False) * atoms.get_volume())
    with pytest.raises(InputError, match="Cannot start the labeller"):
        label("run", labelled.positions, labelled.cells, {"calculator": "no.such.Thing", "arguments": {}})


def test_labels_from_an_unconverged_cp2k_are_refused(labelled, tmp_path, monkeypatch):
    calculate = LennardJones.calculate

    def warn_as_cp2k_does(self, *arguments):
        Path(self.directory, "cp2k.out").write_text(" *** WARNING in qs_scf.F:601 :: SCF run NOT converged ***")
        calculate(self, *arguments)

    monkeypatch.setattr(LennardJones, "calculate", warn_as_cp2k_does)
    labeller = {"calculator": "ase.calculators.lj.LennardJones", "arguments": {}}

    with pytest.raises(SimulationError, match="did not converge on frame 0"):
        label("run", labelled.positions[:1], labelled.cells[0], labeller, folder=tmp_path / "files")
