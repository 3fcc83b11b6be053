"""Handing over values per molecule: all at once as a Dataset, or streamed to a file with a summary in their place."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from waterorder.api.arguments import Progress
from waterorder.api.molecule_summary import Summary
from waterorder.api.per_molecule import Job, until_failure
from waterorder.core.atomic import replacing
from waterorder.core.errors import WaterorderError
from waterorder.io.molecule_files import writer_for
from waterorder.io.molecules import MISSING_INTEGER, Described, MoleculeAxis, Reducer, arrange, scalar_names

if TYPE_CHECKING:
    import xarray as xr


def delivered(
    jobs: Sequence[Job],
    output: str | Path | None,
    settings: Mapping[str, Any],
    threads: int | None,
    progress: Progress,
    title: str,
    watch: Callable[[Described], None] = lambda frame: None,
) -> "xr.Dataset":
    """The frames of several jobs follow each other, and are numbered by `file`. So are their summaries."""
    import xarray as xr

    names, summaries = jobs[0].names, [Summary(jobs[0].names) for _ in jobs]

    def results(reduce: Reducer | None) -> Iterator[Described]:
        for number, job in enumerate(jobs):
            with closing(job.results(threads, progress, title, reduce)) as frames:
                for frame in frames:
                    frame.scalars |= {"file": number} if len(jobs) > 1 else {}
                    if output:
                        summaries[number].add(frame)
                    watch(frame)
                    yield frame

    if output is None:
        return _joined(list(results(None)), names).assign_attrs(_merged(jobs, [job.about for job in jobs]))
    writer, failures = writer_for(Path(output)), list[WaterorderError]()
    frames = results(writer.formatter and partial(writer.formatter, names))
    with replacing(output, keep=lambda: bool(failures)) as temporary:
        first = next(frames)  # workers start here, before there is an open file for them to inherit
        writer.write(temporary, chain([first], until_failure(frames, failures)), names, settings)
        if failures:
            raise failures[0]
    parts = [
        summary.dataset(job.trajectory).assign_attrs(job.about) for summary, job in zip(summaries, jobs, strict=True)
    ]
    if len(parts) == 1:
        return parts[0]
    files = xr.DataArray([job.trajectory.name for job in jobs], dims="file")
    return xr.concat(parts, files, data_vars="all").assign_attrs(_merged(jobs, [part.attrs for part in parts]))


def _merged(jobs: Sequence[Job], words: Sequence[Mapping[str, str]]) -> dict[str, str]:
    """Where the files' texts differ, each gets a line that names its file."""
    merged = {}
    for key in chain(*words):
        texts = [(job.trajectory.name, each[key]) for job, each in zip(jobs, words, strict=True) if key in each]
        lines = (text if name in text else f"{name}: {text}" for name, text in texts)
        merged[key] = texts[0][1] if all(each.get(key) == texts[0][1] for each in words) else "\n".join(lines)
    return merged


def _joined(results: Sequence[Described], names: Sequence[str]) -> "xr.Dataset":
    import xarray as xr

    logging.getLogger("waterorder").info("Found %s.", results[0].found)
    variables = arrange(results, names, scalar_names(results[0]), MoleculeAxis())
    dataset = xr.Dataset({name: tuple(variable) for name, variable in variables.items()})
    if not dataset["is_water"].all():
        counts = [name for name in names if dataset[name].dtype.kind == "i"]
        dataset.update({name: dataset[name].where(dataset[name] != MISSING_INTEGER) for name in counts})
    return dataset.set_coords("source_index").assign_attrs(found=results[0].found)
