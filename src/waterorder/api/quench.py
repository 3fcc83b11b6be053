"""Inherent structures: `waterorder.quench`."""

import logging
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, Literal, Unpack
from uuid import uuid4

import numpy as np
import xarray as xr

from waterorder.api.arguments import (
    Progress,
    Reading,
    no_progress,
    protect,
    reader_options,
    recorded_settings,
    require_choice,
    require_count,
    require_range,
)
from waterorder.core import limits, runtime
from waterorder.core.errors import InputError
from waterorder.core.system import System
from waterorder.io.frames import delivered, read_water, system_of, water_frames
from waterorder.io.models.naming import named
from waterorder.io.models.recognition import chosen_potential
from waterorder.io.netcdf import stamp
from waterorder.io.resuming import Saved, identity_of, resumably
from waterorder.io.trajectories.trajectory import Trajectory
from waterorder.minimise import METHODS, Quenched
from waterorder.minimise.quencher import Goal, Quencher, frames_per_chunk
from waterorder.potentials.contract import Status
from waterorder.potentials.description import Description, checked_precision

_OUTCOME = ("energy", "max_force", "evaluations", "converged")
_KEPT = ("time", "stretch", "source_frame", "source_index")


def quench(
    trajectory: Any,
    *,
    potential: Any = None,
    output: str | Path | None = None,
    method: Literal["lbfgs", "cg", "steepest"] = "lbfgs",
    tolerance: float = 5.0,
    max_evaluations: int | None = None,
    solute: Literal["free", "frozen"] = "free",
    precision: str = "single",
    threads: int | None = None,
    progress: Progress = no_progress,
    **reading: Unpack[Reading],
) -> xr.Dataset:
    """Relax each frame until no force exceeds `tolerance`, in meV/Å. One that fails is kept, with `converged` false.

    The keywords are the options of `waterorder quench`. Without `potential`, it is the one that made the frames; the
    attribute `model` says which. An iterator over Datasets is taken frame for frame, as `read_water` gives them.

    The minima are returned. With `output` they are streamed there, only their scalars are returned, and the same call
    goes on from where it was interrupted.
    """
    options, threads = reader_options(reading), threads or runtime.available_cores()
    require_choice("method", method, METHODS)
    require_choice("solute", solute, ("free", "frozen"))
    require_count("max_evaluations", 1 if max_evaluations is None else max_evaluations, 10**9)
    tolerances = limits.QUENCH_TOLERANCE[checked_precision(precision)]
    require_range("tolerance", tolerance, *tolerances, f" in {precision} precision")
    stream = None
    if isinstance(rest := trajectory, Iterator):
        first: Any = next(rest, [])
        stream, trajectory = (chain([first], rest), first) if isinstance(first, xr.Dataset) else (None, [first, *rest])
    sources = trajectory if isinstance(trajectory, list | tuple) else [trajectory]
    if stream and potential is not None:
        description, model = named(potential), named(potential).title
    else:
        description, model = chosen_potential(trajectory, potential, **options)
    protect([output], [*sources, *options.values(), *description.files])
    goal = Goal(method, tolerance / 1000, max_evaluations)
    settings = recorded_settings(
        potential=description.name,
        model=model,
        method=method,
        tolerance=tolerance,
        max_evaluations=max_evaluations,
        solute=solute,
        precision=precision,
        trajectory=trajectory if all(map(_is_file, sources)) else "<in memory>",
        **options,
    )
    outcome: dict[str, np.ndarray] = {}

    def make(saved: Saved | None) -> Iterator[tuple[xr.Dataset, Saved]]:
        outcome.update({name: saved[name] for name in _OUTCOME} if saved else {})
        done, others = int(saved["done"]) if saved else 0, not description.molecular
        chunks = stream or read_water(trajectory, chunk=frames_per_chunk(threads), keep_others=others, **options)
        with progress("Quenching", None if stream else _count(trajectory, options)) as advance:
            advance(done)
            relaxed = _relaxed(
                chunks, done, lambda system: _quencher(description, system, solute, precision, goal, threads), advance
            )
            for minima in relaxed:
                for name in _OUTCOME:
                    outcome[name] = np.concatenate([outcome[name], minima[name]] if name in outcome else [minima[name]])
                yield minima, {**outcome, "done": np.array(len(outcome["energy"]))}

    # What exists only in memory may be something else next time, under the same name.
    known = all(map(_is_file, sources)) and isinstance(potential, str | os.PathLike | None)
    files = map(Path, filter(_is_file, [*sources, *options.values(), *description.files]))
    identity = identity_of(settings, *files) if known and output else uuid4().hex[:12]
    if stream:  # which cannot be read again
        minima = delivered((minima for minima, _ in make(None)), output, settings)
    else:
        minima = resumably(make, output, settings, identity)
    if minima is None:
        minima = water_frames(np.empty((len(outcome["energy"]), 0, 3)), None, None, **outcome).drop_dims("atom")
    return minima.assign_attrs(stamp(settings), model=model)


def _is_file(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and os.path.isfile(source)  # noqa: PTH113 (text may be too long for Path)


def _count(trajectory: Any, options: Mapping[str, Any]) -> int | None:
    with suppress(InputError):  # the frames before a bad one are still quenched
        return Trajectory(trajectory, **options).count()
    return None


def _quencher(
    potential: Description, system: System, solute: str, precision: str, goal: Goal, threads: int
) -> Quencher:
    system = system.with_solute_frozen() if solute == "frozen" else system
    return Quencher(potential, potential.constrained(system), precision, goal, threads)


def _relaxed(
    chunks: Iterable[xr.Dataset], done: int, begin: Callable[[System], Quencher], advance: Callable[[float], None]
) -> Iterator[xr.Dataset]:
    """The minima of all but the first `done` frames, about a second's worth at a time."""
    quencher = None
    for frames in chunks:
        quencher, count = quencher or begin(system_of(frames)), frames.sizes["frame"]
        first, done = min(done, count), max(done - count, 0)
        cells, results, due = frames["cell"].values if "cell" in frames else None, [], time.monotonic() + 1
        for end, result in enumerate(quencher(frames["coordinates"].values, cells, first), first + 1):
            results.append(result)
            advance(1)
            if end == count or time.monotonic() > due:
                yield _minima(frames.isel(frame=slice(end - len(results), end)), results)
                results, due = [], time.monotonic() + 1


def _minima(frames: xr.Dataset, results: list[Quenched]) -> xr.Dataset:
    for result in results:
        if not result.converged:
            cause = Status(int(result.status)).explain()
            cause = cause or f"it ran out of force calls at {1000 * result.max_force:.3g} meV/Å"
            logging.getLogger(__name__).warning(
                f"A quench did not converge, even when retried, and is marked: {cause}."
            )
    kept = {name: frames[name].values for name in _KEPT if name in frames}
    columns = {name: np.stack([getattr(result, name) for result in results]) for name in ("coordinates", *_OUTCOME)}
    return water_frames(cell=frames.get("cell"), system=system_of(frames), **kept, **columns)
