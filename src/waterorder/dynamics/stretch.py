"""The compiled loop: some steps, then perhaps a move of the cell, stopping at the first that fails."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Scalar

from waterorder.core import limits, units
from waterorder.dynamics.barostat import Move
from waterorder.dynamics.integrators import Integrator
from waterorder.dynamics.microstate import Microstate
from waterorder.potentials.contract import Potential, Status

STRETCH = 50  # the most steps of one call
_RUNAWAY_TEMPERATURE = 20_000.0  # K


def stretch(
    integrator: Integrator, potential: Potential, state: Microstate, steps: Scalar, move: Move | None, due: Scalar
) -> tuple[Microstate, Scalar]:
    """Also returns how many steps were taken. The move is tried only if it is `due`."""
    if move is None:
        return _steps(integrator, potential, state, steps)

    def phase(moving: Scalar, carried: tuple[Microstate, Scalar]) -> tuple[Microstate, Scalar]:
        """A move's energy comes from a step of no length, so that the potential is compiled only once."""
        state, taken = carried
        paused = integrator._replace(timestep=jnp.where(moving, 0.0, integrator.timestep))  # type: ignore[arg-type]
        begun = lax.cond(moving, move.tried, lambda same: same, state)
        ended, count = _steps(paused, potential, begun, jnp.where(moving, 1, steps))
        return lax.cond(moving, lambda: (move.decided(state, ended), taken), lambda: (ended, count))

    return lax.fori_loop(0, 1 + jnp.int32(due), phase, (state, jnp.int32(0)))


def _steps(integrator: Integrator, potential: Potential, state: Microstate, steps: Scalar) -> tuple[Microstate, Scalar]:
    def goes_on(carried: Any) -> Scalar:
        return (carried[1] < steps) & (carried[0].field.status == 0)

    def step(carried: Any) -> tuple[Microstate, Scalar]:
        state = _at_rest(integrator.step(potential, carried[0]))
        status = state.field.status | _faults(state)
        state = state._replace(field=state.field._replace(status=status))
        return jax.tree.map(lambda new, old: new.astype(old.dtype), state, carried[0]), carried[1] + 1

    return lax.while_loop(goes_on, step, (state, jnp.int32(0)))


def _at_rest(state: Microstate) -> Microstate:
    """A mesh's forces do not quite sum to zero. In nanoseconds the whole box would speed up, and its inside cool."""
    if state.cell is None:
        return state
    shares = jnp.nan_to_num(state.masses / state.masses.sum())  # none, if frozen atoms take up the momentum
    return state._replace(momenta=state.momenta - shares * state.momenta.sum(axis=0))


def _faults(state: Microstate) -> Scalar:
    runaway = state.kinetic_energy > 0.5 * state.counts.freedoms * units.BOLTZMANN * _RUNAWAY_TEMPERATURE
    waters = state.waters(state.positions)
    broken = jnp.sum((waters[:, 1:] - waters[:, :1]) ** 2, axis=2).max(initial=0) > limits.BROKEN_BOND**2
    return runaway * jnp.int32(Status.RUNAWAY) | broken * jnp.int32(Status.BROKEN_MOLECULE)
