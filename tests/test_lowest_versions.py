"""The lower bounds in pyproject.toml, by running every command on exactly those versions."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
COMMANDS = (
    "simulate --potential qtip4pf --molecules 16 --temperature 300 --steps 200 -o md.nc",
    "quench md.nc -o minima.extxyz",
    "describe minima.extxyz --plot order.png -o order.csv",
    "classify md.nc --potential ttm3f -o p_ld.nc",
    "observe md.nc -o observed.csv",
    f"evaluate {ROOT}/tests/reference/formats/1/potential.dp {ROOT}/tests/reference/formats/1/labelled.nc",
    f"run local_order --configfile {ROOT}/tests/workflow/tiny.yaml",
)


@pytest.mark.installs
def test_the_commands_work_with_the_lowest_versions_of_the_dependencies(tmp_path):
    def call(*words):
        environment = os.environ | {"PYTHONPATH": "", "XDG_CACHE_HOME": str(tmp_path / "cache")}
        done = subprocess.run(words, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    call(sys.executable, "-m", "venv", "venv")
    call("venv/bin/pip", "install", "uv")
    call("venv/bin/uv", "pip", "install", "--python=venv", "--compile-bytecode", "--resolution=lowest-direct", ROOT)
    for command in COMMANDS:
        call("venv/bin/waterorder", *command.split())

    assert (tmp_path / "results/report.html").exists()
