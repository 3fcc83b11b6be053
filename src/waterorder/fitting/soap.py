"""SOAP (Vyas et al., arXiv:2409.11321): Adam in the eigenbases of each weight matrix's gradient covariances."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array

MOMENTUM = 0.95
MEMORY = 0.99  # of the squared gradients and the covariances
REFRESH = 40  # steps between new eigenbases


class _Matrix(NamedTuple):
    """What is kept for one stack of matrices. The moments are in the rotated frame."""

    first: Array
    second: Array
    covariances: tuple[Array, Array]  # of rows, and of columns
    bases: tuple[Array, Array]


def soap() -> optax.GradientTransformation:
    """For a list of arrays whose last two axes are matrices. The caller applies the sign and the rate."""

    def init(params: Any) -> Any:
        def eyes(array: Array, scale: float) -> Any:
            return tuple(
                scale * jnp.tile(jnp.eye(size, dtype=array.dtype), (*array.shape[:-2], 1, 1))
                for size in array.shape[-2:]
            )

        return jnp.int32(0), [_Matrix(jnp.zeros_like(p), jnp.zeros_like(p), eyes(p, 1e-12), eyes(p, 1)) for p in params]

    def update(gradients: Any, state: Any, params: Any = None) -> tuple[Any, Any]:
        count, matrices = state[0] + 1, state[1]
        matrices = [_observed(*pair) for pair in zip(matrices, gradients, strict=True)]
        correction = (jnp.sqrt(1 - MEMORY**count) / (1 - MOMENTUM**count)).astype(gradients[0].dtype)
        updates = [correction * _out_of(m.bases, m.first / (jnp.sqrt(m.second) + 1e-12)) for m in matrices]
        return updates, (count, matrices)

    return optax.GradientTransformation(init, update)


def is_stale(step: int) -> bool:
    """Whether to `refresh` after so many steps. Early gradients change fast."""
    return step % (REFRESH if step > 10 * REFRESH else REFRESH // 4) == 0


@jax.jit
def refresh(state: Any) -> Any:
    def turned(matrix: _Matrix) -> _Matrix:
        left, right = (jnp.linalg.eigh(c / jnp.max(c, axis=(-2, -1), keepdims=True))[1] for c in matrix.covariances)
        turns = matrix.bases[0].mT @ left, matrix.bases[1].mT @ right
        second = _into((turns[0] ** 2, turns[1] ** 2), matrix.second)
        return matrix._replace(first=_into(turns, matrix.first), second=second, bases=(left, right))

    with jax.default_matmul_precision("highest"):
        return state[0], [turned(matrix) for matrix in state[1]]


def _observed(matrix: _Matrix, gradient: Array) -> _Matrix:
    rotated = _into(matrix.bases, gradient)
    rows, columns = matrix.covariances
    return matrix._replace(
        first=MOMENTUM * matrix.first + (1 - MOMENTUM) * rotated,
        second=MEMORY * matrix.second + (1 - MEMORY) * rotated**2,
        covariances=(MEMORY * rows + gradient @ gradient.mT, MEMORY * columns + gradient.mT @ gradient),
    )


def _into(bases: tuple[Array, Array], array: Array) -> Array:
    return bases[0].mT @ array @ bases[1]


def _out_of(bases: tuple[Array, Array], array: Array) -> Array:
    return bases[0] @ array @ bases[1].mT
