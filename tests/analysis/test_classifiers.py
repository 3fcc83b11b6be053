import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtri
from sklearn.svm import SVC

from waterorder.classify import perceptron as network
from waterorder.classify import svm
from waterorder.classify.baselines import best_threshold
from waterorder.classify.grid import Trial
from waterorder.classify.trials import feature_names, standardise

RECIPE = {"layers": [80, 30], "learning_rate": 0.003, "batch_size": 100, "max_epochs": 60, "patience": 5, "seed": 0}


def ring(seed, samples, noise=0.5):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(samples, 4)).astype(np.float32)
    return x, (np.hypot(x[:, 0], x[:, 1]) + noise * rng.normal(size=samples) > 1.18).astype(np.int8)


@pytest.mark.parametrize(("samples", "c", "sigma"), [(20, 1, 1), (900, 0.01, 8), (900, 4, 0.3), (900, 100, 2)])
def test_the_svm_is_libsvms(samples, c, sigma):
    x, y = ring(0, samples)
    x[:5] = x[5:10]  # twins, some with opposite labels, make the kernel singular
    probes, _ = ring(1, 300)
    expected = SVC(C=c, gamma=0.5 / sigma**2, tol=1e-6).fit(x, y).decision_function(probes)
    np.testing.assert_allclose(svm.search(x, y, x, y, c=[c], sigma=[sigma]).decision(probes), expected, atol=0.01)


def test_the_search_picks_the_grid_point_that_is_best_on_validation_data():
    training, validation = ring(0, 600), ring(1, 2000)
    grid = [(c, sigma) for c in (0.1, 3, 100) for sigma in (0.2, 3, 30)]
    machines = [SVC(C=c, gamma=0.5 / sigma**2).fit(*training) for c, sigma in grid]
    best = np.argmax([machine.score(*validation) for machine in machines])
    found = svm.search(*training, *validation, c=[100, 0.1, 3], sigma=[0.2, 30, 3])
    assert (found.c, found.sigma) == grid[best]
    np.testing.assert_allclose(
        found.decision(validation[0]), machines[best].decision_function(validation[0]), atol=0.02
    )


@pytest.mark.parametrize("activation", ["relu", "sigmoid"])
def test_the_network_nears_the_best_possible_accuracy(activation):
    x, y = ring(2, 10_000)
    trained = network.train(*ring(0, 9000), *ring(1, 2000), activation=activation, **RECIPE)
    assert np.mean((trained.decision(x) > 0) == y) > np.mean((np.hypot(x[:, 0], x[:, 1]) > 1.18) == y) - 0.015


def test_the_network_keeps_the_epoch_that_is_best_on_validation_data():
    x, y = ring(0, 2000, noise=0)
    assert network.train(x, y, x, 1 - y, activation="relu", **RECIPE).epochs == 1
    assert network.train(x, y, x, y, activation="relu", **RECIPE).epochs > 10


def test_scaling_comes_from_the_training_data_alone():
    training = np.array([[0.9990, 7], [0.9992, 7]], np.float32)
    test = np.array([[0.9995, 100]], np.float32)
    standardise(training, test)
    np.testing.assert_allclose(np.vstack([training, test]), [[-1, 0], [1, 0], [4, 0]], atol=0.005)


def test_the_best_threshold_matches_an_exhaustive_search():
    rng = np.random.default_rng(0)
    values = rng.integers(0, 15, 200).astype(float)
    labels = (values + 4 * rng.normal(size=200) > 7).astype(np.int8)
    best = max(np.mean((values > cut) == labels) for cut in range(15))
    assert np.mean((values > best_threshold(values, labels)) == labels) == best


@pytest.mark.parametrize(("name", "thermal", "inherent"), [("A", 48, 47), ("B", 8, 7), ("C", 20, 19), ("D", 6, 6)])
def test_the_lsi_is_never_a_feature_of_inherent_structures(name, thermal, inherent):
    names = feature_names(Trial("svm", name, "inherent", "pooled"))
    assert (len(feature_names(Trial("svm", name, "thermal", "pooled"))), len(names)) == (thermal, inherent)
    assert "lsi" not in names


@pytest.mark.parametrize("model", ["svm", "network"])
def test_near_twins_fool_the_papers_split_but_not_the_honest_one(model, wandering, dataset, run_cells):
    rng, shape = np.random.default_rng(0), (200, 40)
    features = {f"d{k}": np.repeat(rng.normal(size=(10, 40)), 20, axis=0) for k in range(1, 7)}
    lsi = np.repeat(rng.choice([0.03, 0.2], (10, 40)), 20, axis=0)  # unrelated to the features, and as slow
    features = {name: values + 0.01 * wandering(rng, shape, 2) for name, values in features.items()}
    runs = {"300": dict.fromkeys(["thermal", "inherent"], dataset(lsi, features))}
    search = {"c": 10, "sigma": 0.5}
    results = run_cells(runs, (model, "D", "thermal", "pooled"), gap_fs=500, svm=search)
    honest, paper = results.itertuples()
    assert paper.accuracy > 0.9
    assert np.isnan(honest.low)  # the test frames hold two or three independent ones
    assert honest.length_needed > 2
    assert honest.accuracy == pytest.approx(0.5, abs=0.1)


def test_temperature_alone_scores_the_derived_value_on_the_papers_split_only(mock_water, run_cells):
    shares = {"240": 0.335, "300": 0.186, "360": 0.159}
    runs = {name: mock_water(int(name), 400, 64, cut=-ndtri(share)) for name, share in shares.items()}
    honest, paper = run_cells(runs, ("temperature", "none", "thermal", "pooled")).itertuples()
    assert (honest.accuracy, honest.low, honest.high) == (0.5, 0.5, 0.5)
    assert paper.accuracy == pytest.approx(0.60, abs=0.015)


def test_accuracies_reach_what_the_data_allow_and_no_more(mock_water, run_cells):
    runs = {"300": mock_water(0, 400, 64, cut=0)}
    ceiling = 0.75  # two Gaussians with correlation 1/√2 agree in sign 1/2 + arcsin(1/√2)/π of the time
    for cell in (("svm", "D"), ("network", "D"), ("thermal_lsi", "none")):
        assert run_cells(runs, (*cell, "thermal", "300"))["accuracy"].tolist() == pytest.approx(
            [ceiling] * 2, abs=0.025
        )
    assert run_cells(runs, ("network", "D", "inherent", "300"))["accuracy"].min() > 0.98
    assert run_cells(runs, ("network", "B", "inherent", "300"))["accuracy"].max() < 0.53  # only the LSI would help
    assert run_cells(runs, ("network", "D", "thermal", "300", 100))["accuracy"].min() > ceiling + 0.02


def test_a_cell_does_not_depend_on_its_company_or_on_other_temperatures(mock_water, run_cells):
    cold, hot = mock_water(0), mock_water(1)
    cell = ("network", "D", "thermal", "300", 100, "averaged")
    alone = run_cells({"300": hot}, cell)
    among = run_cells({"300": hot, "240": cold}, ("network", "D", "inherent", "300", 100.0), cell)
    pd.testing.assert_frame_equal(alone, among[2:].set_axis(alone.index))
    assert not alone.equals(run_cells({"300": hot}, cell, seed=2))


def test_the_honest_fit_never_sees_the_test_stretch(mock_water, run_cells):
    water = mock_water(0)
    cell = ("network", "D", "thermal", "300")
    before = run_cells({"300": water}, cell).iloc[0]
    water["inherent"]["lsi"][92:] = np.where(water["inherent"]["lsi"][92:] > 0.13, 0.03, 0.2)
    after = run_cells({"300": water}, cell).iloc[0]
    assert after["epochs"] == before["epochs"]
    assert after["accuracy"] == pytest.approx(1 - before["accuracy"])


def test_undefined_features_and_failed_quenches_are_left_out_and_counted(mock_water, run_cells):
    water = mock_water(0, cut=0)
    water["thermal"]["d1"][:, 0] = np.nan
    water["inherent"]["converged"] = ("frame", np.arange(120) % 40 != 7)
    results = run_cells({"300": water}, ("svm", "D", "thermal", "300"))
    assert results["unlabelled_samples"].tolist() == [3 * 32] * 2
    assert results["undefined_samples"].between(80, 117).all()
    assert (results["accuracy"] > 0.68).all()
    assert results["accuracy"].tolist() == pytest.approx((results["recall_hd"] + results["recall_ld"]) / 2)


@pytest.mark.parametrize("cut", [ndtri(0.997), 9, -9])
def test_a_rare_class_gives_no_number(cut, mock_water, run_cells):
    results = run_cells({"300": mock_water(0, cut=cut)}, ("svm", "D", "thermal", "300"))
    assert results["accuracy"].isna().tolist() == [True, True]
    assert results["note"].str.startswith("not available").all()


def test_a_temperature_with_one_class_is_named_when_it_drops_out_of_the_pool(mock_water, run_cells):
    runs = {"240": mock_water(0), "400": mock_water(1, cut=9)}
    assert (
        run_cells(runs, ("thermal_lsi", "none", "thermal", "pooled"))["note"][0] == "no test samples from the state 400"
    )
