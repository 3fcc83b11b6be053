"""The section on the runs themselves: their size and their equilibration."""

import numpy as np
import pandas as pd
import xarray as xr

from waterorder.classify.labels import converged, window_mean
from waterorder.core.series import block_mean, correlation, correlation_time, drift
from waterorder.core.units import BOLTZMANN
from waterorder.pipeline.page import Chapter, panels, placeholder
from waterorder.studies.local_order.chapter.study import Run, Study, columns, listing, shown, span


def write(chapter: Chapter, study: Study) -> None:
    chapter.heading("The runs and their checks")
    _sizes(chapter, study)
    _equilibration(chapter, study)
    _energy_figure(chapter, study)


def _sizes(chapter: Chapter, study: Study) -> None:
    table = pd.DataFrame(
        {
            "temperature_k": run.temperature,
            "molecules": run.molecules,
            "frames": run.frames,
            "spacing_fs": run.spacing_fs,
            "production_ps": run.length_ps,
            "equilibration_ps": _equilibration_ps(run),
            "unconverged_frames": np.sum(~converged(run.inherent)) if "converged" in run.inherent else np.nan,
            "mean_force_calls": _scalar(run.inherent, "evaluations").mean(),
            "samples": np.isfinite(run.lsi).sum(),
            "undefined_lsi": np.isnan(run.lsi[converged(run.inherent)]).sum(),
        }
        for run in study.runs
    )
    chapter.csv("runs", table)
    display = {
        "T": [run.name for run in study.runs],
        "Molecules": table["molecules"],
        "Frames": table["frames"],
        "Spacing (fs)": [f"{value:.5g}" for value in table["spacing_fs"]],
        "Length (ps)": shown(table, "production_ps", 2),
        "Equilibration before it (ps)": shown(table, "equilibration_ps", 2),
        "Failed quenches": shown(table, "unconverged_frames", 0),
        "Force calls per quench": shown(table, "mean_force_calls", 0),
        "Labelled samples": [f"{value:,}" for value in table["samples"]],
    }
    chapter.table(
        pd.DataFrame(display),
        "The runs. A sample is one molecule in one frame. A frame whose quench did not converge is left out of "
        "everything that needs its inherent structure, as is any time average across it. A dash marks what the input "
        "does not record.",
    )
    if failed := int(table["unconverged_frames"].sum()):
        study.limits.append(
            f"{failed} of {table['frames'].sum():,} quenches did not converge and are left out. If they failed because "
            "of their structure, the rest are a biased sample."
        )
    if undefined := int(table["undefined_lsi"].sum()):
        study.limits.append(f"{undefined:,} samples have no neighbour within 3.7 Å, so no LSI, and are left out.")


def _equilibration(chapter: Chapter, study: Study) -> None:
    table = pd.DataFrame(_check(run, study) for run in study.runs)
    chapter.csv("equilibration", table)
    display = {
        "T": [run.name for run in study.runs],
        "Kinetic temperature (K)": shown(table, "kinetic_temperature_k", 1),
        "Energy (meV)": shown(table, "energy_mev", 1),
        "Energy drift (meV)": shown(table, "energy_drift_mev", 1),
        "Inherent energy drift (meV)": shown(table, "inherent_energy_drift_mev", 1),
        "LD share drift": shown(table, "n_lsi_drift", 3),
        "Correlation time (ps)": shown(table, "correlation_time_ps", 2),
        "Label memory": shown(table, "label_memory", 2),
        "Warnings": table["warnings"].replace("", "none"),
    }
    chapter.table(
        pd.DataFrame(display),
        f"Equilibration checks, with standard errors from {span(table['blocks'])} time blocks. Energies are potential "
        "energies per molecule. A drift is the change from start to end along a fitted line, and draws a warning when "
        "noise would give it less than once in a hundred. The correlation time is that of the box's LD share or of its "
        "inherent energy, whichever is longer; a short run underestimates it. Label memory is the correlation of a "
        f"molecule's class with its class {study.splitting.gap_fs:g} fs later (or one frame, if that is "
        "longer): what survives the honest split's gap.",
    )
    warned = [f"{run.name} ({text})" for run, text in zip(study.runs, table["warnings"], strict=True) if text]
    if warned:
        study.limits.append(f"The equilibration checks warn at {listing(warned)}. Errors there are likely too small.")
    elif table["n_lsi_drift"].notna().all():
        study.findings.append("The equilibration checks that this input allows raise no warning.")


def _check(run: Run, study: Study) -> dict[str, object]:
    blocks = study.blocks(run)
    low_density = np.where(np.isnan(run.lsi), np.nan, run.lsi > study.threshold)
    energy = 1000 * _scalar(run.thermal, "energy") / run.molecules
    inherent = np.where(converged(run.inherent), 1000 * _scalar(run.inherent, "energy") / run.molecules, np.nan)
    freedom = 9 * run.molecules - 3  # the box's momentum is fixed
    kinetic = block_mean(2 * _scalar(run.thermal, "kinetic_energy") / (freedom * BOLTZMANN), blocks)
    row: dict[str, object] = {"temperature_k": run.temperature, "blocks": blocks[-1] + 1}
    row |= columns("kinetic_temperature_k", kinetic) | columns("energy_mev", block_mean(energy, blocks))

    warnings = []
    if abs(kinetic.value - run.temperature) > max(4 * kinetic.error, 0.01 * run.temperature):
        warnings.append("the kinetic temperature is off target")
    for name, words, values in (
        ("energy_drift_mev", "energy", energy),
        ("inherent_energy_drift_mev", "inherent energy", inherent),
        ("n_lsi_drift", "LD share", low_density),
    ):
        change, significant = drift(values, blocks)
        row |= columns(name, change)
        warnings += [f"the {words} drifts"] * significant

    known = np.isfinite(low_density).sum(axis=1)
    share = np.nansum(low_density, axis=1) / np.where(known, known, np.nan)
    frames = np.fmax(correlation_time(share), correlation_time(inherent))
    if 2 * frames > run.frames / (blocks[-1] + 1):
        warnings.append("the time blocks are shorter than two correlation times")
    lag = max(round(study.splitting.gap_fs / run.spacing_fs), 1)
    return row | {
        "correlation_time_ps": frames * run.spacing_fs / 1000,
        "label_memory": correlation(low_density[lag:], low_density[:-lag]),
        "warnings": "; ".join(warnings),
    }


def _energy_figure(chapter: Chapter, study: Study) -> None:
    figure, axes = panels()
    axis = axes[0, 0]
    for run in (run for run in study.runs if "energy" in run.thermal):
        pieces = [piece for piece in (run.equilibration, run.thermal) if piece is not None]
        time = (np.concatenate([piece["time"].values for piece in pieces]) - run.thermal["time"].values[0]) / 1000
        energy = 1000 * np.concatenate([piece["energy"].values for piece in pieces]) / run.molecules
        axis.plot(time, energy, color=study.colour(run), linewidth=0.5, alpha=0.35)
        axis.plot(time, window_mean(energy, len(energy) // 40), color=study.colour(run), label=run.name)
    if axis.lines:
        axis.axvline(0, color="0.4", linestyle=":")
        axis.set(xlabel="Time from the first analysed frame (ps)", ylabel="Energy per molecule (meV)")
        figure.legend(loc="outside right center", frameon=False)
    chapter.figure(
        "equilibration",
        figure if figure.legends else placeholder("the trajectories carry no energies"),
        "Potential energy and its running mean. Any stretch left of the dotted line is equilibration, which is not "
        "analysed. A run in equilibrium is level to the right of it.",
    )


def _scalar(dataset: xr.Dataset, name: str) -> np.ndarray:
    return dataset[name].values.astype(float) if name in dataset else np.full(dataset.sizes["frame"], np.nan)


def _equilibration_ps(run: Run) -> float:
    if run.equilibration is None:
        return np.nan
    return float(run.equilibration["time"].values[-1]) / 1000
