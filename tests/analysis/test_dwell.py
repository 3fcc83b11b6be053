"""Histories from chains whose rates are known."""

from itertools import product

import numpy as np
import pytest

from waterorder.two_state import markov
from waterorder.two_state.dwell import dwell_times, survival

MOVES = np.array([[0.98, 0.02], [0.05, 0.95]])


def states(rng, frames=1500, molecules=100):
    history = np.empty((frames, molecules), np.int8)
    history[0] = rng.random(molecules) < 2 / 7
    for frame in range(1, frames):
        history[frame] = rng.random(molecules) < MOVES[history[frame - 1], 1]
    return history


def test_the_hidden_model_sees_through_flicker_and_counting_does_not():
    rng = np.random.default_rng(0)
    hidden = states(rng)
    seen = hidden ^ (rng.random(hidden.shape) < np.array([0.04, 0.2])[hidden])
    seen[::50] = -1

    dwell = dwell_times(seen, 10.0)

    for estimate, truth in zip(dwell[2:], (500, 200, 2 / 7, 0.04, 0.2), strict=True):
        assert estimate.value == pytest.approx(truth, rel=0.05)
        assert 0.002 * truth < estimate.error < 0.05 * truth
    assert dwell.counted_ld_fs.value < 50


def test_errors_match_the_scatter_between_runs():
    rng, found = np.random.default_rng(0), []
    for _ in range(30):
        hidden = states(rng, 600, 40)
        found.append([each[:2] for each in dwell_times(hidden ^ (rng.random(hidden.shape) < 0.1), 10.0)])
    values, errors = np.transpose(found, (2, 0, 1))
    assert np.isfinite(errors).mean() > 0.7
    assert np.nanmean(errors, axis=0) == pytest.approx(1.1 * values.std(axis=0, ddof=1), rel=0.4)


def test_counting_finds_the_stays_of_a_plain_chain_even_in_short_pieces():
    history = states(np.random.default_rng(1), frames=60, molecules=3000)
    history[30] = -1

    dwell = dwell_times(history, 10.0)

    assert [dwell.counted_hd_fs.value, dwell.counted_ld_fs.value] == pytest.approx([500, 200], rel=0.06)
    assert survival(history, 1)[:20] == pytest.approx(0.95 ** np.arange(20), abs=0.03)


def test_frames_without_memory_or_without_changes_give_no_times():
    assert dwell_times(np.random.default_rng(0).integers(0, 2, (200, 50)), 10.0) is None
    assert dwell_times(np.tile([0, 1], (200, 25)), 10.0) is None


def test_past_and_future_evidence_sum_to_the_posterior_over_all_paths():
    log_ratio = np.array([1.0, -2.0, np.nan, 0.5, 3.0, -1.0])
    paths = np.array(list(product((0, 1), repeat=6)))
    weights = np.array([5, 2])[paths[:, 0]] * MOVES[paths[:, :-1], paths[:, 1:]].prod(axis=1)
    weights *= np.exp(paths @ np.nan_to_num(log_ratio))

    past, future = markov.evidence(log_ratio[:, None], MOVES)

    odds = (weights @ paths) / (weights @ (1 - paths))
    assert np.log(2 / 5) + np.nan_to_num(log_ratio) + (past + future)[:, 0] == pytest.approx(np.log(odds))
