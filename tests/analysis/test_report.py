"""From shards on disk to the page, as the workflow's rules go."""

import re

import numpy as np
import pandas as pd
import pytest

from waterorder.classify.trees import fit_and_predict
from waterorder.classify.trials import evaluate
from waterorder.core.errors import InputError
from waterorder.core.units import BOLTZMANN
from waterorder.io.netcdf import write_dataset
from waterorder.pipeline.document import write_report
from waterorder.settings.classifiers import ClassifySettings
from waterorder.settings.order_parameter import TreeSettings
from waterorder.settings.state import State
from waterorder.studies.local_order.analysis.results import analyse
from waterorder.studies.local_order.analysis.study import read_study
from waterorder.studies.local_order.chapter.contents import write_chapter
from waterorder.studies.local_order.jobs.shards import Shards

SVMS = {"model": "svm", "features": "D", "scope": ["pooled", "per_temperature"], "window_fs": [0, 100]}


def shard(folder, runs, size=70):
    files = {}
    for temperature, structures in runs.items():
        for structure, run in structures.items():
            key = f"{structure}_{temperature}"
            files[key] = [folder / f"{key}_{start}.nc" for start in range(0, run.sizes["frame"], size)]
            for number, path in enumerate(files[key]):
                write_dataset(run.isel(frame=slice(number * size, (number + 1) * size)), path, {})
    return files


@pytest.fixture
def report(tmp_path, task_for, monkeypatch):
    """Gives the page without its images, and a reader of its tables. test_page.py has the figures' files."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda figure, path, **_: path.touch())

    def make(runs, states, cells):
        files, task = shard(tmp_path, runs) | {"accuracies": [], "predictions": []}, task_for(states)
        settings = ClassifySettings(cells=cells, **task.splitting, svm={"training_samples": 300})
        for number, job in enumerate(settings.jobs(dict.fromkeys(runs, 25)).values()):
            files["accuracies"].append(tmp_path / f"job{number}.nc")
            results = evaluate(Shards(files), list(runs), threshold=0.13, seed=0, **settings.job_settings(job))
            write_dataset(results, files["accuracies"][-1], {})
        if cells:
            shared = task.model_dump(include={"splitting", "threshold", "seed"})
            trees = fit_and_predict(Shards(files), list(runs), model=TreeSettings(max_trees=5).model_dump(), **shared)
            files["predictions"].append(tmp_path / "trees.nc")
            write_dataset(trees, tmp_path / "trees.nc", {})
        (chapter := tmp_path / "chapters/local_order.html").parent.mkdir()
        write_chapter(analyse(read_study(files, task)), task, chapter)
        write_report([chapter], tmp_path / "report.html")
        page = re.sub(r'src="data:image/png;base64,[^"]*"', "", (tmp_path / "report.html").read_text(encoding="utf-8"))
        assert not re.search(r"src=|<script|<link|url\(|\bnan\b|\bNone\b|Not available", page)
        return page, lambda name: pd.read_csv(tmp_path / f"tables/{name}.csv")

    return make


def test_a_simulated_study_is_reported_with_its_faults(report, mock_water, simulated):
    rng = np.random.default_rng(0)
    runs = {"262.5": mock_water(1, 400, cut=0), "300": mock_water(0, 400)}
    for temperature, run in runs.items():
        kinetic = (9 * 32 - 3) / 2 * BOLTZMANN * float(temperature)
        run["thermal"]["kinetic_energy"] = ("frame", kinetic * (1 + 0.01 * rng.normal(size=400)))
        run["thermal"]["energy"] = (
            "frame",
            rng.normal(-14, 0.1, 400) + (temperature == "300") * np.linspace(0, 1, 400),
        )
        run["inherent"]["energy"] = ("frame", rng.normal(-17, 0.1, 400))
        run["inherent"]["converged"] = ("frame", np.arange(400) != 5)
        run["inherent"]["evaluations"] = ("frame", np.full(400, 90))
        run["inherent"]["lsi"][5] = 0.9
    runs["300"]["check"] = runs["300"]["inherent"][["lsi", "time"]].isel(frame=[5, 20, 90]).copy(deep=True)
    runs["300"]["check"]["lsi"][:] = 0.0

    page, table = report(runs, [simulated(262.5, potential="<b>mine.dp"), simulated(300)], [SVMS])

    opening = page.partition("</header>")[0]
    assert "<b>" not in page
    assert "&lt;b&gt;mine" in opening
    assert "2 of 800 quenches did not converge" in opening
    assert "quenched with another model" in opening
    assert "the energy drifts at 300 K" in opening
    assert table("equilibration")["kinetic_temperature_k"].tolist() == pytest.approx([262.5, 300], abs=1)
    share = np.mean(np.delete(runs["300"]["inherent"]["lsi"].values, 5, axis=0) > 0.13)
    assert f"{share:.3f} ± " in opening
    assert table("table4_populations")["published_n_lsi"].fillna(0).tolist() == [0, 0.186]
    assert table("table4_populations")["verdict"].tolist() == ["two peaks"] * 2
    assert table("minimiser_agreement")["samples"].tolist() == [0, 64]
    svm = table("table3_thermal_accuracy").query("model == 'svm'")
    assert svm[["split", "minimiser_agreement"]].to_numpy().tolist() == [["honest", 0.5], ["paper", 0.5]]
    accuracies = [*table("accuracy")["accuracy"], *table("order_parameters").query("scope == 'pooled'")["accuracy"]]
    assert [f"<td>{accuracy:.3f}" in page for accuracy in accuracies] == [True] * 22
    assert table("feature_importance")["family"][0] in ("LSI", "distances 5 to 8")
    assert table("dwell_times").query("stride == 1")["counted_ld_fs"].between(25, 400).tolist() == [True, True]
    assert (table("bimodality").query("quantity == 'thermal LSI'")["valley_p_value"] > 0.01).tolist() == [True, True]


def test_a_users_water_with_one_class_gets_no_invented_numbers_and_nothing_of_the_paper(report, mock_water):
    water = mock_water(0, cut=9)
    water["inherent"]["lsi"][:] = np.random.default_rng(0).gamma(3, 0.005, (120, 32))
    water["thermal"]["interfacial"] = water["thermal"]["lsi"].copy(data=np.tile(np.arange(32) < 8, (120, 1)))

    page, table = report(
        {"slab": water}, [State(name="slab", temperature_k=300, potential="spce", supplied=True)], [SVMS]
    )

    assert "25% of the water in the run slab lies at a surface" in page
    assert "No second minimum" in page
    assert "One state shows no trend" in page
    assert "Boosted trees: no result" in page
    assert "paper" not in page
    assert not re.search("<h3[^>]*>(Can a classifier|Learned|How well)", page)
    for name, column, rows in (
        ("accuracy", "accuracy", 14),
        ("table4_populations", "delta_mev", 1),
        ("table5_waiting_times", "hd_to_ld_fs", 3),
        ("dwell_times", "hidden_ld_fs", 2),
    ):
        assert table(name)[column].isna().tolist() == [True] * rows


def test_a_run_in_which_every_quench_failed_is_still_reported(report, mock_water, simulated):
    water = mock_water(0, frames=12, spacing=1000)
    water["inherent"]["converged"] = ("frame", np.zeros(12, bool))
    page, _ = report({"300": water}, [simulated(300)], [])
    assert "12 of 12 quenches did not converge" in page
    assert "No molecule has a label" in page


def test_shards_that_do_not_line_up_are_refused(tmp_path, dataset):
    run = dataset(np.zeros((9, 2)), {})
    files = shard(tmp_path, {"300": {"thermal": run, "inherent": run.assign(time=run["time"] + 25)}}, size=3)
    load = Shards(files)
    assert load("thermal", "300", ["lsi"])["time"].values.tolist() == run["time"].values.tolist()
    with pytest.raises(InputError, match="differ in times"):
        load("inherent", "300", ["lsi"])
    with pytest.raises(InputError, match=r"thermal_300_0\.nc lacks q"):
        load("thermal", "300", ["q"])
    with pytest.raises(InputError, match="not evenly spaced"):
        Shards({"thermal_300": files["thermal_300"][::2]})("thermal", "300", ["lsi"])
