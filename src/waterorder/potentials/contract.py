"""What every potential promises to the integrators, the minimisers and the ASE calculator.

Positions, cells and results are float64 whatever a potential's precision, which governs only its inner kernels. So
callers work inside `jax.enable_x64()`. Positions need not lie in the cell, but molecules are whole. A cluster's cell
is `None`.
"""

from abc import abstractmethod
from enum import IntFlag
from typing import Any, NamedTuple

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float, Scalar

Positions = Float[Array, "atom 3"]
Cell = Float[Array, "3 3"] | None

DTYPES = {"single": np.float32, "double": np.float64}


class Status(IntFlag):
    """Why a result cannot be used. Inside `jit` it is an int32, and zero means sound."""

    NOT_FINITE = 1
    DIPOLES_UNCONVERGED = 2
    BROKEN_MOLECULE = 4
    OVERFLOW = 8  # a buffer was too small: repeat the call with `Potential.enlarged`
    TOO_MANY_NEIGHBOURS = 16
    RUNAWAY = 32
    OVERLAP = 64
    FAILED = 128

    def explain(self) -> str:
        causes = self & ~Status.OVERFLOW or self  # any other fault can overflow a buffer as a side effect
        return "; ".join(_CAUSES[flag] for flag in causes)


_CAUSES = {
    Status.NOT_FINITE: "the energy or a force is not finite",
    Status.DIPOLES_UNCONVERGED: "the induced dipoles did not converge, as when molecules overlap",
    Status.BROKEN_MOLECULE: "an O-H bond left the range in which the model holds",
    Status.OVERFLOW: "a neighbour buffer overflowed",
    Status.TOO_MANY_NEIGHBOURS: "an atom has more neighbours than the model's `sel` allows",
    Status.RUNAWAY: "the temperature ran away",
    Status.OVERLAP: "two atoms came closer than 0.5 Å (1 Å if neither is hydrogen)",
    Status.FAILED: "the program that gives the forces failed",
}
MAX_ENLARGEMENTS = 8  # an overflow that outlasts so many is a collapse


class Field(NamedTuple):
    """A potential's answer for one configuration."""

    energy: Scalar  # eV
    forces: Positions  # eV/Å
    carry: Any  # a pytree of arrays for the next call, such as earlier dipoles or a neighbour list
    status: Scalar  # a `Status`
    virial: Float[Array, "3 3"] | None = None  # -dE/dε in eV, when asked for


class Potential(eqx.Module):
    """A model fitted to one system: its atoms, its kind of cell and the size of its buffers."""

    @abstractmethod
    def start(self, positions: Positions, cell: Cell) -> Any:
        """The carry for a first call."""

    @abstractmethod
    def __call__(self, positions: Positions, cell: Cell, carry: Any, *, virial: bool = False) -> Field:
        """Evaluate a configuration. The carry makes it faster, and changes it only within the solver's tolerance."""

    def forget(self, carry: Any) -> Any:
        """The carry for a call that does not continue a smooth path in equal steps, as in a minimiser."""
        return carry

    def for_dynamics(self, cell: np.ndarray | None) -> "Potential":
        """The same potential at an accuracy that suffices for MD, within 1 meV/Å rms, if that is faster."""
        return self

    def enlarged(self, positions: np.ndarray, cell: np.ndarray | None) -> "Potential":
        """The same potential with bigger buffers, after `Status.OVERFLOW`. Its carry must be started anew."""
        return self
