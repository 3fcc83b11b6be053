"""How the force kernels are compiled. All of it changes their speed, and none of it their meaning."""

import inspect
import threading
from collections.abc import Callable
from functools import cache, partial, wraps
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from waterorder.core import executables, runtime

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
    signature, ready, lock = inspect.signature(function), {}, threading.Lock()

    @cache
    def jitted() -> Any:
        if not jax.config.jax_compilation_cache_dir:  # type: ignore[attr-defined]
            jax.config.update("jax_compilation_cache_dir", runtime.compilation_cache())
        return jax.jit(function, static_argnames=static, compiler_options=OPTIONS.get(jax.default_backend()))

    def from_disk(kind: Any, structure: Any, leaves: list[Any], fixed: dict[str, Any]) -> Any:
        def flat(*leaves: Any) -> Any:
            return function(**structure.unflatten(leaves), **fixed)

        key, jit = executables.key_of(function, kind), jax.jit(flat, keep_unused=True, compiler_options=_CPU_OPTIONS)
        return key and executables.executable(key, lambda: jit.lower(*leaves), _CPU_OPTIONS)

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if runtime.own_since and not any(isinstance(each, jax.core.Tracer) for each in jax.tree.leaves(arguments)):
            named = dict(signature.bind(*arguments, **keywords).arguments)
            fixed = {name: named.pop(name) for name in static if name in named}
            leaves, structure = jax.tree.flatten(named)
            types = tuple((each.shape, each.dtype, each.weak_type) for each in map(jax.typeof, leaves))
            kind = structure, tuple(fixed.items()), types, jax.config.jax_enable_x64  # type: ignore[attr-defined]
            with lock:
                if kind not in ready:
                    ready[kind] = from_disk(kind, structure, leaves, fixed)
            if ready[kind]:
                return ready[kind](*leaves)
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
