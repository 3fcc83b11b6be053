"""Whether the LSI has two peaks, and whether they outlast a change of its definition.

The LSI jumps when the fifth neighbour crosses the cutoff, which can make a valley by itself. A real mixture's valley
moves with the cutoff too, but it remains at small cutoffs, and with a fixed number of gaps and no cutoff.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from waterorder.core.rows import cells, stacked, tabulated
from waterorder.descriptors.sets import DISTANCES
from waterorder.descriptors.shell import LSI_CUTOFF, structure_index
from waterorder.studies.local_order.analysis import published
from waterorder.studies.local_order.analysis.study import Run, Study
from waterorder.two_state.bimodality import TOO_SHORT, TWO_PEAKS, WEAK_DIP, valley_test
from waterorder.two_state.free_energy import CENTRES

INHERENT, THERMAL, FIXED, FIFTH = "inherent LSI", "thermal LSI", "inherent LSI of 4 gaps", "inherent d5"
DISTINCT, MADE_BY_CUTOFF, SINGLE = "two kinds", "two peaks with a cutoff only", "no second peak found"
_VARIANT = ["state", "temperature_k", "quantity", "cutoff_angstrom", "window_fs"]


class Variant(NamedTuple):
    quantity: str
    values: np.ndarray
    cutoff_angstrom: float = np.nan
    window_fs: float = 0.0


def tables(study: Study) -> dict[str, xr.Dataset]:
    cutoffs = sorted({LSI_CUTOFF, *study.task.two_state.cutoffs_angstrom})
    windows = sorted(set(study.accuracies["window_fs"]) - {0}) or published.WINDOWS_FS
    tests, curves, kinds = [], [], []
    for run in study.runs:
        rows = []
        for variant in _variants(run, cutoffs, windows):
            key = run.key | {name: getattr(variant, name) for name in _VARIANT[2:]}
            rows.append(key | _test(run, variant))
            if variant.quantity != FIFTH:
                curves.append(key | {"lsi_angstrom2": CENTRES, "density": run.distribution(variant.values).density})
        tests += rows
        kinds.append(run.key | _kinds([row for row in rows if not row["window_fs"]]))
    return {
        "kinds": tabulated(kinds),
        "bimodality": tabulated(row for row in tests if not row["window_fs"]),
        "lsi_peaks": tabulated(_peak(row) for row in tests if row["cutoff_angstrom"] == LSI_CUTOFF),
        "lsi_distributions": stacked(curves, [*_VARIANT, "lsi_angstrom2", "density"]),
    }


def _variants(run: Run, cutoffs: Sequence[float], windows: Sequence[float]) -> Iterator[Variant]:
    distances = np.stack([run.values("inherent", name).ravel() for name in DISTANCES], axis=-1)
    yield Variant(THERMAL, run.values("thermal", "lsi"), LSI_CUTOFF)
    for cutoff in cutoffs:
        index = run.lsi if cutoff == LSI_CUTOFF else structure_index(distances, cutoff)["index"]
        yield Variant(INHERENT, index.reshape(run.lsi.shape), cutoff)
    yield Variant(FIXED, np.diff(distances[:, :5]).var(axis=1).reshape(run.lsi.shape))
    yield Variant(FIFTH, run.values("inherent", "d5"))
    for window in (window for window in windows if window >= 1.999 * run.spacing_fs):
        yield Variant(INHERENT, run.values("inherent", "lsi", window), LSI_CUTOFF, window)


def _test(run: Run, variant: Variant) -> dict[str, Any]:
    # Four gaps also set apart the few molecules with a fifth close neighbour. Those are not the kinds in question.
    share = run.share.value
    valley = valley_test(
        variant.values, run.memory, (share / 2, (1 + share) / 2) if variant.quantity == FIXED else (0, 1)
    )
    row = {"verdict": valley.verdict, "valley": valley.place, "needed_ps": valley.length_needed * run.length_ps}
    row |= {f"valley_{name}": getattr(valley, name) for name in ("depth", "blocks", "p_value")}
    modelled = variant.quantity == INHERENT and not variant.window_fs and valley.apparent
    landscape = run.distribution(variant.values).landscape(run.temperature, valley) if modelled else None
    return row | cells("delta_mev", getattr(landscape, "delta", None), 1000)


def _kinds(tests: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Two kinds need two peaks both in the LSI and without its cutoff. One test that is too short withholds that."""
    usual = next(row for row in tests if (row["quantity"], row["cutoff_angstrom"]) == (INHERENT, LSI_CUTOFF))
    fixed = next(row for row in tests if row["quantity"] == FIXED)
    deciding = fixed if usual["verdict"] == TWO_PEAKS else usual
    otherwise = MADE_BY_CUTOFF if deciding is fixed else WEAK_DIP if usual["verdict"] == WEAK_DIP else SINGLE
    verdict = {TOO_SHORT: TOO_SHORT, TWO_PEAKS: DISTINCT}.get(deciding["verdict"], otherwise)
    return {"verdict": verdict, "needed_ps": np.fmax(usual["needed_ps"], deciding["needed_ps"])}


def _peak(test: dict[str, Any]) -> dict[str, Any]:
    name = f"{test['window_fs']:g} fs mean" if test["window_fs"] else test["quantity"].removesuffix(" LSI")
    row = {"state": test["state"], "temperature_k": test["temperature_k"], "lsi": name, "verdict": test["verdict"]}
    return row | {"dip_angstrom2": test["valley"], "p_value": test["valley_p_value"], "blocks": test["valley_blocks"]}
