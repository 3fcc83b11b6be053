"""Whole compiled functions, kept on disk. JAX's own cache spares a new process the compiling, but not the tracing.

Without a trace, only the package's fingerprint tells what a function does. So this serves only processes in which
nobody else's code can have changed ours, and only arguments that hold none.
"""

import io
import os
import pickle
import sys
import threading
import types
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import jax
from jax.experimental import serialize_executable
from jax.experimental.compilation_cache import compilation_cache

from waterorder.core import kept, machine_code, runtime
from waterorder.core.provenance import package_files, package_fingerprint

_VOUCHED = {"waterorder", "jax", "jaxlib", "equinox", "optax", "numpy", "builtins", "copyreg", "functools"}
_COMPILING = threading.Lock()
_LIBRARIES = ("numpy", "scipy", "jax", "jaxlib", "equinox", "optax", "llvmlite")


class _Spelling(pickle.Pickler):
    """Spells out a value, and refuses one that holds anybody else's code."""

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, type | types.FunctionType) and thing.__module__.partition(".")[0] not in _VOUCHED:
            raise pickle.PicklingError
        if type(thing).__name__ == "_Missing":  # equinox's mark of an absent field, which it knows by its identity
            return jax.tree.unflatten, (jax.tree.structure(thing), ())
        return NotImplemented


def key_of(function: Any, *deciding: Any) -> bytes | None:
    """All that decides the compiled function, or None if that cannot be told."""
    ours = function.__module__.startswith("waterorder.") and not function.__closure__
    if not ours or not machine_code.available():
        return None
    site = function.__module__, function.__code__.co_firstlineno, package_fingerprint()
    spelling = _Spelling(text := io.BytesIO())
    spelling.fast = True  # so that equal values are spelt alike, whichever of their parts are one object
    try:
        spelling.dump((site, _setting(), deciding))
    except (pickle.PicklingError, AttributeError, TypeError, ValueError, RecursionError):
        return None
    return text.getvalue()


def executable(key: bytes, lower: Callable[[], Any], options: Any) -> Any:
    """The lowered function must keep its unused arguments, so that its text says which it reads."""

    def make() -> bytes:
        text = (lowered := lower()).as_text()
        loops = {name: loop for name, loop in machine_code.LOADED.copy().items() if name in text}
        # Most upgrades leave most programs as they were.
        types = jax.tree.leaves((lowered.args_info, lowered.out_info))
        program = kept.made(repr((text, types, options, _setting())).encode(), lambda: _compiled(lowered))
        _Spelling(stored := io.BytesIO()).dump((loops, program, lowered.in_tree, lowered.out_tree))
        return stored.getvalue()

    # The pickle is our own, from a folder that only the user can write.
    loops, *serialised = pickle.loads(kept.made(key, make, _is_running_its_files))
    for name, loop in loops.items():
        machine_code.load(name, *loop)
    return serialize_executable.deserialize_and_load(*serialised)


def _is_running_its_files() -> bool:
    """False after an upgrade under a running process, whose code the fingerprint then does not describe."""
    return all(path.stat().st_ctime < (runtime.own_since or 0) for path in package_files())


def _setting() -> tuple[Any, ...]:
    flags = sorted(item for item in os.environ.items() if item[0].startswith(("JAX_", "XLA_")))
    installed = [Path(spec.origin or "").stat().st_mtime_ns for spec in map(find_spec, _LIBRARIES) if spec]
    return flags, installed, sys.version, machine_code.processor(), runtime.threads()


def _compiled(lowered: Any) -> bytes:
    """Past JAX's own cache: a program that was loaded from there loses its kernels when it is saved again."""
    with _COMPILING:
        try:
            _use_jax_s_cache(False)
            return serialize_executable.serialize(lowered.compile())[0]
        finally:
            _use_jax_s_cache(True)


def _use_jax_s_cache(used: bool) -> None:
    jax.config.update("jax_enable_compilation_cache", used)
    compilation_cache.reset_cache()
