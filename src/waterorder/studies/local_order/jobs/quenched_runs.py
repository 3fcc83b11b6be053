"""Reading thermal frames beside their inherent structures, for the graph network."""

from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr

from waterorder.classify.graph.runs import QuenchedRun
from waterorder.classify.labels import converged
from waterorder.io.frames import system_of
from waterorder.studies.local_order.jobs.shards import described
from waterorder.studies.local_order.jobs.snapshots import read_block
from waterorder.studies.local_order.tasks import ImportTask


def read_runs(
    files: Mapping[str, Sequence[str]], ranges: Mapping[str, Sequence[str]], supplied: Mapping[str, ImportTask]
) -> dict[str, QuenchedRun]:
    """By name, from files and their ranges of frames, both keyed as "thermal_NAME" and "inherent_NAME"."""
    runs = {}
    for name in (key.removeprefix("thermal_") for key in ranges if key.startswith("thermal_")):
        thermal, inherent = (
            read_block(files.get(key, []), ranges[key], supplied=supplied.get(key))
            for key in (f"thermal_{name}", f"inherent_{name}")
        )
        times, cells, molecules = _joined(
            [(chunk["time"].values, chunk["cell"].values, _waters(chunk)) for chunk in thermal]
        )
        lsi, relaxed_cells, minima = _joined(
            [
                (
                    np.where(converged(chunk)[:, None], described(chunk, ["lsi"])["lsi"].values, np.nan),
                    chunk["cell"].values,
                    _waters(chunk),
                )
                for chunk in inherent
            ]
        )
        minima = minima @ np.linalg.solve(relaxed_cells, cells)[:, None]  # a user's minimiser may change the cell
        runs[name] = QuenchedRun(times, cells, molecules, minima, lsi)
    return runs


def _waters(frames: xr.Dataset) -> np.ndarray:
    return system_of(frames).waters(frames["coordinates"].values)


def _joined(chunks: Sequence[tuple[np.ndarray, ...]]) -> list[np.ndarray]:
    return [np.concatenate(column) for column in zip(*chunks, strict=True)]
