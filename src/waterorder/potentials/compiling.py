"""`jax.jit` with the compiler options that the force kernels are tuned for. They change speed, not meaning."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import jax

_CPU_OPTIONS = {
    # The first pass drops `lax.optimization_barrier` before fusion, which then repeats work in every consumer. The
    # second cannot compile a barrier.
    "xla_disable_hlo_passes": "cse_barrier_expander,small-while-loop-hoisting",
    # Matrix products go to the YNNPACK library, but sums stay fused with their terms.
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
    "xla_cpu_prefer_vector_width": 512,
}


def compiled(function: Callable[..., Any], static: tuple[str, ...] = ()) -> Any:
    """Compile an outermost function: JAX takes options only there. The device is not touched until the first call."""

    @cache
    def jitted() -> Any:
        options = _CPU_OPTIONS if jax.default_backend() == "cpu" else None
        return jax.jit(function, static_argnames=static, compiler_options=options)

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        return jitted()(*arguments, **keywords)

    return call
