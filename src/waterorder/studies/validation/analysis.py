"""What the validation runs show: each model's properties, its breakdowns and its verdicts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from waterorder.observables import experiment, verdicts
from waterorder.observables.blocks import Samples, Variables, measured
from waterorder.observables.structure import CURVES
from waterorder.observables.summary import join, summarise
from waterorder.observables.tables import LABELS

EXPERIMENT = "experiment"
NOT_MEASURED = "not measured"
_MELTED = 2.0  # Å², the mean squared distance from the lattice sites


class Property(NamedTuple):
    name: str  # in a model's results
    label: str
    run: str
    tolerance: float
    units: str  # of the tolerance and the deviation


@dataclass
class Model:
    results: xr.Dataset  # the liquid's, and `density_RUN` for each other run
    breakdowns: dict[str, tuple[float, str] | None]  # for each run that it has: time in ps, and cause
    notes: list[str] = field(default_factory=list)


def assess(segments: Mapping[str, Sequence[Samples]]) -> Model:
    """A model from the segments of its runs."""
    model = Model(xr.Dataset(), {})
    for run, parts in segments.items():
        samples = join(parts)
        results = summarise(samples)
        notes = results.attrs["notes"].splitlines()
        broke = "breakdown_time" in samples
        model.breakdowns[run] = (
            (samples["breakdown_time"][0] / 1000, str(samples["breakdown_cause"][0])) if broke else None
        )
        if run == "liquid":
            model.results.update(results)
        elif np.max(samples.get("lattice_msd", 0)) > _MELTED:
            notes = ["It melted, so it gives no density."]
        elif "density" in results:
            model.results.update({f"density_{run}{end}": results[f"density{end}"] for end in ("", "_error")})
        model.notes += [f"{run_label(run)}: {note}" for note in notes]
    return model


def run_label(run: str) -> str:
    return {"liquid": "liquid", "ice": "ice Ih"}.get(run, f"{run[1:]} K")


def properties(runs: Mapping[str, float], tolerances: Mapping[str, float]) -> list[Property]:
    structure = "liquid", tolerances["structure_percent"], "%"
    diffusion = "liquid", tolerances["diffusion_percent"], "%"
    return [
        Property("g_oo_first_peak", LABELS["g_oo_first_peak"], *structure),
        *(Property(name, f"g_{name[2:].upper()} curve", *structure) for name in CURVES),
        *(
            Property(f"density_{run}", f"density, {run_label(run)}", run, tolerances["density_percent"], "%")
            for run in runs
            if run != "liquid"
        ),
        *(
            Property(name, LABELS[name], "liquid", tolerances["band_per_cm"], "cm⁻¹")
            for name in ("libration_band", "bend_band", "stretch_band")
        ),
        Property("diffusion", "D", *diffusion),
        Property("diffusion_corrected", LABELS["diffusion_corrected"], *diffusion),
        Property("energy_drift", "energy drift", "liquid", tolerances["drift_mev_per_molecule_ps"], "meV/molecule/ps"),
    ]


def real_water(settings: Mapping[str, Any], curves: xr.Dataset | None) -> xr.Dataset:
    """Experiment's values, for those of the runs whose state they hold for."""
    runs, variables = settings["runs"], Variables()
    at_one_bar = experiment.liquid_density(runs["liquid"])
    if at_one_bar and abs(settings["density_g_cm3"] / at_one_bar["density"][1] - 1) < 0.01:
        variables |= experiment.liquid(runs["liquid"])
    for run, temperature in runs.items():
        if run != "liquid" and abs(settings["pressure_bar"]) < 20:
            known = (experiment.ice_density if run == "ice" else experiment.liquid_density)(temperature)
            variables |= {name.replace("density", f"density_{run}"): variable for name, variable in known.items()}
    return xr.Dataset(variables).merge(xr.Dataset() if curves is None else curves)


def judge(models: Mapping[str, Model], reference: str, real: xr.Dataset, wanted: Sequence[Property]) -> pd.DataFrame:
    """A row for each model, property and standard that it can be held against."""
    rows = []
    for label, model in models.items():
        for item in wanted:
            if item.run in model.breakdowns:
                for against, standard in _standards(item, label, reference, models[reference], real):
                    deviation, verdict = _verdict(model, standard, item)
                    row = {"model": label, "against": against, "property": item.label, "verdict": verdict}
                    rows.append(row | deviation | {"tolerance": item.tolerance, "units": item.units})
    return pd.DataFrame(rows)


def _standards(
    item: Property, label: str, reference: str, model: Model, real: xr.Dataset
) -> Iterator[tuple[str, Model]]:
    if item.name == "energy_drift":
        yield "zero", Model(xr.Dataset(measured(item.name, 0.0, 0.0, item.units)), {})
        return
    if label != reference and item.name != "diffusion_corrected" and item.run in model.breakdowns:
        yield reference, model
    if item.name in real:
        yield EXPERIMENT, Model(real, {})


def _verdict(model: Model, standard: Model, item: Property) -> tuple[dict[str, float], str]:
    deviation, verdict = verdicts.Deviation(np.nan, np.nan, np.nan), NOT_MEASURED
    if model.breakdowns[item.run]:
        verdict = verdicts.UNSTABLE
    elif standard.breakdowns.get(item.run):
        verdict = "reference unstable"
    elif item.name in model.results and item.name in standard.results:
        deviation = verdicts.deviation(model.results, standard.results, item.name, item.units == "%")
        verdict = deviation.verdict(item.tolerance)
    return dict(zip(("deviation", "least", "most"), deviation, strict=True)), verdict


def convergence(
    models: Mapping[str, Model], sizes: Mapping[str, int], wanted: Sequence[Property]
) -> list[tuple[str, int | None, int | None]]:
    """Each property with its `verdicts.convergence`, given the training frames of a series of models."""
    ordered = sorted(sizes, key=lambda label: sizes[label])
    broken = {sizes[label]: any(models[label].breakdowns.values()) for label in ordered}
    found = {"stability": {size: verdicts.UNSTABLE if broke else verdicts.AGREES for size, broke in broken.items()}}
    for item in wanted:
        tested = [label for label in ordered if item.run in models[label].breakdowns]
        if item.name not in ("energy_drift", "diffusion_corrected") and tested[-1:] == ordered[-1:]:
            found[item.label] = {
                sizes[label]: _verdict(models[label], models[tested[-1]], item)[1] for label in tested[:-1]
            }
    return [(label, *verdicts.convergence(by_size)) for label, by_size in found.items() if by_size]
