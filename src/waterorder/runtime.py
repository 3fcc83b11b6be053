"""What an entry point decides for its process: threads, the compilation cache, progress and the log."""

import logging
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from waterorder.errors import WaterorderError

_THREAD_VARIABLES = ("PJRT_NPROC", "NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def configure(threads: int | None = None) -> int:
    """Set the thread count (default: every core) and JAX's cache. Call it before importing the array libraries."""
    threads = threads or available_cores()
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(threads)))
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "waterorder"
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache / "jax"))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # jobs may share a GPU
    return threads


@contextmanager
def job(threads: int, log: str | Path) -> Iterator[None]:
    """Run a workflow script. Messages go to its log; warnings and a failure's cause go to the terminal too."""
    configure(threads)
    logging.basicConfig(filename=log, filemode="w", format="%(asctime)s %(message)s", force=True)
    logging.captureWarnings(True)
    logger = logging.getLogger("waterorder")
    logger.setLevel(logging.INFO)
    terminal = logging.StreamHandler()
    terminal.addFilter(lambda record: record.levelno == logging.WARNING)
    terminal.setFormatter(logging.Formatter("Warning: %(message)s"))
    logger.addHandler(terminal)
    try:
        yield
    except Exception as error:
        logger.exception("The job failed.")
        print(f"Error: {error}" if isinstance(error, WaterorderError) else traceback.format_exc(), file=sys.stderr)
        raise SystemExit(1) from None


@contextmanager
def progress(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """A progress bar on standard error. Yields the function that advances it by an amount."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True)) as bar:
        task = bar.add_task(description, total=total)
        yield lambda amount: bar.advance(task, amount)
