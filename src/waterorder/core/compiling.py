"""How the force kernels are compiled. All of it changes their speed, and none of it their meaning."""

from collections.abc import Callable
from functools import cache, partial, wraps
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from waterorder.core.runtime import compilation_cache

_CPU_OPTIONS = {
    # The first pass drops `lax.optimization_barrier` before fusion, which then repeats work in every consumer. The
    # second cannot compile a barrier.
    "xla_disable_hlo_passes": "cse_barrier_expander,small-while-loop-hoisting",
    # Matrix products go to the YNNPACK library, but sums stay fused with their terms.
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
    "xla_cpu_prefer_vector_width": 512,
}
# Trying out many versions of each small matrix product would take a GPU minutes.
OPTIONS: dict[str, dict[str, Any]] = {
    "cpu": _CPU_OPTIONS,
    "gpu": {"xla_gpu_autotune_level": 0, "xla_gpu_enable_triton_gemm": False},
}


def compiled(function: Callable[..., Any], static: tuple[str, ...] = ()) -> Any:
    """Compile an outermost function: JAX takes options only there. The device is not touched until the first call.

    If JAX then has no compilation cache, it is given ours.
    """

    @cache
    def jitted() -> Any:
        if not jax.config.jax_compilation_cache_dir:  # type: ignore[attr-defined]
            jax.config.update("jax_compilation_cache_dir", compilation_cache())
        return jax.jit(function, static_argnames=static, compiler_options=OPTIONS.get(jax.default_backend()))

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        return jitted()(*arguments, **keywords)

    return call


def renewed(old: Any, stale: jax.Array, renew: Callable[[], Any]) -> Any:
    """`renew()` if stale, else `old`. Under `vmap` a plain `cond` would pay for renewing at every call."""
    return lax.cond(_in_any_member(stale), lambda: jax.tree.map(partial(jnp.where, stale), renew(), old), lambda: old)


@jax.custom_batching.custom_vmap
def _in_any_member(flag: jax.Array) -> jax.Array:
    return flag


@_in_any_member.def_vmap
def _over_members(size: int, batched: list[bool], flags: jax.Array) -> tuple[jax.Array, bool]:
    return _in_any_member(flags.any()), False
