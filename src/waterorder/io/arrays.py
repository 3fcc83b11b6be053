"""Named arrays of unrelated shapes, such as a checkpoint, in a NetCDF file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from waterorder.io.netcdf import read_dataset, write_dataset


def write_arrays(arrays: Mapping[str, np.ndarray], path: str | Path, settings: Mapping[str, Any]) -> None:
    variables = {
        name: ([f"{name}_{axis}" for axis in range(array.ndim)], array, {"units": "angstrom, fs and eV"})
        for name, array in arrays.items()
    }
    write_dataset(xr.Dataset(variables), path, settings)


def read_arrays(path: str | Path) -> dict[str, np.ndarray]:
    return {str(name): variable.values for name, variable in read_dataset(path).items()}
