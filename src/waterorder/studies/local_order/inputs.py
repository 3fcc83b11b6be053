"""What the plan must know of the user's files. Each is examined once, before any job, and the findings are kept."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

from waterorder.core.errors import InputError
from waterorder.core.provenance import package_fingerprint
from waterorder.io.models import calculators
from waterorder.io.models.naming import is_file, named
from waterorder.pipeline.job import heard_warnings
from waterorder.pipeline.ledger import checksum, checksums_in, remembered
from waterorder.settings.sampling import TRAINED_POTENTIALS
from waterorder.settings.state import TrajectorySettings


class Survey(NamedTuple):
    """Of an entry of `trajectories`."""

    frames: int  # that are selected and are no repeats
    repeats: int  # left out before the last of them
    chosen: list[int]  # the start, stop and step of those that the study uses
    breaks: list[int]  # which of those follow a join or a gap
    numbers: dict[str, list[int]]  # of each in the file of "thermal" frames, and in any of "inherent" ones
    spacing_fs: float  # between them
    molecules: int
    made_by: str | None
    warnings: list[str]


def surveyed(entry: TrajectorySettings) -> Survey:
    def examine() -> Survey:
        from waterorder.studies.local_order.jobs.own_trajectories import survey

        with heard_warnings(echo=False) as warnings:
            try:
                found = survey(entry)
            except InputError as error:
                raise InputError(f"trajectories: {error}") from None
        return found._replace(warnings=warnings)

    files = [checksum(file) for structure in ("thermal", "inherent") for file in entry.files(structure)]
    content = [files, potential_checksums(entry.potential) if entry.potential else []]
    return Survey(*_once([entry.model_dump(mode="json"), content], examine))


def potential_checksums(potential: Any) -> list[str]:
    """Of all the files that a potential is read from, unless the workflow trains it."""
    if potential in TRAINED_POTENTIALS:
        return []
    arguments = checksums_in(potential) if isinstance(potential, dict) else []
    return [*map(checksum, named(potential).files), *arguments]


def is_tried(potential: Any) -> bool:
    """Whether it is built once before any job. A calculator is not, since it may start another program."""
    return isinstance(potential, str) and is_file(potential) and not potential.endswith(calculators.SUFFIXES)


def check_potential(potential: Any, molecules: int) -> None:
    """Refuse a model or force field that cannot be read, or cannot take a box of so much water."""

    def examine() -> None:
        import numpy as np

        from waterorder.core.system import System
        from waterorder.dynamics.start import start_box

        system = named(potential).constrained(System.water(molecules))
        named(potential).build(*start_box(molecules, 1.0, 300.0, np.random.default_rng(0)), system=system)

    if is_tried(potential):
        _once([potential_checksums(potential), molecules], examine)


def _once(key: Any, examine: Callable[[], Any]) -> Any:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # the jobs need the GPU's memory
    return remembered([key, package_fingerprint()], examine)
