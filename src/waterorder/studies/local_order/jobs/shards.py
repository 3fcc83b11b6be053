"""A study's descriptor shards, joined in time, a few variables at a time."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import xarray as xr

from waterorder.core.errors import InputError
from waterorder.descriptors import describe_frames
from waterorder.descriptors.sets import NUMERIC, PAPER
from waterorder.io.netcdf import read_dataset

Paths = Sequence[str | Path]


def shard_of(chunks: Iterable[xr.Dataset], structure: str) -> xr.Dataset:
    """The descriptors that the study needs of "thermal" or "inherent" frames."""
    names = NUMERIC if structure == "thermal" else PAPER
    return xr.concat([describe_frames(frames, names) for frames in chunks], "frame")


def join(paths: Paths, names: Sequence[str], optional: Sequence[str] = ()) -> xr.Dataset:
    """`time`, `names` and those of `optional` that all the files have, along `frame`."""
    pieces = [read_dataset(path, ["time", *names, *optional]) for path in paths]
    for path, piece in zip(paths, pieces, strict=True):
        missing = [name for name in ("time", *names) if name not in piece]
        if missing:
            raise InputError(f"{path} lacks {', '.join(missing)}. Delete it and run again.")
        if piece.sizes.get("molecule") != pieces[0].sizes.get("molecule"):
            raise InputError(f"{path} and {paths[0]} hold different numbers of molecules. Delete both and run again.")
    shared = [name for name in ("time", *names, *optional) if all(name in piece for piece in pieces)]
    return xr.Dataset(
        {name: (pieces[0][name].dims, np.concatenate([p.variables[name].values for p in pieces])) for name in shared}
    )


class Shards:
    """Loads a run by structure and temperature, from paths keyed as "thermal_300". It is a `classify` Loader.

    Windows and labels pair frames by their place, so the frames must be evenly spaced and the same in both structures.
    """

    def __init__(self, paths: Mapping[str, Paths]) -> None:
        self._paths = paths
        self._first: dict[str, tuple[np.ndarray, int]] = {}

    def __call__(self, structure: str, temperature: str, names: Sequence[str]) -> xr.Dataset:
        paths = self._paths[f"{structure}_{temperature}"]
        run = join(paths, names, ["converged", "evaluations", "energy", "kinetic_energy", "other_atoms"])
        time, molecules = run["time"].values, run.sizes["molecule"]
        steps = np.diff(time)
        if not (len(steps) and steps.mean() > 0 and np.allclose(steps, steps.mean(), rtol=0.1, atol=0)):
            raise InputError(f"The frames in {Path(paths[0]).parent} are not evenly spaced in time.")
        first_time, first_molecules = self._first.setdefault(temperature, (time, molecules))
        same = (len(time), molecules) == (len(first_time), first_molecules)
        if not (same and np.allclose(time, first_time, rtol=0, atol=0.1 * steps.mean())):
            raise InputError(f"At {temperature} K the thermal and inherent frames differ in times or in molecules.")
        return run
