"""From any water trajectory to g(r), S(k), density, diffusion, spectrum and energy drift: `waterorder.observe`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import xarray as xr

from waterorder.api.arguments import (
    Progress,
    Reading,
    no_progress,
    protect,
    reader_options,
    recorded_settings,
    require_range,
)
from waterorder.api.observed_run import ObservedRun
from waterorder.core import limits
from waterorder.core.atomic import replacing
from waterorder.core.errors import InputError
from waterorder.io.molecules import Described
from waterorder.io.netcdf import stamp, write_dataset
from waterorder.io.trajectories.continuity import Timeline
from waterorder.io.trajectories.trajectory import Trajectory
from waterorder.observables.blocks import Samples
from waterorder.observables.bulk import Filling
from waterorder.observables.sampler import Sampler
from waterorder.observables.summary import pool, summarise
from waterorder.observables.tables import long_table

_BULK_ONLY = ("pairs", "waves", "bulk_cell")


def observe(
    frames: Any,
    /,
    *,
    output: str | Path | None = None,
    replicas: bool = False,
    frame_spacing: float | None = None,
    axes: str | None = None,
    bulk: bool = False,
    by_kind: bool = False,
    potential: Any = None,
    inherent: Any = None,
    viscosity: float | None = None,
    temperature: float | None = None,
    plot: str | Path | None = None,
    progress: Progress = no_progress,
    **reading: Unpack[Reading],
) -> xr.Dataset:
    """Every property that the frames allow, each beside its `_error`. The attribute `notes` says why any is missing.

    `frames` is a path, ASE Atoms, a Universe or a Dataset of frames. A list holds the parts of one run, or with
    `replicas` independent runs. The keywords are the options of `waterorder observe`.
    """
    arguments, options = dict(locals()), reader_options(reading)
    given = {name: arguments[name] for name in arguments.keys() - {"frames", "progress", "reading"}}
    settings = recorded_settings(**given | options, trajectory=frames)
    sources = list(frames) if isinstance(frames, list | tuple) else [frames]
    if output and Path(output).suffix not in (".nc", ".csv"):
        raise InputError(f"Cannot write {output}: its name must end in .nc or .csv.")
    if replicas and len(sources) < 2:
        raise InputError("`replicas` needs several trajectories, one for each run.")
    if not by_kind and (potential is not None or inherent is not None):
        raise InputError("`potential` and `inherent` say where the kinds come from, and need `by_kind`.")
    if replicas and inherent is not None:
        raise InputError("`inherent` holds the minima of one run, and so does not go with `replicas`.")
    if axes is not None and not (axes and "".join(sorted(axes)) in "xyz xz"):
        raise InputError(f"`axes` takes some of x, y and z, as in `axes=xy`, and not '{axes}'.")
    if frame_spacing is not None:
        require_range("frame_spacing", frame_spacing, 0.001, 1e12)
    if plot:
        from waterorder.api import molecule_plot, observed_plot

        molecule_plot.check_plot_name(plot)
    fluidity = _fluidity(viscosity, temperature)
    protect([output, plot], [*sources, inherent, *options.values()])

    with ExitStack() as stack:  # a file that cannot be written is refused before the work
        table, picture = (stack.enter_context(replacing(path)) if path else None for path in (output, plot))
        filling, runs, total = Filling(), [], 0.0
        for source in sources if replicas else [frames]:
            source = list(source) if isinstance(source, Iterator) else source  # it may be read twice
            trajectory = Trajectory(source, **options)
            kinds = _kinds(source, options, potential, inherent, progress) if by_kind else None
            runs.append(ObservedRun(Timeline(trajectory, frame_spacing), filling, kinds))
            total += trajectory.count() if trajectory.quick_to_count else np.inf
        with progress("Observing", total if total < np.inf else None) as advance:
            samples, notes = _sampled(runs, advance)
        why_not_bulk = None if bulk and all(runs[0].first.periodic) else filling.why_not_bulk()
        axes = "".join(sorted(axes)) if axes else filling.open_axes() if why_not_bulk else "xyz"
        results = _results(runs, samples, notes, why_not_bulk, axes, fluidity).assign_attrs(stamp(settings))
        if table and not results.data_vars:
            raise InputError(f"{runs[0].name} gives none of the properties.\n{results.attrs['notes']}")
        if table and table.suffix == ".nc":
            write_dataset(results, table, settings)
        elif table:
            long_table(results).to_csv(table, index=False, float_format="%.8g")
        if picture:
            observed_plot.draw(results, picture)
    return results


def _fluidity(viscosity: float | None, temperature: float | None) -> float | None:
    if viscosity is None and temperature is None:
        return None
    if viscosity is None or temperature is None:
        raise InputError("Give `viscosity` and `temperature` together, or neither.")
    require_range("viscosity", viscosity, 0.005, 1e6)
    require_range("temperature", temperature, *limits.TEMPERATURE)
    return temperature / viscosity


def _kinds(
    frames: Any, options: Mapping[str, Any], potential: Any, inherent: Any, progress: Progress
) -> Iterator[Described]:
    """Each frame's labels. Any quench that they need is done before this returns."""
    from waterorder.api.quantities import Source

    job = Source.of(frames, options, potential=potential, inherent=inherent).job(["ld"], progress)
    labels = job.results(1, no_progress, "")
    return chain([next(labels)], labels)


def _sampled(runs: Sequence[ObservedRun], advance: Callable[[float], None]) -> tuple[Samples, list[str]]:
    sampled, notes = [], []
    for run in runs:
        sampler = Sampler()
        for moment in run.moments(advance):
            if run.frames == 1 and not np.array_equal(np.sort(run.first.masses), np.sort(runs[0].first.masses)):
                raise InputError(f"{run.first.where} has other atoms than {runs[0].first.where}, so it is no replica.")
            sampler.add(moment)
        sampled.append(sampler.samples())
        notes += [f"{run.name}: " * (len(runs) > 1) + note for note in run.notes] + sampler.notes
    return sampled[0] if len(runs) == 1 else pool(sampled), notes


def _results(
    runs: Sequence[ObservedRun],
    samples: Samples,
    notes: list[str],
    why_not_bulk: str | None,
    axes: str,
    fluidity: float | None,
) -> xr.Dataset:
    """The summary of the samples, less what would be wrong for this system."""
    first = runs[0].first
    left_out = list(_BULK_ONLY) if why_not_bulk else []
    if not all(first.periodic):
        left_out.append("density")
        notes.append("No density, g(r) or S(k): they need a cell that is periodic all round.")
    elif why_not_bulk:
        notes.append(
            f"This is not bulk water: {why_not_bulk}. So there is no density, g(r), S(k) or finite-size correction. "
            "`waterorder profile` gives the density across it. If it is one phase after all, use `bulk`."
        )
    if not runs[0].weighed:
        left_out.append("density")
        notes.append("No density: some atoms have no known mass. Name them with `types` or `topology`.")
    if "centroids" in first.vectors:
        notes.append(
            "These are ring polymers: g(r) and S(k) come from the beads, D and the spectrum from the centroids. That "
            "spectrum has no zero-point motion, and the polymer's own modes and thermostat shift and broaden its bands."
        )
    kept = {name: rows for name, rows in samples.items() if name not in left_out}
    results = summarise(kept, list(dict.fromkeys(notes)), fluidity, axes)
    if why_not_bulk and "density" in results:
        results = results.rename(density="cell_density", density_error="cell_density_error")
    if "energy_drift" in results and "conserved_energy" not in first.scalars:
        results.attrs["notes"] += "\nThe drift is that of potential plus kinetic energy, which a thermostat would hide."
    results = results.assign(next((run.breakdown for run in runs if run.breakdown), {}))
    return results.assign_attrs(frames=sum(run.frames for run in runs), molecules=len(runs[0].atoms))
