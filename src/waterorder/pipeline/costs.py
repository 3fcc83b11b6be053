"""The memory and time that a cluster job should ask for, from its size. Generous: about four times a fast core's."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from waterorder.core.errors import InputError
from waterorder.io.models.naming import named

_FORCE_CALLS = {"lbfgs": 150, "cg": 1500, "steepest": 30_000}  # per quench of 128 molecules


class Cost(NamedTuple):
    seconds: float = 0.0  # of work, beyond starting up
    megabytes: float = 0.0  # of data, beyond the libraries


def resources(cost: Callable[[Any], Cost]) -> dict[str, Callable[..., int]]:
    """A rule's `mem_mb` and `runtime`, from its wildcards. Both double with each retry."""
    return {
        "mem_mb": lambda wildcards, attempt: math.ceil(1500 + cost(wildcards).megabytes) * 2 ** (attempt - 1),
        "runtime": lambda wildcards, attempt: math.ceil(5 + cost(wildcards).seconds / 60) * 2 ** (attempt - 1),
    }


def force_calls(count: float, potential: Any, precision: str, molecules: int) -> Cost:
    milliseconds = _milliseconds(potential) * (10 if precision == "double" else 1)
    size = max(molecules / 128, 0.5)
    return Cost(count * milliseconds / 1000 * size**1.3, 500 + 100 * size * (3 if precision == "double" else 1))


def quenches(count: int, method: str, potential: Any, precision: str, molecules: int) -> Cost:
    return force_calls(count * _FORCE_CALLS[method] * max(molecules / 128, 1) ** 0.3, potential, precision, molecules)


def descriptors(samples: int) -> Cost:
    """Of computing, or of joining, the descriptors of so many molecules in all frames."""
    return Cost(1.5e-4 * samples, 1.2e-3 * samples)


def _milliseconds(potential: Any) -> float:
    try:
        return named(potential).milliseconds
    except InputError:  # a model that the workflow has yet to train
        return 30.0
