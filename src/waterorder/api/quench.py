"""Inherent structures: `waterorder.quench`."""

import logging
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, Unpack

import numpy as np
import xarray as xr

from waterorder.api.arguments import (
    Progress,
    Reading,
    no_progress,
    protect,
    reader_options,
    recorded_settings,
    require_range,
)
from waterorder.core import limits, runtime
from waterorder.core.errors import InputError, suggestion
from waterorder.io.frames import count_frames, delivered, read_water, system_of, water_frames
from waterorder.io.models.naming import named
from waterorder.minimise import METHODS, Quenched
from waterorder.minimise.trajectory import Goal, Quencher, frames_per_chunk
from waterorder.potentials.contract import Status
from waterorder.potentials.description import Description, checked_precision

log = logging.getLogger(__name__)


def quench(
    frames: Any,
    *,
    potential: Any,
    output: str | Path | None = None,
    method: Literal["lbfgs", "cg", "steepest"] = "lbfgs",
    tolerance: float = 5.0,
    max_evaluations: int | None = None,
    precision: str = "single",
    threads: int | None = None,
    progress: Progress = no_progress,
    **reading: Unpack[Reading],
) -> xr.Dataset:
    """Relax each frame until no force exceeds `tolerance`, in meV/Å. One that fails is kept, with `converged` false.

    `frames` is a trajectory of any kind, or an iterator over Datasets of frames. The keywords are the options of
    `waterorder quench`. The minima are returned. With `output` they are streamed there, and only their scalars return.
    """
    options, description, threads = reader_options(reading), named(potential), threads or runtime.available_cores()
    if method not in METHODS:
        raise InputError(f"`method` cannot be '{method}'. {suggestion(str(method), METHODS)}")
    require_range(
        "tolerance", tolerance, *limits.QUENCH_TOLERANCE[checked_precision(precision)], f" in {precision} precision"
    )
    if max_evaluations is not None:
        require_range("max_evaluations", max_evaluations, 0, 10**9)
    protect([output], [frames, *options.values(), *description.files])
    settings = recorded_settings(
        trajectory=frames,
        potential=description.name,
        method=method,
        tolerance=tolerance,
        max_evaluations=max_evaluations,
        precision=precision,
        **options,
    )
    goal, scalars = Goal(method, tolerance / 1000, max_evaluations), []

    def chunks() -> Iterator[xr.Dataset]:
        streamed = isinstance(frames, Iterator)
        thermal = frames if streamed else read_water(frames, chunk=frames_per_chunk(threads), **options)
        with progress("Quenching", None if streamed else count_frames(frames, **options)) as advance:
            for minima in _relaxed(thermal, description, precision, goal, threads, advance):
                scalars.append(minima.drop_dims(["atom", "spatial"]))
                yield minima

    whole = delivered(chunks(), output, settings)
    return xr.concat(scalars, "frame") if whole is None else whole


def _relaxed(
    chunks: Iterable[xr.Dataset],
    potential: Description,
    precision: str,
    goal: Goal,
    threads: int,
    advance: Callable[[float], None],
) -> Iterator[xr.Dataset]:
    quencher = None
    for frames in chunks:
        quencher = quencher or Quencher(potential, potential.constrained(system_of(frames)), precision, goal, threads)
        cells = frames["cell"].values if "cell" in frames else None
        yield _minima(frames, quencher(frames["coordinates"].values, cells, advance))


def _minima(frames: xr.Dataset, results: list[Quenched]) -> xr.Dataset:
    for result in results:
        if not result.converged:
            cause = Status(int(result.status)).explain()
            cause = cause or f"it ran out of force calls at {1000 * result.max_force:.3g} meV/Å"
            log.warning("A quench did not converge, even when retried, and is marked: %s.", cause)
    kept = {name: frames[name].values for name in ("time", "source_index") if name in frames}
    columns = {
        name: np.stack(column) for name, column in zip(Quenched._fields, zip(*results, strict=True), strict=True)
    }
    del columns["status"]
    return water_frames(cell=frames.get("cell"), **kept, **columns)


def inherent_structures(
    chunks: Iterable[xr.Dataset], *, tolerance_mev_per_angstrom: float, **settings: Any
) -> Iterator[xr.Dataset]:
    for chunk in chunks:
        yield quench(iter([chunk]), tolerance=tolerance_mev_per_angstrom, **{"threads": 1} | settings)
