"""Datasets in NetCDF files, stamped with their settings, the library versions and a format version."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import xarray as xr

from waterorder.core.atomic import replacing
from waterorder.core.errors import InputError
from waterorder.core.provenance import versions

FORMAT_VERSION = 1


def stamp(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The global attributes of every NetCDF file that we write."""
    return {
        "waterorder_format": FORMAT_VERSION,
        "settings": json.dumps(settings, sort_keys=True),
        "versions": json.dumps(versions()),
    }


def write_dataset(dataset: xr.Dataset, path: str | Path, settings: Mapping[str, Any]) -> None:
    with replacing(path) as temporary:
        dataset.assign_attrs(stamp(settings)).to_netcdf(temporary, engine="netcdf4")


def read_dataset(path: str | Path, variables: Iterable[str] | None = None) -> xr.Dataset:
    """Load a file that `write_dataset` wrote: all of it, or those of the named variables that it has."""
    try:
        with xr.open_dataset(path, engine="netcdf4", decode_times=False, decode_timedelta=False) as dataset:
            if dataset.attrs.get("waterorder_format", 0) > FORMAT_VERSION:
                raise InputError(f"{path} was written by a newer waterorder. Upgrade to read it.")
            return (dataset if variables is None else dataset[[name for name in variables if name in dataset]]).load()
    except (OSError, RuntimeError) as error:
        raise InputError(f"Cannot read {path}: {error}. If it is a damaged result, delete it and run again.") from error
