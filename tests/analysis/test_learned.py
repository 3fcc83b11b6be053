"""Boosted trees, and the judging of any order parameter, on data whose best possible answer is known."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from waterorder.classify.agreement import compare
from waterorder.classify.assessment import Assessment
from waterorder.classify.predictions import unpack
from waterorder.classify.samples import Splitting
from waterorder.classify.trees import fit_and_predict
from waterorder.descriptors import CATALOGUE
from waterorder.descriptors.sets import NUMERIC

SPLITTING = Splitting(0.2, 0.3, 100)


def fitted(runs):
    def load(structure, temperature, names):
        return runs[temperature][structure][[*names, "time"]]

    model = {"leaves": [4], "learning_rate": 0.2, "max_trees": 30}
    return fit_and_predict(load, list(runs), splitting=SPLITTING._asdict(), model=model, threshold=0.13, seed=0)


def test_trees_find_the_features_that_matter_and_never_see_the_test_labels(mock_water):
    water = mock_water(0, frames=300)
    water["thermal"]["psi"][::2] = water["thermal"]["zeta"][:] = np.nan
    first = fitted({"300": water})
    water["inherent"]["lsi"][-60:] = 0.0
    second = fitted({"300": water})

    assert set(first["importance"].to_series().nlargest(2).index) == {"LSI", "distances 5 to 8"}
    assert np.array_equal(first["natural_300"], second["natural_300"], equal_nan=True)
    assert np.isnan(first["natural_300"][:140]).all()
    assessment = Assessment(unpack(first), SPLITTING, 0.13, 0)
    pooled, _ = assessment.rows(assessment.column("balanced"), calibrated=True)
    assert 0.75 < pooled["accuracy"] < 0.85
    assert pooled["mean_p_ld"] == pytest.approx(pooled["n_lsi"], abs=0.04)  # natural proportions, not a half


def test_a_class_that_is_too_rare_gives_a_reason(mock_water):
    assert "rarer class" in fitted({"300": mock_water(0, cut=9)}).attrs["note"]


@pytest.fixture(scope="module")
def ideal(wandering):
    """Classes seen through unit Gaussian noise, 2 apart, and the exact log odds that follow."""
    rng, runs = np.random.default_rng(0), {}
    for name, share in (("260", 0.3), ("340", 0.1)):
        low_density = wandering(rng, (600, 200), 20) > norm.isf(share)
        log_ratio = 2 * (2 * low_density - 1 + rng.normal(size=low_density.shape))
        runs[name] = {"time": 25.0 * np.arange(600), "lsi": 0.2 * low_density, "balanced": log_ratio}
        runs[name]["natural"] = log_ratio + np.log(share / (1 - share))
    return runs


def test_an_ideal_classifier_gets_its_exact_scores(ideal):
    assessment = Assessment(ideal, SPLITTING, 0.13, 0)

    table = pd.DataFrame(assessment.rows(assessment.column("balanced"), calibrated=True))

    assert table["scope"].tolist() == ["pooled", "260", "340"]
    assert table["accuracy"].tolist() == pytest.approx([norm.cdf(1)] * 3, abs=0.012)
    assert table["roc_area"].tolist() == pytest.approx([norm.cdf(np.sqrt(2))] * 3, abs=0.01)
    assert table["calibration_error"].max() < 0.02
    assert table["mean_p_ld"].tolist() == pytest.approx(table["n_lsi"].tolist(), abs=0.015)


def test_balanced_odds_passed_off_as_natural_ones_are_caught(ideal):
    runs = {name: run | {"natural": run["balanced"]} for name, run in ideal.items()}
    assessment = Assessment(runs, SPLITTING, 0.13, 0, whole=True)

    *_, warm = assessment.rows(assessment.column("balanced"), calibrated=True)

    assert warm["calibration_error"] > 0.15
    assert warm["excess_share"] > 10 * warm["excess_share_error"]


def test_history_helps_where_classes_last(ideal):
    assessment = Assessment(ideal, SPLITTING, 0.13, 0)
    assert next(assessment.rows(assessment.with_history(), calibrated=False))["accuracy"] > norm.cdf(1) + 0.05


@pytest.mark.parametrize(("shift", "same"), [(0, True), (0.3, False)])
def test_minimisers_that_disagree_on_molecules_may_agree_on_populations(dataset, shift, same):
    rng = np.random.default_rng(0)
    shared = rng.normal(size=(40, 128))
    first, second = (dataset(0.2 * (shared + rng.normal(size=shared.shape) > 1 + s), {}) for s in (0, shift))

    assert compare(first, second, 0.13).same_populations is same
    assert compare(first, second.isel(frame=[3, 9]), 0.13).same_populations is None


def test_the_trees_see_every_descriptor_that_is_a_number():
    assert sorted(NUMERIC) == sorted(name for name, entry in CATALOGUE.items() if not entry.labels)
