"""Bringing a user's trajectory, and perhaps its inherent structures, into the workflow."""

import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from waterorder.core.errors import InputError
from waterorder.io.frames import frame_writer, read_water
from waterorder.neighbours import shortest_images
from waterorder.neighbours.surface import at_surface

_FARTHEST_RELAXATION = 1.2  # Å rms. A quench of hot water moves the oxygens by about 0.7.
_LEAST_RELAXATION = 0.01  # Å rms: the rounding of a text file

log = logging.getLogger(__name__)


def import_thermal(source: str | Path, target: str | Path, settings: Mapping[str, Any]) -> None:
    """Each frame gains `surface_share`, so that the report does not pass a slab or a droplet off as bulk."""
    with frame_writer(target, settings) as append:
        for frames in _timed(source, settings):
            pairs = zip(frames["coordinates"].values[:, ::3], frames["cell"].values, strict=True)
            shares = [at_surface(oxygens, cell).mean() for oxygens, cell in pairs]
            append(frames.assign(surface_share=("frame", shares, {"units": "1"})))


def import_inherent(source: str | Path, thermal: str | Path, target: str | Path, settings: Mapping[str, Any]) -> None:
    """Refuses structures that cannot be the minima of the imported thermal frames, one by one and in order."""
    farthest = 0.0
    with frame_writer(target, settings) as append:
        for frames, origins in zip(_timed(source, settings), read_water(thermal), strict=True):
            cells = origins["cell"].values
            # Through fractions, since the minimiser may have turned or relaxed the cell.
            minima = frames["coordinates"].values[:, ::3] @ np.linalg.solve(frames["cell"].values, cells)
            moves = minima - origins["coordinates"].values[:, ::3]
            for move, cell, time in zip(moves, cells, frames["time"].values, strict=True):
                relative = shortest_images(move - move[0], cell)
                distance = np.sqrt(relative.var(axis=0).sum())
                if distance > _FARTHEST_RELAXATION:
                    raise InputError(
                        f"{source}: at {time:g} fs the oxygens lie {distance:.2f} Å rms from the thermal ones, "
                        "too far for its inherent structure. Both files need the same frames and the same atom order."
                    )
                farthest = max(farthest, distance)
            append(frames)
    if farthest < _LEAST_RELAXATION:
        log.warning(
            f"{source} holds the thermal frames themselves, not their minima. So the labels follow the thermal LSI, "
            "and the accuracies on thermal frames mean nothing."
        )


def _timed(source: str | Path, settings: Mapping[str, Any]) -> Iterator[xr.Dataset]:
    """The frames on the config's clock, without the source's own energies, whose units we cannot know."""
    spacing, count, warned = settings["spacing_fs"], 0, False
    for frames in read_water(source, **settings["reading"]):
        if "cell" not in frames:
            raise InputError(f"{source} holds clusters, but the study needs periodic water. Give its `cell`.")
        steps = np.diff(frames["time"].values) if "time" in frames else np.zeros(0)
        if steps.any() and not np.allclose(steps, spacing, rtol=0.05) and not warned:
            log.warning(
                f"{source} says that the selected frames are {steps.min():g} to {steps.max():g} fs apart. "
                f"Going on with {spacing:g} fs, from frame_spacing_fs."
            )
            warned = True
        times = spacing * (count + np.arange(frames.sizes["frame"]))
        count += len(times)
        kept = frames[[name for name in ("coordinates", "cell", "converged", "other_atoms") if name in frames]]
        yield kept.assign(time=("frame", times, {"units": "fs"}))
