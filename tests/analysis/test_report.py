import re

import numpy as np
import pandas as pd
import pytest

from waterorder.classify.samples import Splitting
from waterorder.classify.trees import fit_and_predict
from waterorder.classify.trials import evaluate
from waterorder.core.errors import InputError
from waterorder.core.units import BOLTZMANN
from waterorder.io.netcdf import write_dataset
from waterorder.pipeline.document import write_report
from waterorder.pipeline.page import Chapter
from waterorder.settings.classifiers import ClassifySettings, TwoStateSettings
from waterorder.settings.order_parameter import TreeSettings
from waterorder.studies.local_order.chapter.contents import write_chapter
from waterorder.studies.local_order.chapter.study import read_study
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


def report(folder, runs, cells, potential="ttm3f", supplied=False):
    """Do what the workflow's rules do. Returns the page without its images, and a reader of its tables."""
    files = shard(folder, runs) | {"accuracies": []}
    settings = ClassifySettings(cells=cells, gap_fs=0, svm={"training_samples": 300})
    for number, job in enumerate(settings.jobs(list(runs)).values()):
        files["accuracies"].append(folder / f"job{number}.nc")
        results = evaluate(Shards(files), list(runs), threshold=0.13, seed=0, **settings.job_settings(job))
        write_dataset(results, files["accuracies"][-1], {})
    shared = {"splitting": settings.model_dump(include=set(Splitting._fields)), "threshold": 0.13, "seed": 0}
    trees = fit_and_predict(Shards(files), list(runs), model=TreeSettings(max_trees=5).model_dump(), **shared)
    write_dataset(trees, folder / "trees.nc", {})
    study = read_study(
        files | {"predictions": [folder / "trees.nc"]},
        list(runs),
        transfer_runs={},
        transfer_equilibration_ps=0,
        minimiser="L-BFGS",
        checks={"check": "conjugate gradient"},
        potential=potential,
        supplied=supplied,
        **shared,
        **TwoStateSettings(block_fs=300).model_dump(),
    )
    write_chapter(study, folder, folder / "chapter.html")
    write_report([folder / "chapter.html"], folder / "report.html")
    page = re.sub(r'src="data:image/png;base64,[^"]+"', "", (folder / "report.html").read_text(encoding="utf-8"))
    assert not re.search(r"src=|<script|<link|url\(|\bnan\b|\bNone\b", page)
    assert page.count("<img") == len(list((folder / "figures").glob("*.png"))) > 0
    return page, lambda name: pd.read_csv(folder / "tables" / f"{name}.csv")


def test_a_simulated_study_is_reported_with_its_faults(tmp_path, mock_water):
    rng = np.random.default_rng(0)
    runs = {"300": mock_water(0, 140), "262.5": mock_water(1, 140, cut=0)}
    for temperature, run in runs.items():
        kinetic = (9 * 32 - 3) / 2 * BOLTZMANN * float(temperature)
        run["thermal"]["kinetic_energy"] = ("frame", kinetic * (1 + 0.01 * rng.normal(size=140)))
        run["thermal"]["energy"] = (
            "frame",
            rng.normal(-14, 0.1, 140) + (temperature == "300") * np.linspace(0, 1, 140),
        )
        run["inherent"]["energy"] = ("frame", rng.normal(-17, 0.1, 140))
        run["inherent"]["converged"] = ("frame", np.arange(140) != 5)
        run["inherent"]["lsi"][5] = 0.9
    runs["300"]["check"] = runs["300"]["inherent"][["lsi", "time"]].isel(frame=[5, 20, 90]).copy(deep=True)
    runs["300"]["check"]["lsi"][:] = 0.0

    page, table = report(tmp_path, runs, [SVMS], potential="<b>mine</b>.dp")

    assert "<b>" not in page
    assert "&lt;b&gt;mine" in page
    assert "2 of 280 quenches did not converge" in page
    assert table("equilibration")["kinetic_temperature_k"].tolist() == pytest.approx([262.5, 300], abs=1)
    assert ["the energy drifts" in str(text) for text in table("equilibration")["warnings"]] == [False, True]
    lsi = np.delete(runs["300"]["inherent"]["lsi"].values, 5, axis=0)
    populations = table("table4_populations").set_index("temperature_k")
    assert populations.loc[300, ["n_lsi", "published_n_lsi"]].tolist() == pytest.approx([np.mean(lsi > 0.13), 0.186])
    assert np.isnan(populations.loc[262.5, "published_n_lsi"])
    assert "two peaks at 262.5 K and 300 K" in page
    assert table("minimiser_agreement")["samples"].tolist() == [0, 64]
    svm = table("table3_thermal_accuracy").query("model == 'svm'")
    assert svm[["split", "published", "minimiser_agreement"]].to_numpy().tolist() == [
        ["honest", 0.64, 0.5],
        ["paper", 0.64, 0.5],
    ]
    assert all(f"{accuracy:.3f} [" in page for accuracy in table("accuracy")["accuracy"])
    learned = table("order_parameters").query("scope == 'pooled'")
    assert all(f"{accuracy:.3f} [" in page for accuracy in learned["accuracy"])
    assert learned["minimiser_agreement"].tolist() == [0.5, 0.5]
    assert table("feature_importance")["family"][0] in ("LSI", "distances 5 to 8")
    assert table("dwell_times")["counted_ld_fs"].dropna().between(25, 400).all()
    assert (table("bimodality").query("quantity == 'thermal LSI'")["valley_p_value"] > 0.01).all()


def test_one_supplied_trajectory_with_one_class_gets_no_invented_numbers(tmp_path, mock_water):
    water = mock_water(0, cut=9)
    water["inherent"]["lsi"][:] = np.random.default_rng(0).gamma(3, 0.005, (120, 32))

    water["thermal"]["other_atoms"] = ("frame", np.full(120, 2))
    water["thermal"]["surface_share"] = ("frame", np.linspace(0.2, 0.3, 120))

    page, table = report(tmp_path, {"298": water}, [SVMS], supplied=True)

    assert "not all bulk" in page
    assert "at a surface (25% at 298 K)" in page
    assert "no second free-energy minimum" in page
    assert "One temperature shows no trend" in page
    assert "were supplied" in page
    assert table("accuracy")["accuracy"].isna().all()
    assert table("table4_populations")[["delta_mev", "n_fe", "refitted_threshold_angstrom2"]].isna().all(axis=None)
    assert "Boosted trees: not available" in page
    assert table("dwell_times")["hidden_ld_fs"].isna().all()
    assert table("table5_waiting_times")["hd_to_ld_fs"].isna().all()


def test_a_run_in_which_every_quench_failed_is_still_reported(tmp_path, mock_water):
    water = mock_water(0, frames=12, spacing=1000)
    water["inherent"]["converged"] = ("frame", np.zeros(12, bool))
    page, _ = report(tmp_path, {"300": water}, [])
    assert "12 of 12 quenches did not converge" in page
    assert "raise no warning" not in page


def test_text_stays_text_in_a_csv(tmp_path):
    Chapter("", tmp_path).csv("names", pd.DataFrame({"name": ["=1+1", 'a,"b"'], "value": [-1.5, 2]}))
    assert pd.read_csv(tmp_path / "tables/names.csv").to_numpy().tolist() == [["'=1+1", -1.5], ['a,"b"', 2]]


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
