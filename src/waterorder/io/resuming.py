"""Frames that take long to make, written so that repeating a command goes on from where it was stopped.

Until the output is whole, its parts and the maker's state lie in a folder beside it. The folder's name follows from
what decides the frames, so no other command touches it.
"""

import hashlib
import json
import logging
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from waterorder.core.atomic import remove_leftovers, unfinished_name
from waterorder.core.errors import WaterorderError
from waterorder.io.arrays import read_arrays, write_arrays
from waterorder.io.frames import delivered, frame_writer, read_water
from waterorder.io.netcdf import read_dataset, write_dataset

# What a maker needs to go on. `done` counts its work, such as steps, and `frames` those that a longer run would share.
Saved = Mapping[str, np.ndarray]
Maker = Callable[[Saved | None], Iterable[tuple[xr.Dataset | None, Saved]]]

_SECONDS = (1.0, 60.0)  # between saves: a twentieth of the time so far, within these limits
_MOST_BYTES = 2**26  # of frames that wait in memory


def identity_of(*things: Any) -> str:
    """A digest of arrays, of the contents of `Path`s, and of whatever JSON can hold."""
    digest = hashlib.sha256()
    for thing in things:
        if isinstance(thing, Path):
            with thing.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        elif isinstance(thing, np.ndarray):
            digest.update(np.ascontiguousarray(thing).data)
        else:
            digest.update(json.dumps(thing, sort_keys=True, default=str).encode())
    return digest.hexdigest()[:12]


def resumably(
    make: Maker,
    output: str | Path | None,
    settings: Mapping[str, Any],
    identity: str,
    goal: float = np.inf,
) -> xr.Dataset | None:
    """As `delivered`, for a maker that yields each new chunk of frames, or None, with its state after that chunk.

    It is given the state to go on from, or None to begin. With a finite `goal`, in the units of `done`, the last state
    stays beside the finished output, so that a larger goal extends it.
    """
    if output is None:
        return delivered((frames for frames, _ in make(None) if frames is not None), None, settings)
    parts = _Parts(Path(output), identity, goal)
    remove_leftovers(output)
    try:
        with frame_writer(output, settings) as append:
            saved = parts.recover()
            for frames in chain(parts.stored(), parts.passing(make(saved))):
                append(frames)
    except WaterorderError as error:
        parts.save()
        if not parts.count:
            parts.clear()
            raise
        delivered(parts.stored(), kept := unfinished_name(output), settings)
        parts.clear()
        error.add_note(f"The frames up to there are in {kept}.")
        raise
    except BaseException:
        with suppress(WaterorderError, OSError):  # as when the disk is full
            parts.save()
        raise
    parts.finish()
    return None


class _Parts:
    def __init__(self, output: Path, identity: str, goal: float) -> None:
        self._output, self._identity, self._goal = output, identity, goal
        self._folder = output.with_name(f"{output.name}.{identity}.resume")
        self._ending = output.with_name(f".{output.name}.restart")
        self.count = 0  # of parts on disk
        self._waiting: list[xr.Dataset] = []
        self._state: Saved | None = None

    def recover(self) -> Saved | None:
        """The state of an interrupted run, or of a finished one that is to be extended."""
        if (self._folder / "state.nc").exists():
            saved = read_arrays(self._folder / "state.nc")
            if saved.get("done", np.nan) <= self._goal:
                self.count, self._state = int(saved["parts"]), saved
        elif self._ending.exists() and self._output.exists():
            saved = read_arrays(self._ending)
            if saved["done"] < self._goal and saved["identity"] == identity_of(self._identity, self._output):
                if shared := int(saved["frames"]):
                    for frames in read_water(self._output, frames=f":{shared}", keep_others=True):
                        self._waiting.append(frames[saved["variables"].tolist()])
                        self._write_part()
                self._state = saved
                self.save()
        if self._state is not None:
            logging.getLogger("waterorder").warning(f"Going on with {self._output} from where an earlier run ended.")
        return self._state

    def stored(self) -> Iterator[xr.Dataset]:
        return (read_dataset(self._folder / f"{number:05d}.nc") for number in range(self.count))

    def passing(self, made: Iterable[tuple[xr.Dataset | None, Saved]]) -> Iterator[xr.Dataset]:
        """The maker's frames, saved now and then."""
        began = last = time.monotonic()
        names: Any = (self._state or {}).get("variables", np.array(["coordinates"]))
        for frames, state in made:
            names = names if frames is None else np.array(list(frames))
            waiting, state = self._waiting + ([] if frames is None else [frames]), {**state, "variables": names}
            self._waiting, self._state = waiting, state  # together, so that no interruption can part them
            now = time.monotonic()
            if (
                now - last > np.clip((now - began) / 20, *_SECONDS)
                or sum(f.nbytes for f in self._waiting) > _MOST_BYTES
            ):
                self.save()
                last = now
            if frames is not None:
                yield frames

    def save(self) -> None:
        if self._state is not None:
            self._write_part()
            write_arrays({**self._state, "parts": np.array(self.count)}, self._folder / "state.nc", {})

    def _write_part(self) -> None:
        self._folder.mkdir(exist_ok=True)
        if self._waiting:
            part = xr.concat(self._waiting, "frame", data_vars="minimal")
            write_dataset(part, self._folder / f"{self.count:05d}.nc", {})
            self.count, self._waiting = self.count + 1, []

    def finish(self) -> None:
        if self._state is not None and np.isfinite(self._goal):
            write_arrays(
                {**self._state, "identity": np.array(identity_of(self._identity, self._output))}, self._ending, {}
            )
        self.clear()

    def clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
