"""What is known of a potential before it is built. The config uses it, so it loads no array library."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from waterorder.core.errors import InputError, suggestion

if TYPE_CHECKING:
    import numpy as np

    from waterorder.core.geometry import Geometry
    from waterorder.core.system import System
    from waterorder.potentials.contract import Potential

Precision = Literal["single", "double"]


@dataclass(frozen=True)
class Description:
    name: str  # as the user gives it, and as our files record it
    title: str  # in a sentence
    builder: Callable[[System, np.ndarray, np.ndarray | None, Precision], Potential]
    milliseconds: float  # a generous time for one call on 128 molecules, in single precision
    files: tuple[str, ...] = ()  # all that it is read from
    geometry: Geometry | None = None  # if its water is rigid
    molecular: bool = True  # whether it takes only pure water in the layout, or else any atoms as they come
    fitted: bool = False  # whether it knows only sound water, so that the contacts of a random packing would break it
    constrainer: Callable[[System], System] | None = None  # if only its file says what is rigid

    def constrained(self, system: System) -> System:
        """The system as this potential moves it, with its water rigid or flexible."""
        return self.constrainer(system) if self.constrainer else replace(system, geometry=self.geometry)

    def build(
        self, positions: np.ndarray, cell: np.ndarray | None, precision: str = "single", system: System | None = None
    ) -> Potential:
        """The potential, with buffers sized for this configuration of a system, which by default is pure water."""
        from waterorder.core.system import System

        return self.builder(system or System.filling(positions), positions, cell, checked_precision(precision))


def checked_precision(precision: str) -> Precision:
    if precision not in (known := ("single", "double")):
        raise InputError(f"The precision '{precision}' is not known. {suggestion(str(precision), known)}")
    return precision  # type: ignore[return-value]
