"""The rules of the second paper: tiny runs in which every rule has a job, and dry runs of the large plans."""

import re
import shutil
import subprocess
import sys
from itertools import product
from pathlib import Path

import pandas as pd
import pytest
import yaml

from waterorder.io.labelled.reading import read_systems
from waterorder.pipeline import ledger

ROOT = Path(__file__).parents[2]


@pytest.fixture
def snakemake(tmp_path):
    def run(config, *arguments, succeeds=True):
        (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
        command = [sys.executable, "-m", "snakemake", "-s", ROOT / "Snakefile", "--configfile", "config.yaml", "-c1"]
        result = subprocess.run([*command, *arguments], cwd=tmp_path, capture_output=True, text=True)
        assert (result.returncode == 0) == succeeds, result.stdout + result.stderr
        return result.stdout + result.stderr

    return run


def jobs(printed):
    return {rule: int(count) for rule, count in re.findall(r"^(\w+) +(\d+)$", printed, re.MULTILINE)}


def test_a_model_that_blows_up_is_a_line_in_the_report(snakemake, reference, tmp_path):
    section = {
        "models": [str(reference / "deeppot" / "model.dp")],  # it cannot hold O-H bonds this hot
        "molecules": 32,
        "timestep_fs": 0.5,
        "segment_ps": 1,
        "liquid": {"temperature_k": 2000, "equilibration_ps": 0, "production_ps": 2},
        "density": {"temperatures_k": []},
        "ice": {"molecules": 0},
    }
    snakemake({"validation": section}, "validation")
    stability = pd.read_csv(tmp_path / "results/tables/validation_stability.csv")

    assert not stability["stable"].any()
    assert "UNSTABLE after" in (tmp_path / "results/report.html").read_text()


def test_frames_are_sampled_labelled_and_chosen_by_a_committee(snakemake, tmp_path, monkeypatch):
    sampling = {"molecules": 8, "temperatures_k": 300, "densities_g_cm3": 1, "spacing_fs": 20, "equilibration_ps": 0}
    sizes = {"initial_frames": 4, "frames_per_round": 2, "test_frames": 2, "exploration_ps": 0.1}
    config = {
        "deep_potential": {"sampling": sampling | {"frames_per_state": 2}, "training": {"steps": 200}},
        "active_learning": {"rounds": 1, "committee": 2, **sizes},
    }
    targets = ["results/active/labelled/active_1.nc", "results/deep/labelled/T300_rho1/0000.nc"]
    snakemake(config, *targets)
    monkeypatch.chdir(tmp_path)
    for sampling, member in product(("active", "random", "correlated"), (0, 1)):  # in place of six more trainings
        copy = shutil.copy(
            f"results/active/scores/initial_0_{member}.nc", f"results/active/scores/{sampling}_1_{member}.nc"
        )
        ledger.record([copy], finished=True)
    snakemake(config, "results/chapters/active_learning.html", "--allowed-rules", "active_learning_chapter")
    chosen, sampled = (read_systems(target)[0] for target in targets)

    assert chosen.positions.shape == sampled.positions.shape == (2, 24, 3)
    assert sampled.energies / 8 == pytest.approx([-0.1, -0.1], abs=0.25)  # bound by 0.45 eV, less the widened bonds
    assert pd.read_csv("results/tables/active_rounds.csv")["median_disagreement_mev_per_angstrom"].item() > 1
    assert pd.read_csv("results/tables/active_errors.csv")["labels"].tolist() == [4] * 8


def test_a_clone_that_is_not_the_published_set_is_refused(snakemake, tmp_path):
    (tmp_path / "clone/a").mkdir(parents=True)
    (tmp_path / "clone/a/type.tar.xz").write_text("another file")
    config = {"deep_potential": {"data": "published", "published_source": "clone"}}

    assert "is not the published file" in snakemake(config, "results/deep/published/a.nc", succeeds=False)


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
