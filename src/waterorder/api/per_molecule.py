"""From any water trajectory to values per molecule: finding the water, and sharing out the frames among the cores."""

import logging
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, repeat
from typing import Any, NamedTuple, TypeVar

import numpy as np

from waterorder.api.arguments import Progress
from waterorder.core.errors import InputError, WaterorderError
from waterorder.core.runtime import available_cores
from waterorder.core.workers import batches, ordered_map
from waterorder.io.molecules import Described, Found, Reducer
from waterorder.io.trajectories.trajectory import Frame, Trajectory

_BATCH_ATOMS = 12_000  # per task: enough to hide the cost of handing it to a worker

Item = TypeVar("Item")
Pair = tuple[Frame, Frame | None]  # a frame, and its inherent structure if that is needed


class Watcher:
    """Sees each frame's result, and then has its warnings logged."""

    def add(self, frame: Described) -> None:
        pass

    def warnings(self) -> list[str]:
        return []


class Analysis(NamedTuple):
    """`together` turns what `values` returns for several frames into each frame's values by name."""

    names: tuple[str, ...]  # among `io.molecules.COLUMNS`
    values: Callable[[Found], Any]
    together: Callable[[Sequence[Any]], Iterable[Mapping[str, np.ndarray]]] = iter
    # Whether a small first frame is done before the workers start, so that they inherit its compiled kernels.
    rehearse: bool = True
    watcher: Watcher = Watcher()


class Job(NamedTuple):
    """Analyses of the frames of a trajectory."""

    trajectory: Trajectory
    frames: Iterable[Frame]
    analyses: Sequence[Analysis]
    minima: Iterable[Frame | None] = repeat(None)
    about: Mapping[str, str] = {}  # in words, the models that the analyses chose
    surfaces: bool = True  # whether the results' `interfacial` must mark the molecules at a surface

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for analysis in self.analyses for name in analysis.names)

    def results(
        self, threads: int | None, progress: Progress, title: str, reduce: Reducer | None = None
    ) -> Generator[Described, None, None]:
        """Each frame's values in turn. The workers also call `reduce`, for whatever needs the atoms or is slow."""
        work = partial(_analyse_batch, analyses=self.analyses, reduce=reduce, surfaces=self.surfaces)
        pairs: Iterator[Pair] = zip(self.frames, self.minima, strict=False)
        first, failures = next(pairs), list[WaterorderError]()
        pairs = until_failure(pairs, failures)
        with progress(title, self.trajectory.count() if self.trajectory.quick_to_count else None) as advance:
            rehearsed = all(each.rehearse for each in self.analyses) and len(first[0].numbers) < 5 * _BATCH_ATOMS
            done, waiting = ([work([first])], pairs) if rehearsed else ([], chain([first], pairs))
            tasks = batches(waiting, lambda pair: len(pair[0].numbers), _BATCH_ATOMS)
            for result in chain.from_iterable(chain(done, ordered_map(work, tasks, threads or available_cores()))):
                if isinstance(result, InputError):
                    raise result
                for analysis in self.analyses:
                    analysis.watcher.add(result)
                advance(1)
                yield result
        if failures:
            raise failures[0]
        for warning in chain.from_iterable(analysis.watcher.warnings() for analysis in self.analyses):
            logging.getLogger("waterorder").warning(warning)


def until_failure(items: Iterable[Item], failures: list[WaterorderError]) -> Iterator[Item]:
    """End at an error and put it aside, so that the items before it can be finished."""
    try:
        yield from items
    except WaterorderError as error:
        failures.append(error)


def _analyse_batch(
    pairs: list[Pair], analyses: Sequence[Analysis], reduce: Reducer | None, surfaces: bool
) -> list[Any]:
    """The results up to the first bad frame, and then its error."""
    founds, prepared, failure = [], [], []
    try:
        for frame, minimum in pairs:
            with frame.blamed():
                found = Found.of(frame, minimum)
                prepared.append([analysis.values(found) for analysis in analyses])
            founds.append(found)
    except InputError as error:
        failure.append(error)
    results = []
    columns = [each.together(column) for each, column in zip(analyses, zip(*prepared, strict=True), strict=False)]
    for found, *parts in zip(founds, *columns, strict=True):
        values = [part[name] for each, part in zip(analyses, parts, strict=True) for name in each.names]
        described = found.described(np.array(values, float).reshape(-1, len(found.oxygens)), surfaces)
        results.append(replace(described, reduced=reduce(described, found)) if reduce else described)
    return results + failure
