"""The descriptor: the rotation-invariant products of an atom's channels.

Training differentiates it twice. Both derivatives are written out, because autodiff's are five times slower on a CPU.
"""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

Environment = Float[Array, "centre 4 channel"]
Products = Float[Array, "centre axis channel"]


def descriptor(environment: Environment, axis: int) -> Float[Array, "centre feature"]:
    """Features run axis first, which vectorises. Files have them channel first."""
    return _products(axis, environment).reshape(len(environment), -1)


def _outer(left: Array, right: Array) -> Products:
    return jax.lax.optimization_barrier(left.mT) @ right  # folded into the product, the transpose would slow it


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _products(axis: int, environment: Environment) -> Products:
    return _outer(environment[..., :axis], environment)


@jax.custom_vjp
def _pull(environment: Environment, slopes: Products) -> Environment:
    """From a gradient by the products to the gradient by the environment."""
    axis = slopes.shape[1]
    by_axis = jnp.einsum("ncm,nam->nca", environment, slopes)
    by_channel = jnp.einsum("nca,nam->ncm", environment[..., :axis], slopes)
    return by_channel + jnp.pad(by_axis, ((0, 0), (0, 0), (0, slopes.shape[2] - axis)))


def _pull_backward(saved: tuple[Environment, Products], change: Environment) -> tuple[Environment, Products]:
    environment, slopes = saved
    both, swapped = jnp.concatenate([change, environment], axis=1), jnp.concatenate([environment, change], axis=1)
    return _pull(change, slopes), _outer(both[..., : slopes.shape[1]], swapped)


_products.defvjp(lambda axis, value: (_products(axis, value), value), lambda _, value, slopes: (_pull(value, slopes),))
_pull.defvjp(lambda *arguments: (_pull(*arguments), arguments), _pull_backward)
