"""A cheap surface for each molecule alone, fitted to whichever potential is run. It holds most of the fast forces.

It changes no result, since the potential's own forces act less these. It only lets those be called less often.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Scalar

from waterorder.core.compiling import compiled
from waterorder.core.errors import SimulationError
from waterorder.core.system import System

Bonds = Float[Array, "... 3 bond molecule"]

_LENGTH, _STEEPNESS, _COSINE = 0.97, 2.2, -0.26  # Å, 1/Å: the origin and the scale of the variables
# Each term is the sum, over the two ways to number the bonds, of these powers of their Morse variables and the cosine.
_POWERS = (
    *((1, 0, 0), (2, 0, 0), (3, 0, 0), (4, 0, 0), (0, 0, 1), (0, 0, 2), (0, 0, 3), (0, 0, 4)),
    *((1, 1, 0), (2, 1, 0), (1, 0, 1), (2, 0, 1), (1, 0, 2)),
)
TYPICAL = np.array([{(2, 0, 0): 5.0, (0, 0, 2): 1.05}.get(powers, 0.0) for powers in _POWERS])  # eV
_SPREAD, _QUANTUM_SPREAD = 0.045, 0.09  # Å: a little more than the O-H lengths have
_SIDEWAYS = 0.07  # Å, of a hydrogen
_SAMPLES = 3000  # molecules


def bonds_of(waters: Float[Array, "... molecule site 3"]) -> Bonds:
    return lax.optimization_barrier(jnp.swapaxes(waters[..., 1:, :] - waters[..., :1, :], -1, -3))


def energy_and_gradient(coefficients: Array, bonds: Bonds) -> tuple[Scalar, Bonds]:
    energies, gradient = _surface(coefficients.astype(bonds.dtype), bonds)
    return energies.sum(dtype=jnp.float64), gradient


def _surface(coefficients: Array, bonds: Bonds) -> tuple[Array, Bonds]:
    """Each molecule's energy and its gradient. Barriers keep each stage from being computed again in the next."""
    x, y, z = (bonds[..., axis, :, :] for axis in range(3))
    inverse = lax.optimization_barrier(lax.rsqrt(x * x + y * y + z * z))
    decay = lax.optimization_barrier(jnp.exp(-_STEEPNESS * (1 / inverse - _LENGTH)))
    own, other = _both(inverse)
    cosine = lax.optimization_barrier(sum(jnp.multiply(*_both(part)) for part in (x, y, z)) * own * other)

    def polynomial(first: Array, second: Array, bend: Array) -> Any:
        terms = ((first**i * second**j + first**j * second**i) * bend**k for i, j, k in _POWERS)
        return sum(coefficients[number] * term for number, term in enumerate(terms))

    morse, bend = 1 - decay, cosine - _COSINE
    energies = polynomial(*_both(morse), bend)
    partner, shared = jnp.flip(morse, -2), jnp.broadcast_to(bend, morse.shape)
    by_morse = jax.jvp(lambda first: polynomial(first, partner, shared), (morse,), (jnp.ones_like(morse),))[1]
    by_cosine = jax.jvp(lambda bend: polynomial(*_both(morse), bend), (bend,), (jnp.ones_like(bend),))[1]
    by_cosine = lax.optimization_barrier(by_cosine)
    along = lax.optimization_barrier((by_morse * _STEEPNESS * decay - by_cosine * cosine * inverse) * inverse)
    across = by_cosine * own * other
    gradient = along[..., None, :, :] * bonds + across[..., None, :, :] * jnp.flip(bonds, -2)
    return energies, lax.optimization_barrier(gradient)


def _both(per_bond: Array) -> tuple[Array, Array]:
    return per_bond[..., :1, :], per_bond[..., 1:, :]


def on_atoms(gradient: Bonds, atoms: int) -> Float[Array, "... atom 3"]:
    """The forces that follow from a gradient with respect to the bonds."""
    sites = lax.optimization_barrier(jnp.concatenate([jnp.add(*_both(gradient)), -gradient], axis=-2))
    water = lax.optimization_barrier(jnp.swapaxes(sites, -1, -3)).reshape(*gradient.shape[:-3], -1, 3)
    return jnp.pad(water, [(0, 0)] * (water.ndim - 2) + [(0, atoms - water.shape[-2]), (0, 0)])


@compiled
def _forces_of_terms(waters: Array) -> Array:
    def forces(coefficients: Array) -> Array:
        return on_atoms(energy_and_gradient(coefficients, bonds_of(waters))[1], 3 * waters.shape[-3])

    return lax.map(forces, jnp.eye(len(_POWERS)))


def fitted(forces_at: Callable[[np.ndarray], Any], positions: np.ndarray, system: System, ring: bool) -> np.ndarray:
    """The coefficients that best give a potential's forces when the hydrogens are shaken about these positions.

    Long steps need the steady pull of the hydrogen bonds in the surface, or its kicks would shorten the O-H bonds. A
    contracted `ring` needs only the forces' changes. The surface then holds the bonds' tension against that pull, and
    with it most of the stiffness of the librations.
    """
    rng, waters, spread = np.random.default_rng(0), system.waters(positions), _QUANTUM_SPREAD if ring else _SPREAD
    bonds = waters[:, 1:] - waters[:, :1]
    typical = np.median(np.linalg.norm(bonds, axis=-1))
    shapes, forces = [], []
    for _ in range(np.clip(-(-_SAMPLES // len(waters)), 3, 200)):
        turned, shaken = rng.normal(bonds, _SIDEWAYS), positions.copy()
        lengths = typical + spread * rng.normal(size=(*bonds.shape[:2], 1)).clip(-2.5, 3)
        system.waters(shaken)[:, 1:] = waters[:, :1] + lengths * turned / np.linalg.norm(turned, axis=-1, keepdims=True)
        with suppress(SimulationError):  # two hydrogens were shaken together
            forces.append(system.waters(forces_at(shaken)))
            shapes.append(system.waters(shaken))
    if len(shapes) < 2:
        return TYPICAL
    # Molecule by molecule, so that the first samples hold all the shakes of some.
    chosen, wanted = (np.resize(np.stack(parts, axis=1), (_SAMPLES, 3, 3)) for parts in (shapes, forces))
    with jax.enable_x64():
        columns = np.vstack([np.asarray(_forces_of_terms(chosen)).reshape(len(_POWERS), -1), wanted.ravel()])
    shakes = columns[:, : 9 * (_SAMPLES - _SAMPLES % len(shapes))].reshape(len(columns), -1, len(shapes), 9)
    rows = (shakes - ring * shakes.mean(axis=2, keepdims=True)).reshape(len(columns), -1).T
    return np.linalg.lstsq(rows[:, :-1], rows[:, -1])[0]
