"""The section on the LSI's two peaks, and on how they depend on its definition: the paper's Figures 2 and 13."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from waterorder.descriptors.shell import LSI_CUTOFF
from waterorder.pipeline.page import panels
from waterorder.pipeline.wording import MISSING, listing, shown
from waterorder.studies.local_order.analysis.peaks import DISTINCT, FIXED, INHERENT, MADE_BY_CUTOFF, SINGLE, THERMAL
from waterorder.studies.local_order.chapter.view import GUIDE, LSI_RANGE, View, legend, name_the_dashes
from waterorder.two_state.bimodality import LEVEL, TOO_SHORT, TWO_PEAKS, WEAK_DIP

_SENTENCES = {
    DISTINCT: "The two kinds are distinct {}: they form two peaks, also when no cutoff defines the neighbours.",
    MADE_BY_CUTOFF: "The two kinds form two peaks {}, but only with a cutoff on the neighbours, so these data do not "
    "show two distinct kinds of water.",
    WEAK_DIP: "A dip between the two kinds {} could still be noise, which a longer run would settle.",
    SINGLE: "No second peak stands out from noise {}.",
    TOO_SHORT: "There are too few data to test for two distinct kinds {}.",
}


def answer(view: View) -> str:
    kinds = view["kinds"]
    found = {verdict: kinds.loc[kinds["verdict"] == verdict, "state"] for verdict in _SENTENCES}
    return " ".join(_SENTENCES[verdict].format(view.at(states)) for verdict, states in found.items() if len(states))


def write(view: View) -> None:
    chapter, curves = view.chapter, view["lsi_distributions"].query("lsi_angstrom2 < @LSI_RANGE[1]")
    chapter.heading("Are the two kinds distinct?")
    chapter.text(f"Two kinds of water would show as two peaks in the distribution of the LSI. {answer(view)}")
    usual = curves[curves["cutoff_angstrom"] == LSI_CUTOFF]
    inherent = usual[usual["quantity"] == INHERENT]
    figure, axes = panels(1, 2)
    for axis, logarithmic in zip(axes[0], (False, True), strict=True):
        view.curves(axis, usual[usual["quantity"] == THERMAL], "lsi_angstrom2", "density", "--", "thermal")
        view.curves(axis, inherent[inherent["window_fs"] == 0], "lsi_angstrom2", "density")
        _lsi_axis(axis, "LSI (Å²)", view.task.threshold, logarithmic)
    name_the_dashes(axis)
    chapter.figure(
        "fig02_lsi_distribution",
        legend(figure),
        "The inherent LSI (solid) and the thermal LSI (dashed), on a linear and a logarithmic scale. The dotted line "
        "is the threshold, with HD to its left." + view.paper("This is the paper's Figure 2."),
        key=len(view["shares"]) == 1,
    )
    chapter.text(
        "A valley between two peaks can come from the definition. The LSI jumps when the fifth neighbour crosses the "
        "cutoff, because it then has four gaps instead of five. That the valley moves with the cutoff proves nothing, "
        "since a real mixture's does too. But a real mixture keeps its valley at small cutoffs, and with a fixed "
        "number of gaps and no cutoff at all. With four gaps, the spike at zero holds the molecules that have a fifth "
        "close neighbour. They are a small part of HD, so the valley beside that spike is not counted."
    )
    _definitions(view, curves)
    _tests(view, view["bimodality"])
    if averaged := [state for state in view.examples if inherent.loc[inherent["state"] == state, "window_fs"].any()]:
        figure, axes = panels(1, len(averaged), sharey=True)
        styles = {0: {"label": "Single frames", "color": "black"}} | {
            window: {"label": f"Mean over {window:g} fs", "color": f"C{place}"}
            for place, window in enumerate(sorted(set(inherent["window_fs"]) - {0}))
        }
        for state, axis in zip(averaged, axes[0], strict=True):
            for window, curve in inherent[inherent["state"] == state].groupby("window_fs"):
                axis.plot(curve["lsi_angstrom2"], curve["density"], **styles[window])
            _lsi_axis(axis, "Inherent LSI (Å²)", view.task.threshold)
            axis.set_title(view.titles[state])
            axis.label_outer()
    chapter.figure(
        "fig13_averaged_lsi",
        legend(figure) if averaged else None,
        "The inherent LSI of single frames, and its mean over time. Kinds that outlast the mean would keep their "
        "peaks." + view.paper("This is the paper's Figure 13."),
    )


def _lsi_axis(axis: Axes, label: str, threshold: float | None, logarithmic: bool = True) -> None:
    if threshold:
        axis.axvline(threshold, **GUIDE)
    axis.set(xlim=LSI_RANGE, ylim=(0.05, 50) if logarithmic else (0, None))
    axis.set(xlabel=label, ylabel="Probability density (Å⁻²)")
    if logarithmic:
        axis.set_yscale("log")
        axis.set_yticks([0.1, 1, 10], ["0.1", "1", "10"])
        axis.minorticks_off()


def _definitions(view: View, curves: pd.DataFrame) -> None:
    figure, axes = panels(1, len(view.examples), sharey=True)
    shown_curves = curves[(curves["quantity"] != THERMAL) & (curves["window_fs"] == 0)]
    for state, axis in zip(view.examples, axes[0], strict=True):
        for cutoff, curve in shown_curves[shown_curves["state"] == state].groupby("cutoff_angstrom", dropna=False):
            style = {"label": f"Cutoff {cutoff:g} Å", "color": "black" if cutoff == LSI_CUTOFF else None}
            if np.isnan(cutoff):
                style = {"label": "Four gaps", "color": "black", "linestyle": "--"}
            axis.plot(curve["lsi_angstrom2"], curve["density"], linewidth=1.2, **style)
        _lsi_axis(axis, "Inherent LSI (Å²)", None)
        axis.set_title(view.titles[state])
        axis.label_outer()
    view.chapter.figure(
        "lsi_cutoff", legend(figure), "The inherent LSI with each cutoff, and with four gaps and no cutoff."
    )


def _tests(view: View, table: pd.DataFrame) -> None:
    found = table["verdict"] == TWO_PEAKS
    places = [f" at {place:.3g}" if real else "" for place, real in zip(table["valley"], found, strict=True)]
    cutoffs = table["cutoff_angstrom"].map("Cutoff {:g} Å".format)
    what = cutoffs.where(table["quantity"] == INHERENT, table["quantity"].replace(FIXED, "four gaps").str.capitalize())
    what = what.str.replace("lsi", "LSI")
    texts = table.assign(text=table["valley_p_value"].map(_p_value) + places, what=what)
    grid = texts.pivot(index="state", columns="what", values="text").loc[list(view.titles), what.unique()].reset_index()
    if table["valley_p_value"].notna().any():
        view.table(
            grid,
            dict(grid.drop(columns="state").items()) | {"Verdict": view["kinds"]["verdict"]},
            f"The chance that a single peak gives so deep a valley. Under {LEVEL:g} there are two peaks, and the "
            "valley's place follows, in Å² or for d5 in Å. The first third of a run finds the valley, and the rest "
            "tests it. A dash marks a run that is too short.",
        )
    gaps = table.dropna(subset="delta_mev")
    for state, rows in view.by_state(gaps[gaps["state"] == gaps["state"].mode().min()]):
        if len(rows) > 1:
            values = zip(shown(rows, "delta_mev", 0), rows["cutoff_angstrom"], strict=True)
            view.chapter.text(
                f"The free energy between the two peaks depends on the cutoff. It is "
                f"{listing(f'{value} meV with {cutoff:g} Å' for value, cutoff in values)}, {view.at([state])}."
            )
    if len(short := view["kinds"].query("verdict == @TOO_SHORT")):
        view.chapter.limit(f"The test for two kinds needs {view.lengths(short)}.")


def _p_value(value: float) -> str:
    if np.isnan(value):
        return MISSING
    return "<0.001" if value < 0.001 else f"{value:.3f}" if value < 0.1 else f"{value:.2f}"
