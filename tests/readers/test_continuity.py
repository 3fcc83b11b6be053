"""Repeats, joins, gaps and refolding, planted in random walks."""

import ase
import ase.io
import numpy as np
import pytest
import xarray as xr

from waterorder.io.frames import read_run, water_frames
from waterorder.io.trajectories.continuity import Timeline
from waterorder.io.trajectories.trajectory import Trajectory

EDGE = 12.4
MOLECULE = np.array([[0, 0, 0], [0.96, 0, 0], [-0.24, 0.93, 0]])


def walk(frames, seed=0, step=0.25, start=None, molecules=64):
    """Oxygens over (frame, molecule, 3), never folded."""
    random = np.random.default_rng(seed)
    start = random.uniform(0, EDGE, (molecules, 3)) if start is None else start
    return start + np.cumsum(random.normal(0, step, (frames, *start.shape)), axis=0)


def run(oxygens, **scalars):
    return water_frames((oxygens[:, :, None] + MOLECULE).reshape(len(oxygens), -1, 3), EDGE * np.eye(3), **scalars)


def pieces(source, frame_spacing=None, **options):
    return [(each.frames, each.spacing) for each in Timeline(Trajectory(source, **options), frame_spacing).survey()]


def count_frames(source, **options):
    return sum(1 for _ in Trajectory(source, **options).frames())


def clocks(kind, ticks):
    return {"none": {}, "step": {"step": 50 * ticks}, "time": {"time": 100.0 * ticks}}[kind]


@pytest.mark.parametrize("molecules", [1, 8, 64])
@pytest.mark.parametrize("step", [0.003, 0.25, 1.2, 4.0])
@pytest.mark.parametrize("folded", [False, True])
def test_a_sound_run_is_one_stretch(molecules, step, folded):
    oxygens = walk(200, molecules, step, molecules=molecules)

    assert pieces(run(oxygens % EDGE if folded else oxygens), 100) == [(200, 100)]


@pytest.mark.parametrize("clock", ["none", "step", "time"])
@pytest.mark.parametrize("rounding", [0, 1e-3])
def test_an_overlap_is_removed_with_or_without_a_clock(clock, rounding):
    ticks = np.r_[0:20, 14:40]
    oxygens = walk(40)[ticks]
    oxygens[20:] += np.random.default_rng(1).uniform(-rounding, rounding, oxygens[20:].shape)
    timeline = Timeline(Trajectory(run(oxygens, **clocks(clock, ticks))), 100)

    assert [ticks[frame.index] for frame, _ in timeline] == list(range(40))
    assert len(timeline.stretches) == 1
    assert "6 of the frames, from frame 20 on, repeat" in timeline.notes()[0]


def test_a_restart_that_takes_another_course_loses_its_overlap_and_begins_a_stretch():
    first = walk(20)
    frames = run(np.concatenate([first, walk(25, 1, start=first[14])]), time=100.0 * np.r_[0:20, 15:40])

    assert pieces(frames) == [(20, 100), (20, 100)]


@pytest.mark.parametrize("clock", ["none", "step", "time"])
def test_a_run_joined_to_itself_counts_once_even_if_the_clock_goes_on(clock, caplog):
    frames = run(np.tile(walk(30), (2, 1, 1)), **clocks(clock, np.arange(60)))

    assert count_frames(frames) == 30
    assert count_frames(frames, keep_repeats=True) == 60
    assert len(list(Trajectory(frames))) == 30
    assert "30 of the frames" in caplog.text


@pytest.mark.parametrize("clock", ["none", "step", "time"])
@pytest.mark.parametrize("ticks", [np.r_[0:60], np.r_[0:30, 0:30], np.r_[0:30, 10:40]], ids=["on", "anew", "midway"])
def test_independent_runs_are_all_kept_and_told_apart(clock, ticks):
    frames = run(np.concatenate([walk(30), walk(30, 1)]), **clocks(clock, ticks))

    assert pieces(frames, 100) == [(30, 100), (30, 100)]


@pytest.mark.parametrize("seed", range(5))
def test_shuffled_frames_and_unrelated_snapshots_at_the_same_steps_are_all_kept(seed):
    order = np.random.default_rng(seed).permutation(40)

    assert count_frames(run(walk(40, seed)[order], time=100.0 * order)) == 40
    assert count_frames(run(walk(40, seed, step=10) % EDGE, step=np.r_[0:20, 5:25])) == 40


def test_counting_during_a_pass_loses_no_warning(sample, save, caplog):
    trajectory = Trajectory(save("a.xyz", (sample.xyz() * 3)[:-99]), cell=sample.option)

    assert [trajectory.count() for _ in trajectory] == [2, 2]
    assert caplog.text.count("truncated") == 1


def test_replicas_from_one_structure_are_not_taken_for_an_overlap():
    start = walk(1)
    replicas = [
        run(np.concatenate([start, walk(29, seed, start=start[0])]), time=100.0 * np.arange(30)) for seed in (1, 2)
    ]

    assert pieces(replicas) == [(30, 100), (29, 100)]


@pytest.mark.parametrize("shared", [0, 1])
def test_parts_whose_clocks_each_start_at_zero_are_one_run(shared):
    oxygens = walk(60)
    parts = [run(part, time=100.0 * np.arange(len(part))) for part in (oxygens[: 30 + shared], oxygens[30:])]

    assert pieces(parts) == [(60, 100)]


def test_gaps_and_a_change_of_spacing_end_a_stretch():
    ticks = np.r_[0:20, 21:40, 40:80:2]
    oxygens = walk(80)

    assert pieces(run(oxygens[ticks], time=100.0 * ticks)) == [(20, 100), (20, 100), (19, 200)]
    assert pieces(run(oxygens[ticks], step=ticks), 100) == [(20, 100), (20, 100), (19, None)]
    assert pieces(run(oxygens[np.r_[0:30, 45:80]]), 100) == [(30, 100), (35, 100)]


@pytest.mark.parametrize(("step", "expected"), [(2.0, [30, 30]), (0.25, [60])])
def test_refolding_ends_a_stretch_only_where_the_nearest_image_cannot_mend_it(step, expected):
    oxygens = walk(60, step=step)
    oxygens[30:] -= oxygens[30] // EDGE * EDGE

    assert [frames for frames, _ in pieces(run(oxygens), 100)] == expected


@pytest.mark.parametrize(("start", "spacing"), [(2e4, 0.2), (1e6, 0.2), (1e6, 0.02), (3e5, 0.0125)])
def test_times_in_single_precision_give_the_true_spacing(start, spacing):
    times = (start + spacing * np.arange(600)).astype(np.float32).astype(float) * 1000

    assert pieces(run(walk(600, molecules=8), time=times)) == [(600, pytest.approx(1000 * spacing, rel=0.005))]


def test_times_too_coarse_for_their_run_give_no_spacing():
    timeline = Timeline(Trajectory(run(walk(20), time=(1e6 + 0.02 * np.arange(20)).astype(np.float32) * 1000.0)))

    assert [each.spacing for each in timeline.survey()] == [None]
    assert "too coarse" in timeline.notes()[0]


def test_a_given_spacing_replaces_the_files_times_and_follows_a_stride():
    erratic = np.cumsum(np.random.default_rng(0).uniform(1, 500, 40))

    assert pieces(run(walk(40), time=erratic), 25) == [(40, 25)]
    assert pieces(run(walk(40), time=erratic), 25, frames="::4") == [(10, 100)]


def test_a_run_is_read_with_even_times_and_its_stretches_survive():
    frames = run(np.concatenate([walk(10)[[*range(10), 9]], walk(10, 1)]), time=7.0 + 100.0 * np.r_[0:10, 9, 50:60])

    read = xr.concat(read_run(frames, chunk=8), "frame", data_vars="minimal")

    assert read["time"].values.tolist() == list(range(0, 2000, 100))
    assert read["source_frame"].values.tolist() == [*range(10), *range(11, 21)]
    assert read["stretch"].values.tolist() == [0] * 10 + [1] * 10
    assert pieces(read) == [(10, 100), (10, 100)]


def test_frames_that_differ_in_one_atom_are_no_repeats(sample):
    images = [sample.atoms.copy() for _ in range(7)]
    for image, shift in zip(images[1:], 1e-4 * np.r_[np.eye(3), -np.eye(3)], strict=True):
        image.positions[100] += shift

    assert count_frames(images) == 7


def test_a_cut_part_does_not_hide_the_next(tmp_path, caplog):
    images = [ase.Atoms("O64", oxygens, cell=[EDGE] * 3, pbc=True) for oxygens in walk(9)]
    paths = [tmp_path / "1.extxyz", tmp_path / "2.extxyz"]
    ase.io.write(paths[0], images[:6])
    ase.io.write(paths[1], images[3:])
    paths[0].write_bytes(paths[0].read_bytes()[:-500])

    assert [frame.index for frame in Trajectory(paths)] == [0, 1, 2, 3, 4, 7, 8, 9, 10]
    assert "1.extxyz is truncated inside frame 5" in caplog.text


def test_frames_whose_times_are_rounded_to_the_same_number_are_no_repeats():
    frames = run(walk(40), time=100.0 * (np.arange(3, 43) // 4))

    assert pieces(frames, 25) == [(40, 25)]
    assert not any(spacing for count, spacing in pieces(frames) if count > 2)


def test_an_overlap_without_a_clock_is_found_after_refolding():
    oxygens = walk(40)[np.r_[0:20, 14:40]] + 5
    oxygens[20:] %= EDGE

    assert pieces(run(oxygens), 100) == [(40, 100)]
