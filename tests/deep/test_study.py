"""The workflow's data-size study, from a user's data to the report."""

import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import yaml
from ase import Atoms
from ase.calculators.lj import LennardJones

from waterorder.core.errors import InputError, SimulationError
from waterorder.pipeline.document import read_chapter
from waterorder.settings import load
from waterorder.settings.deep_potential import Labeller
from waterorder.studies.data_size.analysis import analyse, frames_needed
from waterorder.studies.data_size.chapter import write_chapter
from waterorder.studies.data_size.labelling import label
from waterorder.studies.data_size.plan import DeepPlan

ROOT = Path(__file__).parents[2]


def test_the_paper_preset_plans_the_papers_study():
    settings = load(yaml.safe_load((ROOT / "config/paper.yaml").read_text()))

    plan = DeepPlan(settings.deep_potential, settings.seed)

    fits = pd.DataFrame(map(dict, plan.fits.values()), index=list(plan.fits))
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
        "training": {"steps": 200},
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
    assert "How many frames are needed is not known" in page


def test_the_frames_needed_follow_a_power_law():
    sizes = np.array([100, 400, 1600])
    errors = np.outer(1000 / np.sqrt(sizes), [0.999, 1, 1.001])
    needs = [frames_needed(sizes, errors, target) for target in (200, 40, 20, 5)]

    assert [need.basis for need in needs] == ["at most", "interpolated", "extrapolated", "out of reach"]
    assert [need.frames for need in needs] == pytest.approx([100, 625, 2500, np.inf], rel=1e-4)


def test_the_interval_of_the_frames_needed_covers_the_truth():
    rng, sizes = np.random.default_rng(0), np.array([100, 400, 1600])
    errors = 1000 / np.sqrt(sizes)[:, None] * rng.lognormal(0, 0.05, (40, 3, 3))
    needs = pd.DataFrame(frames_needed(sizes, trial, 40) for trial in errors)

    assert ((needs.least < 625) & (needs.most > 625)).mean() >= 0.9
    assert (needs.most / needs.least).median() < 2


@pytest.mark.parametrize(
    ("seeds", "unfinished", "sentence"),
    [
        (3, None, "50 meV/Å takes about 400 frames (95% interval: 3"),
        (3, "fixed_10_seed2", "1 of 6 trainings"),
        (1, None, "one seed"),
    ],
)
def test_a_data_size_is_stated_only_for_converged_trainings_with_seeds(labelled, tmp_path, seeds, unfinished, sentence):
    section = {"study": {"fractions": [0.1], "folds": 0, "seeds": seeds}, "control": {"frames": 0}}
    study, scores = DeepPlan(load({"deep_potential": section}).deep_potential, 1).study(), {}
    for name, fit in study.fits.items():
        frames = round(1000 * fit.fraction)
        error = 1000 / np.sqrt(frames) * (0.98 + 0.01 * fit.repeat)
        variables = {}
        for part, mean in product(("train", "test"), ("rmse", "mae")):
            for quantity in f"energy_{mean}_mev_per_atom", f"force_{mean}_mev_per_angstrom":
                variables |= {f"{part}_{quantity}": error, f"curve_{part}_{quantity}": ("step", [error])}
        variables |= {f"test_{kind}": (("row", f"test_{kind}_point"), np.eye(2)) for kind in ("energies", "forces")}
        about = {"frames": frames, "test_frames": 2, "fitting": "8", "converged": name != unfinished}
        scores[name] = xr.Dataset(variables, {"step": [100]}, about)
    (tmp_path / "chapters").mkdir()

    write_chapter(analyse(scores, [[labelled]], study), study, tmp_path / "chapters/deep.html")

    assert sentence in read_chapter(tmp_path / "chapters/deep.html")["answer"]


def test_any_ase_calculator_can_label(labelled):
    labeller = Labeller(calculator="ase.calculators.lj.LennardJones", arguments={"sigma": 0.9})

    system = label("run", labelled.positions[:2], labelled.cells[0], labeller, first=5)

    atoms = Atoms(
        system.symbols, system.positions[1], cell=system.cells[1], pbc=True, calculator=LennardJones(sigma=0.9)
    )
    assert system.numbers.tolist() == [5, 6]
    assert system.forces[1] == pytest.approx(atoms.get_forces())
    assert system.virials[1] == pytest.approx(-atoms.get_stress(voigt=False) * atoms.get_volume())
    with pytest.raises(InputError, match="Cannot start the calculator"):
        label("run", labelled.positions, labelled.cells, Labeller(calculator="no.such.Thing"))


def test_labels_from_an_unconverged_cp2k_are_refused(labelled, tmp_path, monkeypatch):
    calculate = LennardJones.calculate

    def warn_as_cp2k_does(self, *arguments):
        Path(self.directory, "cp2k.out").write_text(" *** WARNING in qs_scf.F:601 :: SCF run NOT converged ***")
        calculate(self, *arguments)

    monkeypatch.setattr(LennardJones, "calculate", warn_as_cp2k_does)
    labeller = Labeller(calculator="ase.calculators.lj.LennardJones")

    with pytest.raises(SimulationError, match="did not converge on frame 0"):
        label("run", labelled.positions[:1], labelled.cells[0], labeller, folder=tmp_path / "files")
