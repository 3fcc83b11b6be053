"""Results as a table and as text."""

import numpy as np
import pandas as pd
import xarray as xr

from waterorder.observables.catalogue import CATALOGUE
from waterorder.observables.structure import EXTREMA

LABELS = {name: label for observable in CATALOGUE.values() for name, label in observable.labels.items()}
_UNITS = {"1": "", "angstrom": "Å", "g/cm3": "g/cm³", "1e-9 m2/s": "× 10⁻⁹ m²/s", "1/cm": "cm⁻¹"}


def long_table(results: xr.Dataset) -> pd.DataFrame:
    """A row for each number, and for each point of each curve."""
    parts = []
    for name, variable in results.data_vars.items():
        if not str(name).endswith("_error"):
            axis = results[variable.dims[0]] if variable.dims else None
            columns = {
                "quantity": name,
                "value": np.atleast_1d(variable.values),
                "error": results[f"{name}_error"].values if f"{name}_error" in results else np.nan,
                "units": variable.attrs["units"],
                "axis": None if axis is None else axis.name,
                "axis_value": np.nan if axis is None else axis.values,
                "axis_units": None if axis is None else axis.attrs["units"],
            }
            parts.append(pd.DataFrame(columns))
    return pd.concat(sorted(parts, key=len), ignore_index=True)


def with_error(value: float, error: float) -> str:
    """A value to the second digit of its error."""
    if not error > 1e-6 * abs(value):
        return f"{value:#.4g}".rstrip(".")
    digits = max(0, 1 - int(np.floor(np.log10(error))))
    return f"{value:.{digits}f} ± {error:.{digits}f}"


def units_of(results: xr.Dataset, name: str) -> str:
    units = results[name].attrs["units"]
    return _UNITS.get(units, units)


def shown(results: xr.Dataset, name: str) -> str:
    return with_error(float(results[name]), float(results[f"{name}_error"]))


def text(results: xr.Dataset) -> str:
    """The single numbers."""
    lines = []
    for name, label in ({"cell_density": "the whole cell's density"} | LABELS).items():
        if name in results:
            line = f"  {label:<26}{shown(results, name)} {units_of(results, name)}".rstrip()
            if name in EXTREMA:
                line += f" at {float(results[f'{name}_r']):.2f} Å"
            if name == "diffusion":
                line += "" if results.attrs["axes"] == "xyz" else f" along {results.attrs['axes']}"
                line += f" (lags of {results['diffusion_fit_start']:.3g} to {results['diffusion_fit_end']:.3g} ps)"
            lines.append(line)
    return "\n".join(lines)
