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
        slot = jnp.where(usable, self.stored % _MEMORY, _MEMORY)  # the spare row lets XLA always write in place
        steps, changes = (
            rows.at[slot].set(jnp.where(usable, row, 0).astype(rows.dtype))
            for rows, row in ((self.steps, step), (self.changes, change))
        )
        newest = jnp.arange(_MEMORY + 1) == slot
        kept = jnp.where(newest | newest[:, None], 0, self.inverse)
        column = (newest - kept @ _product(steps, change)) / curvature
        return Memory(
            steps,
            changes,
            jnp.where(usable & newest, curvature, self.curvatures),
            jnp.where(usable, jnp.where(newest, column[:, None], kept), self.inverse),
            jnp.where(usable, jnp.sqrt((step @ step) / (change @ change)), self.scale),
            self.stored + usable,
        )

    def newton_step(self, gradient: Move) -> Move:
        weights = self.inverse @ _product(self.steps, gradient)
        rest = self.scale * (gradient - _product(weights, self.changes))
        return -rest - _product((self.curvatures * weights - _product(self.changes, rest)) @ self.inverse, self.steps)


def _product(a: Array, b: Array) -> Array:
    """In single precision, which is ample for a guess at the curvature."""
    return jnp.matmul(jnp.float32(a), jnp.float32(b), precision="highest").astype(jnp.float64)


class Lbfgs(NamedTuple):
    anchor: Positions  # the lowest point so far
    gradient: Move  # there
    move: Move  # from there to the trial
    trial: Positions
    memory: Memory
    largest_move: Scalar

    @classmethod
    def start(cls, freedom: Freedom, positions: Positions, boldness: Scalar) -> "Lbfgs":
        rows, zero = _MEMORY + 1, jnp.zeros(freedom.size)
        pairs, square = jnp.zeros((rows, freedom.size), jnp.float32), jnp.zeros((rows, rows))
        memory = Memory(pairs, pairs, square[0], square, jnp.float64(0.5), jnp.int32(0))
        return cls(positions, zero, zero, positions, memory, boldness * _LARGEST_MOVE)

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
