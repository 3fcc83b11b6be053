"""What an entry point decides for its process: threads, the compilation cache and progress."""

import atexit
import gc
import os
import re
import shutil
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

own_since: float | None = None  # when `own_process` began

_THREAD_VARIABLES = (
    "PJRT_NPROC",
    "NUMBA_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENMM_CPU_THREADS",
)


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def threads() -> int:
    """As `configure` set them, or else every core."""
    return int(os.environ.get("PJRT_NPROC") or available_cores())


def allow_nested_jax() -> None:
    """A call back into Python may hold JAX's only thread, for which a calculator that uses JAX would wait for ever.

    So a command or a job gives JAX a second one. That takes effect if JAX has not yet computed anything.
    """
    if own_since and threads() == 1:
        os.environ["PJRT_NPROC"] = "2"


def cache_home() -> Path:
    """The user's cache folder. If that cannot be written, a temporary one takes its place for this process."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    try:
        (home / "waterorder").mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=home / "waterorder").close()
    except OSError:
        os.environ["XDG_CACHE_HOME"] = spare = tempfile.mkdtemp(prefix="waterorder-")
        atexit.register(shutil.rmtree, spare, ignore_errors=True)
        return Path(spare)
    return home


def compilation_cache() -> str:
    """One for each thread count. JAX's own key leaves that out, though it can change a kernel's last bits."""
    return str(cache_home() / "waterorder" / f"jax-{threads()}")


def _mending_cache(show: Callable[..., None]) -> Callable[..., None]:
    """JAX warns of a damaged entry, compiles again, and stores the result only if the entry is gone by then."""

    def mend_or_show(message: Any, *details: Any) -> None:
        if found := re.match(r"Error reading persistent compilation cache entry for '(\w+)'", str(message)):
            for entry in Path(os.environ["JAX_COMPILATION_CACHE_DIR"]).glob(f"{found[1]}-*"):
                entry.unlink(missing_ok=True)
        else:
            show(message, *details)

    return mend_or_show


def configure(threads: int | None = None) -> int:
    """Set the thread count (default: every core) and JAX's cache. Call it before importing the array libraries."""
    threads = threads or available_cores()
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(threads)))
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", compilation_cache())
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # jobs may share a GPU
    warnings.showwarning = _mending_cache(warnings.showwarning)
    return threads


@contextmanager
def own_process() -> Iterator[None]:
    """For a command or a job, which runs our code as it is on disk, and ends when that does."""
    global own_since
    own_since = time.time()
    gc.set_threshold(50_000)  # by default much of the time of the imports goes into looking for cycles
    atexit.register(gc.freeze)  # and more at the exit
    try:
        yield
    finally:
        own_since = None


@contextmanager
def progress(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """A progress bar on standard error. Yields the function that advances it by an amount."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True)) as bar:
        task = bar.add_task(description, total=total)
        yield lambda amount: bar.advance(task, amount)
