"""Tables of results, as Datasets over `row`. A column's name ends in its unit."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from waterorder.core.series import Measured

_UNITS = {
    **{name: name for name in ("fs", "ps", "bar", "angstrom")},
    **{"k": "K", "mev": "meV", "thz": "THz", "angstrom2": "angstrom^2", "cm3": "g/cm3"},
}


def tabulated(rows: Iterable[Mapping[str, Any]] | pd.DataFrame, columns: Sequence[str] | None = None) -> xr.Dataset:
    """With `columns`, it has just those, even if no row has them."""
    frame = pd.DataFrame(rows, columns=columns).infer_objects()
    table = xr.Dataset({name: ("row", column.to_numpy()) for name, column in frame.items()})
    for name, values in table.items():
        if values.dtype.kind in "if":
            values.attrs["units"] = _UNITS.get(str(name).removesuffix("_error").rpartition("_")[2], "1")
    return table


def stacked(curves: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> xr.Dataset:
    """The same from groups of rows, each given as arrays and as single values that all its rows share."""
    parts = [pd.DataFrame(dict(curve)) for curve in curves]
    return tabulated(pd.concat(parts) if parts else [], columns)


def cells(name: str, measured: Measured | None, scale: float = 1.0) -> dict[str, Any]:
    """A value and its error, as the columns NAME and NAME_error."""
    value, error = measured[:2] if measured else (np.nan, np.nan)
    return {name: scale * value, f"{name}_error": scale * error}
