"""One segment of MD for several states at once, which costs a GPU little more than one of them.

Every state keeps its own jobs, so that adding one repeats nothing. The first job to reach a segment also takes its
peers through it, and leaves their files for their own jobs to pick up.
"""

import fcntl
import hashlib
import logging
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from waterorder.api.simulate import chunk_of
from waterorder.dynamics import launch
from waterorder.dynamics.replicas import advance_together
from waterorder.dynamics.simulation import BreakdownError
from waterorder.io.arrays import read_arrays, write_arrays
from waterorder.io.frames import frame_writer
from waterorder.io.models.naming import named
from waterorder.pipeline.ledger import checksum
from waterorder.studies.local_order.tasks import Batch, Segment

_WAITING = Path(".snakemake/waterorder/batches")
_CHUNK = 50  # frames of each state that are written at a time


def made_in_a_batch(batch: Batch, potential: Any, outputs: Sequence[str]) -> bool:
    """Whether the `outputs`, frames and restart, are now there. If not, the job must run alone."""
    own, *peers = batch.segments
    _WAITING.mkdir(parents=True, exist_ok=True)
    with (_WAITING / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not _is_waiting(own, potential):
            ready = [peer for peer in peers if all(map(Path.exists, map(Path, peer.previous)))]
            due = [peer for peer in ready if not Path(peer.frames).exists() and not _is_waiting(peer, potential)]
            if not due:
                return False
            try:
                _carry_out([own, *due], potential)
            except BreakdownError:  # of any of them, which its own job will report
                return False
        for waiting, output in zip(_files(own, potential), outputs, strict=True):
            shutil.move(waiting, output)
            Path(output).touch()
    return True


def _carry_out(segments: Sequence[Segment], potential: Any) -> None:
    logging.getLogger(__name__).info("Simulating %s as one batch.", ", ".join(each.frames for each in segments))
    description, task = named(potential), segments[0].task
    simulations = [
        launch.resume(each.task.run(), description, read_arrays(each.previous[0]))
        if each.previous
        else launch.begin(each.task.run(), description)
        for each in segments
    ]
    settings = [each.task.settings() | {"potential": potential} for each in segments]
    frames, restarts = zip(*(_files(each, potential) for each in segments), strict=True)
    with ExitStack() as stack:
        writers = [stack.enter_context(frame_writer(*pair)) for pair in zip(frames, settings, strict=True)]
        for first in range(0, task.steps // task.every, _CHUNK):
            taken: list[list[Any]] = [[] for _ in simulations]
            for _ in range(min(_CHUNK, task.steps // task.every - first)):
                advance_together(simulations, task.every)
                for chunk, simulation in zip(taken, simulations, strict=True):
                    chunk.append(simulation.frame())
            for append, simulation, chunk in zip(writers, simulations, taken, strict=True):
                if (made := chunk_of(simulation, chunk)) is not None:
                    append(made)
    for simulation, restart, recorded in zip(simulations, restarts, settings, strict=True):
        write_arrays(simulation.checkpoint(), restart, recorded)


def _files(segment: Segment, potential: Any) -> list[Path]:
    """Where its frames and restart wait. They are named by all that decides them, so that none can be out of date."""
    content = [segment.task.record(), *map(checksum, [*segment.previous, *named(potential).files])]
    key = hashlib.sha256(" ".join(content).encode()).hexdigest()[:24]
    return [_WAITING / f"{key}_{kind}.nc" for kind in ("frames", "restart")]


def _is_waiting(segment: Segment, potential: Any) -> bool:
    return all(file.exists() for file in _files(segment, potential))
