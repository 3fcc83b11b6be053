"""Bringing a user's trajectory, and perhaps its inherent structures, into the workflow."""

import logging
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import xarray as xr

from waterorder.core.errors import InputError
from waterorder.io.frames import read_run, read_water, system_of
from waterorder.io.models.naming import named
from waterorder.io.models.recognition import choose, origin_of
from waterorder.io.trajectories.trajectory import Trajectory
from waterorder.potentials.registry import BUILT_IN
from waterorder.settings.sampling import TRAINED_POTENTIALS
from waterorder.settings.state import TrajectorySettings
from waterorder.studies.local_order.inputs import Survey, is_tried, surveyed
from waterorder.studies.local_order.jobs.pairing import Paths, frames_of

_LEAST_RELAXATION = 0.01  # Å rms: the rounding of a text file
_SAME_SPACING = 0.02  # relative
_CLOSEST_FRAMES = 0.25  # fs. Times that are closer are in ps, as ASE copies them from NetCDF into extended xyz.
_FOLLOWED = 256  # molecules, at most, by which minima are matched to frames
_KEPT = ("coordinates", "cell", "numbers", "masses", "is_water", "source_index")

log = logging.getLogger(__name__)


def survey(entry: TrajectorySettings) -> Survey:
    """Read the entry's files through, and refuse whatever would make a job fail or its numbers wrong."""
    made_by, given = _maker(entry), None if entry.file_times else entry.frame_spacing_fs
    potential = None if entry.inherent else entry.potential or made_by
    pure = potential in tuple(BUILT_IN)  # other potentials, and supplied minima, allow for ions and solutes
    scalars, thermal, last = _outline(
        read_run(entry.path, frame_spacing=given, keep_others=not pure, **_reading(entry))
    )
    if is_tried(potential):
        system = named(potential).constrained(system_of(last))
        named(potential).build(last["coordinates"].values[0], last["cell"].values[0], system=system)
    frames, molecules = scalars["source_frame"].values, system_of(last).molecules
    spacing, chosen, numbers = _spacing(entry, scalars), range(len(frames)), {}
    if entry.inherent:
        chosen, numbers["inherent"] = _paired(entry, thermal, frames, molecules, spacing)
    return Survey(
        frames=len(frames),
        repeats=int(frames[-1] - frames[0]) // entry.stride + 1 - len(frames),
        chosen=[chosen.start, chosen[-1] + 1, chosen.step],
        breaks=(np.flatnonzero(np.diff(scalars["stretch"].values[chosen])) + 1).tolist(),
        numbers=numbers | {"thermal": frames[chosen].tolist()},
        spacing_fs=spacing * chosen.step,
        molecules=molecules,
        made_by=made_by,
        warnings=[],
    )


def imported(
    entry: TrajectorySettings, structure: str, part: slice = slice(None), chunk: int = 100
) -> Iterator[xr.Dataset]:
    """The "thermal" or "inherent" frames that the study uses, or a part of them, on an even clock that starts at 0."""
    found = surveyed(entry)
    for warning in found.warnings:
        log.warning(warning)
    numbers = np.array(found.numbers[structure])
    places = np.arange(len(numbers))[part]
    for frames in _numbered(entry, structure, numbers[part], chunk):
        here, places = np.split(places, [frames.sizes["frame"]])
        scalars = ("converged", "energy") if structure == "inherent" else ()
        known = [name for name in scalars if name in frames and frames[name].attrs["units"] in ("1", "eV")]
        yield frames[[name for name in _KEPT if name in frames] + known].assign(
            time=("frame", found.spacing_fs * here, {"units": "fs"}),
            stretch=("frame", np.searchsorted(found.breaks, here, side="right"), {"units": "1"}),
            source_frame=("frame", numbers[here], {"units": "1"}),
        )


def _numbered(entry: TrajectorySettings, structure: str, numbers: np.ndarray, chunk: int = 100) -> Iterator[xr.Dataset]:
    """The frames of a file that have these rising numbers, be they repeats or not."""
    step = int(np.gcd.reduce(np.diff(numbers))) or 1
    options = _reading(entry, frames=f"{numbers[0]}:{numbers[-1] + 1}:{step}", keep_repeats=True)
    wanted, start = (numbers - numbers[0]) // step, 0
    source = entry.path if structure == "thermal" else entry.inherent
    for frames in read_water(source, chunk=chunk, keep_others=True, **options):
        first, stop = np.searchsorted(wanted, [start, start + frames.sizes["frame"]])
        if stop > first:
            yield frames.isel(frame=wanted[first:stop] - start)
        start += frames.sizes["frame"]


def _reading(entry: TrajectorySettings, **changes: Any) -> dict[str, Any]:
    return entry.reading() | {"paired": entry.inherent is not None} | changes


def _maker(entry: TrajectorySettings) -> str | None:
    """The model that made the frames, which must be known if they are to be quenched with it."""
    trajectory = Trajectory(entry.path, **_reading(entry))
    origin = origin_of(trajectory)
    if not entry.inherent and entry.potential not in TRAINED_POTENTIALS:
        choose(origin, trajectory.name, entry.potential)
    if len(origin.candidates) == 1:
        return origin.candidates[0]
    return str(entry.potential) if entry.potential in origin.candidates else None


def _outline(chunks: Iterable[xr.Dataset]) -> tuple[xr.Dataset, Paths, xr.Dataset]:
    """The scalars, the paths of some molecules, and the last chunk."""
    scalars, fractions = [], []
    for frames in chunks:
        if "cell" not in frames:
            raise InputError("a file holds clusters, but the study needs periodic water. Give its `cell`.")
        waters = system_of(frames).waters(frames["coordinates"].values)
        followed = waters[:, :: math.ceil(waters.shape[1] / _FOLLOWED)]
        fractions.append((followed @ np.linalg.inv(frames["cell"].values)[:, None]).astype(np.float32))
        scalars.append(frames.drop_dims(["atom", "spatial"]))
    return xr.concat(scalars, "frame"), Paths(np.concatenate(fractions), frames["cell"].values[0]), frames


def _spacing(entry: TrajectorySettings, scalars: xr.Dataset) -> float:
    """In fs, between the selected frames."""
    given = entry.frame_spacing_fs and entry.frame_spacing_fs * entry.stride
    within = np.diff(scalars["stretch"].values) == 0
    steps = np.diff(scalars["time"].values)[within] if "time" in scalars else np.zeros(0)
    if not len(steps):
        if not given:
            raise InputError(f"{entry.path} does not tell the time between its frames. Give `frame_spacing_fs`.")
        return given
    stated = float(f"{np.median(steps):.9g}")
    if not np.allclose(steps, stated, rtol=_SAME_SPACING):
        raise InputError(
            f"the frames of {entry.path} are {steps.min():g} fs apart in one part and {steps.max():g} fs in another. "
            "Give each part an entry of its own, with `frames`."
        )
    in_ps = given and stated < _CLOSEST_FRAMES and math.isclose(given, 1000 * stated, rel_tol=_SAME_SPACING)
    if given and not in_ps and not math.isclose(given, stated, rel_tol=_SAME_SPACING):
        raise InputError(
            f"`frame_spacing_fs` is {entry.frame_spacing_fs:g}, but {entry.path} says that its frames are "
            f"{stated / entry.stride:g} fs apart. Leave the key out, or add `file_times=false` if the file is wrong."
        )
    return given or stated


def _paired(
    entry: TrajectorySettings, thermal: Paths, numbers: np.ndarray, molecules: int, spacing: float
) -> tuple[range, list[int]]:
    """The thermal frames that have minima, and the numbers of those in their file.

    In a file as long as the trajectory, the selection and the repeats are the trajectory's.
    """
    options = _reading(entry, frames=None)
    thermal_length, length = (Trajectory(path, **options).count() for path in (entry.path, entry.inherent))
    numbers = numbers if length == thermal_length else np.arange(length)
    scalars, minima, last = _outline(_numbered(entry, "inherent", numbers))
    fractions = minima.fractions
    try:
        if (size := system_of(last).molecules) != molecules or len(fractions) > len(thermal.fractions):
            raise InputError(
                f"they are {len(fractions)} frames of {size} water molecules, against {len(thermal.fractions)} "
                f"frames of {molecules}."
            )
        chosen = frames_of(fractions, thermal, _timed(entry, scalars, spacing))
    except InputError as error:
        raise InputError(f"{entry.inherent} cannot hold the minima of {entry.path}: {error}") from None
    if len(chosen) < len(thermal.fractions):
        log.warning(
            f"{entry.inherent} holds the minima of {len(chosen)} of the {len(thermal.fractions)} frames of "
            f"{entry.path}, from frame {chosen.start} in steps of {chosen.step}. The study uses only those."
        )
    if thermal.relaxation(np.array(chosen), fractions).max() < _LEAST_RELAXATION:
        log.warning(
            f"{entry.inherent} holds the thermal frames themselves, not their minima. So the labels follow the "
            "thermal LSI, and the accuracies on thermal frames mean nothing."
        )
    return chosen, numbers.tolist()


def _timed(entry: TrajectorySettings, minima: xr.Dataset, spacing: float) -> range | None:
    """The thermal frames that the times of the first two minima point to, if both files have times."""
    start = next(Trajectory(entry.path, **_reading(entry)).frames()).scalars.get("time")
    if start is None or "time" not in minima or minima.sizes["frame"] < 2:
        return None
    first, second = np.rint((minima["time"].values[:2] - start) / spacing).astype(int)
    return range(first, second + 1, second - first) if second > first else None
