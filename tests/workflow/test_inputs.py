"""What the plan learns of the user's files, and what it refuses, before any job."""

import ase.io
import numpy as np
import pytest

from waterorder.core.errors import InputError
from waterorder.io.frames import water_frames, write_frames
from waterorder.pipeline import ledger
from waterorder.settings import load
from waterorder.studies.local_order.jobs.own_trajectories import imported
from waterorder.studies.local_order.plan import Plan

FRAMES = 40


@pytest.fixture
def run(reference, tmp_path, monkeypatch):
    """Minima that wander, and thermal frames around them, 100 fs apart. It writes and plans any of them."""
    monkeypatch.chdir(tmp_path)
    start, rng = ase.io.read(reference / "descriptors/liquid_ttm3f.extxyz"), np.random.default_rng(0)
    minima = start.positions + np.repeat(rng.normal(0, 0.02, (FRAMES, 128, 3)).cumsum(axis=0), 3, axis=1)
    thermal = minima + rng.normal(0, 0.02, minima.shape)

    def planned(frames=slice(None), inherent=None, timed=True, **keys):
        times = 100.0 * np.arange(FRAMES)[frames] if timed else None
        write_frames(water_frames(thermal[frames], start.cell.array, time=times), "run.extxyz", {})
        entry = {"path": "run.extxyz", "temperature_k": 300, "potential": "ttm3f"} | keys
        if inherent is not None:
            energies = -np.arange(FRAMES)[inherent].astype(float)
            write_frames(water_frames(minima[inherent], start.cell.array, energy=energies), "minima.extxyz", {})
            entry["inherent"] = "minima.extxyz"
        return Plan(load({"trajectories": [entry], "classify": {"cells": [], "gap_fs": 0}}))

    return planned


def column(plan, structure, name):
    return np.concatenate([frames[name].values for frames in imported(plan.own["300"], structure)]).tolist()


@pytest.mark.parametrize(
    ("keys", "spacing"),
    [
        ({}, 100),
        ({"frame_spacing_fs": 100}, 100),
        ({"frame_spacing_fs": 25, "file_times": False}, 25),
        ({"frame_spacing_fs": 25, "timed": False}, 25),
    ],
)
def test_the_spacing_is_the_files_where_it_has_one(run, keys, spacing):
    assert run(**keys).runs == {"300": (FRAMES, spacing)}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"frame_spacing_fs": 25}, "is 25, but run.extxyz says that its frames are 100 fs apart"),
        ({"timed": False}, "Give `frame_spacing_fs`"),
        ({"frames": np.r_[0:20, 20:40:2]}, "100 fs apart in one part and 200 fs in another"),
        ({"potential": None}, "Cannot tell which model made run.extxyz"),
        ({"frames": slice(0, -2), "inherent": slice(2, None)}, r"offset by 2 frames.* n \+ 2"),
        ({"frames": slice(1, None), "inherent": slice(0, -1)}, "offset by 1 frames.* n - 1"),
        ({"frames": slice(0, 30), "inherent": slice(None)}, "they are 40 frames of 128 water molecules, against 30"),
    ],
)
def test_doubtful_files_are_refused(run, keys, message):
    with pytest.raises(InputError, match=message):
        run(**keys)


@pytest.mark.parametrize("subset", [slice(None, None, 2), slice(1, None, 3), slice(10, 30)])
def test_minima_of_some_frames_are_paired_with_those_and_keep_their_energies(run, subset):
    plan, numbers = run(inherent=subset), list(range(FRAMES)[subset])

    assert column(plan, "thermal", "source_frame") == numbers
    assert column(plan, "inherent", "energy") == [-number for number in numbers]
    assert plan.runs["300"] == (len(numbers), 100 * (subset.step or 1))


def test_frames_that_a_restart_wrote_again_are_left_out_with_their_minima(run, caplog):
    overlapping = np.r_[0:25, 20:FRAMES]
    plan = run(overlapping, inherent=overlapping)

    assert column(plan, "inherent", "energy") == [-number for number in range(FRAMES)]
    assert column(plan, "thermal", "time") == [100 * number for number in range(FRAMES)]
    assert "5 of the frames, from frame 25 on, repeat earlier ones" in caplog.text


def test_a_join_starts_a_new_stretch_in_any_block(run):
    entry = run(np.r_[0:15, 30:FRAMES]).own["300"]

    (frames,) = imported(entry, "thermal", slice(13, 20, 2))

    assert frames["stretch"].values.tolist() == [0, 1, 1, 1]
    assert frames["time"].values.tolist() == [1300, 1500, 1700, 1900]


def test_minima_of_another_liquid_are_refused(run, reference):
    run(inherent=slice(None))
    others = ase.io.read("minima.extxyz", ":")
    order = (3 * np.random.default_rng(0).permutation(128)[:, None] + np.arange(3)).ravel()
    ase.io.write("others.extxyz", [frame[order] for frame in others])

    with pytest.raises(InputError, match="too far for its inherent structure"):
        Plan(load({"trajectories": [{"path": "run.extxyz", "inherent": "others.extxyz", "temperature_k": 300}]}))


def test_a_damaged_model_is_refused(reference, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.dp").write_bytes((reference / "deeppot/model.dp").read_bytes()[:5000])

    with pytest.raises(InputError, match=r"model\.dp"):
        Plan(load({"potential": "model.dp"}))


def test_a_change_behind_a_link_or_in_a_named_file_changes_a_checksum(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("data", "elsewhere"):
        (tmp_path / folder).mkdir()
    (tmp_path / "data/set").symlink_to("../elsewhere")
    (tmp_path / "elsewhere/back").symlink_to("../data")
    found = []
    for text in ("old", "newer"):
        (tmp_path / "elsewhere/basis").write_text(text)
        found.append([ledger.checksum("data"), *ledger.checksums_in({"inp": ["BASIS_SET_FILE_NAME data/set/basis\n"]})])

    assert [old != new for old, new in zip(*found, strict=True)] == [True, True]


def test_a_warning_follows_a_result_downstream_until_its_job_is_repeated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "results").mkdir()
    first, second = "results/first.nc", "results/second.nc"
    for warnings, expected in ((["Careful."], {"Careful.": [first]}), ([], {})):
        for output, inputs, said in ((first, [], warnings), (second, [first], [])):
            (tmp_path / output).touch()
            ledger.record([output], True, inputs, said)

        assert ledger.warnings_behind([second]) == expected
