"""Whether a model's properties match a reference, given their errors, and from how much training data they do.

A property agrees only if its whole 95% interval lies within the tolerance, and differs only if the whole interval lies
outside. So a short run gives "undecided", and never a pass.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import xarray as xr

from waterorder.observables.blocks import COVERAGE

AGREES, DIFFERS, UNDECIDED, UNSTABLE = "agrees", "differs", "undecided", "unstable"
_REACH = 6.0  # Å: further out, every curve is near 1 and would dilute the comparison
_LEAST_G = 0.5  # below it, a relative error says little
_INDEPENDENT_POINTS = 8  # of a curve's noise: about one for each shell and each gap


class Deviation(NamedTuple):
    value: float
    least: float  # the 95% interval of its size; NaN if the errors cannot be trusted
    most: float

    def verdict(self, tolerance: float) -> str:
        return AGREES if self.most <= tolerance else DIFFERS if self.least > tolerance else UNDECIDED


def deviation(results: xr.Dataset, reference: xr.Dataset, name: str, relative: bool) -> Deviation:
    """Of one number, or the rms relative deviation of a g(r). Relative ones are in percent."""
    if results[name].dims:
        found = _of_curve(*relative_error(results, reference, name)[1:])
    else:
        value, expected = float(results[name]), float(reference[name])
        errors = float(results[f"{name}_error"]), float(reference[f"{name}_error"])
        if relative:
            found = _of_number(
                100 * (value / expected - 1), 100 * np.hypot(*np.multiply(errors, [1, value / expected])) / expected
            )
        else:
            found = _of_number(value - expected, np.hypot(*errors))
    provisional = any(source[name].attrs.get("provisional") for source in (results, reference))
    return Deviation(found.value, np.nan, np.nan) if provisional else found


def relative_error(results: xr.Dataset, reference: xr.Dataset, name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Distances, and a g(r)'s relative error with its standard error there, in percent."""
    r, known = results["r"].values, reference["r"].values
    expected, doubt = (np.interp(r, known, reference[key].values, np.nan, np.nan) for key in (name, f"{name}_error"))
    kept = (expected > _LEAST_G) & (r < _REACH)
    errors = np.hypot(results[f"{name}_error"].values, doubt)
    return r[kept], 100 * (results[name].values[kept] / expected[kept] - 1), 100 * errors[kept] / expected[kept]


def _of_number(value: float, error: float) -> Deviation:
    return Deviation(value, np.maximum(abs(value) - COVERAGE * error, 0), abs(value) + COVERAGE * error)


def _of_curve(values: np.ndarray, errors: np.ndarray) -> Deviation:
    """Noise adds its own mean square to that of the difference, so it is taken off."""
    if not len(values):
        return Deviation(np.nan, np.nan, np.nan)
    noise = np.nan_to_num(np.mean(errors**2))
    square = max(np.mean(values**2) - noise, 0)
    margin = COVERAGE * np.sqrt((4 * square + 2 * noise) * np.mean(errors**2) / _INDEPENDENT_POINTS)
    return Deviation(*np.sqrt(np.maximum([square, square - margin, square + margin], 0)))


def convergence(verdicts: Mapping[int, str]) -> tuple[int | None, int | None]:
    """From the verdicts of smaller data sizes against the largest: the size from which all agree, and the largest size
    that differs or is unstable."""
    doubtful = max((size for size, verdict in verdicts.items() if verdict != AGREES), default=0)
    failing = max((size for size, verdict in verdicts.items() if verdict in (DIFFERS, UNSTABLE)), default=None)
    return min((size for size in verdicts if size > doubtful), default=None), failing
