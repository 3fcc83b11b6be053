"""The graph network: its symmetries, the shipped model against new quenches, and training."""

import numpy as np
import pytest
from ase.geometry import wrap_positions
from scipy.spatial.transform import Rotation
from scipy.special import expit

import waterorder
from waterorder.classify.graph import learning
from waterorder.classify.graph.learning import train
from waterorder.classify.graph.neighbourhoods import graph_of
from waterorder.classify.graph.network import predict_graphs, read_out, relax
from waterorder.classify.shipped import MODELS
from waterorder.core.compiling import compiled
from waterorder.descriptors import Frame
from waterorder.io.models.graph_network import read_model, write_model

SETTINGS = {
    "splitting": {"validation_fraction": 0.15, "test_fraction": 0.25, "gap_fs": 100},
    "model": {"layers": 1, "width": 16, "neighbours": 8, "epochs": 8},
    "threshold": 0.13,
    "seed": 0,
    "origin": "a test",
}


@pytest.fixture(scope="module")
def shipped():
    return read_model(MODELS["ttm3f"])


def log_odds(model, molecules, cell):
    graph = graph_of(Frame(molecules[:, 0], molecules[:, 1:], cell), model.neighbours)
    return next(predict_graphs(model, [graph]))["natural"]


def balanced_accuracy(called, truth):
    return (called[truth].mean() + (~called[~truth]).mean()) / 2


@pytest.mark.parametrize("seed", range(3))
def test_no_symmetry_changes_an_answer(shipped, new_runs, seed):
    rng, run = np.random.default_rng(seed), new_runs["340"]
    molecules, cell = run.molecules[seed], run.cells[0]
    turn, order = (-1) ** seed * Rotation.random(rng=rng).as_matrix(), rng.permutation(128)
    swapped = np.where(rng.random((128, 1, 1)) < 0.5, molecules[:, [0, 2, 1]], molecules)[order]
    moved = wrap_positions(swapped.reshape(-1, 3) + rng.normal(0, 9, 3), cell).reshape(-1, 3, 3) @ turn
    skewed = np.array([[1, 0, 0], [1, 1, 0], [-2, 1, 1]]) @ cell @ turn

    assert log_odds(shipped, moved, skewed) == pytest.approx(log_odds(shipped, molecules, cell)[order], abs=2e-3)


def test_a_repeated_box_repeats_the_answer(shipped, new_runs):
    molecules, cell = new_runs["340"].molecules[0], new_runs["340"].cells[0]
    tripled = np.concatenate([molecules + n * cell[0] for n in range(3)])

    once = log_odds(shipped, molecules, cell)

    assert log_odds(shipped, tripled, cell * [[3], [1], [1]]) == pytest.approx(np.tile(once, 3), abs=2e-3)


def test_bond_lengths_do_not_matter(shipped, new_runs):
    molecules, cell = new_runs["250"].molecules[0], new_runs["250"].cells[0]
    arms = molecules[:, 1:] - molecules[:, :1]
    rigid = molecules.copy()
    rigid[:, 1:] = molecules[:, :1] + 0.9572 * arms / np.linalg.norm(arms, axis=-1, keepdims=True)

    assert log_odds(shipped, rigid, cell) == pytest.approx(log_odds(shipped, molecules, cell), abs=2e-3)


@pytest.mark.parametrize("count", [3, 60, 201])
def test_packing_frames_and_cutting_blocks_leave_the_network_that_was_trained(shipped, new_runs, count):
    run = new_runs["340"]
    clusters = [np.concatenate([frame, frame + 3 * run.cells[0, 0]])[:count] for frame in run.molecules[:30:10]]
    graphs = [graph_of(Frame(atoms[:, 0], atoms[:, 1:], None), shipped.neighbours) for atoms in clusters]
    weights = {name: array[:1] if array.ndim == 3 else array for name, array in shipped.weights.items()}
    plain = compiled(lambda weights, graph: read_out(weights, relax(weights, graph)[-1].scalars))

    for graph, found in zip(graphs, predict_graphs(shipped._replace(weights=weights), graphs), strict=True):
        assert found["balanced"] == pytest.approx(np.asarray(plain(weights, graph))[1], abs=1e-3)


@pytest.mark.parametrize(("kelvin", "least"), [("250", 0.8), ("340", 0.7)])
def test_the_shipped_model_predicts_new_quenches(new_runs, as_atoms, kelvin, least):
    run = new_runs[kelvin]
    frames, truth = list(map(as_atoms, run.molecules, run.cells)), run.lsi > 0.13

    found, bare = waterorder.predict(frames), waterorder.predict([atoms[::3] for atoms in frames])

    assert not found.attrs["warnings"]
    assert found["p_ld"].mean() == pytest.approx(truth.mean(), abs=0.03)
    assert balanced_accuracy(found["p_ld"].values > truth.mean(), truth) > least
    assert balanced_accuracy(bare["p_ld"].values > truth.mean(), truth) > least - 0.1


def test_training_learns_without_the_test_frames_and_its_file_gives_its_answers(new_runs, as_atoms, tmp_path):
    blind = {name: run._replace(minima=run.minima.copy(), lsi=run.lsi.copy()) for name, run in new_runs.items()}
    for run in blind.values():
        run.minima[-9:], run.lsi[-9:] = np.nan, 0.0
        run.minima[..., 0] += run.cells[0, 0, 0] * (np.arange(128) % 3)[:, None]  # as a wrapped file would hold them

    model = train(blind, **SETTINGS)
    write_model(model, tmp_path / "model.nc", SETTINGS)

    run = new_runs["250"]
    found = waterorder.predict(list(map(as_atoms, run.molecules[-9:], run.cells[-9:])), tmp_path / "model.nc")["p_ld"]
    truth = run.lsi[-9:] > 0.13
    assert balanced_accuracy(found.values > truth.mean(), truth) > 0.65
    assert found[-1].values == pytest.approx(expit(log_odds(model, run.molecules[-1], run.cells[0])), abs=1e-4)
    assert read_model(tmp_path / "model.nc").card == model.card


def test_a_run_with_one_class_gives_a_file_that_says_so(new_runs, liquid, tmp_path):
    write_model(train(new_runs, **SETTINGS | {"threshold": 0.9}), tmp_path / "model.nc", SETTINGS)

    with pytest.raises(ValueError, match=r"could not be trained, because .* rarer class"):
        waterorder.predict(liquid, tmp_path / "model.nc")


def test_a_killed_training_goes_on_to_the_same_bits(new_runs, tmp_path, monkeypatch):
    settings = SETTINGS | {"model": SETTINGS["model"] | {"epochs": 1}}
    whole, descend, calls = train(new_runs, **settings), learning._descend, []

    def dying(*arguments):
        calls.append(None)
        if len(calls) == 30:
            raise KeyboardInterrupt
        return descend(*arguments)

    monkeypatch.setattr(learning, "_SAVE_SECONDS", 0)
    monkeypatch.setattr(learning, "_descend", dying)
    with pytest.raises(KeyboardInterrupt):
        train(new_runs, **settings, checkpoint=tmp_path / "progress")
    resumed = train(new_runs, **settings, checkpoint=tmp_path / "progress")

    assert len(calls) == whole.card.training_frames + 1
    np.testing.assert_equal(resumed, whole)
    train(new_runs, **settings | {"seed": 1}, checkpoint=tmp_path / "progress")
    assert len(calls) == 2 * whole.card.training_frames + 1
