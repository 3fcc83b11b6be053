"""The section on the learned order parameters that go beyond the paper: boosted trees and graph networks."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.metrics import roc_curve

from waterorder.classify.assessment import COLUMNS, Assessment
from waterorder.classify.grid import POOLED
from waterorder.classify.predictions import unpack
from waterorder.classify.probability import Reliability
from waterorder.classify.samples import values_at
from waterorder.pipeline.page import Chapter, panels, placeholder
from waterorder.studies.local_order.chapter import published
from waterorder.studies.local_order.chapter.study import Study, interval, listing, number, shown

MODELS = {"trees": "Boosted trees", "graph": "Graph network", "shipped": "Shipped graph network"}
_ONE_FRAME, _HISTORY, _OXYGENS = "one frame", "one frame and its history", "oxygens of one frame"
_NONE = "no learned order parameter has a result"


def write(chapter: Chapter, study: Study) -> pd.DataFrame:
    """Returns the table of results."""
    chapter.heading("Better order parameters")
    chapter.text(
        "Two newer kinds of model learn the class from thermal frames, pooled over the temperatures, on the honest "
        "split. Boosted trees see every descriptor. The graph network sees only where the molecules are and how they "
        "are turned, and learns to move them towards their inherent structure. Neither is told the temperature. All "
        "choices are made on the validation stretch. The shipped network, that of `waterorder classify`, is not "
        "retrained here."
    )
    judged = {}
    for name, dataset in study.predictions.items():
        if dataset.attrs["note"]:
            study.limits.append(f"{MODELS[name]}: not available, because {dataset.attrs['note']}.")
        else:
            judged[name] = Assessment(unpack(dataset), study.splitting, study.threshold, study.seed)
    if study.shipped_withheld:
        study.limits.append(
            "The shipped network is not scored on this run, which retraces the one that it learned from. Another seed "
            "gives an independent run."
        )
    if "shipped" in judged and study.threshold != published.THRESHOLD:
        study.limits.append(f"The shipped network predicts labels at {published.THRESHOLD} Å², not at this threshold.")
    table = pd.DataFrame(_rows(judged), columns=["model", "input", *COLUMNS])
    table.insert(3, "temperature_k", pd.to_numeric(table["scope"], errors="coerce"))
    table["minimiser_agreement"] = table["temperature_k"].map(study.minimiser_agreement)
    chapter.csv("order_parameters", table)

    scored = table.dropna(subset="accuracy")
    pooled = scored[scored["scope"] == POOLED]
    judged = {name: assessment for name, assessment in judged.items() if name in set(pooled["model"])}
    if len(pooled):
        _tables(chapter, scored)
        _remarks(study, scored)
    else:
        chapter.text(f"Not available: {_NONE}.")
    _figure(chapter, study, judged, scored)
    _importance(chapter, study)
    return table


def _rows(judged: Mapping[str, Assessment]) -> list[dict[str, object]]:
    rows = []
    for name, assessment in judged.items():
        inputs = {_ONE_FRAME: assessment.column("balanced"), _HISTORY: assessment.with_history()}
        if assessment.has("balanced_without_hydrogens"):
            inputs[_OXYGENS] = assessment.column("balanced_without_hydrogens")
        for seen, scores in inputs.items():
            found = [] if scores is None else assessment.rows(scores, calibrated=seen == _ONE_FRAME)
            rows += [{"model": name, "input": seen} | row for row in found]
    return rows


def _tables(chapter: Chapter, table: pd.DataFrame) -> None:
    pooled = table[table["scope"] == POOLED]
    display = {
        "Model": pooled["model"].map(MODELS),
        "Sees": pooled["input"],
        "Validation": shown(pooled, "validation_accuracy", 3),
        "Test accuracy": pooled.apply(interval, axis=1),
        "Minimiser agreement": shown(pooled, "minimiser_agreement", 2),
        "ROC area": shown(pooled, "roc_area", 3),
        "Brier score": shown(pooled, "brier_score", 3),
        "Calibration error": shown(pooled, "calibration_error", 3),
    }
    chapter.table(
        pd.DataFrame(display),
        "All temperatures pooled. Accuracy and ROC area are for samples balanced within each temperature. The Brier "
        "score (the mean squared error of the probability) and the calibration error (the mean gap in the right panel "
        "below) are for all test samples, in their natural proportions. The history joins a molecule's earlier and "
        "later frames through a hidden Markov model.",
    )
    each = table[(table["scope"] != POOLED) & (table["input"] == _ONE_FRAME)]
    if len(each):
        display = {"Model": each["model"].map(MODELS), "T": each["temperature_k"].map("{:g} K".format)}
        chapter.table(
            pd.DataFrame(display | scores_and_shares(each)), "The same models at each temperature", folded=True
        )


def scores_and_shares(table: pd.DataFrame) -> dict[str, object]:
    """The columns that show how a model does on one run."""
    return {
        "Accuracy": table.apply(interval, axis=1),
        "Minimiser agreement": shown(table, "minimiser_agreement", 2),
        "ROC area": shown(table, "roc_area", 3),
        "Mean p_ld": shown(table, "mean_p_ld", 3),
        "Quenched LD share": shown(table, "n_lsi", 3),
        "Difference": shown(table, "excess_share", 3),
    }


def _remarks(study: Study, table: pd.DataFrame) -> None:
    pooled = table[table["scope"] == POOLED]
    single = pooled[pooled["input"] == _ONE_FRAME].dropna(subset="validation_accuracy")
    if not len(single):
        return
    best = single.loc[single["validation_accuracy"].idxmax()]
    text = (
        f"The best order parameter on validation data is the {MODELS[best['model']].lower()}. From one thermal frame "
        f"it scores {interval(best)} on the honest test, with a ROC area of {best['roc_area']:.3f}"
    )
    for row in pooled[(pooled["model"] == best["model"]) & (pooled["input"] == _HISTORY)].itertuples():
        text += f", and {row.accuracy:.3f} with each molecule's history"
    others = [f"{MODELS[r.model].lower()} {r.accuracy:.3f}" for r in single.itertuples() if r.model != best["model"]]
    study.findings.append(f"{text}." + (f" The others: {listing(others)}." if others else ""))


def _figure(chapter: Chapter, study: Study, judged: Mapping[str, Assessment], table: pd.DataFrame) -> None:
    figure, axes = panels(1, 3)
    by_temperature, roc, calibration = axes[0]
    tables = [pd.DataFrame(columns=["model", *Reliability._fields])]
    for name, assessment in judged.items():
        style = {"color": f"C{list(MODELS).index(name)}", "linewidth": 1.2, "markersize": 4}
        rows = table[(table["model"] == name) & (table["input"] == _ONE_FRAME) & (table["scope"] != POOLED)]
        bars = rows["accuracy"] - rows["low"], rows["high"] - rows["accuracy"]
        by_temperature.errorbar(rows["temperature_k"], rows["accuracy"], bars, fmt="o-", **style)
        test = assessment.parts["test"]
        false, true, _ = roc_curve(test["label"], values_at(test, assessment.column("balanced")))
        roc.plot(false, true, label=MODELS[name], **style)
        curve = assessment.reliability()
        calibration.plot(curve.predicted, curve.observed, "o-", **style)
        tables.append(pd.DataFrame({"model": name} | curve._asdict()))
    chapter.csv("calibration", pd.concat(tables[1:] or tables))
    temperatures = [run.temperature for run in study.runs]
    if np.isfinite(yardstick := [study.minimiser_agreement(kelvin) for kelvin in temperatures]).any():
        by_temperature.plot(temperatures, yardstick, "x:", color="0.3", label="Minimiser agreement")
    by_temperature.set(xlabel="Temperature (K)", ylabel="Balanced accuracy", ylim=(0.5, 1))
    roc.set(xlabel="Share of HD called LD", ylabel="Share of LD called LD")
    calibration.set(xlabel="Predicted probability of LD", ylabel="Share that quenches to LD")
    for axis in (roc, calibration):
        axis.plot([0, 1], [0, 1], color="0.7", linewidth=0.8, zorder=0)
    if judged:
        figure.legend(loc="outside upper center", ncols=4, frameon=False)
    chapter.figure(
        "order_parameters",
        figure if judged else placeholder(_NONE),
        "The pooled models on single test frames: accuracy at each temperature with 95% intervals, the ROC curve, and "
        "calibration. A probability can be believed where its curve follows the diagonal.",
    )


def _importance(chapter: Chapter, study: Study) -> None:
    trees = study.predictions.get("trees", xr.Dataset())
    losses = trees["importance"].to_series().sort_values() if "importance" in trees else pd.Series(dtype=float)
    chapter.csv("feature_importance", pd.DataFrame({"family": losses.index, "roc_area_lost": losses.to_numpy()})[::-1])
    figure, axes = panels()
    axes[0, 0].barh(losses.index, losses, color="C0")
    axes[0, 0].set_xlabel("ROC area lost")
    chapter.figure(
        "feature_importance",
        figure if len(losses) else placeholder("no boosted trees were fitted"),
        "What the trees rely on: the fall in ROC area, on validation samples, when one family of descriptors is "
        "shuffled. A family whose information others also hold scores low.",
    )
    if len(losses):
        first = (f"{family} ({number(loss, 3)})" for family, loss in losses[::-1][:3].items())
        study.findings.append(f"By the ROC area lost without them, the trees rely most on {listing(first)}.")
