"""Whether a property matches a standard, given their errors.

It agrees only if the whole 95% interval of its deviation lies within the tolerance, and differs only if the whole
interval lies outside. An experiment's own uncertainty, which no longer run can shrink, widens the tolerance instead.
"""

from typing import NamedTuple

import numpy as np
import xarray as xr

from waterorder.core import series
from waterorder.core.series import COVERAGE

AGREES, DIFFERS, UNDECIDED, TOO_SHORT, UNSTABLE = "agrees", "differs", "undecided", "too short", "unstable"
FUSED = {"g_oo": 1.9, "g_oh": 0.8, "g_hh": 0.9}  # Å: no two molecules of sound water stay as close
# The sum of g over those bins that brief encounters may reach. TTM3-F's hydrogens, which have no wall, do have them.
_PASSING = {"g_hh": 0.03}
REACH = 6.0  # Å: further out, every curve is near 1 and would dilute the comparison
_GROSS = 8  # a gap of so many times the scatter within a run is real, however short the run is
_INDEPENDENT_POINTS = 8  # of a curve's noise: about one for each shell and each gap


class Deviation(NamedTuple):
    value: float = np.nan
    least: float = np.nan  # the 95% interval of its size. A run too short for errors has no upper end.
    most: float = np.nan
    allowance: float = 0.0  # the 95% uncertainty of a measured standard
    noise: float = np.nan  # half of that interval, without what an error adds for a run of few blocks

    def verdict(self, tolerance: float) -> str:
        limit = tolerance + self.allowance
        if self.least > limit:
            return DIFFERS
        return TOO_SHORT if np.isnan(self.most) else AGREES if self.most <= limit else UNDECIDED

    def lengthening(self, tolerance: float) -> float:
        """How many times as long the runs should be for a verdict. No run resolves a value right at the tolerance."""
        gap = max(abs(tolerance + self.allowance - abs(self.value)), tolerance / 2)
        return max(float(np.fmin(self.most - abs(self.value), self.noise) / gap) ** 2, 2.0)


def of_number(results: xr.Dataset, standard: xr.Dataset, name: str, relative: bool, measured: bool) -> Deviation:
    """In percent if `relative`. A `measured` standard is an experiment."""
    expected, doubt = float(standard[name]), float(standard[f"{name}_error"])
    scale = 100 / expected if relative else 1
    value = scale * (float(results[name]) - expected)
    runs = [results] if measured else [results, standard]
    weights = np.array([1, 1 + relative * value / 100])[: len(runs)]  # in a ratio, the standard also divides
    margins = weights * [COVERAGE * float(run[f"{name}_error"]) for run in runs]
    spreads = weights * [run[name].attrs.get("spread", np.nan) for run in runs]  # between eighths of a run
    bounds = np.where(np.isnan(margins), _GROSS * spreads, margins)
    least, most = abs(value) - scale * np.linalg.norm(bounds), abs(value) + scale * np.linalg.norm(margins)
    noise = scale * COVERAGE * series.allowance(8) * np.linalg.norm(spreads) / np.sqrt(8)
    allowance = COVERAGE * scale * doubt if measured else 0.0
    return Deviation(value, float(np.maximum(least, 0)), float(most), allowance, noise)


def of_curve(results: xr.Dataset, standard: xr.Dataset, name: str, allowance: float | None = None) -> Deviation:
    """The rms of `difference` over a whole g(r), less its noise. An experiment comes with its least `allowance`.

    The empty core adds its differences but not its length. Fused molecules differ, however few they are.
    """
    r, values, own, others = difference(results, standard, name)
    filled = np.sum(r > r[np.argmax(np.interp(r, standard["r"], np.nan_to_num(standard[name])) > 0.5)])
    total, noise, doubt = (np.sum(part**2) / max(filled, 1) for part in (values, own, others))
    if allowance is None:
        noise, allowance = noise + doubt, 0.0
    else:
        allowance = max(allowance, COVERAGE * np.sqrt(doubt))
    square = max(total - np.nan_to_num(noise), 0)
    if results[name].sel(r=slice(FUSED[name])).sum() > _PASSING.get(name, 0):
        return Deviation(np.sqrt(square), np.inf, np.inf, allowance)
    margin = COVERAGE * np.sqrt((4 * square + 2 * noise) * noise / _INDEPENDENT_POINTS)
    value, least, most = np.sqrt(np.maximum([square, square - margin, square + margin], 0))
    return Deviation(value, least, most, allowance)


def difference(results: xr.Dataset, standard: xr.Dataset, name: str) -> np.ndarray:
    """Rows of r, of a g(r) less the standard's, and of the errors of both, in percent of the standard's or of 1."""
    own = results[[name, f"{name}_error"]].dropna("r", subset=[name]).sel(r=slice(REACH))
    known = standard[[name, f"{name}_error"]].dropna("r", subset=[name])
    expected, doubt = (np.interp(own["r"], known["r"], known[key], 0, np.nan) for key in (name, f"{name}_error"))
    rows = 100 * np.array([own[name] - expected, own[f"{name}_error"], doubt]) / np.maximum(expected, 1)
    return np.vstack([own["r"], rows])[:, np.isfinite(expected)]
