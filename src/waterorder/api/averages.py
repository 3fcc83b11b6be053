"""Sums over the frames of a run, for functions of them with errors."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from waterorder.core import series

_FOLLOWED = 64  # molecules, whose own memory shows a correlation time that a mean over all would hide


class Averages:
    def __init__(self) -> None:
        self._terms, self._followed = series.Sums(), series.Sums()

    def add(self, term: np.ndarray, values: np.ndarray | None = None) -> None:
        """A frame's term, and the values over (quantity, molecule) from which it comes."""
        self._terms.add(term)
        if values is not None:
            self._followed.add(values[:, np.arange(_FOLLOWED) * values.shape[1] // _FOLLOWED])

    def total(self) -> np.ndarray:
        return np.sum(self._terms.rows, axis=0)

    def measured(
        self, function: Callable[[np.ndarray], Any], part: Any = ..., quantity: int = -1, frames: float = 0
    ) -> series.Measured:
        """A function of some `part` of the terms' sum.

        Its memory is at least so many `frames`, and that of any `quantity` among the values.
        """
        followed = [row[quantity] for row in self._followed.rows if quantity >= 0]
        memory = max(series.memory_of(np.array(followed)) if followed else 0, frames / self._terms.size)
        return series.of_sums(function, np.array([row[part] for row in self._terms.rows]), memory)


def ratio(sums: np.ndarray) -> np.ndarray:
    return sums[0] / sums[1]


def with_errors(name: str, found: series.Measured, dims: tuple[str, ...], units: str, text: str) -> dict[str, Any]:
    """The variables NAME and NAME_error of a Dataset."""
    return {
        name: (dims, found.value, {"units": units, "long_name": text}),
        f"{name}_error": (dims, found.error, {"units": units, "long_name": "its standard error"}),
    }


def too_short(needed: dict[str, float]) -> list[str]:
    """A sentence, if any of these quantities lacks an error. Each comes with its `Measured.needed`."""
    if not (lacking := {name: times for name, times in needed.items() if not times <= 1}):
        return []
    times = np.nan_to_num(list(lacking.values())).max()
    names = ", ".join(lacking) if len(lacking) < 6 else f"{len(lacking)} quantities"
    longer = f" It should be at least {math.ceil(10 * times) / 10:g} times as long." if times else ""
    return [f"The run is too short for errors on {names}.{longer}"]
