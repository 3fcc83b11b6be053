"""A verdict on each property of each model, one answer for the model, and the data that each property takes."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from waterorder.observables import verdicts
from waterorder.observables.blocks import measured
from waterorder.observables.experiment import CURVE_DOUBT
from waterorder.observables.structure import CURVES
from waterorder.observables.tables import LABELS
from waterorder.observables.verdicts import AGREES, DIFFERS, TOO_SHORT, UNDECIDED, UNSTABLE, Deviation
from waterorder.settings.validation_runs import ValidationSettings
from waterorder.studies.validation.tasks import Validation

REFERENCE, EXPERIMENT, ZERO = "reference", "experiment", "zero"
NO_REFERENCE = "reference unstable"
_NO_DRIFT = xr.Dataset(measured("energy_drift", 0.0, 0.0, "meV/molecule/ps"))


class Property(NamedTuple):
    name: str  # in a model's results
    label: str
    tolerance: float
    units: str  # of the tolerance and the deviation
    run: str = "liquid"
    against: tuple[str, ...] = (REFERENCE, EXPERIMENT)
    optional: bool = False  # whether a sound run of some models, or of some lengths, may lack it


def run_label(run: str) -> str:
    return {"liquid": "liquid", "ice": "ice Ih"}.get(run, f"{run[1:]} K")


def properties(settings: ValidationSettings) -> list[Property]:
    allowed = settings.tolerances
    structure, diffusion = (allowed.structure_percent, "%"), (allowed.diffusion_percent, "%")
    quantum = settings.beads > 1  # classical hydrogens are sharper than real ones, and a ring conserves no energy
    hydrogens, drift = ((REFERENCE, EXPERIMENT), ()) if quantum else ((REFERENCE,), (ZERO,))
    return [
        Property("g_oo_first_peak", LABELS["g_oo_first_peak"], *structure),
        *(
            Property(name, LABELS[name], *structure, against=(EXPERIMENT,), optional=True)
            for name in ("g_oo_first_minimum", "g_oo_second_peak")
        ),
        Property("g_oo", "g_OO curve", *structure),
        *(Property(name, f"g_{name[2:].upper()} curve", *structure, against=hydrogens) for name in CURVES[1:]),
        *(
            Property(name, LABELS[name], *structure, against=hydrogens[1:], optional=True)
            for name in ("g_oh_first_peak", "g_hh_first_peak")
        ),
        Property("low_density_share", "low-density share", allowed.low_density_share, "", optional=True),
        *(
            Property(f"density_{run}", f"density, {run_label(run)}", allowed.density_percent, "%", run)
            for run in settings.runs
            if run != "liquid"
        ),
        Property("density_maximum", "density maximum", allowed.density_maximum_k, "K", optional=True),
        *(
            Property(name, LABELS[name], allowed.band_per_cm, "cm⁻¹", optional=True)
            for name in ("libration_band", "bend_band", "stretch_band")
        ),
        Property("diffusion", "D", *diffusion, against=(REFERENCE,)),
        Property("diffusion_corrected", LABELS["diffusion_corrected"], *diffusion, against=(EXPERIMENT,)),
        Property("energy_drift", "energy drift", allowed.drift_mev_per_molecule_ps, "meV/molecule/ps", against=drift),
    ]


def judge(study: Validation, results: Mapping[str, xr.Dataset], real: xr.Dataset) -> xr.Dataset:
    """Verdicts over (model, against, property), and each model's `answer`.

    The answer is `unstable` after a breakdown in any run. Otherwise it is the worst verdict against the model's
    reference, or against experiment if it has none, and on its energy drift.
    """
    rows, answers = [], []
    for name, model in study.models.items():
        standards = {REFERENCE: results.get(model.reference or ""), EXPERIMENT: real, ZERO: _NO_DRIFT}
        own = [
            {"model": model.label, "against": against, "property": item.label, **row}
            for against, standard in standards.items()
            if standard is not None
            for item, row in _compared(results[name], standard, against, study.section)
        ]
        standard = REFERENCE if model.reference else EXPERIMENT
        deciding = {row["verdict"] for row in own if row["against"] in (standard, ZERO)}
        if results[name]["breakdown_ps"].notnull().any():
            answer = UNSTABLE
        elif deciding == {AGREES} and any(row["against"] == standard for row in own):
            answer = AGREES
        else:
            answer = DIFFERS if DIFFERS in deciding else UNDECIDED
        rows += own
        answers.append((model.label, answer, study.models[model.reference].label if model.reference else EXPERIMENT))
    wanted = pd.DataFrame(properties(study.section)).set_index("label").rename_axis("property")
    table = pd.DataFrame(rows).set_index(["model", "against", "property"]).to_xarray()
    overall = pd.DataFrame(answers, columns=["model", "answer", "standard"]).set_index("model")
    return xr.merge([wanted[["tolerance", "units"]].to_xarray(), overall.to_xarray(), table], join="left")


def verdicts_between(results: xr.Dataset, reference: xr.Dataset) -> dict[str, str]:
    """With the default tolerances, for two runs as `observe` gives them."""
    compared = _compared(results, reference, REFERENCE, ValidationSettings())
    return {item.label: row["verdict"] for item, row in compared if item.name in results or item.name in reference}


def _compared(
    results: xr.Dataset, standard: xr.Dataset, against: str, settings: ValidationSettings
) -> Iterator[tuple[Property, dict[str, Any]]]:
    """Each property that can be held against a standard, with its verdict and the production that it `needs_ps`."""
    for item in properties(settings):
        runs = [_run(source, item.run) for source in ([results, standard] if against == REFERENCE else [results])]
        known = item.name in standard or (against == REFERENCE and not item.optional)
        if against not in item.against or not known or None in runs or (item.optional and item.name not in results):
            continue
        broken, melted = zip(*filter(None, runs), strict=True)
        deviation, production = Deviation(), settings.part(item.run).production_ps
        if all(item.name in source for source in (results, standard)) and not any(broken):
            deviation = _deviation(results, standard, item, against == EXPERIMENT)
        verdict, needs = deviation.verdict(item.tolerance), np.nan
        if any(broken):
            verdict = UNSTABLE if broken[0] else NO_REFERENCE
        elif any(melted):
            verdict = AGREES if melted == (True, True) else DIFFERS
        elif verdict == UNDECIDED:
            needs = production * deviation.lengthening(item.tolerance)
        elif verdict == TOO_SHORT:
            asked = [
                source[item.name].attrs.get("needs_ps", 0) for source in (results, standard) if item.name in source
            ]
            needs = np.nanmax([2 * production, *asked])
        sizes = dict(zip(("deviation", "least", "most", "allowance"), deviation[:4], strict=True))
        yield item, {"verdict": verdict, **sizes, "needs_ps": needs}


def _run(results: xr.Dataset, run: str) -> tuple[bool, bool] | None:
    """Whether a run broke down and whether it melted, if the model has that run."""
    if "run" not in results.dims:
        return False, False
    own = results[["breakdown_ps", "melted"]].sel(run=run) if run in results["run"] else None
    return None if own is None else (bool(own["breakdown_ps"].notnull()), bool(own["melted"]))


def _deviation(results: xr.Dataset, standard: xr.Dataset, item: Property, is_measured: bool) -> Deviation:
    if item.name in CURVES:
        return verdicts.of_curve(results, standard, item.name, CURVE_DOUBT if is_measured else None)
    return verdicts.of_number(results, standard, item.name, item.units == "%", is_measured)


def convergence(study: Validation, results: Mapping[str, xr.Dataset], fits: Mapping[str, xr.Dataset]) -> xr.Dataset:
    """Over (series, property): the frames from which all models agree with the largest, and up to which one fails.

    A series is left out unless all its trainings converged, since the steps and not the data would be the limit.
    """
    rows = []
    for series, (*smaller, largest) in study.series.items():
        if all(fits[name].attrs.get("converged") for name in (*smaller, largest)):
            found: dict[str, dict[int, str]] = {}
            for name in smaller:
                for item, row in _compared(results[name], results[largest], REFERENCE, study.section):
                    found.setdefault(item.label, {})[int(fits[name].attrs["frames"])] = row["verdict"]
            rows += [(series, label, *bracket(by_size)) for label, by_size in found.items()]
    table = pd.DataFrame(rows, columns=["series", "property", "converged_from_frames", "fails_up_to_frames"])
    return table.set_index(["series", "property"]).to_xarray() if rows else xr.Dataset()


def bracket(by_size: Mapping[int, str]) -> tuple[float, float]:
    """The size from which all verdicts agree, and the largest that differs or is unstable. NaN where there is none."""
    doubtful = max((size for size, verdict in by_size.items() if verdict != AGREES), default=0)
    failing = max((size for size, verdict in by_size.items() if verdict in (DIFFERS, UNSTABLE)), default=np.nan)
    return min((size for size in by_size if size > doubtful), default=np.nan), failing
