"""One step of molecular dynamics. The loops are in `stretch.py`."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Scalar

from waterorder.dynamics.free_motion import Motion
from waterorder.dynamics.microstate import Microstate
from waterorder.potentials.contract import Potential

CHAIN_LENGTH = 3


class VelocityVerlet(NamedTuple):
    """Constant-energy dynamics: half kick, drift, half kick."""

    timestep: float  # fs
    motion: Motion = Motion()

    def step(self, potential: Potential, state: Microstate) -> Microstate:
        motion, half = self.motion, 0.5 * self.timestep
        state = motion.evaluate(potential, motion.drift(motion.kick(state, half), self.timestep))
        return motion.settle(motion.kick(state, half))

    def bath_energy(self, state: Microstate) -> float:
        return 0.0


class NoseHooverChain(NamedTuple):
    """Canonical dynamics: Verlet between two half steps of a chain (Martyna et al., Mol. Phys. 87, 1117)."""

    timestep: float  # fs
    thermal_energy: float  # kT, in eV
    relaxation_time: float  # fs; a link's inertia is its degrees of freedom times kT τ²
    motion: Motion = Motion()

    def step(self, potential: Potential, state: Microstate) -> Microstate:
        return self._half_step(VelocityVerlet(self.timestep, self.motion).step(potential, self._half_step(state)))

    def bath_energy(self, state: Microstate) -> Scalar:
        """What the chain adds to the system's energy to make the conserved quantity."""
        coordinates, rates = state.chain
        per_freedom = self.thermal_energy * (coordinates + 0.5 * (self.relaxation_time * rates) ** 2)
        return state.counts.freedoms * per_freedom[0] + per_freedom[1:].sum()

    def _half_step(self, state: Microstate) -> Microstate:
        half, freedoms = 0.5 * self.timestep, state.counts.freedoms
        coordinates, rates = state.chain[0], list(state.chain[1])

        def kick(link: int, kinetic_energy: Scalar) -> None:
            if link == 0:
                heat = 2 * kinetic_energy / (freedoms * self.thermal_energy)
            else:
                heat = (freedoms if link == 1 else 1) * (self.relaxation_time * rates[link - 1]) ** 2
            drag = jnp.exp(-0.25 * half * rates[link + 1]) if link + 1 < CHAIN_LENGTH else 1.0
            rates[link] = (rates[link] * drag + 0.5 * half * (heat - 1) / self.relaxation_time**2) * drag

        kinetic_energy = state.kinetic_energy
        for link in reversed(range(CHAIN_LENGTH)):
            kick(link, kinetic_energy)
        scale = jnp.exp(-half * rates[0])
        coordinates = coordinates + half * jnp.stack(rates)
        for link in range(CHAIN_LENGTH):
            kick(link, kinetic_energy * scale**2)
        return state._replace(momenta=scale * state.momenta, chain=jnp.stack([coordinates, jnp.stack(rates)]))


Integrator = VelocityVerlet | NoseHooverChain
