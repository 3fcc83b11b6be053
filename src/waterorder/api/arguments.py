"""What the functions of several commands do with their arguments: reading options, ranges, and guarding the inputs."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import AbstractContextManager, contextmanager
from itertools import product
from numbers import Integral
from pathlib import Path
from typing import Any, TypedDict

from waterorder.core.errors import InputError, suggestion

# Given a title and a total, or None if that is unknown, it yields the function that advances it by an amount.
Progress = Callable[[str, float | None], AbstractContextManager[Callable[[float], None]]]


class Reading(TypedDict, total=False):
    """How to read a trajectory. docs/trajectories.md explains each option."""

    topology: str | Path | None
    types: str | Mapping[Any, str] | None
    cell: Any
    select: str | slice | None  # the commands' --frames
    length_unit: str | None


def reader_options(reading: Mapping[str, Any]) -> dict[str, Any]:
    """Those that were given, as the keywords of `Trajectory` and `read_water`."""
    if unknown := sorted(reading.keys() - {"frames", *Reading.__annotations__}):  # the option's own name serves too
        raise InputError(f"There is no option '{unknown[0]}'. {suggestion(unknown[0], Reading.__annotations__)}")
    return {"frames" if name == "select" else name: value for name, value in reading.items() if value is not None}


@contextmanager
def no_progress(title: str, total: float | None) -> Any:
    yield lambda amount: None


def recorded_settings(**arguments: Any) -> dict[str, Any]:
    """Arguments as a file records them."""

    def plain(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        if isinstance(value, os.PathLike | slice | Mapping) or hasattr(value, "tolist"):
            return str(value)
        return value if isinstance(value, str | int | float | None) else f"<{type(value).__name__}>"

    return {name: plain(value) for name, value in arguments.items()}


def require_range(parameter: str, value: float, low: float, high: float, when: str = "") -> None:
    """Refuse a number outside (low, high], NaN included."""
    if not low < value <= high:
        raise InputError(f"`{parameter}` must be above {low:g} and at most {high:g}{when}, not {value:g}.")


def require_count(parameter: str, value: Any, most: int) -> None:
    if not (isinstance(value, Integral) and 1 <= int(value) <= most):
        raise InputError(f"`{parameter}` must be a whole number from 1 to {most:g}, not {value}.")


def require_choice(parameter: str, value: Any, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"`{parameter}` cannot be '{value}'. {suggestion(str(value), choices)}")


def protect(outputs: Iterable[str | Path | None], inputs: Iterable[Any]) -> None:
    """Refuse to write over any of the inputs that is a file."""
    files = [given for given in inputs if isinstance(given, str | os.PathLike) and os.path.isfile(given)]  # noqa: PTH113
    for target, given in product(map(Path, filter(None, outputs)), files):
        if target.exists() and target.samefile(given):
            raise InputError(f"{target} is an input, and would be overwritten. Choose another name for the output.")
