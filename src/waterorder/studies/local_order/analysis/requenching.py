"""How well the quench defines a label, from snapshots that were quenched again in other ways."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import xarray as xr

from waterorder.classify.agreement import Comparison, agreement, compare
from waterorder.core.rows import cells, tabulated
from waterorder.studies.local_order.analysis.study import Run, Study

_COLUMNS = [
    *("state", "temperature_k", "first", "second", "snapshots", "failed", "samples", "agreement", "balanced_agreement"),
    *("n_lsi", "n_lsi_other_minimiser", "difference", "difference_error", "same_populations"),
]
_NOTHING = Comparison(np.zeros((2, 2), int))


def tables(study: Study) -> dict[str, xr.Dataset]:
    found = [(run, *each) for run in study.runs for each in _comparisons(study, run)]
    pair = study.task.minimiser, study.task.checks.get("check", "")
    pooled: dict[tuple[str, str], np.ndarray] = {}
    for _, names, comparison in found:
        pooled[names] = pooled.get(names, 0) + comparison.counts
    renamed = {"n_lsi": "n_lsi_first", "n_lsi_other_minimiser": "n_lsi_second"}
    overall = ({"first": first, "second": second} | agreement(counts) for (first, second), counts in pooled.items())
    return {
        "label_agreement": tabulated((_row(*entry) for entry in found), _COLUMNS).rename(renamed),
        "pooled_agreement": tabulated(overall, ["first", "second", "agreement", "balanced_agreement"]),
        "minimiser_agreement": tabulated((_row(run, pair, _other_minimiser(run)) for run in study.runs), _COLUMNS),
    }


def minimiser_agreement(runs: Iterable[Run]) -> float:
    """The balanced agreement with the other minimiser, over these runs."""
    return agreement(sum((_other_minimiser(run).counts for run in runs), _NOTHING.counts))["balanced_agreement"]


def _other_minimiser(run: Run) -> Comparison:
    return compare(run.inherent, run.requenched["check"], run.threshold) if "check" in run.requenched else _NOTHING


def _comparisons(study: Study, run: Run) -> Iterator[tuple[tuple[str, str], Comparison]]:
    names, again = study.task.checks, run.requenched
    for block, quenched in again.items():
        yield (study.task.minimiser, names[block]), compare(run.inherent, quenched, run.threshold)
    if {"check", "check_steepest"} <= again.keys():
        yield (names["check"], names["check_steepest"]), compare(again["check"], again["check_steepest"], run.threshold)


def _row(run: Run, names: tuple[str, str], comparison: Comparison) -> dict[str, Any]:
    row = run.key | {
        "first": names[0],
        "second": names[1],
        "snapshots": comparison.snapshots,
        "failed": comparison.failed,
    }
    row |= {"samples": comparison.counts.sum(), "same_populations": comparison.same_populations}
    return row | agreement(comparison.counts) | cells("difference", comparison.difference)
