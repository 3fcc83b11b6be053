"""The section on the learned order parameters, and on their transfer to other runs."""

import pandas as pd

from waterorder.classify.grid import POOLED
from waterorder.pipeline.page import panels
from waterorder.pipeline.wording import shown
from waterorder.studies.local_order.analysis import published
from waterorder.studies.local_order.analysis.scores import ONE_FRAME
from waterorder.studies.local_order.analysis.study import title
from waterorder.studies.local_order.chapter.accuracies import against_temperature
from waterorder.studies.local_order.chapter.view import GUIDE, View, interval, legend, length

_MODELS = {"trees": "Boosted trees", "graph": "Graph network", "shipped": "Shipped graph network"}
_SETTLED_PS = 10.0


def write(view: View) -> None:
    chapter, table = view.chapter, view["order_parameters"]
    for row in table[
        (table["scope"] == POOLED) & (table["input"] == ONE_FRAME) & table["accuracy"].isna()
    ].itertuples():
        chapter.limit(f"{_MODELS[row.model]}: no result, because {row.note}.")
    if view.task.shipped_withheld:
        chapter.limit(
            "The shipped network is not scored on this run, which retraces the one that it learned from. Another seed "
            "gives an independent run."
        )
    table = table.dropna(subset="accuracy")
    if "shipped" in set(table["model"]) and view.task.threshold != published.THRESHOLD:
        chapter.limit(f"The shipped network predicts labels at {published.THRESHOLD} Å², not at this threshold.")
    if len(short := table[table["low"].isna()]):
        chapter.limit(f"Intervals for every learned order parameter need runs of {length(short['needed_ps'])}.")
    chapter.heading("Learned order parameters")
    each = table[(table["scope"] != POOLED) & (table["input"] == ONE_FRAME)]
    if len(table):
        _tables(view, table[table["scope"] == POOLED], each)
    _figures(view, each)
    _transfer(view, view["transfer"].dropna(subset="accuracy"))


def _tables(view: View, pooled: pd.DataFrame, each: pd.DataFrame) -> None:
    view.chapter.text(
        "These models give the probability p_ld that a molecule of a thermal frame quenches to LD. They learn from all "
        "states together, are not told the state, and are tested on a later stretch of time. Boosted trees see every "
        "descriptor. A graph network sees only where the molecules are and how they are turned. The shipped one is "
        "that of the classify command, and is not retrained here."
    )
    view.chapter.terms(
        {
            "ROC area": "The chance that an LD sample gets a higher score than an HD one.",
            "Brier score": "The mean squared error of the probability.",
            "Calibration error": "The mean gap between the probability and the share of such samples that are LD.",
            "History": "A molecule's earlier and later frames, joined by a hidden Markov model.",
        }
    )
    display = {
        "Model": pooled["model"].map(_MODELS),
        "Sees": pooled["input"],
        "Validation accuracy": shown(pooled, "validation_accuracy", 3),
        "Test accuracy": interval(pooled),
        "ROC area": shown(pooled, "roc_area", 3),
        "Brier score": shown(pooled, "brier_score", 3),
        "Calibration error": shown(pooled, "calibration_error", 3),
    }
    view.chapter.table(
        pd.DataFrame(display),
        "All states pooled. Accuracy and ROC area are for equally many samples of each class in each state, and "
        "brackets hold 95% intervals. The other two are for all test samples.",
    )
    columns = {"Model": each["model"].map(_MODELS)} | _scores(each)
    view.table(each.assign(state=each["scope"]), columns, "The same models in each state", folded=True)


def _scores(table: pd.DataFrame) -> dict[str, object]:
    """The columns that show how a model does on one run."""
    return {
        "Accuracy": interval(table),
        "ROC area": shown(table, "roc_area", 3),
        "Mean p_ld": shown(table, "mean_p_ld", 3),
        "Quenched LD share": shown(table, "n_lsi", 3),
        "Difference": shown(table, "excess_share", 3),
    }


def _figures(view: View, each: pd.DataFrame) -> None:
    figure, ((by_temperature, roc, calibration),) = panels(1, 3)
    for name, rows in each.groupby("model", sort=False):
        colour, label = f"C{list(_MODELS).index(name)}", _MODELS[name]
        against_temperature(by_temperature, rows, label, marker="o", color=colour)
        roc.plot("hd_called_ld", "ld_called_ld", data=view["roc"].query("model == @name"), color=colour, label=label)
        bins = view["calibration"].query("model == @name")
        calibration.plot(bins["predicted"], bins["observed"], "o-", color=colour, markersize=4, label=label)
    by_temperature.set(ylabel="Accuracy", ylim=(0.5, 1))
    roc.set(xlabel="Share of HD called LD", ylabel="Share of LD called LD")
    calibration.set(xlabel="Predicted probability of LD", ylabel="Share that quenches to LD")
    for axis in (roc, calibration):
        axis.axline((0, 0), slope=1, **GUIDE)
    view.chapter.figure(
        "order_parameters",
        legend(figure),
        "The models on single test frames: accuracy in each state with 95% intervals, the ROC curve, and calibration. "
        "A probability can be believed where its curve follows the diagonal.",
    )
    figure, axes = panels()
    losses = view["feature_importance"][::-1]
    axes[0, 0].barh(list(losses["family"]), list(losses["roc_area_lost"]), label="Boosted trees")
    axes[0, 0].set_xlabel("ROC area lost")
    view.chapter.figure(
        "feature_importance",
        figure,
        "What the trees rely on: the fall in ROC area, on validation samples, when one family of descriptors is "
        "shuffled. A family whose information others also hold scores low.",
    )


def _transfer(view: View, table: pd.DataFrame) -> None:
    display = {
        "Model": table["model"].map(_MODELS),
        "Run": [
            f"{title(row.potential)}, {row.molecules} molecules, {row.temperature_k:g} K" for row in table.itertuples()
        ],
        "Accuracy in the study": shown(table, "study_accuracy", 3),
    }
    view.chapter.table(
        pd.DataFrame(display | _scores(table)),
        "Transfer to new runs, each quenched with its own potential and scored without retraining.",
    )
    if len(table) and view.task.transfer_equilibration_ps < _SETTLED_PS:
        view.chapter.limit(
            f"The transfer runs had only {view.task.transfer_equilibration_ps:g} ps to equilibrate. They test the "
            "network, but their LD shares are not those of equilibrium."
        )
