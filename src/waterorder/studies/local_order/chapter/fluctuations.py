"""The section on how long a class lasts, with the paper's Figures 7, 8 and 12."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from waterorder.pipeline.page import panels
from waterorder.pipeline.wording import MISSING, shown, span
from waterorder.studies.local_order.analysis.stays import KINDS, STRIDES
from waterorder.studies.local_order.chapter.view import GUIDE, View, legend


def write(view: View) -> None:
    chapter, traces = view.chapter, view["traces"]
    chapter.heading("How long does a molecule keep its class?")
    figure, axes = panels()
    view.curves(axes[0, 0], view["label_correlation"], "lag_ps", "correlation", "o-")
    axes[0, 0].axhline(0, **GUIDE)
    axes[0, 0].set(xlabel="Time between the frames (ps)", ylabel="Correlation of the class")
    axes[0, 0].set_xscale("log")
    axes[0, 0].xaxis.set_major_formatter("{x:g}")
    chapter.figure(
        "label_correlation", legend(figure), "The correlation of a molecule's class with its class later on."
    )
    _stays(view, view["dwell_times"].dropna(subset="counted_ld_fs"))

    lsi = traces[traces["quantity"] == "lsi"]
    both = view["thermal_against_inherent"]["correlation"].dropna()
    chapter.figure(
        "fig08_lsi_in_time",
        _histories(view, lsi[lsi["molecule"] == 0]),
        "The LSI of the first molecule at the start of each run, with the threshold dotted."
        + (
            f" Over all samples, the thermal and the inherent LSI correlate by {span(both, '.2f')}."
            if len(both)
            else ""
        )
        + view.paper("This is the paper's Figure 8."),
    )
    chapter.figure(
        "fig12_lsi_of_three_molecules",
        _histories(view, lsi[lsi["molecule"] > 0]),
        "The same for three more molecules." + view.paper("This is the paper's Figure 12."),
    )
    chapter.figure(
        "fig07_inherent_energy",
        _energies(view, traces.query("quantity == 'energy' and structure == 'inherent'")),
        "The potential energy per molecule of the inherent structures, on equal scales. Each jump is a move to another "
        "minimum." + view.paper("This is the paper's Figure 7."),
    )


def _stays(view: View, table: pd.DataFrame) -> None:
    chapter, measured = view.chapter, list(table.loc[table["stride"] == 1, "state"])
    if missing := [name for name in view.titles if name not in measured]:
        chapter.limit(f"The frames {view.at(missing)} are too few or too far apart to measure how long a stay lasts.")
    if measured:
        chapter.text(
            "A stay is the time for which a molecule keeps its class. Counting takes every change of class as the end "
            "of one, though many changes last a single frame. A hidden Markov model lets each of two lasting states "
            "flicker into the other class, and is fitted to the histories of all molecules. If these were two states "
            "with single rates, its stays would not depend on how far apart the frames are."
        )
    columns = {"Frames (fs)": list(table["spacing_fs"].map("{:.5g}".format))}
    for kind in KINDS:
        ends = table[[f"arrhenius_{kind}_shortest_fs", f"arrhenius_{kind}_longest_fs"]].to_numpy(float)
        columns |= {f"{kind.upper()}, {way}": shown(table, f"{way}_{kind}_fs", 0) for way in ("counted", "hidden")}
        columns[f"{kind.upper()}, Arrhenius"] = [
            span(pair, ".0f") if np.isfinite(pair).all() else MISSING for pair in ends
        ]
    view.table(
        table,
        columns,
        f"Mean stays in fs, for all frames and for every {STRIDES[1]}th. The Arrhenius range is that of the two-state "
        "model's waiting times.",
    )
    figure, axes = panels(1, 2, sharey=True)
    for kind, axis in zip(KINDS, axes[0], strict=True):
        view.curves(
            axis, view["survival"].query("kind == @kind and share > 1e-3 and state in @measured"), "time_ps", "share"
        )
        axis.set(xlabel=f"Time since becoming {kind.upper()} (ps)", ylim=(1e-3, 1), xlim=(0, None), yscale="log")
    axes[0, 0].set_ylabel("Share of stays still going")
    chapter.figure(
        "dwell_times",
        legend(figure),
        "Survival of counted stays (Kaplan–Meier). Single rates would give straight lines.",
    )


def _histories(view: View, lsi: pd.DataFrame) -> Figure:
    """A column for each state, and for each molecule a row before and a row after the quench."""
    rows = lsi.groupby(["molecule", "structure"], sort=False).size().sort_index(ascending=[True, False]).index
    figure, axes = panels(len(rows), len(view.examples), sharex="col", sharey=True)
    figure.set_figheight(1.2 + 1.25 * len(rows))
    for (molecule, structure), row in zip(rows, axes, strict=True):
        for state, axis in zip(view.examples, row, strict=True):
            trace = lsi[(lsi["state"] == state) & (lsi["molecule"] == molecule) & (lsi["structure"] == structure)]
            colour, label = (
                "C0" if structure == "thermal" else "C3",
                f"{view.titles[state]}, molecule {molecule + 1:g}, {structure}",
            )
            axis.plot(trace["time_ps"], trace["value"], color=colour, linewidth=0.7, label=label)
            axis.axhline(view.task.threshold, **GUIDE)
        row[0].set_ylabel(f"Molecule {molecule + 1:g}\n{structure}")
    for state, top, bottom in zip(view.examples, axes[0], axes[-1], strict=True):
        top.set_title(view.titles[state])
        bottom.set_xlabel("Time (ps)")
    figure.supylabel("LSI (Å²)", fontsize="medium")
    return figure


def _energies(view: View, traces: pd.DataFrame) -> Figure | None:
    if not (states := [name for name in view.examples if traces.loc[traces["state"] == name, "value"].notna().any()]):
        return None
    figure, axes = panels(len(states), 1)
    figure.set_size_inches(9, 0.8 + 1.6 * len(states))
    for state, axis in zip(states, axes[:, 0], strict=True):
        axis.set_title(view.titles[state], loc="left", fontsize="medium")
        view.curves(axis, traces[traces["state"] == state], "time_ps", "value")
    height = max(np.ptp(axis.get_ylim()) for axis in axes.flat)
    for axis in axes.flat:
        axis.set(ylim=np.mean(axis.get_ylim()) + height * np.array([-0.5, 0.5]), ylabel="Energy (meV)")
    axes[-1, 0].set_xlabel("Time (ps)")
    return figure
