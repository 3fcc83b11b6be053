import numpy as np
import pytest
import xarray as xr
from scipy.stats import binomtest

from waterorder.classify.accuracy import score
from waterorder.classify.agreement import compare
from waterorder.classify.grid import Trial
from waterorder.classify.labels import UNKNOWN, usable
from waterorder.classify.samples import SAMPLE, Splitting, fetch_features, honest_split, label_run, paper_split
from waterorder.classify.timeline import half_window, stretches
from waterorder.core.errors import InputError

CELL = Trial("svm", "D", "thermal", "pooled")
SPLITTING = Splitting(validation_fraction=0.15, test_fraction=0.25, gap_fs=100)


@pytest.mark.parametrize(("window", "spacing", "frames"), [(0, 25, 1), (100, 25, 5), (250, 25, 11), (100, 25.00001, 5)])
def test_a_window_holds_the_frames_within_half_its_width(window, spacing, frames):
    assert 2 * half_window(window, spacing) + 1 == frames


def test_no_frame_is_used_within_the_gap_of_another_part():
    rng, accepted = np.random.default_rng(0), 0
    for _ in range(500):
        frames, spacing, gap = int(rng.integers(2, 400)), rng.uniform(5, 60), rng.choice([0, rng.uniform(0, 900)])
        window = rng.choice([0, 125, 300])
        try:
            parts = stretches(frames, spacing, window, gap, *rng.uniform(0.05, 0.45, 2))
        except InputError:
            continue
        accepted += 1
        time = spacing * np.arange(-50, frames + 50)
        used = [time[np.abs(time - spacing * np.array(part)[:, None]).min(axis=0) <= window / 2] for part in parts]
        assert used[0][0] == 0
        assert used[2][-1] == pytest.approx(spacing * (frames - 1))
        assert min(used[1][0] - used[0][-1], used[2][0] - used[1][-1]) >= max(gap, spacing) - 0.1
        assert len(parts.test) >= 3
    assert accepted > 200


def test_a_run_that_is_too_short_is_told_the_length_that_works():
    with pytest.raises(InputError, match="that takes 80"):
        stretches(79, 25, 250, 500, 0.15, 0.25)
    assert all(stretches(80, 25, 250, 500, 0.15, 0.25))


@pytest.fixture(scope="module")
def runs(mock_water):
    cold, hot = mock_water(0, cut=0), mock_water(1, frames=90, molecules=40, cut=1, spacing=50)
    return [label_run(run["inherent"], CELL, 0.13) for run in (cold, hot)]


@pytest.mark.parametrize("limits", [(None, None, None), (301, 100, 200)])
def test_the_honest_split_balances_each_temperature_and_keeps_time_order(runs, limits):
    parts = honest_split(runs, SPLITTING, limits, np.random.default_rng(0))
    for number, run in enumerate(runs):
        own = [part[part["run"] == number] for part in parts]
        assert [part["label"].mean() for part in own] == [0.5] * 3
        assert all((run.labels[part["frame"], part["molecule"]] == part["label"]).all() for part in own)
        assert own[0]["frame"].max() < own[1]["frame"].min() <= own[1]["frame"].max() < own[2]["frame"].min()
    assert limits[0] is None or [len(part) for part in parts] == [300, 100, 200]


def test_the_papers_split_balances_only_the_pool_and_deals_no_sample_twice(runs):
    parts = paper_split(runs, SPLITTING, (None, None, 200), np.random.default_rng(0))
    dealt = np.concatenate(parts)
    assert len(np.unique(dealt)) == len(dealt) == 2 * sum(np.sum(run.labels == 1) for run in runs)
    assert [part["label"].mean() for part in parts] == [0.5] * 3
    assert len(parts[2]) == 200
    assert dealt["label"][dealt["run"] == 0].mean() > 0.6


def test_windows_are_centred_and_appended(mock_water):
    water = mock_water(0)
    runs = {"300": label_run(water["inherent"], CELL._replace(window_fs=100, label="averaged"), 0.13)}
    samples = paper_split(list(runs.values()), SPLITTING, (None,) * 3, np.random.default_rng(0))[0]
    (features,) = fetch_features(lambda *_: water["thermal"], "thermal", ["d1", "q"], runs, [samples])

    at = {name: xr.DataArray(samples[name]) for name in ("frame", "molecule")}
    means = {structure: run.rolling(frame=5, center=True).mean().isel(at) for structure, run in water.items()}
    expected = [source[name] for source in (water["thermal"].isel(at), means["thermal"]) for name in ("d1", "q")]
    np.testing.assert_allclose(features.T, expected, atol=1e-6)
    np.testing.assert_array_equal(samples["label"], means["inherent"]["lsi"] > 0.13)


@pytest.mark.parametrize(
    ("structure", "window", "label", "lost"),
    [
        ("thermal", 0, "instantaneous", [10]),
        ("thermal", 100, "instantaneous", [0, 1, 10, 18, 19]),
        ("thermal", 100, "averaged", [0, 1, 8, 9, 10, 11, 12, 18, 19]),
        ("inherent", 100, "instantaneous", [0, 1, 8, 9, 10, 11, 12, 18, 19]),
    ],
)
def test_a_failed_quench_costs_exactly_the_samples_that_it_would_enter(dataset, structure, window, label, lost):
    inherent = dataset(np.full((20, 1), 0.2), {}, converged=np.arange(20) != 10)
    run = label_run(inherent, CELL._replace(input=structure, window_fs=window, label=label), 0.13)
    assert np.flatnonzero(run.labels == UNKNOWN).tolist() == lost


def test_a_window_longer_than_the_run_has_no_means(dataset):
    assert np.isnan(usable(dataset(np.ones((5, 2)), {}), "lsi", 250)).sum() == 10


def test_minimisers_are_compared_at_equal_times_where_both_converged(dataset):
    first = dataset(np.array([[0.2, 0.2], [0.2, 0.0], [0.0, 0.0], [0.2, 0.2]]), {}, converged=np.arange(4) != 3)
    second = dataset(np.array([[0.0, 0.0], [0.0, 0.0], [0.0, 0.2], [0.2, 0.2]]), {}, converged=np.arange(4) != 2)
    assert compare(first, second.isel(frame=[1, 2, 3]), 0.13).counts.tolist() == [[1, 0], [1, 0]]


def labelled_grid(frames, runs, molecules):
    samples = np.zeros((frames, runs, molecules), SAMPLE)
    samples["frame"], samples["run"], samples["molecule"] = np.indices(samples.shape)
    samples["label"], samples["stratum"] = samples["molecule"] % 2, samples["run"]
    return samples.ravel()


def test_intervals_cover_the_truth_when_errors_are_correlated_in_time(wandering):
    rng, samples = np.random.default_rng(0), labelled_grid(200, 2, 20)
    covered, naive = [], []
    for _ in range(100):
        correct = wandering(rng, (200, 40), 4).ravel() < 0.524401  # 70% of a Gaussian
        result = score(samples, np.where(correct, samples["label"], 1 - samples["label"]))
        covered.append(result.low < 0.7 < result.high)
        naive.append(abs(result.accuracy - 0.7) < 1.96 * np.sqrt(0.21 / samples.size))
    assert np.mean(covered) >= 0.9
    assert np.mean(naive) < 0.75


def test_a_perfect_score_has_the_exact_binomial_interval():
    samples = labelled_grid(30, 1, 2)
    assert score(samples, samples["label"])[1:3] == pytest.approx(binomtest(60, 60).proportion_ci())


def test_no_window_crosses_a_join(dataset):
    run = dataset(np.full((20, 1), 0.2), {}, stretch=np.arange(20) // 12)
    assert np.flatnonzero(np.isnan(usable(run, "lsi", 50))).tolist() == [0, 11, 12, 19]
    assert np.flatnonzero(label_run(run, CELL._replace(window_fs=50), 0.13).labels == UNKNOWN).tolist() == [
        0,
        11,
        12,
        19,
    ]
