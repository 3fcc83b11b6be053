"""After a change, exactly the work that it affects is done again."""

import os
import random
import re
import shutil

import numpy as np
import pytest
import xarray as xr

from waterorder.io.frames import load_water

SVM = {"model": "svm", "features": "D", "input": "inherent"}
POOLING = {"classifiers/baselines.nc", "classifiers/pooled/svm_D_0fs.nc"}


def block(temperature, name, thermal=True):
    kinds = ["inherent", "descriptors/inherent", *["descriptors/thermal"] * thermal]
    return {f"{kind}/T{temperature}/{name}.nc" for kind in kinds}


def segments(temperature, *numbers):
    made = {f"trajectories/T{temperature}/production_{number:04d}.nc" for number in numbers}
    return made | {f"observed/T{temperature}.nc"}


EVERYTHING = POOLING.union(*(segments(t, 0, 1) | block(t, "0000") for t in (260, 330)))


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"temperatures_k": [330, 260.0], "gpu": True}, set()),
        ({"temperatures_k": [260, 300, 330]}, POOLING | segments(300, 0, 1) | block(300, "0000")),
        ({"temperatures_k": [260]}, POOLING),
        (
            {"states": [{"temperature_k": 260, "pressure_bar": 1000, "potential": "spce", "snapshot_spacing_fs": 25}]},
            POOLING | segments("260_1000bar_spce", 0, 1) | block("260_1000bar_spce", "0000"),
        ),
        (
            {
                "classify": {
                    "cells": [SVM | {"features": "B"}, SVM | {"window_fs": [0, 50]}, SVM | {"model": "network"}]
                }
            },
            {f"classifiers/pooled/{name}.nc" for name in ("svm_B_0fs", "svm_D_50fs", "network_D_0fs")},
        ),
        ({"md": {"production_ps": 0.9}}, POOLING.union(*(segments(t, 2) | block(t, "0001") for t in (260, 330)))),
        ({"label": {"threshold_angstrom2": 0.14}}, POOLING),
        (
            {"quench": {"tolerance_mev_per_angstrom": 2}},
            POOLING | block(260, "0000", thermal=False) | block(330, "0000", thermal=False),
        ),
        ({"seed": 2}, EVERYTHING),
    ],
    ids=lambda value: str(value)[:60] if isinstance(value, dict) else "",
)
def test_a_config_change_does_only_the_new_work(study, change, expected):
    assert study.configure(**change).pending() == expected


def test_a_damaged_chapter_or_a_deleted_table_is_made_again(study):
    chapter = study.results / "chapters/local_order.html"
    whole = chapter.read_bytes()
    chapter.write_bytes(whole[:-100])
    assert "output: results/chapters/local_order.html" in study.run("local_order", "--dry-run")

    chapter.write_bytes(whole)
    (study.results / "tables/runs.csv").unlink()
    assert "output: results/chapters/local_order.html" in study.run("local_order", "--dry-run")


def test_the_database_backend_finds_the_same_records(study):
    arguments = "local_order", "--dry-run", "--persistence-backend", "db"

    assert "Nothing to be done" in study.run(*arguments)
    assert "rule simulate" in study.configure(seed=2).run(*arguments)


def test_removing_a_classifier_rewrites_only_the_report(study):
    printed = study.configure(classify={"cells": []}).run("local_order", "--dry-run")

    assert re.findall(r"output: results/([^,\s]+)", printed) == ["chapters/local_order.html", "report.html"]


def test_an_edit_repeats_the_analysis_a_raised_version_its_stage_and_a_reinstall_nothing(study, tmp_path):
    copy = tmp_path / "elsewhere"
    for name in ("src", "rules", "workflow", "config", "envs", "profiles"):
        shutil.copytree(study.root / name, copy / name, copy_function=shutil.copy)
    shutil.copy(study.root / "Snakefile", copy)
    study.root, study.environment["PYTHONPATH"] = copy, str(copy / "src")

    def append(name, text):
        with (copy / "src/waterorder" / name).open("a") as file:
            file.write(text)

    assert study.pending() == set()
    append("potentials/four_site.py", "\nEDITED = True\n")
    cheap = POOLING | {name for name in EVERYTHING if name.startswith(("descriptors", "observed"))}
    assert study.pending() == cheap
    append("pipeline/stages.py", '\nVERSIONS["quench"] += 1\n')
    assert study.pending() == cheap | block(260, "0000") | block(330, "0000")


@pytest.mark.parametrize("keep_records", [True, False])
def test_a_copied_folder_knows_its_config_whatever_its_dates(finished, empty, keep_records):
    shutil.copytree(finished.folder, empty.folder, dirs_exist_ok=True)  # follows links, like many copying tools
    if not keep_records:
        shutil.rmtree(empty.folder / ".snakemake")
    dates = random.Random(0)
    for path in sorted(empty.results.rglob("*")):
        os.utime(path, (1e9 + dates.randrange(10**6),) * 2)

    assert "Nothing to be done" in empty.run("local_order", "--dry-run")
    assert empty.configure(label={"threshold_angstrom2": 0.14}).pending() == POOLING


def test_a_copy_of_a_half_updated_folder_finishes_the_update(study):
    study.configure(label={"threshold_angstrom2": 0.14}).run("results/classifiers/baselines.nc")
    shutil.rmtree(study.folder / ".snakemake")
    for path in study.results.rglob("*"):
        os.utime(path, (1e9, 1e9))

    assert study.pending() == {"classifiers/pooled/svm_D_0fs.nc"}


def test_one_snapshot_per_job_gives_the_same_results(study, finished):
    name = "descriptors/inherent/T260/{:04d}.nc"
    study.configure(block_snapshots=1).run(f"results/{name.format(13)}")

    alone, together = (
        xr.load_dataset(path) for path in (study.results / name.format(13), finished.results / name.format(0))
    )
    assert alone.equals(together.isel(frame=[13]))


def test_the_length_of_md_segments_does_not_change_the_trajectory(empty, finished):
    name = "trajectories/T330/production_{:04d}.nc"
    empty.configure(md={"segment_snapshots": 24}).run(f"results/{name.format(0)}")

    whole, second_half = load_water(empty.results / name.format(0)), load_water(finished.results / name.format(1))
    assert np.array_equal(whole["coordinates"][12:], second_half["coordinates"])
