"""Moves of water molecules in coordinates of about equal stiffness.

Each molecule has nine: a translation of its oxygen, a rotation vector about it, the two bond lengths and the angle,
each times the square root of its typical stiffness in the liquid. A rotation then stretches no bond, however large.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from waterorder.core.system import by_molecule
from waterorder.potentials.contract import Positions

Move = Float[Array, " coordinate"]  # in √eV

_STIFFNESS = np.array([1.5] * 3 + [0.8] * 3 + [40.0] * 2 + [4.0])  # eV/Å², eV/rad², eV/Å², eV/rad²


def moved(positions: Positions, move: Move) -> Positions:
    atoms = by_molecule(positions)
    shift, turn, stretch, bend = jnp.split(move.reshape(-1, 1, 9) / np.sqrt(_STIFFNESS), [3, 6, 8], axis=-1)
    bonds = atoms[:, 1:] - atoms[:, :1]
    bonds *= 1 + stretch.swapaxes(1, 2) / jnp.linalg.norm(bonds, axis=-1, keepdims=True)
    normal = jnp.cross(bonds[:, :1], bonds[:, 1:])
    opening = bend * np.array([[-0.5], [0.5]]) * normal / jnp.linalg.norm(normal, axis=-1, keepdims=True)
    oxygens = atoms[:, :1] + shift
    return jnp.concatenate([oxygens, oxygens + _rotated(_rotated(bonds, opening), turn)], axis=1).reshape(-1, 3)


def gradient(positions: Positions, forces: Positions) -> Move:
    """The energy's derivative with respect to a move from these positions."""
    return jax.vjp(lambda move: moved(positions, move), jnp.zeros(positions.size))[1](-forces)[0]


def _rotated(vectors: Array, turn: Array) -> Array:
    """Cayley's form: an exact rotation, by an angle that is |turn| to second order, without trigonometry."""
    swept = jnp.cross(turn, vectors)
    return vectors + (swept + 0.5 * jnp.cross(turn, swept)) / (1 + 0.25 * jnp.sum(turn**2, axis=-1, keepdims=True))
