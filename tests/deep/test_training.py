"""Training: it learns, the file holds what was trained, and it resumes."""

import json
from dataclasses import replace

import jax
import numpy as np
import pandas as pd
import pytest
from ase.calculators.calculator import Calculator
from typer.testing import CliRunner

import waterorder
from waterorder.cli import application
from waterorder.core.errors import InputError, SimulationError
from waterorder.core.system import by_molecule
from waterorder.fitting import fast, paper, probe
from waterorder.fitting.corpus import prepare
from waterorder.fitting.data import fix_pressure
from waterorder.fitting.recipe import Misfit
from waterorder.fitting.scoring import Parity, compare, score
from waterorder.fitting.splitting import Parts
from waterorder.fitting.training import Training
from waterorder.io.models.deepmd import pressure_doubt
from waterorder.io.models.dp import read_model
from waterorder.io.models.naming import named
from waterorder.studies.data_size.plan import scaled_fitting

TEST = np.arange(36, 40)
PARTS = Parts(np.arange(36), TEST, np.arange(2), np.arange(2, 36))
FORCE = "force_rmse_mev_per_angstrom"
QUICK = {"steps": 600, "test_share": 0.1, "probe": False}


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
    return waterorder.train(images, **QUICK)


def test_the_commands_give_the_numbers_of_the_functions(trained, labelled, images, write_deepmd, tmp_path):
    data, path = str(write_deepmd(labelled, tmp_path / "data")), str(tmp_path / "model.dp")
    options = ["--steps", "600", "--test-share", "0.1", "--no-probe"]

    fitted = CliRunner().invoke(application(), ["train", data, *options, "-o", path])
    evaluated = CliRunner().invoke(application(), ["evaluate", path, data, "-o", str(tmp_path / "errors.csv")])

    parts, whole = json.loads(fitted.stdout), json.loads(evaluated.stdout)
    assert parts["test"][FORCE] < 0.1 * 1000 * labelled.forces.std()
    assert parts["test"]["energy_rmse_mev_per_atom"] < 0.3 * 1000 * labelled.energies.std() / 48
    assert parts["test"]["virial_rmse_mev_per_atom"] < 0.2 * 1000 * labelled.virials.std() / 48
    assert parts["test"][FORCE] == pytest.approx(trained.errors["test"][FORCE].item(), rel=1e-2)
    assert whole[FORCE] == pytest.approx(waterorder.evaluate(trained, images)[FORCE].item(), rel=1e-2)
    squares = [
        np.average([parts[part][FORCE] ** 2 for part in ("train", "test")], weights=[36, 4]),
        np.average([whole["by_element"][element][FORCE] ** 2 for element in "OH"], weights=[1, 2]),
        np.mean(pd.read_csv(tmp_path / "errors.csv")[FORCE] ** 2),
    ]
    assert np.sqrt(squares) == pytest.approx(whole[FORCE], rel=1e-4)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["data", "errors.csv", "model.curve.csv", "model.dp"]


def test_a_planted_error_is_traced_to_its_system_frame_and_element(trained, labelled):
    forces = labelled.forces.copy()
    forces[7, ::3] += 2
    spoilt = replace(labelled, name="spoilt", forces=forces).take(np.arange(5, 9))

    table = waterorder.evaluate(trained, [labelled.take([0, 1]), spoilt])

    worst = table.isel(frame=table[f"frame_{FORCE}"].values.argmax())
    assert (worst["frame_system"], worst["frame_number"]) == (1, 7)
    assert worst[f"frame_{FORCE}"] == pytest.approx(2000 / np.sqrt(3), rel=0.05)
    assert table[f"system_{FORCE}"][1] == pytest.approx(2000 / np.sqrt(12), rel=0.05)
    assert table[f"element_{FORCE}"].sel(element="O") == pytest.approx(2000 / np.sqrt(6), rel=0.05)


def test_a_calculator_is_evaluated_like_a_model(images, springs):
    class Off(Calculator):
        implemented_properties = ("energy", "forces", "stress")

        def calculate(self, atoms, *_):
            energy, forces, virial = springs(atoms)
            self.results = {"energy": energy + 0.048, "forces": forces + 0.01, "stress": -virial / atoms.get_volume()}

    table = waterorder.evaluate(Off(), images[:3])

    names = ("energy_rmse_mev_per_atom", FORCE, "virial_rmse_mev_per_atom")
    assert [table[name].item() for name in names] == pytest.approx([1, 10, 0], abs=1e-3)


def test_a_model_trained_in_memory_conserves_energy_and_quenches(trained, images):
    run = waterorder.simulate(images[0], potential=trained, temperature=300, steps=40, every=10, ensemble="nve")
    minimum = waterorder.quench(images[0], potential=trained)

    assert np.ptp(run["conserved_energy"].values) < 0.05 * np.ptp(run["kinetic_energy"].values)
    assert minimum["converged"].item()
    molecules = by_molecule(minimum["coordinates"].values[0])
    assert np.linalg.norm(molecules[:, 1:] - molecules[:, :1], axis=-1) == pytest.approx(0.97, abs=0.02)


def test_an_interrupted_training_resumes_bit_for_bit(trained, images, tmp_path):
    def interrupt(line):
        if line.startswith("Step 600"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        waterorder.train(images, output=tmp_path / "parts.dp", report=interrupt, **QUICK)
    assert not (tmp_path / "parts.dp").exists()
    lines = []

    resumed = waterorder.train(images, output=tmp_path / "parts.dp", report=lines.append, **QUICK)

    assert lines[1] == "Resuming from step 500."
    assert all(jax.tree.leaves(jax.tree.map(np.array_equal, read_model(tmp_path / "parts.dp"), trained.model)))
    assert resumed.curve.equals(trained.curve)


@pytest.mark.parametrize(
    ("errors", "end"), [(lambda step: 30 + 3e4 / step, 51_000), (lambda step: 3e3 / step**0.3, None)]
)
def test_a_training_begins_to_cool_once_a_doubling_gains_little(corpus, monkeypatch, errors, end):
    training = Training(corpus, PARTS, steps=10)
    training.is_open, training.steps = True, 300_000
    monkeypatch.setattr(Parity, "errors", lambda _: {FORCE: errors(training.step)})
    training.watched = {"validation": TEST[:1]}

    while training.step < training.steps:
        training.step = training.next_point()
        training.record()

    assert training.converged == bool(end)
    assert training.steps == pytest.approx(end or 300_000, rel=0.3)


@pytest.mark.parametrize("own", [True, False])
def test_a_model_is_continued_from_what_it_was(trained, model, labelled, own):
    start = trained.model if own else model
    shifted = prepare([replace(labelled, energies=labelled.energies + 480)], ("O", "H"), 6.0)
    before = score(start, shifted, TEST)

    training = Training(shifted, PARTS, start=start, steps=10)

    assert score(training.model(), shifted, TEST).forces == pytest.approx(before.forces, abs=2e-3)
    assert score(training.model(), shifted, TEST).errors()["energy_rmse_mev_per_atom"] < 100  # of 10,000 at first
    assert isinstance(training.recipe, fast.FastRecipe) == own


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"cutoff": 1}, "`cutoff`"),
        ({"axis": 99}, "`axis`"),
        ({"fitting": [8, 16]}, "twice"),
        ({"energy_weight": -1}, "`energy_weight`"),
        ({"recipe": "slow"}, "`recipe`"),
    ],
)
def test_bad_options_are_refused_before_reading(options, cause):
    with pytest.raises(InputError, match=cause):
        waterorder.train("no such file", **options)


def test_a_model_that_fails_its_probe_is_not_passed_off(images, tmp_path, monkeypatch, caplog):
    """A recipe that learns next to nothing stands for one that has left a hole."""
    monkeypatch.setattr(fast.FastRecipe, "default_steps", 10)
    monkeypatch.setattr(probe, "STEPS", 100)

    with pytest.raises(SimulationError, match=r"failed its probe.*not pushed back.*model\.failed\.dp"):
        waterorder.train(images, output=tmp_path / "model.dp")

    assert [file.name for file in tmp_path.iterdir()] == ["model.failed.dp"]
    named(tmp_path / "model.failed.dp").build(images[0].positions, images[0].cell.array)
    assert "model.failed.dp failed its probe" in caplog.text


def test_one_volume_without_virials_cannot_fix_the_pressure(trained, labelled):
    bare = replace(labelled, virials=None)

    assert not fix_pressure([bare, bare])
    assert fix_pressure([labelled])
    assert fix_pressure([bare, replace(bare, cells=1.01 * bare.cells)])
    assert pressure_doubt(trained) is pressure_doubt(named("ttm3f")) is None
    assert "cannot fix the pressure" in pressure_doubt(replace(trained, fixes_pressure=False))


@pytest.mark.parametrize("recipe", ["fast", "paper"])
def test_the_saved_networks_are_what_was_trained(corpus, recipe):
    design = paper.DESIGN.changed(fitting=(32, 16, 4, 2)) if recipe == "paper" else None
    training = Training(corpus, PARTS, recipe=recipe, design=design, steps=None if design else 600)
    before = training.record()

    training.advance(600)

    assert training.record()[f"test_{FORCE}"] < 0.5 * before[f"test_{FORCE}"]
    assert gap(training) < 1e-3
    assert training.model().spread.min() >= 0.01  # or `dp compress` needs tables of many GB


def test_the_paper_recipe_has_the_papers_schedule_and_networks(corpus):
    training = Training(corpus, PARTS, recipe="paper", design=paper.DESIGN.changed(fitting=scaled_fitting(0.1)))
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
        assert one == pytest.approx(other, abs=1e-4, rel=0, nan_ok=True)


def test_frames_with_more_neighbours_than_sel_are_not_scored(labelled, model):
    dense = replace(labelled.take([0]), positions=0.8 * labelled.positions[:1], cells=0.8 * labelled.cells[:1])

    with pytest.raises(InputError, match="`sel` allows 46"):
        score(model, prepare([dense], ("O", "H"), 6.0))
