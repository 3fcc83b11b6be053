"""What a learned order parameter says of several runs, in one dataset.

A run has `time`, and over (frame, molecule) the true inherent `lsi` and some of QUANTITIES, which are NaN in frames
that the model learned from. In the dataset each name ends in "_" and the run's name.
"""

from collections.abc import Mapping

import numpy as np
import xarray as xr

QUANTITIES = {
    "natural": ("1", "calibrated log odds of LD"),
    "balanced": ("1", "log odds of LD if both classes were equally common at this temperature"),
    "balanced_without_hydrogens": ("1", "the same from the oxygens alone"),
    "predicted_lsi": ("angstrom^2", "estimate of the inherent LSI"),
}
_KNOWN = {"time": ("fs", "time"), "lsi": ("angstrom^2", "inherent LSI")} | QUANTITIES

Runs = Mapping[str, Mapping[str, np.ndarray]]


def pack(runs: Runs, note: str = "") -> xr.Dataset:
    """`note` says why there are no predictions, if there are none."""
    variables = {}
    for run, arrays in runs.items():
        for name, values in arrays.items():
            attrs = {"units": _KNOWN[name][0], "long_name": _KNOWN[name][1], "quantity": name, "run": run}
            variables[f"{name}_{run}"] = (f"frame_{run}", f"molecule_{run}")[: values.ndim], values, attrs
    return xr.Dataset(variables, attrs={"note": note})


def unpack(dataset: xr.Dataset) -> dict[str, dict[str, np.ndarray]]:
    runs: dict[str, dict[str, np.ndarray]] = {}
    for variable in dataset.filter_by_attrs(run=lambda name: name is not None).values():
        runs.setdefault(variable.attrs["run"], {})[variable.attrs["quantity"]] = variable.values
    return runs
