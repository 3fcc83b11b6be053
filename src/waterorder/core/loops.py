"""How the loops of the neighbour search and the descriptors are compiled."""

from collections.abc import Callable
from typing import Any

import numba

# Division by zero gives NaN or infinity, as in NumPy.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
# Without numba's runtime, passing an array costs no atomic reference counting.
_INNER: dict[str, Any] = {"no_cpython_wrapper": True, "_nrt": False}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function on first use, keep it on disk, and run it without the GIL.

    numba keeps it beside the source, or in the user's cache folder where that is read-only. It notices changes to
    a kernel's own file only, so a kernel uses no helper or constant from another file.
    """
    try:
        return numba.njit(cache=True, nogil=True, **_OPTIONS)(function)
    except RuntimeError:  # no folder is writable
        return numba.njit(nogil=True, **_OPTIONS)(function)


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. It is stored as part of them, and must not allocate arrays."""
    return numba.njit(**_INNER, **_OPTIONS)(function)
