"""One step of molecular dynamics. The loops are in `simulation.py`."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Scalar

from waterorder.potentials.contract import Cell, Field, Positions, Potential

CHAIN_LENGTH = 3


class State(NamedTuple):
    positions: Positions  # Å, never wrapped
    momenta: Positions  # eV fs/Å
    masses: Float[Array, "atom 1"]  # eV fs²/Å²
    cell: Cell
    field: Field
    chain: Float[Array, "2 link"]  # the thermostat's coordinates, and its rates in 1/fs

    @property
    def kinetic_energy(self) -> Scalar:
        return 0.5 * (self.momenta**2 / self.masses).sum()

    @property
    def degrees_of_freedom(self) -> int:
        """Momentum is held at zero, and so is a cluster's angular momentum."""
        return self.positions.size - (6 if self.cell is None else 3)


class VelocityVerlet(NamedTuple):
    """Constant-energy dynamics: half kick, drift, half kick."""

    timestep: float  # fs

    def step(self, potential: Potential, state: State) -> State:
        momenta = state.momenta + 0.5 * self.timestep * state.field.forces
        positions = state.positions + self.timestep * momenta / state.masses
        field = potential(positions, state.cell, state.field.carry)
        momenta = momenta + 0.5 * self.timestep * field.forces
        return state._replace(positions=positions, momenta=momenta, field=field)

    def bath_energy(self, state: State) -> float:
        return 0.0


class NoseHooverChain(NamedTuple):
    """Canonical dynamics: Verlet between two half steps of a chain (Martyna et al., Mol. Phys. 87, 1117)."""

    timestep: float  # fs
    thermal_energy: float  # kT, in eV
    relaxation_time: float  # fs; a link's inertia is its degrees of freedom times kT τ²

    def step(self, potential: Potential, state: State) -> State:
        return self._half_step(VelocityVerlet(self.timestep).step(potential, self._half_step(state)))

    def bath_energy(self, state: State) -> Scalar:
        """What the chain adds to the system's energy to make the conserved quantity."""
        coordinates, rates = state.chain
        per_freedom = self.thermal_energy * (coordinates + 0.5 * (self.relaxation_time * rates) ** 2)
        return state.degrees_of_freedom * per_freedom[0] + per_freedom[1:].sum()

    def _half_step(self, state: State) -> State:
        half, freedoms = 0.5 * self.timestep, state.degrees_of_freedom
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
