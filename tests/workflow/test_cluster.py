"""The SLURM profile, on a real scheduler where one is installed."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import xarray as xr

from waterorder.pipeline import costs


def test_the_tiny_study_gives_the_same_numbers_through_slurm(empty, finished):
    private = ["unshare", "--net", "--mount"]
    if not shutil.which("slurmctld") or os.geteuid() or subprocess.run([*private, "true"]).returncode:
        pytest.skip("needs SLURM, munge and iproute2, and root for a private network")
    empty.configure(temperatures_k=[260], md={"segment_snapshots": 24})
    polling = (
        "--slurm-status-command squeue --slurm-init-seconds-before-status-checks 2 --seconds-between-status-checks 2"
    )
    command = ["waterorder", "run", "local_order", "--profile", "slurm", "--retries", "0", *polling.split()]

    cluster = [*private, sys.executable, Path(__file__).with_name("one_node_slurm.py")]
    result = subprocess.run([*cluster, *command], cwd=empty.folder, capture_output=True, text=True, timeout=900)

    assert result.returncode == 0, result.stderr
    assert (empty.results / "report.html").exists()
    shard = "descriptors/inherent/T260/0000.nc"
    assert xr.load_dataset(empty.results / shard).equals(xr.load_dataset(finished.results / shard))
    # MD, the quench, both descriptor jobs as one, its observables, two classifier jobs and the chapter.
    assert (empty.folder / "slurm_jobs.txt").read_text().count("JobState=COMPLETED") == 7


def test_requests_follow_the_config(empty):
    def request(**changes):
        printed = empty.configure(**changes).run("results/inherent/T260/0000.nc", "--dry-run")
        line = re.search(r"rule quench:.*?resources: (.*?)\n", printed, re.DOTALL)[1]
        return {key: int(value) for key, value in re.findall(r"(\w+)=(\d+)", line)}

    small, large = request(), request(md={"molecules": 4096}, gpu=True)

    assert large["mem_mb"] > 2 * small["mem_mb"]
    assert large["runtime"] > 2 * small["runtime"]
    assert large["gpu"] == 1
    assert "gpu" not in small


def test_memory_and_time_double_on_a_retry():
    for resource in costs.resources(lambda wildcards: costs.Cost(600, 1000)).values():
        assert resource(None, attempt=3) == 2 * resource(None, attempt=2) == 4 * resource(None, attempt=1)
