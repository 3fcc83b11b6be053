"""The loop that drives any minimiser: each turn evaluates its trial point and asks it for the next."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Scalar

from waterorder.core.compiling import compiled
from waterorder.core.rigid import reshaped
from waterorder.core.system import System
from waterorder.minimise.cartesian import ConjugateGradient, SteepestDescent, longest
from waterorder.minimise.freedom import Freedom
from waterorder.minimise.lbfgs import Lbfgs
from waterorder.potentials.contract import MAX_ENLARGEMENTS, Cell, Positions, Potential, Status

Minimiser = Lbfgs | ConjugateGradient | SteepestDescent

# Each minimiser, and its force calls per attempt: about ten times what 128 molecules need.
METHODS: dict[str, tuple[type[Minimiser], int]] = {
    "lbfgs": (Lbfgs, 1_500),
    "cg": (ConjugateGradient, 10_000),
    "steepest": (SteepestDescent, 200_000),
}
_FREE_SOLUTE = 10  # times as many calls: a flexible solute has both stiff and very soft modes
_BOLDNESS = (1.0, 0.3)  # the step limit of the first attempt and of the retry


class Quenched(NamedTuple):
    """The last sound point of a minimisation. If there was none: the input, with NaN for energy and force."""

    coordinates: Any  # Å
    energy: Any  # eV
    max_force: Any  # eV/Å, the longest force vector on an atom, with that of the constraints
    evaluations: Any
    converged: Any
    status: Any  # of the last evaluation


class Attempt(NamedTuple):
    """A minimisation under way."""

    minimiser: Minimiser
    carry: Any
    result: Quenched

    @classmethod
    def begin(
        cls, method: str, potential: Potential, freedom: Freedom, positions: Positions, cell: Cell, boldness: Scalar
    ) -> "Attempt":
        unknown, zero = jnp.float64(jnp.nan), jnp.int32(0)
        nothing = Quenched(positions, unknown, unknown, zero, jnp.bool(False), zero)
        return cls(METHODS[method][0].start(freedom, positions, boldness), potential.start(positions, cell), nothing)

    def is_unfinished(self, limit: Scalar) -> Array:
        result = self.result
        stopped = (result.status == Status.OVERFLOW) | (result.status == Status.FAILED)
        hopeless = stopped | ((result.evaluations > 0) & jnp.isnan(result.energy))
        return ~result.converged & ~hopeless & (result.evaluations < limit)

    def turn(self, potential: Potential, freedom: Freedom, cell: Cell, tolerance: Scalar) -> "Attempt":
        minimiser, carry, result = self
        field = potential(minimiser.trial, cell, potential.forget(carry))
        forces = freedom.unconstrained(minimiser.trial, field.forces)
        sound, max_force = field.status == 0, longest(forces)
        (coordinates, energy, force), carry = jax.tree.map(
            partial(jnp.where, sound), ((minimiser.trial, field.energy, max_force), field.carry), (result[:3], carry)
        )
        result = Quenched(
            coordinates, energy, force, result.evaluations + 1, sound & (max_force < tolerance), field.status
        )
        return Attempt(minimiser.update(freedom, forces, sound), carry, result)


@partial(compiled, static=("method",))
def _minimise(
    method: str,
    potential: Potential,
    freedom: Freedom,
    positions: Positions,
    cell: Cell,
    tolerance: Scalar,
    limit: Scalar,
    boldness: Scalar,
) -> Quenched:
    return lax.while_loop(
        lambda attempt: attempt.is_unfinished(limit),
        lambda attempt: attempt.turn(potential, freedom, cell, tolerance),
        Attempt.begin(method, potential, freedom, positions, cell, boldness),
    ).result


def call_limit(method: str, freedom: Freedom) -> int:
    """The default number of force calls per attempt."""
    return METHODS[method][1] * (_FREE_SOLUTE if freedom.reach.any() else 1)


def on_constraints(positions: np.ndarray, system: System) -> np.ndarray:
    """With the exact geometry of rigid water, which files round."""
    return positions if system.geometry is None else reshaped(positions, system, system.geometry)


def quench(
    potential: Potential,
    positions: np.ndarray,
    cell: np.ndarray | None,
    method: str = "lbfgs",
    tolerance: float = 0.005,
    max_evaluations: int | None = None,
    system: System | None = None,
) -> Quenched:
    """Relax one snapshot until no atom's force exceeds `tolerance`, in eV/Å. It owes nothing to any other snapshot.

    The system says what is rigid or frozen, and by default is flexible water. An attempt that runs out of evaluations
    is retried once from where it ended, with no memory and shorter steps.
    """
    system = system or System.filling(positions)
    freedom, positions = Freedom.of(system), on_constraints(positions, system)
    limit, evaluations = max_evaluations or call_limit(method, freedom), 0
    with jax.enable_x64():
        for boldness in _BOLDNESS:
            for _ in range(MAX_ENLARGEMENTS + 1):
                result = _minimise(method, potential, freedom, positions, cell, tolerance, limit, boldness)
                result = jax.device_get(result)
                positions, evaluations = result.coordinates, evaluations + result.evaluations
                if result.status != Status.OVERFLOW:
                    break
                potential = potential.enlarged(positions, cell)
            if result.converged:
                break
    return result._replace(evaluations=evaluations)
