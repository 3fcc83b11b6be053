"""The workflow outside a checkout: from a wheel, from git, in conda, and as a module."""

import os
import runpy
import shutil
import subprocess
import sys

import pytest


def call(*command, folder, **environment):
    result = subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def build_wheel(study, folder):
    call(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder, folder=study.root)
    return next(folder.glob("*.whl"))


def test_a_wheel_holds_the_same_workflow(study, tmp_path):
    shutil.unpack_archive(build_wheel(study, tmp_path), tmp_path / "site", "zip")
    command = [sys.executable, "-c", "from waterorder.cli import main; main()", "run", "local_order", "--dry-run"]

    printed = call(*command, folder=study.folder, PYTHONPATH=str(tmp_path / "site"))

    assert "Nothing to be done" in printed
    assert "_workflow/Snakefile" in printed
    assert {"ttm3f.nc", "README.md"} <= {
        path.name for path in (tmp_path / "site/waterorder/classify/shipped").iterdir()
    }


def test_the_paper_preset_plans_its_fourteen_thousand_quenches(tmp_path):
    printed = call("waterorder", "run", "--preset", "paper", "--dry-run", folder=tmp_path)

    assert printed.count("rule quench:") == 7 * (2000 // 1000 + 6)  # six ways to check the labels


def test_snakemake_finds_no_lint_and_writes_its_own_report(study):
    study.run("--lint")
    study.run("local_order", "--report", "snakemake.html")

    assert "quench" in (study.folder / "snakemake.html").read_text()


def test_another_workflow_can_use_ours_under_a_prefix(empty):
    (empty.folder / "Snakefile").write_text(f"""
module water:
    snakefile: {str(empty.root / "Snakefile")!r}
    config: config
    prefix: "water"

use rule * from water as water_*
""")
    empty.configure(temperatures_k=[260], md={"segment_snapshots": 24}, classify={"cells": []})
    empty.root = empty.folder

    empty.run("water_local_order")

    assert (empty.folder / "water/results/report.html").exists()
    assert not empty.results.exists()


def test_the_conda_environment_repeats_the_pins(empty):
    written = runpy.run_path(empty.root / "tools/write_conda_environment.py")["environment"]()

    assert (empty.root / "envs/environment.yaml").read_text() == written


@pytest.mark.installs
@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.parametrize("python", os.environ.get("INSTALL_PYTHONS", sys.executable).split())
def test_an_install_carries_out_the_study(empty, tmp_path, python, source):
    package = build_wheel(empty, tmp_path) if source == "wheel" else f"git+{empty.root.as_uri()}"
    call(python, "-m", "venv", "venv", folder=tmp_path)
    call(tmp_path / "venv/bin/pip", "install", package, folder=tmp_path, PYTHONPATH="")

    call(tmp_path / "venv/bin/waterorder", "run", "local_order", folder=empty.folder, PYTHONPATH="")

    assert (empty.results / "report.html").exists()


@pytest.mark.installs
def test_jobs_run_in_the_conda_environment(empty):
    if not shutil.which("conda"):
        pytest.skip("needs conda")

    assert "Activating conda environment" in empty.run("local_order", "--sdm", "conda")
    assert (empty.results / "report.html").exists()
