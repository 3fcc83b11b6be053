"""The test for two peaks, against known values and by their rate of false alarms."""

import numpy as np
import pytest
from scipy.stats import norm

from waterorder.descriptors.shell import structure_index
from waterorder.two_state.bimodality import valley_test


def mixture(gaussian, gap, share=0.2):
    """Two peaks `gap` apart, as a rising function of Gaussian noise, whose correlations it keeps."""
    x = np.linspace(-7, 7 + gap, 4001)
    return np.interp(norm.cdf(gaussian), (1 - share) * norm.cdf(x) + share * norm.cdf(x - gap), x)


def test_searching_for_a_valley_does_not_make_one(wandering):
    rng = np.random.default_rng(0)
    chances = [valley_test(norm.cdf(wandering(rng, (400, 32), 5))).p_value for _ in range(100)]
    assert np.isfinite(chances).mean() > 0.9
    assert np.mean(np.less(chances, 0.05)) <= 0.05


def test_a_shallow_valley_is_found_where_it_is(wandering):
    values = mixture(wandering(np.random.default_rng(0), (400, 256), 5), gap=3.8)
    values[7] = np.nan

    found = valley_test(values)

    assert found.verdict == "two peaks"
    assert found.place == pytest.approx(2.4, abs=0.3)
    short = valley_test(values, memory=50)
    assert short.verdict == "too few data"
    assert short.length_needed > 1
    assert short.apparent


def test_one_peak_seldom_appears_as_two_in_a_run_too_short_to_test(wandering):
    rng = np.random.default_rng(0)
    found = [valley_test(wandering(rng, (60, 128), 10), memory=10) for _ in range(50)]
    assert {valley.verdict for valley in found} == {"too few data"}
    assert sum(valley.apparent for valley in found) <= 2


def test_the_lsi_jumps_when_the_fifth_neighbour_crosses_the_cutoff():
    distances = np.array([[2.8, 2.8, 2.8, 2.8, 3.6, 3.6 + 1e-9]])
    below, between, above = (structure_index(distances, cutoff)["index"][0] for cutoff in (3.5, 3.6 + 5e-10, 3.7))
    assert [below, between] == pytest.approx([3 / 16 * 0.8**2, 4 / 25 * 0.8**2])
    assert np.isnan(above)
