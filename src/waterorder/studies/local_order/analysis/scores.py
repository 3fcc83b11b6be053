"""How well the classifiers and the learned order parameters tell a molecule's class, here and in other runs."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from waterorder.classify.assessment import COLUMNS, Assessment
from waterorder.classify.grid import MODELS, POOLED
from waterorder.classify.predictions import unpack
from waterorder.classify.probability import Reliability
from waterorder.classify.samples import Splitting
from waterorder.core.rows import stacked, tabulated
from waterorder.studies.local_order.analysis import published
from waterorder.studies.local_order.analysis.requenching import minimiser_agreement
from waterorder.studies.local_order.analysis.study import Study

ONE_FRAME, HISTORY, OXYGENS = "one frame", "one frame and its history", "oxygens of one frame"
_RUN = ["potential", "molecules", "temperature_k"]
_TRANSFER = ["model", *_RUN, *COLUMNS[2:], "study_accuracy", "minimiser_agreement"]


def tables(study: Study) -> dict[str, xr.Dataset]:
    grid = _grid(study)
    single = grid[(grid["scope"] == POOLED) & (grid["window_fs"] == 0)]
    judged = {name: _assess(study, unpack(found)) for name, found in study.predictions.items() if not found.note}
    learned = _in_scope(study, pd.DataFrame(_learned(study, judged), columns=["model", "input", *COLUMNS]))
    scored = {name: judged[name] for name in learned.dropna(subset="accuracy")["model"]}
    calibration = ({"model": name} | each.reliability()._asdict() for name, each in scored.items())
    trees = study.predictions.get("trees", xr.Dataset())
    losses = trees["importance"].to_series().sort_values(ascending=False).items() if "importance" in trees else []
    return {
        "accuracy": tabulated(grid),
        "table2_inherent_accuracy": tabulated(single[single["input"] == "inherent"]),
        "table3_thermal_accuracy": tabulated(single[single["input"] == "thermal"]),
        "order_parameters": tabulated(learned),
        "calibration": stacked(calibration, ["model", *Reliability._fields]),
        "roc": stacked(
            ({"model": name} | each.roc() for name, each in scored.items()), ["model", "hd_called_ld", "ld_called_ld"]
        ),
        "feature_importance": tabulated(losses, ["family", "roc_area_lost"]),
        "transfer": tabulated(_transfer(study, learned), _TRANSFER),
    }


def _assess(study: Study, runs: Mapping[str, Mapping[str, np.ndarray]], whole: bool = False) -> Assessment:
    return Assessment(runs, Splitting(**study.task.splitting), study.task.threshold, study.task.seed, whole)


def _in_scope(study: Study, table: pd.DataFrame) -> pd.DataFrame:
    """With what belongs to each row's scope: its temperature, the minimisers' agreement, and the length needed."""
    scopes = {POOLED: study.runs} | {run.state.name: [run] for run in study.runs}
    longest = table["scope"].map({name: max(run.length_ps for run in runs) for name, runs in scopes.items()})
    return table.drop(columns="length_needed").assign(
        temperature_k=table["scope"].map({run.state.name: run.temperature for run in study.runs}),
        minimiser_agreement=table["scope"].map({name: minimiser_agreement(runs) for name, runs in scopes.items()}),
        needed_ps=table["length_needed"].astype(float) * longest.astype(float),
    )


def _grid(study: Study) -> pd.DataFrame:
    """The accuracies in reading order, with the published ones where all runs are of the paper's water."""
    table = _in_scope(study, study.accuracies)
    printed = published.ACCURACY if all(run.comparable for run in study.runs) else {}
    table["published"] = [
        printed.get((row.input, row.model, row.features), np.nan)
        if (row.scope, row.window_fs) == (POOLED, 0)
        else np.nan
        for row in table.itertuples()
    ]
    scopes = [POOLED, *(run.state.name for run in study.runs)]
    ranks = {"scope": scopes.index, "label": "averaged".__eq__, "model": MODELS.index}
    order = ["scope", "input", "window_fs", "label", "model", "features", "split"]
    return table.sort_values(order, key=lambda column: column.map(ranks.get(column.name, lambda same: same)))


def _learned(study: Study, judged: Mapping[str, Assessment]) -> Iterator[dict[str, Any]]:
    for name, assessment in judged.items():
        inputs = {ONE_FRAME: assessment.column("balanced"), HISTORY: assessment.with_history()}
        if assessment.has("balanced_without_hydrogens"):
            inputs[OXYGENS] = assessment.column("balanced_without_hydrogens")
        for seen, scores in inputs.items():
            for row in assessment.rows(scores, calibrated=seen == ONE_FRAME) if scores else []:
                yield {"model": name, "input": seen} | row
    for name in sorted(study.predictions.keys() - judged.keys()):
        yield {"model": name, "input": ONE_FRAME, "scope": POOLED, "note": study.predictions[name].note}


def _transfer(study: Study, learned: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Each run stands beside the study's first state at its temperature."""
    home = learned[learned["input"] == ONE_FRAME].groupby(["model", "temperature_k"]).first()
    for model, dataset in study.transfer.items():
        for name, run in ({} if dataset.note else unpack(dataset)).items():
            assessment = _assess(study, {name: run}, whole=True)
            *_, row = assessment.rows(assessment.column("balanced"), calibrated=True)
            row |= {"model": model} | dict(zip(_RUN, study.task.transfer_runs[name], strict=True))
            there = home.reindex([(model, row["temperature_k"])]).iloc[0]
            yield row | {"study_accuracy": there["accuracy"], "minimiser_agreement": there["minimiser_agreement"]}
