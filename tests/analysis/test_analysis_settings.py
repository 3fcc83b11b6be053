import subprocess
import sys

import pytest
from pydantic import ValidationError

from waterorder.classify.grid import Trial
from waterorder.core.errors import InputError
from waterorder.settings.classifiers import ClassifySettings

BASE = {"model": "svm", "features": "A", "scope": ["pooled", "per_temperature"], "window_fs": 0}


def jobs(temperatures=("240", "300"), **settings):
    settings, spacings = ClassifySettings(**settings), dict.fromkeys(temperatures, 25)
    return {name: settings.job_settings(cells) for name, cells in settings.jobs(spacings).items()}


@pytest.mark.parametrize("grouped", [True, False])
def test_the_default_cells_are_the_papers(grouped):
    cells = [cell for job in ClassifySettings(group_cells=grouped).jobs({"300": 25}).values() for cell in job]
    models, labels = ("svm", "network"), ("instantaneous", "averaged")
    assert sorted(cells) == sorted(
        [Trial(model, name, kind, "pooled") for model in models for name in "ABCDE" for kind in ("inherent", "thermal")]
        + [Trial(model, "A", "thermal", "300") for model in models]
        + [Trial("network", "A", "thermal", "300", window, label) for window in (100, 250) for label in labels]
        + [Trial("thermal_lsi", "none", "thermal", scope) for scope in ("pooled", "300")]
        + [Trial("temperature", "none", "thermal", "pooled")]
    )


@pytest.mark.parametrize("extra", [{"features": ["B", "A"]}, {"window_fs": [100, 0]}, {"model": ["network", "svm"]}])
def test_a_new_set_window_or_model_leaves_the_old_jobs_alone(extra):
    before, after = jobs(cells=[BASE]), jobs(cells=[BASE | extra])
    assert len(after) > len(before)
    assert {name: after[name] for name in before} == before


def test_a_setting_reaches_only_the_jobs_that_it_affects():
    before, after = jobs(), jobs(network={"per_temperature_layers": [8]})
    changed = {name for name in before if before[name] != after[name]}
    assert changed == {name for name in before if name.startswith("T") and "network" in name}


def test_an_averaged_label_needs_a_window():
    with pytest.raises(ValidationError, match="needs a window_fs"):
        ClassifySettings(cells=[{"label": "averaged"}])
    mixed = jobs(cells=[{"model": "svm", "window_fs": [0, 100], "label": ["instantaneous", "averaged"]}])
    assert [len(mixed[f"pooled/svm_A_{window}fs"]["cells"]) for window in (0, 100)] == [1, 2]


@pytest.mark.parametrize(("run", "message"), [((400, 100.0), "window of 100 fs holds only"), ((50, 25.0), "too few")])
def test_runs_that_cannot_serve_the_cells_are_refused(run, message):
    with pytest.raises(InputError, match=f"state 360.*{message}"):
        ClassifySettings(cells=[{"window_fs": [100, 250]}]).check_runs({"300": (400, 25.0), "360": run})


def test_no_cells_mean_no_jobs():
    assert jobs(cells=[]) == {}


def test_the_settings_load_no_array_library():
    check = "import sys, waterorder.settings.classifiers; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "False"
