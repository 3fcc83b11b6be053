import fcntl
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from snakemake.utils import update_config

ROOT = Path(__file__).parents[2]


class Study:
    """A working folder with the tiny config, driven as a user would."""

    def __init__(self, folder):
        self.folder, self.results = folder, folder / "results"
        self.root, self.environment = ROOT, dict(os.environ)
        folder.mkdir(exist_ok=True)
        self.configure()

    def configure(self, **changes):
        """Write the tiny config with these changes."""
        self.config = yaml.safe_load((Path(__file__).parent / "tiny.yaml").read_text())
        update_config(self.config, changes)
        (self.folder / "config.yaml").write_text(yaml.safe_dump(self.config))
        return self

    def command(self, *arguments):
        snakemake = [sys.executable, "-m", "snakemake", "--configfile", "config.yaml", "--cores", "1"]
        return [*snakemake, "--snakefile", str(self.root / "Snakefile"), *(arguments or ["local_order"])]

    def run(self, *arguments, succeeds=True):
        """What Snakemake and its jobs print."""
        options = {"cwd": self.folder, "env": self.environment, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        result = subprocess.run(self.command(*arguments), text=True, **options)
        assert (result.returncode == 0) == succeeds, result.stdout
        return result.stdout

    def pending(self, target="local_order"):
        """The first output of each job that would run, below results/, apart from the report's own."""
        outputs = re.findall(r"^ +output: results/([^,\s]+)", self.run(target, "--dry-run"), re.MULTILINE)
        return {name for name in outputs if not name.endswith(".html")}


@pytest.fixture(scope="session")
def finished(tmp_path_factory, worker_id):
    """The tiny study, run once for all workers. Tests only read it."""
    shared = tmp_path_factory.getbasetemp() if worker_id == "master" else tmp_path_factory.getbasetemp().parent
    with (shared / "finished.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        study = Study(shared / "finished")
        if not (study.results / "report.html").exists():
            study.run()
    return study


@pytest.fixture
def study(finished, tmp_path):
    """A copy of the finished study, with its dates."""
    shutil.copytree(finished.folder, tmp_path / "study", symlinks=True)
    return Study(tmp_path / "study")


@pytest.fixture
def empty(tmp_path):
    return Study(tmp_path / "empty")
