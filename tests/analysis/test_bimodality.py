"""The tests for two peaks, against known values and by their rate of false alarms."""

import numpy as np
import pytest
from scipy.stats import norm

from waterorder.descriptors.shell import structure_index
from waterorder.two_state.bimodality import dip_statistic, dip_test, thinned, thinning, valley_test

BLOCKS = np.arange(400) // 20


def mixture(gaussian, gap, share=0.2):
    """Two peaks `gap` apart, as a rising function of Gaussian noise, whose correlations it keeps."""
    x = np.linspace(-7, 7 + gap, 4001)
    return np.interp(norm.cdf(gaussian), (1 - share) * norm.cdf(x) + share * norm.cdf(x - gap), x)


@pytest.mark.parametrize(
    ("size", "gap", "expected"),
    [(12, 0, 0.0709462890487), (100, 0, 0.0497954960671), (100, 3, 0.0568154665917), (2000, 1, 0.0457927658383)],
)
def test_the_dip_is_that_of_the_diptest_package(size, gap, expected):
    values = np.sin(np.arange(size) ** 2) ** 3 + gap * (np.arange(size) % 3 == 0)
    assert dip_statistic(values) == pytest.approx(expected, abs=1e-12)


def test_the_dip_has_its_exact_bounds():
    assert dip_statistic(np.arange(100.0)) == pytest.approx(1 / 200)
    assert dip_statistic(np.r_[np.arange(500), 1e12 + np.arange(500)]) == pytest.approx(0.25)


def test_uniform_samples_get_uniform_p_values():
    rng = np.random.default_rng(1)
    chances = np.array([dip_test(rng.random(100)).p_value for _ in range(400)])
    assert [np.mean(chances < 0.05), np.mean(chances < 0.5)] == pytest.approx([0.05, 0.5], abs=0.06)


def test_thinning_removes_the_false_alarms_of_correlated_samples(wandering):
    rng, naive, careful = np.random.default_rng(0), [], []
    for _ in range(20):
        values = norm.cdf(wandering(rng, (800, 32), 50))
        naive.append(dip_test(values.ravel()).p_value)
        careful.append(dip_test(thinned(values, thinning(values))).p_value)
    assert np.mean(np.less(naive, 0.01)) >= 0.15
    assert np.mean(np.less(careful, 0.01)) <= 0.05


def test_strides_are_the_known_inefficiencies(wandering):
    twins = np.repeat(wandering(np.random.default_rng(0), (4000, 20), 5), 3, axis=1)
    assert thinning(twins) == (pytest.approx(10, abs=1), 3)
    twins[:, 0] = twins[7] = np.nan  # a molecule in the vapour, and a failed quench
    assert thinning(twins) == (pytest.approx(10, abs=1), 3)


def test_searching_for_a_valley_does_not_make_one(wandering):
    rng = np.random.default_rng(0)
    chances = [valley_test(norm.cdf(wandering(rng, (400, 32), 5)), BLOCKS).p_value for _ in range(100)]
    assert np.mean(np.less(chances, 0.05)) <= 0.05


def test_a_shallow_valley_is_found_where_it_is(wandering):
    values = mixture(wandering(np.random.default_rng(0), (400, 256), 5), gap=3.8)
    values[7] = np.nan

    found = valley_test(values, BLOCKS)

    assert found.p_value < 0.001
    assert found.valley == pytest.approx(2.4, abs=0.3)
    assert np.isnan(valley_test(values[:60], BLOCKS[:60]).p_value)


def test_the_lsi_jumps_when_the_fifth_neighbour_crosses_the_cutoff():
    distances = np.array([[2.8, 2.8, 2.8, 2.8, 3.6, 3.6 + 1e-9]])
    below, between, above = (structure_index(distances, cutoff)["index"][0] for cutoff in (3.5, 3.6 + 5e-10, 3.7))
    assert [below, between] == pytest.approx([3 / 16 * 0.8**2, 4 / 25 * 0.8**2])
    assert np.isnan(above)
