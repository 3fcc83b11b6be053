"""A potential called from Python, one configuration at a time."""

from functools import partial
from typing import Any

import jax
import numpy as np

from waterorder.core.compiling import compiled
from waterorder.core.errors import SimulationError
from waterorder.potentials.contract import MAX_ENLARGEMENTS, Cell, Field, Positions, Potential, Status


@compiled
def start(potential: Potential, positions: Positions, cell: Cell) -> Any:
    return potential.start(positions, cell)


@partial(compiled, static=("virial",))
def _evaluate(potential: Potential, positions: Positions, cell: Cell, carry: Any, virial: bool) -> Field:
    return potential(positions, cell, potential.forget(carry), virial=virial)


class Evaluator:
    """Keeps the carry between calls, grows buffers as needed, and raises on any other fault."""

    def __init__(self, potential: Potential) -> None:
        self.potential, self._carry = potential, None

    def __call__(self, positions: np.ndarray, cell: np.ndarray | None, virial: bool = False) -> Field:
        with jax.enable_x64():
            for _ in range(MAX_ENLARGEMENTS + 1):
                carry = start(self.potential, positions, cell) if self._carry is None else self._carry
                field = _evaluate(self.potential, positions, cell, carry, virial)
                status = Status(int(field.status))
                self._carry = None if status else field.carry
                if status != Status.OVERFLOW:
                    break
                self.potential = self.potential.enlarged(positions, cell)
        if status:
            raise SimulationError(f"The potential cannot evaluate this structure: {status.explain()}.")
        return jax.device_get(field._replace(carry=None))
