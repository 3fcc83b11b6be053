"""From any water trajectory to descriptors per molecule: `waterorder.describe`, and what the command does."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from waterorder.descriptors import compute, resolve
from waterorder.errors import InputError
from waterorder.io.atomic import replacing
from waterorder.io.molecule_files import Formatter, writer_for
from waterorder.io.molecules import MISSING_INTEGER, Described, MoleculeAxis, arrange, scalar_names
from waterorder.io.trajectory import Frame, Trajectory
from waterorder.parallel import batches, ordered_map
from waterorder.runtime import available_cores, progress
from waterorder.summary import Summary
from waterorder.surface import at_surface
from waterorder.water import Water, composition, find_water

if TYPE_CHECKING:
    import xarray as xr

_BATCH_ATOMS = 12_000  # per task: enough to hide the cost of handing it to a worker


def describe(
    frames: Any,
    descriptors: str | Iterable[str] | None = None,
    *,
    topology: str | Path | None = None,
    types: str | Mapping[Any, str] | None = None,
    cell: Any = None,
    select: str | slice | None = None,
    length_unit: str | None = None,
    threads: int | None = None,
) -> "xr.Dataset":
    """Descriptors of every water molecule, as variables over (frame, molecule).

    `frames` is ASE Atoms, a list of them, an MDAnalysis Universe or AtomGroup, or a path. `descriptors` defaults to all
    that the input allows. The keywords are the options of `waterorder describe`, where `select` is `--frames`.

    `interfacial` marks molecules at a surface or next to a solute, and `source_index` is each oxygen's index in the
    input. In a frame where an oxygen is not water (`is_water`), its values are NaN. The attribute `found` says what the
    first frame holds.
    """
    import xarray as xr

    trajectory = Trajectory(frames, topology=topology, types=types, cell=cell, frames=select, length_unit=length_unit)
    names, stream = _described(trajectory, descriptors, threads or available_cores())
    results = list(stream)
    logging.getLogger("waterorder").info("Found %s.", results[0].found)
    variables = arrange(results, names, scalar_names(results[0]), MoleculeAxis())
    dataset = xr.Dataset({name: tuple(variable) for name, variable in variables.items()})
    if not dataset["is_water"].all():
        counts = [name for name in names if dataset[name].dtype.kind == "i"]
        dataset.update({name: dataset[name].where(dataset[name] != MISSING_INTEGER) for name in counts})
    return dataset.set_coords("source_index").assign_attrs(found=results[0].found)


def describe_to_file(
    source: Path, output: Path, descriptors: str | None, plot: Path | None, threads: int, **options: Any
) -> str:
    """Write the descriptors, and optionally plot them. Returns the summary. On failure neither file appears."""
    writer = writer_for(output)
    for target in filter(None, (output, plot)):
        for given in (source, options.get("topology"), options.get("cell")):
            if target.exists() and given and Path(given).is_file() and target.samefile(given):
                raise InputError(f"{target} is an input, and would be overwritten. Choose another name for the output.")
    with ExitStack() as stack:
        temporary = stack.enter_context(replacing(output))
        if plot:
            from waterorder.distributions import Distributions, check_plot_name

            check_plot_name(plot)
            picture = stack.enter_context(replacing(plot))
        trajectory = Trajectory(source, **options)
        names, results = _described(trajectory, descriptors, threads, writer.formatter)
        stack.enter_context(closing(results))  # type: ignore[type-var]
        summary = Summary(names, brief=descriptors is None)
        watchers: list[Callable[[Described], None]] = [summary.add]
        if plot:
            distributions = Distributions(names)
            watchers.append(distributions.add)
        with progress("Describing", trajectory.count() if trajectory.quick_to_count else None) as advance:
            settings = {"trajectory": str(source), "descriptors": list(names)}
            settings |= {name: str(value) for name, value in options.items() if value is not None}
            writer.write(temporary, _watched(results, [*watchers, lambda _: advance(1)]), names, settings)
        if plot:
            distributions.draw(picture, source.name)
    return summary.text(f"{source} ({trajectory.format})")


def _watched(results: Iterable[Described], watchers: Sequence[Callable[[Described], None]]) -> Iterator[Described]:
    for result in results:
        for watch in watchers:
            watch(result)
        yield result


def _described(
    trajectory: Trajectory, descriptors: str | Iterable[str] | None, threads: int, formatter: Formatter | None = None
) -> tuple[tuple[str, ...], Iterator[Described]]:
    """The names that the first frame allows, and the stream of results."""
    frames = iter(trajectory)
    first = next(frames)
    names = resolve(descriptors, hydrogens=bool(np.any(first.numbers == 1)), periodic=first.cell is not None)
    work = partial(_describe_batch, names=names, formatter=formatter)
    # A small first frame is done here, so that workers inherit the compiled kernels and need not each load them.
    done, waiting = (work([first]), frames) if len(first.numbers) < 5 * _BATCH_ATOMS else ([], chain([first], frames))

    def results() -> Iterator[Described]:
        yield from done
        tasks = batches(waiting, lambda frame: len(frame.numbers), _BATCH_ATOMS)
        for batch in ordered_map(work, tasks, threads):
            yield from batch

    return names, results()


def _describe_batch(frames: list[Frame], names: Sequence[str], formatter: Formatter | None) -> list[Described]:
    return [_describe_frame(frame, names, formatter) for frame in frames]


def _describe_frame(frame: Frame, names: Sequence[str], formatter: Formatter | None) -> Described:
    cell = frame.search_cell()
    with frame.blamed():
        water = find_water(frame.positions, frame.numbers, cell)
        oxygens, hydrogens = water.positions[:, 0], water.positions[:, 1:] if water.atoms.shape[1] > 1 else None
        values = compute(oxygens, hydrogens, cell, names)
    described = Described(
        frame.index,
        frame.indices[water.atoms[:, 0]],
        np.array([values[name] for name in names], float),
        water.next_to_other | at_surface(oxygens, cell),
        frame.cell,
        frame.periodic,
        frame.scalars,
        _found(water, frame.numbers),
    )
    if formatter:
        described.text = formatter(described, water.positions, names)
    return described


def _found(water: Water, numbers: np.ndarray) -> str:
    count, atoms_each = water.atoms.shape
    text = f"{count} water molecule{'s' * (count != 1)}"
    if atoms_each == 1:
        text += " without hydrogens (every free oxygen counts as one)"
    if len(water.sites):
        text += f" with {len(water.sites)} virtual sites"
    return f"{text}; other atoms: {composition(water, numbers)}" if len(water.others) else f"{text} and no other atoms"
