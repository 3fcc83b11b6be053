"""The labelled frames that `train` and `evaluate` are given."""

import os
from collections.abc import Mapping
from typing import Any

from ase import Atoms

from waterorder.core.errors import InputError
from waterorder.fitting.checks import Policy, checked
from waterorder.fitting.data import Labelled
from waterorder.io.labelled.reading import read_labelled


def sources(data: Any) -> list[Any]:
    """One source, or a sequence of them, as a list."""
    return [data] if isinstance(data, str | os.PathLike | Atoms | Labelled) else list(data)


def labelled(data: Any, bad_frames: Policy, reading: Mapping[str, Any]) -> list[Labelled]:
    """Read and check paths and ASE Atoms. What is `Labelled` has been through that already."""
    if not (given := sources(data)):
        raise InputError("There are no frames in `data`.")
    ready = [source for source in given if isinstance(source, Labelled)]
    unread = [source for source in given if not isinstance(source, Labelled)]
    return ready + checked(read_labelled(unread, **reading), bad_frames)
