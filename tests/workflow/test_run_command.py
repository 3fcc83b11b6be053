"""`waterorder init` and `waterorder run`."""

import os
import subprocess

import pytest

from waterorder.cli.run_command import PRESETS, WORKFLOW
from waterorder.settings import load
from waterorder.settings.files import read_config


def waterorder(folder, *arguments, **environment):
    options = {"cwd": folder, "env": os.environ | environment, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(["waterorder", *arguments], text=True, check=True, **options).stdout


@pytest.mark.parametrize(
    "path", [*PRESETS.values(), *sorted((WORKFLOW / "config/init").iterdir())], ids=lambda p: p.stem
)
def test_every_shipped_config_is_valid(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("run.xtc", "run.tpr", "data"):
        (tmp_path / name).touch()

    settings = load(read_config(path))

    assert settings.simulated() or settings.supplied()


def test_the_short_config_for_a_model_plans_no_learning(tmp_path):
    waterorder(tmp_path, "init", "simulate")

    planned = waterorder(tmp_path, "run", "--dry-run")

    assert "results/inherent/T260_1000bar/0000.nc" in planned
    assert not any(word in planned for word in ("results/classifiers", "results/order_parameter", "results/deep"))


@pytest.mark.parametrize(
    ("text", "state"), [("temperatures_k: [277]\n".encode("utf-16"), "T277"), (b"# None\n", "T240")]
)
def test_a_config_in_utf16_or_of_comments_works_even_without_a_home(tmp_path, text, state):
    (tmp_path / "config.yaml").write_bytes(text)
    nowhere = str(tmp_path / "config.yaml/cache")

    assert f"inherent/{state}/" in waterorder(tmp_path, "run", "local_order", "-n", XDG_CACHE_HOME=nowhere)


def test_a_run_shows_its_progress_and_ends_with_the_answers(study):
    (study.results / "report.html").unlink()

    printed = waterorder(study.folder, "run", "local_order")

    assert "Done reporting: 2 jobs." in printed
    assert (study.results / "answers.txt").read_text().strip() in printed
    assert printed.splitlines()[-1] == f"The report: {study.results / 'report.html'}"
    assert len(printed.splitlines()) < 12
