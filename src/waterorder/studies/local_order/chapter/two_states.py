"""The section on the two-state model: the paper's Figure 10 and Tables 4 and 5."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from waterorder.core.units import BOLTZMANN
from waterorder.pipeline.page import panels
from waterorder.pipeline.wording import shown
from waterorder.studies.local_order.analysis import published
from waterorder.studies.local_order.chapter.view import GUIDE, LSI_RANGE, View, legend

_PLACES = {
    "hd_lsi_angstrom2": "HD minimum (Å²)",
    "barrier_lsi_angstrom2": "Barrier (Å²)",
    "ld_lsi_angstrom2": "LD minimum (Å²)",
}


def write(view: View) -> None:
    chapter, table = view.chapter, view["table4_populations"]
    chapter.heading("The two-state model")
    chapter.text(
        "The distribution P of the inherent LSI, I, defines a free energy F(I) = −kT ln P(I). Where F has two minima, "
        "the model treats them as two states, with LD higher than HD by ΔE. If molecules attempt to cross the barrier "
        "equally often from both sides, the LD share is 1 / (1 + exp(ΔE / kT)), which can be compared with the counted "
        "share. ΔE and the barriers depend on the LSI's cutoff, so they are not properties of the water alone."
    )
    chapter.figure(
        "fig10_free_energy",
        _figure(view, table),
        "The free energy above its lowest point, with one standard error shaded where the run gives one. Dots mark the "
        "minima and the barrier where two peaks are apparent. The dotted line is the threshold."
        + view.paper("This is the paper's Figure 10."),
    )
    found = table.dropna(subset="delta_mev")
    columns = {label: shown(found, name, 3) for name, label in _PLACES.items()}
    columns |= {
        f"Barrier out of {kind.upper()} (meV)": shown(found, f"barrier_from_{kind}_mev", 1) for kind in ("hd", "ld")
    }
    view.table(found, columns | {"Test for two peaks": found["verdict"]}, "The minima and the barrier.")
    _populations(view, table[table["delta_mev"].notna() | table["published_n_lsi"].notna()])
    _waits(view, view["table5_waiting_times"].dropna(subset="hd_to_ld_fs"))

    if len(
        outside := found[
            (found["hd_lsi_angstrom2"] > view.task.threshold) | (found["ld_lsi_angstrom2"] < view.task.threshold)
        ]
    ):
        chapter.limit(
            f"The threshold does not lie between the two minima {view.at(outside['state'])}, so the counted classes "
            "are not the model's two states."
        )
    if len(single := table[table["delta_mev"].isna()]):
        chapter.limit(
            f"No second minimum is apparent {view.at(single['state'])}, so there is no ΔE, barrier or waiting time. "
            "A longer run could resolve one."
        )


def _figure(view: View, table: pd.DataFrame) -> Figure:
    figure, axes = panels()
    axis, highest = axes[0, 0], 3200 * BOLTZMANN * table["temperature_k"].max()
    curves = view["free_energy"].query("lsi_angstrom2 < @LSI_RANGE[1]")
    view.curves(axis, curves, "lsi_angstrom2", "f_mev")
    for (state, curve), places in zip(view.by_state(curves), table[list(_PLACES)].to_numpy(float), strict=True):
        lsi, energy, error = curve[["lsi_angstrom2", "f_mev", "f_mev_error"]].to_numpy(float).T
        colour, title, marks = view.colours[state], view.titles[state], np.interp(places, lsi, energy)
        axis.fill_between(
            lsi, energy - error, energy + error, color=colour, alpha=0.2, linewidth=0, label=f"_{title}, error"
        )
        axis.plot(places, marks, "o", color=colour, label=f"_{title}, extremes")
        highest = np.nanmax([highest, *1.15 * marks])
    axis.axvline(view.task.threshold, **GUIDE)
    axis.set(xlim=LSI_RANGE, ylim=(-3, highest), xlabel="Inherent LSI (Å²)", ylabel="Free energy (meV)")
    return legend(figure)


def _populations(view: View, table: pd.DataFrame) -> None:
    columns: dict[str, list[str]] = {}
    for name, label, digits in (
        ("delta_mev", "ΔE (meV)", 1),
        ("n_lsi", "Counted share", 3),
        ("n_fe", "Share from ΔE", 3),
        ("n_refitted", "Counted at the refitted threshold", 3),
    ):
        columns |= {label: shown(table, name, digits), f"{label}, paper": shown(table, f"published_{name}", digits)}
    view.table(
        table,
        columns | {"Refitted threshold (Å²)": shown(table, "refitted_threshold_angstrom2", 3)},
        "LD populations. The refitted threshold brings the counted shares nearest to those from ΔE, over a potential's "
        "states with two minima."
        + view.paper(
            f"This is the paper's Table 4, whose refitted threshold is {published.REFITTED_THRESHOLD} Å². Its ΔE are 2 "
            "to 4% lower than its own shares imply."
        ),
    )
    chance = table["p_value_against_published"]
    for words, rows in (("agrees with", table[chance >= 0.01]), ("differs from", table[chance < 0.01])):
        if len(rows):
            view.chapter.text(
                f"The counted share {words} the paper's {view.at(rows['state'])}, at the 1% level, if the paper's "
                "error is what ours would be for a run of its size."
            )


def _waits(view: View, table: pd.DataFrame) -> None:
    columns = {"ν (THz)": list(table["frequency_thz"].map("{:g}".format))}
    for name, label in (("hd_to_ld_fs", "HD → LD"), ("ld_to_hd_fs", "LD → HD")):
        columns |= {f"{label} (fs)": shown(table, name, 0), f"{label}, paper": shown(table, f"published_{name}", 0)}
    view.table(
        table,
        columns,
        "Arrhenius waiting times, exp(barrier / kT) / ν, which are estimates from the model and not measured "
        "lifetimes. The usual frequencies ν are those of the hydrogen-bond bend (1.5 THz), its stretch (5.5 THz) and "
        "libration (11.9 THz)." + view.paper("This is the paper's Table 5, whose 818 fs should be about 870 fs."),
        folded=not view.comparable,
    )
