"""The parts of a Verlet step. Constraints, inner steps and ring polymers each replace some of them."""

from typing import Any

import equinox as eqx

from waterorder.dynamics.microstate import Microstate
from waterorder.potentials.contract import Potential


class Motion(eqx.Module):
    """Free atoms."""

    @property
    def constraints(self) -> int:
        return 0

    def prepared(self, state: Microstate) -> Microstate:
        """A new state with whatever this motion keeps in it."""
        return state

    def carry(self, potential: Potential, state: Microstate) -> Any:
        """For the first evaluation."""
        return potential.start(state.positions, state.cell)

    def kick(self, state: Microstate, time: float) -> Microstate:
        return state._replace(momenta=state.momenta + time * state.field.forces)

    def drift(self, state: Microstate, time: float) -> Microstate:
        return state._replace(positions=state.positions + time * state.momenta / state.masses)

    def evaluate(self, potential: Potential, state: Microstate) -> Microstate:
        return state._replace(field=potential(state.positions, state.cell, state.field.carry))

    def settle(self, state: Microstate) -> Microstate:
        """Remove the momenta that the constraints forbid."""
        return state

    def shown(self, state: Microstate) -> dict[str, Any]:
        """What a frame holds beyond, or in place of, the classical quantities."""
        return {}
