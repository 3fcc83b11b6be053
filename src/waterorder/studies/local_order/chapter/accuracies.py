"""The section on the classifiers: the paper's Tables 2 and 3 and Figures 6 and 9."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from waterorder.classify.grid import BASELINES, POOLED, SPLITS, Trial
from waterorder.pipeline.page import panels
from waterorder.pipeline.wording import shown, span
from waterorder.studies.local_order.analysis import published
from waterorder.studies.local_order.chapter.view import View, interval, legend, length

_MODELS = {"svm": "SVM", "network": "Network", "thermal_lsi": "Thermal LSI alone", "temperature": "State alone"}
_SPLIT_TITLES = {"honest": "Honest split", "paper": "Random split (leaks)"}


def write(view: View) -> None:
    chapter, table = view.chapter, view["accuracy"]
    _limits(view, table)
    if table["accuracy"].isna().all():
        for name in ("fig06_accuracy_by_temperature", "fig09_time_averaging"):
            chapter.figure(name, None, "")  # removes that of an earlier config
        return
    chapter.heading("Can a classifier tell the class without the quench?")
    chapter.text(
        "A support vector machine (SVM) and a neural network learn each molecule's class from its descriptors."
    )
    chapter.terms(
        {
            "Accuracy": "The share of right answers on test samples with equally many of each class, so that guessing "
            "scores 0.5. Brackets hold 95% intervals.",
            "Honest split": "Training, validation and test are separate stretches of time, at least "
            f"{view.task.splitting['gap_fs']:g} fs apart, with the classes balanced within each state. Quote this one.",
            "Random split": "Samples are dealt out at random, and only the whole pool is balanced. It leaks: a test "
            "molecule has near twins in training, and the state hints at the class." + view.paper("The paper uses it."),
            "Feature sets": "B is the Voronoi cell, the tetrahedral order and the LSI. C adds counts of hydrogen bonds "
            "and of their loops. D is the 6 nearest O–O distances, E is 17 distances and 11 angles, and A is all of "
            "them. The LSI is never a feature of inherent structures, since there it is the answer.",
        }
    )
    for name, number, caption in (
        (
            "table3_thermal_accuracy",
            3,
            "Predicting the class from the thermal frame, with all states pooled. The two baselines are the best "
            "threshold on the thermal LSI, and the commoner class in each state.",
        ),
        (
            "table2_inherent_accuracy",
            2,
            "Classifying inherent structures, with all states pooled. The class is a function of the distances here, "
            "so this tests the method and not the water.",
        ),
    ):
        brief = _side_by_side(view, view[name]).drop(columns=["Input", "Scope", "Window (fs)", "Label", "Note"])
        chapter.table(brief, caption + view.paper(f"This is the paper's Table {number}."))
    _figures(view, table[table["scope"] != POOLED])
    chapter.table(_side_by_side(view, table), f"All {len(table) // 2} classifiers", folded=True)


def against_temperature(axis: Axes, rows: pd.DataFrame, label: str, shift: float = 0.0, **style: Any) -> None:
    """Accuracies of single states, joined where no two share a temperature."""
    bars, joined = (rows["accuracy"] - rows["low"], rows["high"] - rows["accuracy"]), rows["temperature_k"].is_unique
    style |= {"linestyle": "-" if joined else "", "linewidth": 1, "markersize": 4, "label": label}
    axis.errorbar(rows["temperature_k"] + shift, rows["accuracy"], bars, **style)
    axis.set_xlabel("Temperature (K)")


def _side_by_side(view: View, table: pd.DataFrame) -> pd.DataFrame:
    """One row per classifier, with its two splits in neighbouring columns."""
    honest, paper = (table[table["split"] == split].reset_index(drop=True) for split in SPLITS)
    return pd.DataFrame(
        {
            "Model": honest["model"].map(_MODELS),
            "Set": honest["features"].replace("none", ""),
            "Input": honest["input"],
            "Scope": honest["scope"].replace(view.titles),
            "Window (fs)": [f"{window:g}" if window else "" for window in honest["window_fs"]],
            "Label": honest["label"],
            _SPLIT_TITLES["honest"]: interval(honest),
            _SPLIT_TITLES["paper"]: interval(paper),
            "Paper": shown(honest, "published", 2),
            "Training samples (honest)": [f"{count:,}" for count in honest["training_samples"]],
            "Note": honest["note"].where(honest["note"] != "", paper["note"]),
        }
    )


def _figures(view: View, each: pd.DataFrame) -> None:
    def classifier(row: pd.Series) -> str:
        return _MODELS[row["model"]] + ("" if row["model"] in BASELINES else f", {row['input']} {row['features']}")

    view.chapter.figure(
        "fig06_accuracy_by_temperature",
        _splits(each[each["window_fs"] == 0], classifier),
        "Accuracy from single frames, trained and tested in each state on its own, with 95% intervals."
        + view.paper("This is the paper's Figure 6, in which it falls by more than 11% from 240 to 370 K."),
    )
    kinds = pd.Series(list(each[list(Trial._fields[:3])].itertuples(index=False)), each.index)
    windowed = set(kinds[each["window_fs"] > 0])

    def averaging(row: pd.Series) -> str:
        averaged = "features and label" if row["label"] == "averaged" else "features"
        name = f"{row['window_fs']:g} fs: {averaged}" if row["window_fs"] else "Single frames"
        return f"{classifier(row)}. {name}" if len(windowed) > 1 else name

    compared = each[kinds.isin(windowed)]
    which = f" ({classifier(compared.iloc[0])})" if len(windowed) == 1 else ""
    view.chapter.figure(
        "fig09_time_averaging",
        _splits(compared, averaging),
        f"The effect of averaging over time{which}. Features averaged over a centred window are added to those of the "
        "single frame. In some curves the label also comes from the averaged inherent LSI, which makes it a different "
        "and smoother question."
        + view.paper(
            "This is the paper's Figure 9, which gains about 5% from averaged features when cold and little when hot, "
            "and 7 to 10% with averaged labels too."
        ),
    )


def _splits(table: pd.DataFrame, name: Callable[[pd.Series], str]) -> Figure | None:
    if table["accuracy"].isna().all() or table["temperature_k"].nunique() < 2:
        return None
    figure, axes = panels(1, len(SPLITS), sharex=True, sharey=True)
    step = 0.008 * np.ptp(table["temperature_k"])  # curves are moved apart a little, so that their bars can be read
    for split, axis in zip(SPLITS, axes[0], strict=True):
        rows = table[table["split"] == split]
        curves = rows.groupby(rows.apply(name, axis=1), sort=False)
        for place, (label, curve) in enumerate(curves):
            against_temperature(axis, curve, label, step * (place - (len(curves) - 1) / 2), marker="osD^v<>"[place % 7])
        axis.set_title(_SPLIT_TITLES[split])
    axes[0, 0].set_ylabel("Accuracy")
    return legend(figure)


def _limits(view: View, table: pd.DataFrame) -> None:
    chapter, scored = view.chapter, table.dropna(subset="accuracy")
    if missing := len(table) - len(scored):
        chapter.limit(f"{missing} of {len(table)} accuracies are missing, because one class has too few samples.")
    honest = scored[scored["split"] == "honest"]
    if len(short := honest[honest["low"].isna()]):
        chapter.limit(
            f"{len(short)} of {len(honest)} honest accuracies have no interval, because their test frames span too few "
            f"correlation times. That takes runs of {length(short['needed_ps'])}."
        )
    if len(honest) > len(short):
        chapter.limit("The interval of an accuracy covers the choice of test frames, but not retraining.")
    if scored["published"].notna().any():
        temperatures = view["runs"]["temperature_k"]
        if (len(temperatures), temperatures.min(), temperatures.max()) != (
            published.TEMPERATURE_COUNT,
            *published.TEMPERATURES,
        ):
            chapter.limit("Pooled accuracies depend on the temperatures, and the paper's are seven from 240 to 370 K.")
        machines = honest.loc[honest["model"] == "svm", "training_samples"]
        if machines.max() < published.SVM_TRAINING_SAMPLES:
            chapter.limit(
                f"The SVMs learn from {span(machines, ',')} samples, against the paper's "
                f"{published.SVM_TRAINING_SAMPLES:,}, so they may fall short of what more data would give."
            )
