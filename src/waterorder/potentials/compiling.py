"""`jax.jit` with the compiler options that the force kernels are tuned for. They change speed, not meaning."""

from collections.abc import Callable
from typing import Any

import jax

_OPTIONS = {
    # On a CPU this pass drops `lax.optimization_barrier` before fusion, which then repeats work in every consumer.
    "xla_disable_hlo_passes": "cse_barrier_expander",
    # Matrix products go to the YNNPACK library, but sums stay fused with their terms.
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
    "xla_cpu_prefer_vector_width": 512,
}


def compiled(function: Callable[..., Any], static: tuple[str, ...] = ()) -> Any:
    """Compile an outermost function: JAX takes options only there."""
    return jax.jit(function, static_argnames=static, compiler_options=_OPTIONS)
