"""Long steps: the potential is called once for several inner steps on the monomer surface.

This is r-RESPA (Tuckerman, Berne and Martyna, J. Chem. Phys. 97, 1990). Where two long steps meet, the potential's
force less the surface's acts for a long step and the surface's for an inner one, and those two kicks are taken as one.
"""

import equinox as eqx
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from waterorder.dynamics import monomer
from waterorder.dynamics.free_motion import Motion
from waterorder.dynamics.microstate import Microstate
from waterorder.potentials.contract import Potential


class LongSteps(Motion):
    inner: int = eqx.field(static=True)  # steps for each call of the potential

    def prepared(self, state: Microstate) -> Microstate:
        return state._replace(monomer=monomer.TYPICAL)

    def drift(self, state: Microstate, time: float) -> Microstate:
        short = time / self.inner
        for _ in range(self.inner - 1):
            state = self.inner_kick(self.inner_drift(state, short), short)
        return self.inner_drift(state, short)

    def inner_drift(self, state: Microstate, time: float) -> Microstate:
        return Motion.drift(self, state, time)

    def inner_kick(self, state: Microstate, time: float) -> Microstate:
        return state._replace(momenta=lax.optimization_barrier(state.momenta + time * _inner_forces(state)))

    def evaluate(self, potential: Potential, state: Microstate) -> Microstate:
        field = potential(state.positions, state.cell, state.field.carry)
        return state._replace(field=field._replace(forces=field.forces - (1 - 1 / self.inner) * _inner_forces(state)))


def _inner_forces(state: Microstate) -> Array:
    _, gradient = monomer.energy_and_gradient(state.monomer, monomer.bonds_of(state.waters(state.positions)))
    return jnp.asarray(monomer.on_atoms(gradient, len(state.positions)))
