"""Self-consistent induced dipoles, by conjugate gradients from a prediction."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

Vectors = Float[Array, "3 molecule"]
History = Float[Array, "step 3 molecule"]  # the mutually induced part of the latest dipoles, newest first

# Kolafa's predictor (J. Comput. Chem. 25, 335). Its error is symmetric in time, so what the solver leaves of it does
# not make the energy drift.
PREDICTOR = np.array([22 / 7, -55 / 14, 55 / 21, -22 / 21, 5 / 21, -1 / 42])
_MAX_ITERATIONS = 60


class Induced(NamedTuple):
    dipoles: Vectors  # e Å
    history: History
    converged: Array


def induce(
    polarizability: float,
    charge_field: Vectors,
    dipole_field: Callable[[Vectors], Vectors],
    history: History,
    tolerance: float,
) -> Induced:
    """Solve μ = α (F + T μ) until the rms residual per molecule is below `tolerance`, in e Å."""
    direct = polarizability * charge_field
    mutual = sum(float(weight) * past for weight, past in zip(PREDICTOR, history, strict=True))
    residual = polarizability * dipole_field(direct + mutual) - mutual
    allowed = tolerance**2 * direct.shape[1]

    def unfinished(state: tuple[Array, ...]) -> Array:
        *_, squared, iteration = state
        return (squared > allowed) & (iteration < _MAX_ITERATIONS)

    def iterate(state: tuple[Array, ...]) -> tuple[Array, ...]:
        mutual, residual, direction, squared, iteration = state
        image = direction - polarizability * dipole_field(direction)
        curvature = jnp.sum(direction * image)
        length = squared / curvature
        residual -= length * image
        remaining = jnp.sum(residual**2)
        # Without positive curvature the dipoles have no minimum: the polarisation catastrophe.
        iteration = jnp.where(curvature > 0, iteration + 1, _MAX_ITERATIONS)
        return mutual + length * direction, residual, residual + remaining / squared * direction, remaining, iteration

    start: tuple[Array, ...] = (jnp.asarray(mutual), residual, residual, jnp.sum(residual**2), jnp.int32(0))
    mutual, residual, *_, iterations = lax.while_loop(unfinished, iterate, start)
    mutual += 0.9 * residual  # a last step for free: the system's eigenvalues lie near 1.1
    return Induced(direct + mutual, jnp.concatenate([mutual[None], history[:-1]]), iterations < _MAX_ITERATIONS)
