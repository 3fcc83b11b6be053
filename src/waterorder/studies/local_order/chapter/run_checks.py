"""The section on the runs themselves: their size and their equilibration."""

import pandas as pd

from waterorder.pipeline.page import panels
from waterorder.pipeline.wording import listing, shown, span
from waterorder.studies.local_order.chapter.view import GUIDE, View, legend


def write(view: View) -> None:
    view.chapter.heading("The runs and their checks")
    _sizes(view, view["runs"])
    _equilibration(view, view["equilibration"])
    figure, ((axis,),) = panels()
    traces = view["traces"].query("structure == 'thermal'")
    view.curves(axis, traces[traces["quantity"] == "energy"], "time_ps", "value", note="each frame")
    for line in axis.lines:
        line.set(linewidth=0.5, alpha=0.35)
    view.curves(axis, traces[traces["quantity"] == "mean energy"], "time_ps", "value")
    axis.axvline(0, **GUIDE)
    axis.set(xlabel="Time from the first analysed frame (ps)", ylabel="Energy per molecule (meV)")
    view.chapter.figure(
        "equilibration",
        legend(figure),
        "The potential energy and its running mean. Any stretch left of the dotted line is equilibration, which is not "
        "analysed. A run in equilibrium is level to the right of it.",
    )


def _sizes(view: View, table: pd.DataFrame) -> None:
    chapter = view.chapter
    columns = {
        "Molecules": table["molecules"],
        "Frames": table["frames"],
        "Spacing (fs)": table["spacing_fs"].map("{:.5g}".format),
        "Length (ps)": table["production_ps"].map("{:.5g}".format),
        "Equilibration before it (ps)": shown(table, "equilibration_ps", 2),
        "Failed quenches": shown(table, "unconverged_frames", 0),
        "Force calls per quench": shown(table, "mean_force_calls", 0),
        "Labelled samples": table["samples"].map("{:,}".format),
    }
    view.table(
        table, columns, "The runs. A frame whose quench failed is left out of all that needs its inherent structure."
    )
    chapter.limit(
        f"A change that is slower than a run ({span(table['production_ps'], '.4g')} ps) escapes both its averages and "
        "their errors. Such changes are likeliest in cold water."
    )
    if len(table) == 1:
        chapter.limit("One state shows no trend with temperature or pressure.")
    if failed := int(table["unconverged_frames"].sum()):
        chapter.warn(
            f"{failed} of {table['frames'].sum():,} quenches did not converge and are left out. If they failed because "
            "of their structure, the rest are a biased sample."
        )
    if undefined := int(table["undefined_lsi"].sum()):
        chapter.limit(f"{undefined:,} samples have no neighbour within 3.7 Å, so no LSI, and are left out.")
    for bulk_only, rows in table[table["interfacial_share"] > 0].groupby("bulk_only"):
        used = (
            "The shares set it apart, and the distributions, peaks and stays leave it out. The classifiers, g(r) and "
            "diffusion include it."
            if bulk_only
            else "Too little bulk water is left to stand alone, so every figure but the shares mixes the two."
        )
        chapter.warn(
            f"{span(rows['interfacial_share'], '.0%')} of the water {view.at(rows['state'])} lies at a surface or "
            f"beside other atoms, where missing neighbours can pass for low-density order. {used}"
        )


def _equilibration(view: View, table: pd.DataFrame) -> None:
    columns = {
        "Kinetic temperature (K)": shown(table, "kinetic_temperature_k", 1),
        "Energy (meV)": shown(table, "energy_mev", 1),
        "Energy drift (meV)": shown(table, "energy_drift_mev", 1),
        "Inherent energy drift (meV)": shown(table, "inherent_energy_drift_mev", 1),
        "LD share drift": shown(table, "n_lsi_drift", 3),
        "Correlation time (ps)": shown(table, "correlation_time_ps", 2),
        "Label memory": shown(table, "label_memory", 2),
    }
    view.table(
        table,
        columns,
        "Checks of equilibrium. Energies are potential energies per water molecule. A drift is the change from start "
        "to end along a fitted line, and draws a warning when noise would give it less than once in a hundred. The "
        "correlation time is that of the LD share or of the inherent energy, whichever is longer, and a short "
        "run underestimates it. Label memory is the correlation of a class with itself "
        f"{view.task.splitting['gap_fs']:g} fs later, or one frame later if that is longer.",
    )
    if warned := [f"{row.warnings} {view.at([row.state])}" for row in table.itertuples() if row.warnings]:
        view.chapter.warn(f"Some runs may not be in equilibrium: {listing(warned)}.")
