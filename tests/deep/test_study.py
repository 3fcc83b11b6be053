"""The workflow's data-size study, from a user's data to the report."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import yaml

from waterorder.settings import load
from waterorder.studies.data_size.plan import DeepPlan

ROOT = Path(__file__).parents[2]


def test_the_paper_preset_plans_the_papers_study():
    settings = load(yaml.safe_load((ROOT / "config/paper.yaml").read_text()))

    plan = DeepPlan(settings.deep_potential, settings.seed)

    fits = pd.DataFrame(plan.fits.values(), index=list(plan.fits))
    assert fits.kind.value_counts().to_dict() == {
        "scaled": 10,
        "fixed": 10,
        "fold": 10,
        "consecutive": 1,
        "decorrelated": 1,
    }
    assert (set(fits.recipe), set(fits.steps), set(fits.share)) == ({"paper"}, {2_000_000}, {0.1})
    assert (fits.fitting["scaled_10"], fits.fitting["scaled_100"]) == ([32, 16, 4, 2], [320, 160, 32, 16])
    assert len(plan.parts("main")) == 6


def test_a_users_data_becomes_a_model_and_a_chapter(labelled, write_deepmd, tmp_path):
    write_deepmd(labelled, tmp_path / "my <data>")
    section = {
        "data": "my <data>",
        "training": {"steps": 400},
        "study": {"fractions": [], "folds": 2, "target_force_mev_per_angstrom": 500},
        "control": {"frames": 0},
    }
    (tmp_path / "config.yaml").write_text(yaml.safe_dump({"deep_potential": section}))
    command = [sys.executable, "-m", "snakemake", "--snakefile", ROOT / "Snakefile", "--configfile", "config.yaml"]

    result = subprocess.run(
        [*command, "--cores", "1", "results/chapters/deep_potential.html"], cwd=tmp_path, capture_output=True, text=True
    )

    assert result.returncode == 0, result.stderr
    sweep, folds = (pd.read_csv(tmp_path / f"results/tables/deep_{name}.csv") for name in ("sweep", "folds"))
    assert (sweep.test_frames.tolist(), folds.test_frames.sum()) == ([4], 40)
    assert (folds.test_force_rmse_mev_per_angstrom < 100 * labelled.forces.std()).all()
    page = (tmp_path / "results/chapters/deep_potential.html").read_text()
    assert "my &lt;data&gt;" in page
    assert "is met already" in page
