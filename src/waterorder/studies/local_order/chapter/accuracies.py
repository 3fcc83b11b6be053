"""The section on the classifiers: the paper's Tables 2 and 3 and Figures 6 and 9."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from waterorder.classify.grid import BASELINES, POOLED, SPLITS, Trial
from waterorder.pipeline.page import Chapter, panels, placeholder
from waterorder.studies.local_order.chapter import published
from waterorder.studies.local_order.chapter.study import Study, interval, number, span

_MODELS = {"svm": "SVM", "network": "Network", "thermal_lsi": "Thermal LSI alone", "temperature": "Temperature alone"}
_SPLIT_TITLES = {"honest": "Honest split", "paper": "Paper's split (leaks)"}
_ENOUGH_BLOCKS = 8


def write(chapter: Chapter, study: Study) -> None:
    chapter.heading("Can a classifier tell the two apart?")
    chapter.text(
        "A support vector machine (SVM) and a neural network learn each molecule's class from its descriptors. "
        "Accuracy is the share of right answers on test samples with equally many of each class, so guessing scores "
        "0.5. Brackets hold 95% intervals from blocks of time. The minimiser agreement beside them is the accuracy "
        "with which a second quench, by another method, reproduces the label of a single frame. Every "
        "classifier is scored in two ways:"
    )
    chapter.bullets(
        [
            "The honest split trains, validates and tests on separate stretches of time, at least "
            f"{study.splitting.gap_fs:g} fs apart, with the classes balanced within each temperature. Quote this one.",
            "The paper's split deals samples out at random and balances only the whole pool. It leaks: with close "
            "frames a test molecule has near twins in training, and the temperature itself hints at the class. It is "
            "here for comparison with the published values.",
        ]
    )
    chapter.text(
        "The feature sets are: B, the Voronoi cell, the tetrahedral order and the LSI; C, B with counts of hydrogen "
        "bonds and of their loops; D, the 6 nearest O–O distances; E, 17 distances and 11 angles; A, all of them. The "
        "LSI is never a feature of inherent structures, since there it is the answer."
    )
    table = _with_comparisons(study)
    chapter.csv("accuracy", table)
    single = table[(table["scope"] == POOLED) & (table["window_fs"] == 0)]
    for name, structure, caption in (
        (
            "table2_inherent_accuracy",
            "inherent",
            "Table 2. Classifying inherent structures, all temperatures pooled. The class is a function of the "
            "distances here, so this tests the method and not the water, and the minimiser sets no limit.",
        ),
        (
            "table3_thermal_accuracy",
            "thermal",
            "Table 3. Predicting the inherent structure's class from the thermal frame, all temperatures pooled. The "
            "two baselines are the best threshold on the thermal LSI, and the commoner class at each temperature.",
        ),
    ):
        rows = single[single["input"] == structure]
        chapter.csv(name, rows)
        if len(rows):
            chapter.table(_side_by_side(rows).drop(columns=["Input", "Scope", "Window (fs)", "Label"]), caption)
        else:
            chapter.text(f"{caption.partition('.')[0]} is not available: the config lists no such pooled cell.")
    _figures(chapter, table)
    chapter.table(_side_by_side(table, details=True), f"All {len(table) // 2} cells of the grid", folded=True)
    _remarks(study, table)


def _with_comparisons(study: Study) -> pd.DataFrame:
    """The accuracies in reading order, each with its published value and the minimisers' agreement on its label."""
    table = study.accuracies.copy()
    table["temperature_k"] = pd.to_numeric(table["scope"], errors="coerce")
    table["published"] = [
        published.ACCURACY.get((row.input, row.model, row.features), np.nan)
        if (row.scope, row.window_fs) == (POOLED, 0)
        else np.nan
        for row in table.itertuples()
    ]
    table["minimiser_agreement"] = table["temperature_k"].map(study.minimiser_agreement)
    table["rank"], table["averaged"] = table["model"].map(list(_MODELS).index), table["label"] == "averaged"
    order = ["temperature_k", "input", "window_fs", "averaged", "rank", "features", "split"]
    return table.sort_values(order, na_position="first").drop(columns=["rank", "averaged"])


def _side_by_side(table: pd.DataFrame, details: bool = False) -> pd.DataFrame:
    """One row per cell, with its two splits in neighbouring columns."""
    rows = []
    for _, pair in table.groupby(list(Trial._fields), sort=False):
        honest, paper = (pair[pair["split"] == split].iloc[0] for split in SPLITS)
        row = {
            "Model": _MODELS[honest["model"]],
            "Set": None if honest["model"] in BASELINES else honest["features"],
            "Input": honest["input"],
            "Scope": POOLED if honest["scope"] == POOLED else f"{honest['scope']} K",
            "Window (fs)": f"{honest['window_fs']:g}" if honest["window_fs"] else None,
            "Label": honest["label"],
            _SPLIT_TITLES["honest"]: interval(honest),
            _SPLIT_TITLES["paper"]: interval(paper),
            "Published": number(honest["published"], 2),
            "Minimiser agreement": number(honest["minimiser_agreement"], 2),
            "Training samples (honest)": f"{honest['training_samples']:,}",
        }
        if details:
            row["Note"] = "; ".join(f"{one['split']}: {one['note']}" for one in (honest, paper) if one["note"])
        rows.append(row)
    return pd.DataFrame(rows)


def _figures(chapter: Chapter, table: pd.DataFrame) -> None:
    each = table[table["scope"] != POOLED]
    single = each[each["window_fs"] == 0]

    def classifier(row: pd.Series) -> str:
        return _MODELS[row["model"]] + ("" if row["model"] in BASELINES else f", {row['input']} {row['features']}")

    chapter.figure(
        "fig06_accuracy_by_temperature",
        _against_temperature(single, classifier),
        "Figure 6. Accuracy from single frames, trained and tested at each temperature on its own, with 95% intervals. "
        "The paper's accuracy on thermal set A falls by more than 11% from 240 to 370 K.",
    )

    kinds = each[["model", "features", "input"]].apply(tuple, axis=1)
    windowed = set(kinds[each["window_fs"] > 0])

    def averaging(row: pd.Series) -> str:
        averaged = "features and label" if row["label"] == "averaged" else "features"
        name = f"{row['window_fs']:g} fs: {averaged}" if row["window_fs"] else "Single frames"
        return f"{classifier(row)}. {name}" if len(windowed) > 1 else name

    compared = each[kinds.isin(windowed)]
    which = f" ({classifier(compared.iloc[0])})" if len(windowed) == 1 else ""
    chapter.figure(
        "fig09_time_averaging",
        _against_temperature(compared, averaging),
        f"Figure 9. The effect of time averaging{which}. Features averaged over a centred window are added to those of "
        "the single frame; in some curves the label also comes from the averaged inherent LSI, which makes it a "
        "different and smoother question. The paper gains about 5% from averaged features when cold and little when "
        "hot, and 7 to 10% with averaged labels too.",
    )


def _against_temperature(table: pd.DataFrame, name: Callable[[pd.Series], str]) -> Figure:
    if table["accuracy"].isna().all():
        return placeholder("no per-temperature cell of this kind has a result")
    figure, axes = panels(1, len(SPLITS), sharex=True, sharey=True)
    temperatures = table["temperature_k"].unique()
    step = 0.008 * (np.ptp(temperatures) or 20)  # curves are moved apart a little, so that their bars can be read
    for split, axis in zip(SPLITS, axes[0], strict=True):
        rows = table[table["split"] == split]
        curves = rows.groupby(rows.apply(name, axis=1), sort=False)
        for place, (label, curve) in enumerate(curves):
            x, y = curve["temperature_k"] + step * (place - (len(curves) - 1) / 2), curve["accuracy"]
            bars, style = (y - curve["low"], curve["high"] - y), "osD^v<>"[place % 7] + "-"
            axis.errorbar(x, y, bars, fmt=style, markersize=4, linewidth=1, label=label)
        yardstick = rows.drop_duplicates("temperature_k")
        if yardstick["minimiser_agreement"].notna().any():
            x, y = yardstick["temperature_k"], yardstick["minimiser_agreement"]
            axis.plot(x, y, "x:", color="0.3", label="Minimiser agreement")
        axis.axhline(0.5, color="0.7", linewidth=0.8)
        axis.set(title=_SPLIT_TITLES[split], xlabel="Temperature (K)", xticks=temperatures)
        axis.tick_params(axis="x", labelsize="small")
    axes[0, 0].set_ylabel("Accuracy")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside right center", frameon=False, fontsize="small")
    return figure


def _remarks(study: Study, table: pd.DataFrame) -> None:
    scored = table[table["accuracy"].notna()]
    honest = scored[scored["split"] == "honest"]
    single = honest[(honest["scope"] == POOLED) & (honest["window_fs"] == 0)]
    for structure, source in (("thermal", "one thermal frame"), ("inherent", "the inherent structure")):
        learned = single[(single["input"] == structure) & ~single["model"].isin(BASELINES)]
        if len(learned):
            text = (
                f"From {source}, pooled, the classifiers score {span(learned['accuracy'], '.3f')} on the honest split "
                f"(the same cells in the paper, on its split: {span(learned['published'], '.2f')})."
            )
            for _, row in single[(single["input"] == structure) & (single["model"] == "thermal_lsi")].iterrows():
                text += f" The thermal LSI alone scores {row['accuracy']:.2f}."
            study.findings.append(text)

    both = scored.pivot(index=list(Trial._fields), columns="split", values="accuracy").reindex(columns=SPLITS).dropna()
    both = both.reset_index().query("input == 'thermal'")
    gains = (both["paper"] - both["honest"])[~both["model"].isin(BASELINES)]
    if len(gains):
        text = f"Going from the honest split to the paper's changes thermal accuracies by {span(gains, '+.2f')}."
        for row in both[both["model"] == "temperature"].itertuples():
            text += f" Temperature alone scores {row.honest:.2f} on the first and {row.paper:.2f} on the second."
        study.findings.append(text)

    if missing := len(table) - len(scored):
        study.limits.append(
            f"{missing} of {len(table)} accuracies are not available, because one class has too few samples. The table "
            "of all cells gives the counts."
        )
    if len(honest):
        text = (
            f"Honest intervals rest on {span(honest['blocks'])} time blocks of {span(honest['block_fs'], '.0f')} fs. "
            "They cover the choice of test frames, but neither retraining nor changes slower than a block."
        )
        if honest["blocks"].min() < _ENOUGH_BLOCKS:
            text += f" With fewer than {_ENOUGH_BLOCKS} blocks an interval is itself rough."
        if honest["block_fs"].min() < 0.999 * study.splitting.block_fs:
            text += (
                f" Some blocks are shorter than the {study.splitting.block_fs:g} fs asked for, so their intervals are "
                "likely too narrow."
            )
        study.limits.append(text)
    machines = honest.loc[honest["model"] == "svm", "training_samples"]
    if len(machines) and machines.max() < published.SVM_TRAINING_SAMPLES:
        study.limits.append(
            f"The SVMs learn from {span(machines, ',')} samples, against the paper's "
            f"{published.SVM_TRAINING_SAMPLES:,}, so they may fall short of what more data would give."
        )
