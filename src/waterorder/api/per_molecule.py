"""From any water trajectory to values per molecule: finding the water, sharing out the frames, storing the results."""

import logging
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from waterorder.api.molecule_summary import Summary
from waterorder.core.atomic import replacing
from waterorder.core.runtime import available_cores
from waterorder.core.workers import batches, ordered_map
from waterorder.io.molecule_files import Formatter, writer_for
from waterorder.io.molecules import MISSING_INTEGER, Described, MoleculeAxis, arrange, scalar_names
from waterorder.io.trajectories.trajectory import Frame, Trajectory
from waterorder.neighbours.surface import at_surface
from waterorder.neighbours.water import Water, composition, find_water

if TYPE_CHECKING:
    import xarray as xr

_BATCH_ATOMS = 12_000  # per task: enough to hide the cost of handing it to a worker

Watcher = Callable[[Described], None]
# It takes a frame's oxygens, hydrogens or None, cell or None, and which molecules are interfacial.
Values = Callable[[np.ndarray, np.ndarray | None, np.ndarray | None, np.ndarray], Any]


class Analysis(NamedTuple):
    """`together` turns what `values` returns for several frames into each frame's values by name."""

    names: tuple[str, ...]  # among `io.molecules.COLUMNS`
    values: Values
    together: Callable[[Sequence[Any]], Iterable[Mapping[str, np.ndarray]]] = iter
    # Whether a small first frame is done before the workers start, so that they inherit its compiled kernels.
    rehearse: bool = True


class Job(NamedTuple):
    """An analysis of a trajectory, whose first frame has been read so that the analysis could be chosen to suit it."""

    trajectory: Trajectory
    first: Frame
    others: Iterator[Frame]
    analysis: Analysis

    @classmethod
    def begin(cls, trajectory: Trajectory, choose: Callable[[Frame], Analysis]) -> "Job":
        frames = iter(trajectory)
        first = next(frames)
        return cls(trajectory, first, frames, choose(first))

    def results(
        self, threads: int, watchers: Sequence[Watcher], formatter: Formatter | None = None
    ) -> Generator[Described, None, None]:
        work = partial(_analyse_batch, analysis=self.analysis, formatter=formatter)
        rehearsed = self.analysis.rehearse and len(self.first.numbers) < 5 * _BATCH_ATOMS
        done, waiting = ([work([self.first])], self.others) if rehearsed else ([], chain([self.first], self.others))
        tasks = batches(waiting, lambda frame: len(frame.numbers), _BATCH_ATOMS)
        for result in chain.from_iterable(chain(done, ordered_map(work, tasks, threads))):
            for watch in watchers:
                watch(result)
            yield result

    def delivered(
        self,
        output: str | Path | None,
        settings: Mapping[str, Any],
        threads: int | None,
        progress: Callable[[float | None], AbstractContextManager[Callable[[float], None]]],
        watchers: Sequence[Watcher] = (),
    ) -> "xr.Dataset":
        """All the values. With an `output`, they are streamed there and their summary is returned."""
        names, threads = self.analysis.names, threads or available_cores()
        if output is None:
            with progress(None) as advance:
                return _joined(list(self.results(threads, [*watchers, lambda _: advance(1)])), names)
        writer, summary = writer_for(Path(output)), Summary(names)
        with (
            replacing(output) as temporary,
            progress(self.trajectory.count() if self.trajectory.quick_to_count else None) as advance,
            closing(self.results(threads, [*watchers, summary.add, lambda _: advance(1)], writer.formatter)) as results,
        ):
            writer.write(temporary, results, names, settings)
        return summary.dataset(f"{self.trajectory.name} ({self.trajectory.format})")


def _joined(results: Sequence[Described], names: Sequence[str]) -> "xr.Dataset":
    import xarray as xr

    logging.getLogger("waterorder").info("Found %s.", results[0].found)
    variables = arrange(results, names, scalar_names(results[0]), MoleculeAxis())
    dataset = xr.Dataset({name: tuple(variable) for name, variable in variables.items()})
    if not dataset["is_water"].all():
        counts = [name for name in names if dataset[name].dtype.kind == "i"]
        dataset.update({name: dataset[name].where(dataset[name] != MISSING_INTEGER) for name in counts})
    return dataset.set_coords("source_index").assign_attrs(found=results[0].found)


def _analyse_batch(frames: list[Frame], analysis: Analysis, formatter: Formatter | None) -> list[Described]:
    waters, flags, found = zip(*(analysed(frame, analysis.values) for frame in frames), strict=True)
    results = []
    for frame, water, interfacial, values in zip(frames, waters, flags, analysis.together(found), strict=True):
        described = Described(
            frame.index,
            frame.indices[water.atoms[:, 0]],
            np.array([values[name] for name in analysis.names], float),
            interfacial,
            frame.cell,
            frame.periodic,
            frame.scalars,
            _found(water, frame.numbers),
            water.atoms.shape[1] > 1,
        )
        if formatter:
            described.text = formatter(described, water.positions, analysis.names)
        results.append(described)
    return results


def analysed(frame: Frame, values: Values) -> tuple[Water, np.ndarray, Any]:
    """A frame's water, which of it is interfacial, and its values."""
    cell = frame.search_cell()
    with frame.blamed():
        water = find_water(frame.positions, frame.numbers, cell)
        oxygens, hydrogens = water.positions[:, 0], water.positions[:, 1:] if water.atoms.shape[1] > 1 else None
        interfacial = water.next_to_other | at_surface(oxygens, cell)
        return water, interfacial, values(oxygens, hydrogens, cell, interfacial)


def _found(water: Water, numbers: np.ndarray) -> str:
    count, atoms_each = water.atoms.shape
    text = f"{count} water molecule{'s' * (count != 1)}"
    if atoms_each == 1:
        text += " without hydrogens (every free oxygen counts as one)"
    if len(water.sites):
        text += f" with {len(water.sites)} virtual sites"
    return f"{text}; other atoms: {composition(water, numbers)}" if len(water.others) else f"{text} and no other atoms"
