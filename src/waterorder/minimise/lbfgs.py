"""L-BFGS in molecular coordinates. It needs no energies, which single precision blurs near a minimum."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Scalar

from waterorder.minimise.freedom import Freedom, Move
from waterorder.potentials.contract import Positions

_MEMORY = 50
_LARGEST_MOVE = 0.15  # of any one coordinate, in √eV


class Memory(NamedTuple):
    """The latest steps s and gradient changes y, in a ring, as the compact form of Byrd, Nocedal and Schnabel."""

    steps: Float[Array, "pair coordinate"]
    changes: Float[Array, "pair coordinate"]
    curvatures: Float[Array, " pair"]  # s·y
    inverse: Float[Array, "pair pair"]  # of the matrix sᵢ·yⱼ for i no later than j
    scale: Scalar  # of the inverse Hessian in unexplored directions
    stored: Scalar  # how many pairs ever

    def remember(self, step: Move, change: Move, usable: Array) -> "Memory":
        """Replace the oldest pair, if the new one is usable and shows positive curvature."""
        curvature = step @ change
        usable &= curvature > 1e-3 * jnp.sqrt((step @ step) * (change @ change))
        slot = self.stored % _MEMORY
        newest = jnp.arange(_MEMORY) == slot
        kept = jnp.where(newest | newest[:, None], 0, self.inverse)
        column = (newest - kept @ (self.steps @ change)) / curvature
        return Memory(
            self.steps.at[slot].set(jnp.where(usable, step, self.steps[slot])),
            self.changes.at[slot].set(jnp.where(usable, change, self.changes[slot])),
            jnp.where(usable & newest, curvature, self.curvatures),
            jnp.where(usable, jnp.where(newest, column[:, None], kept), self.inverse),
            jnp.where(usable, jnp.sqrt((step @ step) / (change @ change)), self.scale),
            self.stored + usable,
        )

    def newton_step(self, gradient: Move) -> Move:
        weights = self.inverse @ (self.steps @ gradient)
        rest = self.scale * (gradient - weights @ self.changes)
        return -(rest + ((self.curvatures * weights - self.changes @ rest) @ self.inverse) @ self.steps)


class Lbfgs(NamedTuple):
    anchor: Positions  # the lowest point so far
    gradient: Move  # there
    move: Move  # from there to the trial
    trial: Positions
    memory: Memory
    largest_move: Scalar

    @classmethod
    def start(cls, freedom: Freedom, positions: Positions, boldness: Scalar) -> "Lbfgs":
        pairs, square = jnp.zeros((_MEMORY, freedom.size)), jnp.zeros((_MEMORY, _MEMORY))
        memory = Memory(pairs, pairs, square[0], square, jnp.float64(0.5), jnp.int32(0))
        return cls(positions, pairs[0], pairs[0], positions, memory, boldness * _LARGEST_MOVE)

    def update(self, freedom: Freedom, forces: Positions, sound: Array) -> "Lbfgs":
        gradient = jax.lax.optimization_barrier(freedom.gradient(self.trial, forces))
        # The trapezoid rule gives the energy change from the slopes at both ends.
        accepted = sound & (self.move @ (self.gradient + gradient) <= 0)
        memory = self.memory.remember(self.move, gradient - self.gradient, sound)
        anchor, gradient = jnp.where(accepted, self.trial, self.anchor), jnp.where(accepted, gradient, self.gradient)
        move = memory.newton_step(gradient)
        limit = jnp.where(accepted, self.largest_move, 0.5 * jnp.abs(self.move).max())
        move = jax.lax.optimization_barrier(move * jnp.minimum(1, limit / jnp.abs(move).max()))
        return Lbfgs(anchor, gradient, move, freedom.moved(anchor, move), memory, self.largest_move)
