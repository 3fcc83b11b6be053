"""How long a molecule keeps its class, and how well its thermal LSI tells it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import xarray as xr

from waterorder.classify.labels import UNKNOWN, classes, joins
from waterorder.core.rows import cells, stacked, tabulated
from waterorder.core.series import correlation
from waterorder.studies.local_order.analysis.study import Run, Study
from waterorder.two_state.dwell import Dwell, dwell_times, survival
from waterorder.two_state.free_energy import waiting_time

STRIDES = (1, 4)  # of frames; a Markov process would give the same stays for both
KINDS = ("hd", "ld")


def tables(study: Study) -> dict[str, xr.Dataset]:
    frequencies = study.task.two_state.frequencies_thz
    curves = (_survival(run, kind) for run in study.runs for kind in KINDS)
    both = (run.key | {"correlation": correlation(run.values("thermal", "lsi"), run.lsi)} for run in study.runs)
    return {
        "dwell_times": tabulated(row for run in study.runs for row in _dwell(run, frequencies)),
        "survival": stacked(curves, ["state", "kind", "time_ps", "share"]),
        "label_correlation": stacked(map(_autocorrelation, study.runs), ["state", "lag_ps", "correlation"]),
        "thermal_against_inherent": tabulated(both),
    }


def _histories(run: Run, stride: int = 1) -> np.ndarray:
    """Classes, with a frame of no labels after each unbroken stretch, so that no stay crosses a join."""
    pieces = np.split(classes(run.lsi, run.threshold), joins(run.thermal))
    return np.concatenate([np.pad(piece[::stride], ((0, 1), (0, 0)), constant_values=UNKNOWN) for piece in pieces])[:-1]


def _dwell(run: Run, frequencies: Sequence[float]) -> Iterator[dict[str, Any]]:
    arrhenius = {}
    for kind in KINDS:
        barrier = getattr(run.landscape, f"barrier_from_{kind}", None)
        for end, frequency in (("shortest", max(frequencies)), ("longest", min(frequencies))):
            wait = waiting_time(barrier, run.temperature, frequency).value if barrier else np.nan
            arrhenius[f"arrhenius_{kind}_{end}_fs"] = wait
    for stride in STRIDES:
        row = run.key | {"stride": stride, "spacing_fs": stride * run.spacing_fs}
        dwell = dwell_times(_histories(run, stride), row["spacing_fs"], run.memory / stride)
        for name in Dwell._fields:
            row |= cells(name, getattr(dwell, name, None))
        yield row | arrhenius


def _survival(run: Run, kind: str) -> dict[str, Any]:
    share = survival(_histories(run), KINDS.index(kind))
    return run.key | {"kind": kind, "time_ps": run.spacing_fs * np.arange(len(share)) / 1000, "share": share}


def _autocorrelation(run: Run) -> dict[str, Any]:
    """Of a molecule's class, out to a quarter of the run."""
    lags = np.unique(np.geomspace(1, max(run.frames / 4, 1), 25).astype(int))
    stretch, labels = np.searchsorted(joins(run.thermal), np.arange(run.frames), "right")[:, None], run.low_density
    values = [
        correlation(np.where(stretch[lag:] == stretch[:-lag], labels[lag:], np.nan), labels[:-lag]) for lag in lags
    ]
    return run.key | {"lag_ps": lags * run.spacing_fs / 1000, "correlation": values}
