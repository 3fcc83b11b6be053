"""A measured g(r) in a text file."""

from pathlib import Path

import numpy as np
import xarray as xr

from waterorder.core.errors import InputError
from waterorder.observables.blocks import Variables, measured
from waterorder.observables.structure import CURVES

# By the number of columns after r: how many curves there are, and whether each is followed by its error.
_LAYOUTS = {1: (1, False), 2: (1, True), 3: (3, False), 6: (3, True)}


def read_rdf(path: str | Path) -> xr.Dataset:
    """Columns are r in Å and g_OO, or r, g_OO, g_OH and g_HH; an error may follow each curve."""
    try:
        lines = Path(path).read_text(encoding="utf-8-sig", errors="replace").splitlines()
        r, *columns = np.loadtxt(lines, ndmin=2, unpack=True)
    except ValueError as error:
        raise InputError(
            f"{path} must hold numbers with decimal points, in columns apart by spaces, and `#` before any other line: "
            f"{error}"
        ) from None
    if len(columns) not in _LAYOUTS or not np.isfinite([r, *columns]).all() or not (np.diff(r) > 0).all():
        raise InputError(
            f"{path} must hold rising r, then g_OO or g_OO, g_OH and g_HH, all with or all without errors."
        )
    count, with_errors = _LAYOUTS[len(columns)]
    curves, errors = (columns[::2], columns[1::2]) if with_errors else (columns, [0 * r] * count)
    if not 2.5 < (peak := r[np.argmax(curves[0])]) < 3.1:
        raise InputError(f"{path}: g_OO peaks at {peak:g}, not near 2.8 Å. Give r in Å, and g_OO as the second column.")
    if np.max(errors) > 0.5:
        raise InputError(
            f"{path}: with {len(columns) + 1} columns every curve is followed by its error, but these exceed 0.5."
        )
    variables: Variables = {"r": ("r", r, {"units": "angstrom"})}
    for name, curve, spread in zip(CURVES, curves, errors, strict=False):
        variables |= measured(name, curve, spread, "1", "r")
    return xr.Dataset(variables)
