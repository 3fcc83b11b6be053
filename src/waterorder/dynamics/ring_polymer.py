"""Path-integral MD: each atom is a ring of beads, held as its centroid and its other normal modes.

The modes are scaled so that H = Σ (p²/2m + m ω² q²/2) + the mean potential of the beads, at the true temperature. Only
they feel a Langevin thermostat, with a friction of ω, so the centroids diffuse as in thermostatted RPMD (Rossi,
Ceriotti and Manolopoulos, J. Chem. Phys. 140, 234116). They move by BCOCB (Korol et al., J. Chem. Phys. 152, 104102).
With contraction (Markland and Manolopoulos, J. Chem. Phys. 129, 024105) every bead feels the monomer surface, and the
rest of the potential is taken on a smoothed ring of fewer beads.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Scalar

from waterorder.core import units
from waterorder.dynamics import monomer
from waterorder.dynamics.free_motion import Motion
from waterorder.dynamics.long_steps import LongSteps
from waterorder.dynamics.microstate import Microstate
from waterorder.potentials.contract import Field, Potential

Modes = Float[Array, "mode atom 3"]

_MOST_FRICTION = 2.0  # 1/fs: more would freeze a mode for the length of a step


class Ring(NamedTuple):
    positions: Modes  # Å
    velocities: Modes  # Å/fs
    forces: Modes  # that act between two drifts, in eV/Å
    virial: Scalar  # the beads' mean of -(bead - centroid) · force, in eV
    tick: Scalar  # counts the draws of noise


def normal_modes(beads: int) -> Float[np.ndarray, "bead mode"]:
    """Cosines and sines in turn, from the slowest, each with a mean square of 1. The centroid is left out."""
    modes = np.arange(1, beads)
    waves = np.cos(2 * np.pi * np.outer(np.arange(beads), (modes + 1) // 2) / beads - np.pi / 2 * (1 - modes % 2))
    return waves / np.sqrt(np.mean(waves**2, axis=0))


class RingPolymer(LongSteps):
    to_beads: Float[Array, "bead mode"]
    to_contracted: Float[Array, "bead mode"]  # its modes are the first of the others
    frequencies: Float[Array, "mode 1 1"]  # 1/fs
    thermal_energy: Scalar  # kT, in eV
    seed: Scalar

    @classmethod
    def of(cls, beads: int, contracted: int, inner: int, thermal_energy: float, seed: int, dtype: Any) -> "RingPolymer":
        """`contracted` is odd, or `beads` itself."""
        frequencies = 2 * beads * thermal_energy / units.HBAR * np.sin(np.pi * (np.arange(2, beads + 1) // 2) / beads)
        reals = (normal_modes(beads), normal_modes(contracted), frequencies[:, None, None], thermal_energy)
        arrays: Any = [*(np.asarray(real, dtype) for real in reals), np.uint32(seed % 2**32)]
        return cls(inner, *arrays)

    def prepared(self, state: Microstate) -> Microstate:
        """The rings start as points."""
        still: Any = np.zeros((len(self.frequencies), *state.positions.shape), self.frequencies.dtype)
        state = state._replace(ring=Ring(still, still, still, np.float64(0), np.uint32(0)))  # type: ignore[arg-type]
        split = self.inner > 1 or len(self.to_contracted) < len(self.to_beads)
        return super().prepared(state) if split else state

    def carry(self, potential: Potential, state: Microstate) -> Any:
        one = potential.start(state.positions, state.cell)
        return jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, (len(self.to_contracted), *jnp.shape(leaf))), one)

    def kick(self, state: Microstate, time: float) -> Microstate:
        return _kicked(state, time, state.field.forces, state.ring.forces)

    def inner_kick(self, state: Microstate, time: float) -> Microstate:
        return _kicked(state, time, *_on_surface(state, self.to_beads).forces(len(state.positions)))

    def inner_drift(self, state: Microstate, time: float) -> Microstate:
        ring, rates = state.ring, self.frequencies
        short, masses = jnp.asarray(time, rates.dtype), state.masses.astype(rates.dtype)
        kept = jnp.exp(-short * jnp.minimum(rates, _MOST_FRICTION))
        scale, kept, fresh = lax.optimization_barrier(
            (lax.rsqrt(4 + (rates * short) ** 2), kept, jnp.sqrt((1 - kept**2) * self.thermal_energy / masses))
        )

        def half_turn(positions: Modes, velocities: Modes) -> tuple[Modes, Modes]:
            return scale * (2 * positions + short * velocities), scale * (2 * velocities - short * rates**2 * positions)

        noise = _noise(jax.random.fold_in(jax.random.key(self.seed), ring.tick), ring.positions)
        positions, velocities = half_turn(ring.positions, ring.velocities)
        positions, velocities = lax.optimization_barrier(half_turn(positions, kept * velocities + fresh * noise))
        ring = ring._replace(positions=positions, velocities=velocities, tick=ring.tick + (time > 0))
        return Motion.drift(self, state._replace(ring=ring), time)

    def evaluate(self, potential: Potential, state: Microstate) -> Microstate:
        ring, few = state.ring, self.to_contracted
        beads = state.positions + _combined(few, ring.positions)
        together = 0 if jax.default_backend() != "cpu" else None  # a CPU's kernels are tuned for one configuration
        fields = lax.map(
            lambda bead: potential(bead[0], state.cell, bead[1]), (beads, state.field.carry), batch_size=together
        )
        energy, on_centroids = fields.energy.mean(), fields.forces.mean(axis=0)
        on_modes = _combined(few.T / len(few), fields.forces.astype(few.dtype))
        virial = -jnp.sum(ring.positions[: len(on_modes)] * on_modes, dtype=jnp.float64)
        on_modes = _filled(on_modes, len(ring.positions))
        if state.monomer is not None:
            coarse, fine = _on_surface(state, few), _on_surface(state, self.to_beads)
            energy, virial = energy + fine.energy - coarse.energy, virial + fine.virial - coarse.virial
            acting = jax.tree.map(lambda all_beads, few_beads: all_beads / self.inner - few_beads, fine, coarse)
            on_centroids, on_modes = map(jnp.add, (on_centroids, on_modes), acting.forces(len(state.positions)))
        status = lax.reduce(fields.status, jnp.int32(0), lax.bitwise_or, (0,))
        field = Field(energy, on_centroids, fields.carry, status)
        return state._replace(field=field, ring=ring._replace(forces=on_modes, virial=virial))

    def shown(self, state: Microstate) -> dict[str, Any]:
        """The kinetic energy is the centroid-virial estimator's."""
        classical = 1.5 * np.isfinite(state.masses).sum() * float(self.thermal_energy)
        return {
            "coordinates": state.positions + np.tensordot(self.to_beads[0], state.ring.positions, 1),
            "centroids": state.positions,
            "quantum_kinetic_energy": classical + 0.5 * state.ring.virial,
        }


def _noise(key: Array, like: Modes) -> Modes:
    """Normal numbers from 16 random bits each, which costs a CPU a tenth of what `jax.random.normal` does."""
    words = lax.optimization_barrier(jax.random.bits(key, (-(-like.size // 4),), jnp.uint64))
    levels = lax.optimization_barrier(lax.bitcast_convert_type(words, jnp.int16).ravel())[: like.size]
    return lax.optimization_barrier(2**0.5 * lax.erf_inv((levels.astype(like.dtype) + 0.5) / 2**15)).reshape(like.shape)


def _kicked(state: Microstate, time: float, on_centroids: Array, on_modes: Modes) -> Microstate:
    velocities = state.ring.velocities + (time / state.masses).astype(on_modes.dtype) * on_modes
    return state._replace(momenta=state.momenta + time * on_centroids, ring=state.ring._replace(velocities=velocities))


def _combined(matrix: Array, rows: Array) -> Array:
    """Combinations of the first rows."""
    return jnp.tensordot(matrix, rows[: matrix.shape[1]], 1, precision="highest")


def _filled(first: Array, modes: int) -> Array:
    return jnp.pad(first, [(0, modes - len(first))] + [(0, 0)] * (first.ndim - 1))


class _OnSurface(NamedTuple):
    """Means over some beads on the monomer surface."""

    energy: Scalar
    virial: Scalar
    by_centroids: monomer.Bonds  # the gradient
    by_modes: monomer.Bonds

    def forces(self, atoms: int) -> tuple[Array, Modes]:
        return monomer.on_atoms(self.by_centroids, atoms), monomer.on_atoms(self.by_modes, atoms)


def _on_surface(state: Microstate, to_beads: Array) -> _OnSurface:
    modes, beads = monomer.bonds_of(state.waters(state.ring.positions)), len(to_beads)
    central = monomer.bonds_of(state.waters(state.positions)).astype(modes.dtype)
    bonds = lax.optimization_barrier(central + _combined(to_beads, modes))
    energy, gradient = monomer.energy_and_gradient(state.monomer, bonds)
    by_modes = _combined(to_beads.T / beads, gradient)
    virial = jnp.vdot(modes[: len(by_modes)], by_modes, precision="highest")
    return _OnSurface(energy / beads, virial, gradient.mean(axis=0), _filled(by_modes, len(modes)))
