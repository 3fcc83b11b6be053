"""The section on how well the quench defines a label."""

import numpy as np
import pandas as pd

from waterorder.classify.agreement import Comparison, agreement, compare
from waterorder.classify.labels import converged
from waterorder.pipeline.page import Chapter
from waterorder.studies.local_order.chapter.study import Run, Study, columns, listing, number, shown

_COLUMNS = [
    *("temperature_k", "first", "second", "snapshots", "samples", "agreement", "balanced_agreement", "n_lsi"),
    *("n_lsi_other_minimiser", "difference", "difference_error", "same_populations"),
]
_NOTHING = Comparison(np.zeros((2, 2), int))


def write(chapter: Chapter, study: Study) -> None:
    chapter.heading("How well is the label defined?")
    found = [(run, *names, comparison) for run in study.runs for names, comparison in _comparisons(study, run).items()]
    table = pd.DataFrame([_row(*entry) for entry in found], columns=_COLUMNS)
    chapter.csv(
        "label_agreement", table.rename(columns={"n_lsi": "n_lsi_first", "n_lsi_other_minimiser": "n_lsi_second"})
    )
    pair = study.minimiser, study.checks.get("check", "")
    minimisers = pd.DataFrame(_row(run, *pair, _comparisons(study, run).get(pair, _NOTHING)) for run in study.runs)
    chapter.csv("minimiser_agreement", minimisers[_COLUMNS])
    if not minimisers["samples"].any():
        reason = "No snapshot was also quenched with a second minimiser"
        chapter.text(f"{reason}.")
        study.limits.append(f"{reason}, so this run does not show how far the labels depend on the minimiser.")
        return

    chapter.text(
        "A quench is a path down a rugged landscape, and a slightly different path can end in another minimum. So some "
        f"snapshots, labelled by {study.minimiser}, were quenched again in other ways. The balanced agreement weighs "
        "both classes equally, as every accuracy here does. It is the accuracy that the second quench achieves, and so "
        "a yardstick for classifiers of thermal frames. It is not their ceiling: a good guess at a noisy label can "
        "beat a second noisy draw."
    )
    rows = []
    for (first, second), group in table.groupby(["first", "second"], sort=False):
        counts = np.sum([comparison.counts for _, *names, comparison in found if names == [first, second]], axis=0)
        values = dict(zip(group["temperature_k"], group["balanced_agreement"], strict=True))
        rows.append(
            {"Labels by": first, "Against": second, "Snapshots": group["snapshots"].sum()}
            | {run.name: number(values.get(run.temperature, np.nan), 2) for run in study.runs}
            | {"All": number(agreement(counts)["balanced_agreement"], 2)}
        )
    chapter.table(
        pd.DataFrame(rows),
        "Balanced agreement between the labels of two quenches. A molecule's neighbours tend to change class with it, "
        "so with fewer than about ten snapshots at a temperature its figure is rough. A displacement is Gaussian noise "
        "on every coordinate.",
    )
    repeats = [f"{row['All']} ({row['Against']})" for row in rows if row["Labels by"] == study.minimiser]
    study.findings.append(
        f"A second quench reproduces the labels with a balanced agreement of {listing(repeats)}. Read the accuracies "
        "on thermal frames against the first."
    )
    _populations(chapter, study, minimisers, pair)
    failed = sum(int(np.sum(~converged(again))) for run in study.runs for again in run.requenched.values())
    if failed:
        study.limits.append(f"{failed} of the repeated quenches did not converge, and are left out of the agreements.")


def _comparisons(study: Study, run: Run) -> dict[tuple[str, str], Comparison]:
    quenches = {study.minimiser: run.inherent} | {study.checks[block]: again for block, again in run.requenched.items()}
    pairs = [(study.minimiser, study.checks[block]) for block in run.requenched]
    if {"check", "check_steepest"} <= run.requenched.keys():
        pairs.append((study.checks["check"], study.checks["check_steepest"]))
    return {(first, second): compare(quenches[first], quenches[second], study.threshold) for first, second in pairs}


def _row(run: Run, first: str, second: str, comparison: Comparison) -> dict[str, object]:
    row = {"temperature_k": run.temperature, "first": first, "second": second, "snapshots": comparison.snapshots}
    row |= {"samples": comparison.counts.sum(), "same_populations": comparison.same_populations}
    return row | agreement(comparison.counts) | columns("difference", comparison.difference)


def _populations(chapter: Chapter, study: Study, table: pd.DataFrame, pair: tuple[str, str]) -> None:
    names, verdicts = np.array([run.name for run in study.runs]), table["same_populations"]
    display = {
        "T": names,
        "Snapshots": table["snapshots"],
        "Same label": shown(table, "agreement", 2),
        f"LD share, {pair[0]}": shown(table, "n_lsi", 3),
        f"LD share, {pair[1]}": shown(table, "n_lsi_other_minimiser", 3),
        "Difference": shown(table, "difference", 3),
        "Within error": verdicts.map({True: "yes", False: "no"}),
    }
    chapter.table(
        pd.DataFrame(display),
        "Two minimisers may disagree on molecules and still give the same populations. The standard error is that of "
        "the difference within each snapshot. It counts when noise would give it less than once in a hundred.",
    )
    if (same := verdicts.eq(True)).any():
        study.findings.append(
            f"{pair[0]} and {pair[1]} give the same LD share, within error, at {listing(names[same])}."
        )
    if (apart := verdicts.eq(False)).any():
        study.limits.append(
            f"At {listing(names[apart])} the LD share depends on the minimiser: {pair[0]} less {pair[1]} is "
            f"{listing(shown(table[apart], 'difference', 3))}."
        )
