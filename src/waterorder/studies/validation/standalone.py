"""The validation study for one potential, without the workflow: `waterorder.validate`."""

import hashlib
import math
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import Any

import xarray as xr

from waterorder.api.arguments import Progress, no_progress, protect, require_range
from waterorder.core import limits, runtime
from waterorder.core.errors import InputError
from waterorder.io.arrays import write_arrays
from waterorder.io.models.naming import named
from waterorder.pipeline.document import write_report
from waterorder.pipeline.stages import Task
from waterorder.potentials.description import Description, checked_precision
from waterorder.settings.validation_runs import FRAME_SPACING, DensityRuns, IceRun, LiquidRun, ValidationSettings
from waterorder.studies.validation.analysis import analyse, real_water
from waterorder.studies.validation.answers import answer
from waterorder.studies.validation.chapter import write_chapter
from waterorder.studies.validation.jobs import make_start, run_segment
from waterorder.studies.validation.plan import timestep_of
from waterorder.studies.validation.probes import dimer_curve, require_buildable
from waterorder.studies.validation.tasks import Model, Validation

_SHORTEST, _LONGEST = 1.0, 100_000.0  # ps


def validate(
    potential: Any,
    *,
    reference: Any = None,
    output: str | Path | None = None,
    duration: float = 100.0,
    molecules: int = 64,
    temperature: float = 300.0,
    density: float = 0.997,
    temperatures: Sequence[float] = (275.0, 300.0, 350.0),
    ice: bool = True,
    timestep: float | None = None,
    beads: int = 1,
    experiment_rdf: str | Path | None = None,
    seed: int = 0,
    precision: str = "single",
    threads: int | None = None,
    progress: Progress = no_progress,
) -> xr.Dataset:
    """Simulate a potential, and judge it against a `reference` potential, or else against experiment.

    The keywords are the options of `waterorder validate`. The result's attribute `summary` is the answer in words. Its
    variables hold each `model`'s `answer`, properties and `verdict`s. With `output`, the report is written there.
    """
    require_range("duration", duration, _SHORTEST - 1e-9, _LONGEST, " ps")
    for kelvin in (temperature, *temperatures):
        require_range("temperatures" if kelvin in temperatures else "temperature", kelvin, *limits.TEMPERATURE)
    require_range("molecules", molecules, 31, limits.BOX_MOLECULES)
    require_range("density", density, 0.5, 1.5)
    require_range("beads", beads, 0, 256)
    if timestep is not None and (not 0.05 <= timestep <= 2 or abs(math.remainder(FRAME_SPACING, timestep)) > 1e-9):
        raise InputError(f"`timestep` must be at most 2 fs and divide {FRAME_SPACING:g} fs, as 0.5, 1 and 2 do.")
    if experiment_rdf is not None and not Path(experiment_rdf).is_file():
        raise InputError(f"There is no file {experiment_rdf} for `experiment_rdf`.")
    length, fifth = round(duration, 1), round(duration / 5, 1)
    settings = ValidationSettings(
        molecules=molecules,
        timestep_fs=timestep,
        beads=beads,
        segment_ps=100 * max(1, round(duration / 10_000)),
        liquid=LiquidRun(
            temperature_k=temperature, density_g_cm3=density, equilibration_ps=fifth, production_ps=length
        ),
        density=DensityRuns(temperatures_k=list(temperatures), equilibration_ps=fifth, production_ps=length),
        ice=IceRun(
            molecules=IceRun().molecules * ice, equilibration_ps=round(fifth / 5, 1), production_ps=max(fifth, 1)
        ),
        experiment_rdf=None if experiment_rdf is None else os.fspath(experiment_rdf),
    )
    potentials = {"model": named(potential)} | ({} if reference is None else {"reference": named(reference)})
    if output is not None and Path(output).suffix != ".html":
        raise InputError(f"The report's name must end in .html, unlike {output}.")
    protect([output], [experiment_rdf, *(file for each in potentials.values() for file in each.files)])
    study = Validation(
        section=settings, models=_models(potentials, settings), precision=checked_precision(precision), seed=seed
    )
    for each in potentials.values():
        require_buildable(each, molecules)
    real, dimers = real_water(settings), {name: dimer_curve(each) for name, each in potentials.items()}
    with TemporaryDirectory() as scratch:
        folder = Path(scratch) if output is None else Path(output).with_name(f"{Path(output).stem}_files")
        # Runs are kept, and used again, only if they can be told from those of another potential.
        nameable = all(
            given is None or isinstance(given, str | os.PathLike | Mapping) for given in (potential, reference)
        )
        (runs := (folder if nameable else Path(scratch)) / "runs").mkdir(parents=True, exist_ok=True)
        total = sum(map(settings.duration_ps, settings.runs)) * len(potentials)
        with progress("Simulating (ps)", round(total)) as advance:
            segments = _simulated(study, potentials, runs, threads or runtime.available_cores(), advance)
        found = analyse(study, segments, real, dimers, {})
    if output is not None:
        (chapter := folder / "chapters" / "validation.html").parent.mkdir(parents=True, exist_ok=True)
        write_chapter(found, study, chapter)
        write_report([chapter], output)
    return found.assign_attrs(summary=answer(found, study.models["model"].label))


def _models(potentials: Mapping[str, Description], settings: ValidationSettings) -> dict[str, Model]:
    twins = len({each.name for each in potentials.values()}) < len(potentials)
    return {
        name: Model(
            label=f"{each.name} (reference)" if twins and name == "reference" else each.name,
            timestep_fs=timestep_of(each, settings),
            reference="reference" if "reference" in potentials.keys() - {name} else None,
            checksums=[each.name, *map(_checksum, each.files)],
        )
        for name, each in potentials.items()
    }


def _checksum(path: str) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _simulated(
    study: Validation,
    potentials: Mapping[str, Description],
    folder: Path,
    threads: int,
    advance: Callable[[float], None],
) -> dict[str, dict[str, list[Path]]]:
    """Each model's segments by run. A file is named after all that led to it, so one that exists needs no job."""
    stopped = Event()

    def file(task: Task, before: Path = folder) -> Path:
        identity = task.record() + ("" if before == folder else before.name)
        return folder / f"{hashlib.sha256(identity.encode()).hexdigest()[:16]}.nc"

    def step(picoseconds: float) -> None:
        if stopped.is_set():
            raise CancelledError
        advance(picoseconds)

    def chain(name: str, run: str) -> list[Path]:
        files = [file(study.start(study.start_name(run)))]
        for task in study.segments(name, run):
            if not (output := file(task, files[-1])).exists():
                run_segment(task, potentials[name], files[0], files[-1] if files[1:] else None, output, step)
            files.append(output)
        return files[1:]

    for task in {study.start(study.start_name(run)) for run in study.section.runs}:
        if not file(task).exists():
            write_arrays(make_start(task), file(task), task.settings())
    with ThreadPoolExecutor(threads) as pool:
        try:
            jobs = {name: {run: pool.submit(chain, name, run) for run in study.runs(name)} for name in study.models}
            return {name: {run: job.result() for run, job in runs.items()} for name, runs in jobs.items()}
        finally:
            stopped.set()
