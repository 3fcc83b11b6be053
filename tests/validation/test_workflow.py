"""The validation rules: one tiny run of a classical model, and dry runs of the large plans."""

import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

ROOT = Path(__file__).parents[2]


@pytest.fixture
def snakemake(tmp_path):
    def run(config, *arguments):
        (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
        command = [sys.executable, "-m", "snakemake", "-s", ROOT / "Snakefile", "--configfile", "config.yaml", "-c1"]
        result = subprocess.run([*command, *arguments], cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout + result.stderr

    return run


def jobs(printed):
    return {rule: int(count) for rule, count in re.findall(r"^(\w+) +(\d+)$", printed, re.MULTILINE)}


def test_a_model_that_blows_up_is_a_line_in_the_report(snakemake, tmp_path):
    section = {
        "models": ["ttm3f"],
        "molecules": 32,
        "timestep_fs": 2,  # too long for O-H bonds this hot
        "segment_ps": 1,
        "liquid": {"temperature_k": 2000, "equilibration_ps": 0, "production_ps": 2},
        "density": {"temperatures_k": []},
        "ice": {"molecules": 0},
    }
    snakemake({"validation": section}, "validation")
    stability = pd.read_csv(tmp_path / "results/tables/validation_stability.csv")

    assert not stability["stable"].any()
    assert "UNSTABLE after" in (tmp_path / "results/report.html").read_text()


def test_the_paper_preset_runs_512_molecules_for_two_nanoseconds(snakemake):
    paper = yaml.safe_load((ROOT / "config/paper.yaml").read_text())
    planned = jobs(snakemake(paper, "validation", "--dry-run", "--quiet", "rules"))

    assert (paper["validation"]["molecules"], paper["validation"]["liquid"]["production_ps"]) == (512, 2000)
    assert planned["validation_run"] == 13 * (21 + 4 * 5 + 2)  # models times segments


def test_the_local_order_study_can_wait_for_active_learning(snakemake):
    config = {"potential": "active", "active_learning": {"rounds": 2}}
    planned = jobs(snakemake(config, "local_order", "--dry-run", "--quiet", "rules"))

    assert (planned["active_explore"], planned["active_fit"]) == (2, 3 + 3 + 1)
    assert "simulate" in planned
