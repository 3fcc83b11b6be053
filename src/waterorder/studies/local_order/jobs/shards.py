"""A study's descriptor shards, joined in time, a few variables at a time."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import xarray as xr

from waterorder.api.describe import describe
from waterorder.core.errors import InputError
from waterorder.core.system import System
from waterorder.descriptors.sets import NUMERIC, PAPER
from waterorder.io.frames import system_of
from waterorder.io.netcdf import read_dataset

Paths = Sequence[str | Path]


def described(frames: xr.Dataset, names: Sequence[str]) -> xr.Dataset:
    """Descriptors and `interfacial` for the water of these frames, in its order."""
    system = system_of(frames)
    found = describe(frames, names, threads=1)[[*names, "interfacial"]].swap_dims(molecule="source_index")
    ordered = found.reindex(source_index=system.oxygens(system.places[:, None]).ravel())
    return ordered.reset_index("source_index", drop=True).rename_dims(source_index="molecule").drop_attrs(deep=False)


def shard_of(chunks: Iterable[xr.Dataset], structure: str) -> xr.Dataset:
    """The descriptors that the study needs of "thermal" or "inherent" frames, with the frames' own scalars."""
    pieces = []
    for frames in chunks:
        system, scalars = system_of(frames), frames.drop_dims(["atom", "spatial"]).drop_attrs(deep=False)
        scalars["density"] = "frame", list(map(system.density, frames["cell"].values)), {"units": "g/cm^3"}
        if others := len(system) - len(System.water(system.molecules)):
            scalars["other_atoms"] = "frame", np.full(frames.sizes["frame"], others), {"units": "1"}
        values = described(frames, NUMERIC if structure == "thermal" else PAPER)
        pieces.append(values.drop_vars("frame").assign(scalars))
    return xr.concat(pieces, "frame")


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
    """Loads a run by structure and state, from paths keyed as "thermal_300". It is a `classify` Loader.

    Windows and labels pair frames by their place, so the frames must be evenly spaced and the same in both structures.
    """

    def __init__(self, paths: Mapping[str, Paths]) -> None:
        self._paths = paths
        self._first: dict[str, tuple[np.ndarray, int]] = {}

    def __call__(self, structure: str, state: str, names: Sequence[str]) -> xr.Dataset:
        paths = self._paths[f"{structure}_{state}"]
        run = join(paths, names, ["converged", "evaluations", "energy", "kinetic_energy", "other_atoms", "interfacial"])
        # A quench does not hand the breaks on.
        run.update(join(self._paths.get(f"thermal_{state}", paths), [], ["stretch"]).drop_vars("time"))
        time, molecules = run["time"].values, run.sizes["molecule"]
        steps = np.diff(time)
        if not (len(steps) and steps.mean() > 0 and np.allclose(steps, steps.mean(), rtol=0.1, atol=0)):
            raise InputError(f"The frames in {Path(paths[0]).parent} are not evenly spaced in time.")
        first_time, first_molecules = self._first.setdefault(state, (time, molecules))
        same = (len(time), molecules) == (len(first_time), first_molecules)
        if not (same and np.allclose(time, first_time, rtol=0, atol=0.1 * steps.mean())):
            raise InputError(f"In the state {state} the thermal and inherent frames differ in times or in molecules.")
        return run
