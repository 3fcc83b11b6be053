"""The samples of a run, the errors that their blocks allow, and the variables that hold the results."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from waterorder.core.series import Measured, of_sums

Samples = dict[str, np.ndarray]  # the first axis of each is time
Variables = dict[str, Any]


class UnavailableError(Exception):
    """A property that these frames cannot give. The message says why."""


@contextmanager
def noting(notes: list[str], subject: str) -> Iterator[None]:
    """Turn an unavailable property into a note."""
    try:
        yield
    except UnavailableError as reason:
        notes.append(f"No {subject}: {reason}.")


@dataclass
class Evidence:
    """All that results are made from."""

    samples: Samples
    memory: float = 0.0  # the time in which the liquid's structure renews itself, as a share of the run
    duration: float = np.nan  # fs
    fluidity: float | None = None  # T/η in K/(mPa s)
    axes: str = "xyz"  # along which diffusion is measured
    notes: list[str] = field(default_factory=list)

    def estimate(
        self, key: str, function: Callable[[np.ndarray], Any], rows: np.ndarray | None = None, overlap: float = 0
    ) -> Measured:
        """A function of the sum of a sample's rows, or of other rows that go with its first ones.

        `overlap` is the correlation time, in rows, that they have from being made of the same frames.
        """
        whole, runs = self.samples[key], self.samples.get(f"{key}_run")
        rows = whole if rows is None else rows
        memory = max(self.memory * len(whole) + 0.5, overlap) if self.memory else 0  # independent rows have a half
        return of_sums(function, rows, memory, None if runs is None else runs[: len(rows)])

    def mean(self, key: str) -> Measured:
        values = self.samples[key]
        return self.estimate(key, lambda total: total[0] / total[1], np.column_stack([values, np.ones(len(values))]))

    def variables(self, name: str, found: Measured, units: str, dimension: str | None = None) -> Variables:
        """`name` and `name_error`. A result without an error says how long the run should be."""
        variables = measured(name, found.value, found.error, units, dimension)
        attributes = variables[name][2]
        if not found.blocks:
            attributes |= {"needs_times": found.needed, "needs_ps": found.needed * self.duration / 1000}
        if dimension is None:
            attributes["spread"] = found.spread
        return variables


def part_of(found: Measured, index: Any) -> Measured:
    """Some elements of an array that was measured as one."""
    return found._replace(value=found.value[index], error=found.error[index], spread=found.spread[index])


def measured(name: str, value: Any, error: Any, units: str, dimension: str | None = None) -> Variables:
    """A Dataset's variables `name` and `name_error`."""
    dimensions = [dimension] if dimension else []
    return {name: (dimensions, value, {"units": units}), f"{name}_error": (dimensions, error, {"units": units})}
