"""Minimisers in Cartesian coordinates: the paper's conjugate gradient, and steepest descent as the slow ideal."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Scalar

from waterorder.minimise.freedom import Freedom
from waterorder.potentials.contract import Positions


def longest(vectors: Positions) -> Scalar:
    return jnp.sqrt(jnp.max(jnp.sum(vectors**2, axis=-1)))


class ConjugateGradient(NamedTuple):
    """Polak-Ribière directions. Each line search seeks, by secants, where the slope has fallen to a fifth."""

    anchor: Positions  # the last point on this line that still sloped down
    slope: Scalar  # there
    first_forces: Positions  # at the start of this line
    direction: Positions
    length: Scalar  # from the anchor to the trial, as a multiple of the direction
    trial: Positions
    largest_move: Scalar  # Å

    @classmethod
    def start(cls, freedom: Freedom, positions: Positions, boldness: Scalar) -> "ConjugateGradient":
        zeros = jnp.zeros_like(positions)
        length = jnp.float64(freedom.safe_compliance)
        return cls(positions, jnp.float64(0), zeros, zeros, length, positions, 0.05 * boldness)

    def update(self, freedom: Freedom, forces: Positions, sound: Array) -> "ConjugateGradient":
        slope, first_slope = -jnp.vdot(forces, self.direction), -jnp.vdot(self.first_forces, self.direction)
        stuck = self.length * longest(self.direction) < 1e-7  # the slope is lost in rounding
        line_ends = sound & ((jnp.abs(slope) <= -0.2 * first_slope) | stuck)
        advances = sound & (line_ends | (slope < 0))

        secant = jnp.where(slope > self.slope, self.slope / (self.slope - slope), jnp.inf)
        further = jnp.where(advances, jnp.minimum(secant - 1, 4), jnp.where(sound, jnp.clip(secant, 0.02, 0.9), 0.3))

        previous = jnp.vdot(self.first_forces, self.first_forces)
        mixing = jnp.where(previous > 0, jnp.vdot(forces, forces - self.first_forces) / previous, 0)
        conjugate = forces + jnp.maximum(mixing, 0) * self.direction
        conjugate = jnp.where(jnp.vdot(conjugate, forces) > 0, conjugate, forces)

        direction = jnp.where(line_ends, conjugate, self.direction)
        length = jnp.where(line_ends, 2 * freedom.safe_compliance, further * self.length)
        length = jnp.minimum(length, self.largest_move / longest(direction))
        anchor = jnp.where(advances, self.trial, self.anchor)
        return ConjugateGradient(
            anchor,
            jnp.where(advances, -jnp.vdot(forces, direction), self.slope),
            jnp.where(line_ends, forces, self.first_forces),
            direction,
            length,
            freedom.displaced(anchor, length * direction),
            self.largest_move,
        )


class SteepestDescent(NamedTuple):
    """Small steps along the force, which follow the path that defines a basin."""

    anchor: Positions
    trial: Positions
    boldness: Scalar

    @classmethod
    def start(cls, freedom: Freedom, positions: Positions, boldness: Scalar) -> "SteepestDescent":
        return cls(positions, positions, boldness)

    def update(self, freedom: Freedom, forces: Positions, sound: Array) -> "SteepestDescent":
        move = self.boldness * forces * jnp.minimum(freedom.safe_compliance, 0.02 / longest(forces))
        anchor = jnp.where(sound, self.trial, self.anchor)
        move = jnp.where(sound, move, (self.trial - anchor) / 2)
        return self._replace(anchor=anchor, trial=freedom.displaced(anchor, move))
