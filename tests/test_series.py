"""The one error estimator, by its coverage of the truth."""

import numpy as np
import pytest
from scipy.signal import lfilter

from waterorder.core import series


def wandering(rng, time, *shape):
    """Series over (frame, ...) of zero mean and unit variance, with an exponential memory."""
    kept = np.exp(-1 / time)
    noise = np.sqrt(1 - kept**2) * rng.normal(size=shape)
    noise[0] = rng.normal(size=shape[1:])
    return lfilter([1], [1, -kept], noise, axis=0)


def outcomes(results, truth=0.0):
    """The share of results that have an error, the share of those that cover the truth, and their error's size."""
    values, errors = np.array([result[:2] for result in results]).T
    given = np.isfinite(errors)
    covered = abs(values - truth)[given] <= series.COVERAGE * errors[given]
    return given.mean(), covered.mean(), np.median(errors[given]) / values.std()


@pytest.mark.parametrize(("time", "noise"), [(0.1, 0), (3, 0), (10, 0), (10, 3)])
def test_the_interval_of_a_mean_covers_the_truth_even_where_fast_noise_hides_the_memory(time, noise):
    rng = np.random.default_rng(0)
    runs = wandering(rng, time, 640, 300) + noise * rng.normal(size=(640, 300))
    given, covered, size = outcomes([series.mean(run) for run in runs.T])

    assert given > 0.8
    assert covered >= 0.9
    assert 0.85 < size < 1.5


def test_a_run_that_is_too_short_gets_no_error_and_is_told_its_length():
    molecules = wandering(np.random.default_rng(0), 10, 1000, 200)
    short = [series.mean(piece) for piece in np.split(molecules, 10)]

    assert all(np.isnan(result.error) and 1.5 < result.needed < 6 and result.spread > 0 for result in short)
    assert series.mean(molecules).error > 0
    assert np.isnan(series.mean(molecules[:100, 0], memory=20).error)


def test_three_replicas_give_an_error_however_short_they_are():
    rng, runs = np.random.default_rng(0), np.repeat([0, 1, 2], 20)
    given, covered, _ = outcomes([series.mean(wandering(rng, 200, 20, 3).T.ravel(), 200, runs) for _ in range(200)])

    assert given == 1
    assert covered >= 0.9


def test_a_function_of_sums_has_the_error_of_its_linear_part():
    rows = np.column_stack([5 + wandering(np.random.default_rng(0), 0.1, 400), np.ones(400)])
    plain, curve = series.mean(rows[:, 0]), series.of_sums(lambda total: (total[0] / total[1]) ** np.arange(3), rows)

    assert curve.error == pytest.approx(plain.error * np.array([0, 1, 2 * plain.value]), rel=0.01)


def test_a_trend_is_found_across_a_gap_and_seldom_in_noise():
    level = wandering(np.random.default_rng(0), 4, 400, 200)
    level[100:170] = np.nan
    rising = series.trend(level[:, 0] + np.linspace(0, 5, 400))

    assert rising.p_value < 0.01
    assert rising.value == pytest.approx(5, abs=series.COVERAGE * rising.error)
    assert np.mean([series.trend(run).p_value < 0.01 for run in level.T]) < 0.04


def test_nothing_one_frame_and_a_constant():
    nothing, one, constant = (series.mean(values) for values in (np.full(30, np.nan), np.ones((1, 9)), np.ones(30)))

    assert np.isnan([nothing.value, nothing.error, one.error]).all()
    assert (one.value, constant.value, constant.error) == (1, 1, 0)


def test_sums_lose_nothing_when_they_merge():
    sums = series.Sums()
    for number in range(1000):
        sums.add(np.array([number, 1]))
    rows = np.array(sums.rows)

    assert rows.sum(axis=0).tolist() == [499_500, 1000]
    assert len(rows) <= 128
    assert set(rows[:-1, 1]) == {sums.size}
