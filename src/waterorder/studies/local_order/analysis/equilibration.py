"""The runs themselves: what they are, their liquid's properties, and whether they are in equilibrium."""

from typing import Any

import numpy as np
import xarray as xr

from waterorder.classify.labels import converged
from waterorder.core.rows import cells, tabulated
from waterorder.core.series import correlation, mean, trend
from waterorder.core.units import BOLTZMANN
from waterorder.studies.local_order.analysis.study import Run, Study, described

_PROPERTIES = {"density": "density_g_cm3", "diffusion": "diffusion", "g_oo_first_peak": "g_oo_first_peak"}


def tables(study: Study) -> dict[str, xr.Dataset]:
    return {
        "runs": tabulated(map(_description, study.runs)),
        "properties": tabulated(map(_properties, study.runs)),
        "equilibration": tabulated(_check(run, study.task.splitting["gap_fs"]) for run in study.runs),
    }


def _description(run: Run) -> dict[str, Any]:
    good = converged(run.inherent)
    return run.key | {
        "pressure_bar": np.nan if run.state.pressure_bar is None else run.state.pressure_bar,
        "made_by": run.made_by,
        "quenched_by": run.quenched_by,
        "other_model": run.other_model,
        "molecules": run.molecules,
        "frames": run.frames,
        "spacing_fs": run.spacing_fs,
        "production_ps": run.length_ps,
        "needed_ps": run.share.needed * run.length_ps,
        "equilibration_ps": np.nan if run.equilibration is None else run.equilibration["time"].values[-1] / 1000,
        "unconverged_frames": np.sum(~good) if "converged" in run.inherent else np.nan,
        "mean_force_calls": run.scalar("evaluations", "inherent").mean(),
        "samples": np.isfinite(run.lsi).sum(),
        "undefined_lsi": np.isnan(run.inherent["lsi"].values[good]).sum(),
        "interfacial_share": run.interfacial.mean(),
        "bulk_only": run.left_out.any(),
        "comparable": run.comparable,
    }


def _properties(run: Run) -> dict[str, Any]:
    row = run.key | {"breakdown_frame": float(run.observed.get("breakdown_frame", np.nan))}
    for name, column in _PROPERTIES.items():
        row |= {column + end: float(run.observed.get(name + end, np.nan)) for end in ("", "_error")}
    return row


def _check(run: Run, gap_fs: float) -> dict[str, Any]:
    kinetic, warnings, maker = None, [], described(run.state.made_by)
    if not (run.state.supplied or (maker and maker.constrainer)):  # else the constraints are not known here
        freedom = (6 if maker and maker.geometry else 9) * run.molecules - 3  # the box's momentum is fixed
        kinetic = mean(2 * run.scalar("kinetic_energy") / (freedom * BOLTZMANN))
        if abs(kinetic.value - run.temperature) > np.maximum(4 * kinetic.error, 0.01 * run.temperature):
            warnings.append("the kinetic temperature is off target")
    row = run.key | {"blocks": run.share.blocks} | cells("kinetic_temperature_k", kinetic)
    row |= cells("energy_mev", mean(run.energy_mev("thermal"), run.memory))
    for name, words, values in (
        ("energy_drift_mev", "energy", run.energy_mev("thermal")),
        ("inherent_energy_drift_mev", "inherent energy", run.energy_mev("inherent")),
        ("n_lsi_drift", "LD share", run.low_density),
    ):
        change = trend(values, run.memory)
        row |= cells(name, change)
        warnings += [f"the {words} drifts"] * bool(change.p_value < 0.01)
    lag = max(round(gap_fs / run.spacing_fs), 1)
    return row | {
        "correlation_time_ps": run.memory * run.spacing_fs / 1000,
        "label_memory": correlation(run.low_density[lag:], run.low_density[:-lag]),
        "warnings": "; ".join(warnings),
    }
