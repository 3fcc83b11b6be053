"""Mapping a function over a stream on several cores, in order and with a bounded amount of work in flight."""

import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

from waterorder.core.errors import SimulationError

Task = TypeVar("Task")
Result = TypeVar("Result")


def batches(items: Iterable[Task], size: Callable[[Task], int], target: int) -> Iterator[list[Task]]:
    """Consecutive items whose sizes add up to the target. Each counts as at least 64, for its fixed cost."""
    batch, total = [], 0
    for item in items:
        batch.append(item)
        total += max(size(item), 64)
        if total >= target:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def ordered_map(function: Callable[[Task], Result], tasks: Iterable[Task], workers: int) -> Iterator[Result]:
    tasks = iter(tasks)
    first = list(islice(tasks, workers))
    workers, tasks = len(first), chain(first, tasks)
    if workers < 2:
        yield from map(function, tasks)
        return
    pool = _pool(workers)
    pending: deque[Future[Result]] = deque()
    try:
        for task in tasks:
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # fork beside a progress bar
                pending.append(pool.submit(function, task))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except BrokenExecutor as error:
        raise SimulationError("A worker process was killed, probably for lack of memory. Lower --threads.") from error
    finally:
        pool.shutdown(cancel_futures=True)


def _pool(workers: int) -> Executor:
    """Processes, since Voro++ and text formatting hold Python's lock. Threads where forking is not safe."""
    if sys.platform != "linux" or "jax" in sys.modules or multiprocessing.current_process().daemon:
        return ThreadPoolExecutor(workers)
    return ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), initializer=_follow_parent)


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end when it does, however that happens."""

    def watch() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
