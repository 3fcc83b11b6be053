"""Crashes, full disks and damage lose at most the job in hand, and never pass for results."""

import os
import re
import shutil
import signal
import subprocess
import time

import pytest
import xarray as xr

from waterorder.core.atomic import replacing


def kill_while_writing(study, target, partial):
    """End Snakemake and its jobs with SIGKILL as soon as a file appears that shows a job to be under way."""
    process = subprocess.Popen(
        study.command(target), cwd=study.folder, start_new_session=True, stderr=subprocess.DEVNULL
    )
    while not list(study.results.glob(partial)):
        assert process.poll() is None
        time.sleep(0.005)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    study.run("--unlock")


def test_a_run_killed_in_md_and_in_a_quench_resumes_to_the_same_numbers(empty, finished):
    inherent, first = "inherent/T260/0000.nc", empty.results / "trajectories/T260/production_0000.nc"

    kill_while_writing(empty, f"results/{inherent}", "trajectories/T260/.production_0001.*")
    assert not first.with_stem("production_0001").exists()
    made = first.stat().st_ino
    kill_while_writing(empty, f"results/{inherent}", "inherent/T260/.0000.*")
    assert not (empty.results / inherent).exists()
    empty.run(f"results/{inherent}")

    assert first.stat().st_ino == made
    assert not list(empty.results.rglob("*.partial*"))
    assert xr.load_dataset(empty.results / inherent).equals(xr.load_dataset(finished.results / inherent))


def test_a_full_disk_is_named_and_keeps_the_old_file(tmp_path):
    if subprocess.run(["unshare", "--map-root-user", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace, for a small disk")
    script = """
        mount -t tmpfs -o size=128k none "$1" && cd "$1" && echo old > out.nc
        waterorder simulate --potential qtip4pf --molecules 16 --temperature 300 --steps 400 --every 1 -o out.nc
        echo "$?" $(ls -A --ignore='*.resume') $(cat out.nc)
    """
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True)

    assert result.stdout == "1 out.nc old\n", result.stderr
    assert re.search(
        r"Cannot write out\.nc\S*: the disk is full", result.stderr
    )  # or its checkpoint, on a slow machine
    assert "Traceback" not in result.stderr


def test_an_interrupted_writer_leaves_the_old_file(tmp_path):
    target = tmp_path / "result.nc"
    target.write_text("old")

    with pytest.raises(KeyboardInterrupt), replacing(target) as temporary:
        temporary.write_text("ha")
        raise KeyboardInterrupt

    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_damaged_and_foreign_shards_are_named(study):
    shards = study.results / "descriptors/inherent"
    with (shards / "T260/0000.nc").open("r+b") as file:
        file.seek(5000)
        file.write(b"damage")
    shutil.copytree(shards / "T330", shards / "T300")

    message = study.run(succeeds=False)

    assert "results/descriptors/inherent/T260/0000.nc is damaged" in message
    assert "results/descriptors/inherent/T300/0000.nc has no record" in message
    assert "T330" not in message


def test_a_job_that_needs_a_gpu_stops_without_one_and_the_cause_reaches_the_terminal(empty):
    empty.environment["JAX_PLATFORMS"] = "cpu"

    assert "says `gpu: true`, but JAX finds no GPU" in empty.configure(gpu=True).run(succeeds=False)
    assert not list(empty.results.rglob("*.nc"))


def test_results_whose_recorded_settings_were_deleted_are_refused(study):
    for record in (study.folder / ".snakemake/metadata").iterdir():
        record.unlink()

    assert "its settings are unknown" in study.configure(seed=2).run("local_order", "--dry-run", succeeds=False)


def test_a_killed_training_resumes_and_a_new_fraction_trains_only_itself(empty, reference):
    def configure(*fractions):
        study = {"fractions": list(fractions), "folds": 0}
        data = str(reference / "formats/1/labelled.nc")
        section = {"data": data, "training": {"steps": 1500}, "study": study, "control": {"frames": 0}}
        return empty.configure(deep_potential=section, validation={"models": []})

    kill_while_writing(configure(), "results/deep/fits/full.nc", "deep/models/full*.resume.npz")
    empty.run("results/deep/fits/full.nc")

    assert "Resuming from step" in (empty.folder / "logs/deep/fit/full.log").read_text()
    assert configure(0.5).pending("deep_potential") == {"deep/models/fixed_50.dp", "deep/models/scaled_50.dp"}
    assert configure().pending("deep_potential") == set()
