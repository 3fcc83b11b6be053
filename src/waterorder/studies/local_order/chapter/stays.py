"""The section on measured dwell times, beside the two-state model's estimates."""

import numpy as np
import pandas as pd

from waterorder.classify.labels import classes
from waterorder.pipeline.page import Chapter, panels, placeholder
from waterorder.studies.local_order.chapter.study import Run, Study, columns, listing, number, shown, span
from waterorder.two_state.dwell import STRETCHES, Dwell, dwell_times, survival
from waterorder.two_state.free_energy import waiting_time

_STRIDES = (1, 4)  # of frames; a Markov process would give the same stays for both
_STATES = ("hd", "ld")


def write(chapter: Chapter, study: Study) -> None:
    chapter.heading("How long does a molecule keep its class?")
    chapter.text(
        "Table 5 estimates waiting times from barriers. They can also be measured. Counting takes every change of "
        "label as a change of state, though many last a single frame. A hidden Markov model lets each of two lasting "
        "states flicker into the other label, and is fitted to the histories of all molecules. If these were two "
        "states with single rates, its stays would not depend on how often one looks."
    )
    table = pd.DataFrame(row for run in study.runs for row in _rows(study, run))
    chapter.csv("dwell_times", table)
    display = {
        "T": table["temperature_k"].map("{:g} K".format),
        "Frames (fs)": table["spacing_fs"].map("{:.5g}".format),
    }
    for state in _STATES:
        limits = zip(table[f"arrhenius_{state}_shortest_fs"], table[f"arrhenius_{state}_longest_fs"], strict=True)
        display |= {
            f"{state.upper()}, counted": shown(table, f"counted_{state}_fs", 0),
            f"{state.upper()}, hidden": shown(table, f"hidden_{state}_fs", 0),
            f"{state.upper()}, Arrhenius": [span(pair, ".0f") if np.isfinite(pair).all() else "–" for pair in limits],
        }
    flickers = zip(table["flicker_in_hd"], table["flicker_in_ld"], strict=True)
    display["Flicker in HD, LD"] = [f"{number(hd, 2)}, {number(ld, 2)}" for hd, ld in flickers]
    chapter.table(
        pd.DataFrame(display),
        f"Mean stays in fs, with standard errors from {STRETCHES} stretches of time, for all frames and for every "
        f"{_STRIDES[1]}th. The Arrhenius range covers the frequencies of Table 5. Flicker is the share of a hidden "
        "state's frames that quench into the other class. A dash marks too few changes of class, or frames too far "
        "apart to follow them.",
    )
    _figure(chapter, study)

    closest = table.iloc[:: len(_STRIDES)].dropna(subset="hidden_ld_fs")
    if len(closest):
        ends = closest.iloc[sorted({0, len(closest) - 1})].itertuples()
        stays = (
            f"{r.counted_ld_fs:.0f} fs by counting and {r.hidden_ld_fs:.0f} fs in the hidden model "
            f"at {r.temperature_k:g} K"
            for r in ends
        )
        text = f"A molecule stays LD for {'; '.join(stays)}."
        growth = (table["hidden_ld_fs"].shift(-1) / table["hidden_ld_fs"])[closest.index].dropna()
        if len(growth):
            text += f" With every {_STRIDES[1]}th frame the hidden stays are {span(growth, '.1f')} times as long."
        study.findings.append(text)
    if missing := [run.name for run in study.runs if run.temperature not in set(closest["temperature_k"])]:
        study.limits.append(f"At {listing(missing)} the frames are too few or too far apart to measure dwell times.")


def _rows(study: Study, run: Run) -> list[dict[str, float]]:
    found, estimates = study.distribution(run, run.lsi).landscape(run.temperature), {}
    for state in _STATES:
        for end, frequency in (("shortest", max(study.frequencies_thz)), ("longest", min(study.frequencies_thz))):
            wait = found and waiting_time(getattr(found, f"barrier_from_{state}"), run.temperature, frequency)
            estimates[f"arrhenius_{state}_{end}_fs"] = wait.value if wait else np.nan
    rows = []
    for stride in _STRIDES:
        row = {"temperature_k": run.temperature, "spacing_fs": stride * run.spacing_fs}
        dwell = dwell_times(classes(run.lsi[::stride], study.threshold), row["spacing_fs"])
        for name in Dwell._fields:
            row |= columns(name, getattr(dwell, name, None))
        rows.append(row | estimates)
    return rows


def _figure(chapter: Chapter, study: Study) -> None:
    figure, axes = panels(1, 2, sharey=True)
    for state, axis in enumerate(axes[0]):
        for run in study.runs:
            curve = survival(classes(run.lsi, study.threshold), state)
            if len(curve := curve[curve > 1e-3]) > 1:
                axis.plot(run.spacing_fs * np.arange(len(curve)) / 1000, curve, color=study.colour(run), label=run.name)
        axis.set(
            xlabel=f"Time since becoming {_STATES[state].upper()} (ps)", yscale="log", ylim=(1e-3, 1), xlim=(0, None)
        )
    axes[0, 0].set_ylabel("Share of stays still going")
    if drawn := bool(axes[0, 1].lines):
        axes[0, 1].legend(frameon=False, fontsize="small")
    chapter.figure(
        "dwell_times",
        figure if drawn else placeholder("no stay was seen to last beyond one frame"),
        "Survival of counted stays (Kaplan–Meier). The single rates of the two-state model would give straight lines.",
    )
