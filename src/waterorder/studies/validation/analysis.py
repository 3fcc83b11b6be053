"""What the validation runs show: each model's properties and breakdowns, beside those of real water."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import xarray as xr

from waterorder.core import series
from waterorder.io.arrays import read_arrays
from waterorder.io.rdf import read_rdf
from waterorder.observables import experiment
from waterorder.observables.blocks import Evidence, Samples, Variables, measured
from waterorder.observables.structure import BINS, WIDTH
from waterorder.observables.summary import join, summarise
from waterorder.settings.validation_runs import ValidationSettings
from waterorder.studies.validation.jobs import QUENCH_SPACING
from waterorder.studies.validation.judging import EXPERIMENT, convergence, judge
from waterorder.studies.validation.tasks import Validation

_MELTED = 2.0  # Å², the mean squared distance from the lattice sites
_DRAWS = 2000


def analyse(
    study: Validation,
    segments: Mapping[str, Mapping[str, Sequence[str | Path]]],
    real: xr.Dataset,
    probes: Mapping[str, xr.Dataset],
    fits: Mapping[str, xr.Dataset],
) -> xr.Dataset:
    """Properties over `model`, whose last entry is the experiment, with the variables of `judge` and `convergence`.

    The mappings are by a model's name. `fits` holds the scores of those in a series of data sizes.
    """
    results = {
        name: assess({run: [*map(_samples, files)] for run, files in runs.items()}, study.section)
        for name, runs in segments.items()
    }
    shown = {study.models[name].label: own.merge(probes[name]) for name, own in results.items()}
    parts = [own.expand_dims(model=[label]) for label, own in (shown | {EXPERIMENT: real}).items()]
    values = xr.concat(parts, "model", coords="minimal", join="outer", combine_attrs="drop_conflicts")
    for variable in values.data_vars.values():  # their other attributes are those of one model
        variable.attrs = {name: text for name, text in variable.attrs.items() if name == "units"}
    found = [values, judge(study, results, real), convergence(study, results, fits)]
    return xr.merge(found, join="left").reindex(run=list(study.section.runs))


def _samples(file: str | Path) -> Samples:
    return {name: array for name, array in read_arrays(file).items() if not name.startswith("restart_")}


def assess(runs: Mapping[str, Sequence[Samples]], settings: ValidationSettings) -> xr.Dataset:
    """A model from the segments of its runs: the liquid's properties, `density_RUN`, and how each `run` went."""
    results, rows = xr.Dataset(), []
    for run, parts in runs.items():
        samples = join(parts)
        own, melted = summarise(samples), np.max(samples.get("lattice_msd", 0)) > _MELTED
        if run == "liquid":
            results.update(own.assign(_share(samples)))
        elif "density" in own and not melted:
            results.update({f"density_{run}{end}": own[f"density{end}"] for end in ("", "_error")})
        time, cause = samples.get("breakdown_time", [np.nan])[0] / 1000, str(samples.get("breakdown_cause", [""])[0])
        notes = [note for note in own.attrs["notes"].splitlines() if run == "liquid" or "density" in note]
        notes = ["It melted, so it gives no density."] if melted else notes
        rows.append((run, settings.duration_ps(run), time, cause, melted, "\n".join(notes)))
    names = "run", "planned_ps", "breakdown_ps", "cause", "melted", "notes"
    results.update({name: ("run", np.array(column)) for name, column in zip(names, zip(*rows), strict=True)})  # noqa: B905
    return results.assign(density_maximum(results, settings.runs))


def _share(samples: Samples) -> Variables:
    if not np.isfinite(labels := samples.get("low_density", np.zeros(0))).any():
        return {}
    evidence = Evidence(samples, duration=QUENCH_SPACING * len(labels))
    return evidence.variables("low_density_share", series.mean(labels), "1")


def density_maximum(results: xr.Dataset, runs: Mapping[str, float]) -> Variables:
    """The top of a parabola, or of a cubic through five densities or more, if it surely lies between them."""
    known = [run for run in runs if run != "ice" and results.get(f"density_{run}_error", np.nan) > 0]
    if len(known) < 3:
        return {}
    kelvin = np.array([runs[run] for run in known])
    values, errors = (np.array([results[f"density_{run}{end}"] for run in known]) for end in ("", "_error"))
    draws = values[:, None] + errors[:, None] * np.random.default_rng(0).normal(size=(len(known), _DRAWS))
    curves = np.polynomial.polynomial.polyfit(kelvin - kelvin.mean(), draws, 2 + (len(known) > 4), w=1 / errors)
    grid = np.linspace(kelvin.min(), kelvin.max(), 1001)
    tops = grid[np.polynomial.polynomial.polyval(grid - kelvin.mean(), curves).argmax(axis=1)]
    low, middle, high = np.quantile(tops, [0.025, 0.5, 0.975])
    if not grid[0] < low <= high < grid[-1]:
        return {}
    return measured("density_maximum", middle, max(middle - low, high - middle) / series.COVERAGE, "K")


def real_water(settings: ValidationSettings) -> xr.Dataset:
    """Experiment's values, for those of the runs whose state they hold for."""
    liquid, variables = settings.liquid, Variables()
    at_one_bar = experiment.liquid_density(liquid.temperature_k)
    if at_one_bar and abs(liquid.density_g_cm3 / at_one_bar["density"][1] - 1) < 0.01:
        variables |= experiment.liquid(liquid.temperature_k)
    if abs(settings.pressure_bar) < 20:
        variables |= measured("density_maximum", experiment.DENSITY_MAXIMUM, 0.0, "K")
        for run in settings.runs.keys() - {"liquid"}:
            known = (experiment.ice_density if run == "ice" else experiment.liquid_density)(settings.runs[run])
            variables |= {name.replace("density", f"density_{run}"): variable for name, variable in known.items()}
    if settings.experiment_rdf:
        return read_rdf(settings.experiment_rdf).interp(r=WIDTH * np.arange(BINS) + WIDTH / 2).assign(variables)
    return xr.Dataset(variables)
