"""How the loops of the neighbour search and the descriptors are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

# Division by zero gives NaN or infinity, as in NumPy.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
# Without numba's runtime, passing an array costs no atomic reference counting.
_INNER: dict[str, Any] = {"no_cpython_wrapper": True, "_nrt": False}


class _QuickCache(FunctionCache):
    """A stored kernel needs only numba's runtime, and not the half second that readies its whole compiler."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh = lambda: rtsys.initialize(target_context)  # under numba's lock
        try:
            return super().load_overload(sig, target_context)
        finally:
            del target_context.refresh


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function on first use, keep it on disk, and run it without the GIL.

    numba keeps it beside the source, or in the user's cache folder where that is read-only. It notices changes to
    a kernel's own file only, so a kernel uses no helper or constant from another file.
    """
    compiled: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # no folder is writable
        compiled._cache = _QuickCache(function)
    return compiled


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. It is stored as part of them, and must not allocate arrays."""
    return numba.njit(**_INNER, **_OPTIONS)(function)
