"""The validation study for one potential, without the workflow: `waterorder.validate`."""

import hashlib
import os
import re
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Lock
from typing import Any

import xarray as xr
from pydantic import ValidationError

from waterorder.api.arguments import Progress, no_progress, protect, require_range
from waterorder.core import runtime
from waterorder.core.errors import InputError
from waterorder.io.arrays import read_arrays, write_arrays
from waterorder.io.models.naming import named
from waterorder.pipeline.document import write_report
from waterorder.pipeline.job import heard_warnings
from waterorder.pipeline.stages import Task
from waterorder.potentials.description import Description, checked_precision
from waterorder.settings.validation_runs import ValidationSettings
from waterorder.studies.validation.analysis import analyse, real_water
from waterorder.studies.validation.answers import answer
from waterorder.studies.validation.chapter import write_chapter
from waterorder.studies.validation.jobs import make_start, run_segment
from waterorder.studies.validation.plan import timestep_of
from waterorder.studies.validation.probes import probed, require_buildable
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
    fifth = round(duration / 5, 1)
    lengths = {"equilibration_ps": fifth, "production_ps": round(duration, 1)}
    settings = _settings(
        molecules=molecules,
        timestep_fs=timestep,
        beads=beads,
        segment_ps=100 * max(1, round(duration / 10_000)),
        liquid=lengths | {"temperature_k": temperature, "density_g_cm3": density},
        density=lengths | {"temperatures_k": list(temperatures)},
        ice={"equilibration_ps": round(fifth / 5, 1), "production_ps": max(fifth, 1)} if ice else {"molecules": 0},
        experiment_rdf=experiment_rdf and os.fspath(experiment_rdf),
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
    real, probes = real_water(settings), {name: probed(each) for name, each in potentials.items()}
    with TemporaryDirectory() as scratch, heard_warnings(echo=False) as warnings:
        folder = Path(scratch) if output is None else Path(output).with_name(f"{Path(output).stem}_files")
        # Runs are kept, and used again, only if they can be told from those of another potential.
        nameable = all(
            given is None or isinstance(given, str | os.PathLike | Mapping) for given in (potential, reference)
        )
        (runs := (folder if nameable else Path(scratch)) / "runs").mkdir(parents=True, exist_ok=True)
        total = sum(map(settings.duration_ps, settings.runs)) * len(potentials)
        with progress("Simulating (ps)", round(total)) as advance:
            segments = _simulated(study, potentials, runs, threads or runtime.available_cores(), advance)
        found = analyse(study, segments, real, probes, {})
    if output is not None:
        (chapter := folder / "chapters" / "validation.html").parent.mkdir(parents=True, exist_ok=True)
        write_chapter(found, study, chapter)
        write_report([chapter], output, dict.fromkeys(warnings, ()))
    return found.assign_attrs(summary=answer(found, study.models["model"].label))


def _settings(**section: Any) -> ValidationSettings:
    """The config's checks, with messages that name our keywords, which are its keys without their units."""
    try:
        return ValidationSettings.model_validate(section)
    except ValidationError as error:
        finding = error.errors()[0]
        key = "".join(f"{part}: " for part in [part for part in finding["loc"] if isinstance(part, str)][-1:])
        message = key + finding["msg"].removeprefix("Value error, ").removeprefix("Input ")
        raise InputError(re.sub(r"^(\w+?)(_k|_fs|_g_cm3)?\b", r"`\1`", message).rstrip(".") + ".") from None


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
    stopped, storage = Event(), Lock()  # the NetCDF library serves one thread at a time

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
                with storage:
                    box, before = read_arrays(files[0]), read_arrays(files[-1]) if files[1:] else {}
                samples = run_segment(task, potentials[name], box, before, step)
                with storage:
                    write_arrays(samples, output, task.settings())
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
            pool.shutdown(cancel_futures=True)
