"""The section on the LD share of each state, with a picture of one frame."""

import numpy as np
import pandas as pd
from matplotlib.collections import EllipseCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from waterorder.pipeline.page import panels
from waterorder.pipeline.wording import listing, shown
from waterorder.studies.local_order.chapter.view import View, legend, length

_AXES = {
    "temperature_k": ("Temperature (K)", "{:g} K"),
    "pressure_bar": ("Pressure (bar)", "{:g} bar"),
    "density_g_cm3": ("Density (g/cm³)", "{:g} g/cm³"),
}
_COLOURS = {"LD": "#2b7bba", "HD": "#f0a04b", "no label": "#bbbbbb", "not water": "#6a9a58"}
_RADII = {"O": 0.72, "H": 0.42, "other": 0.9}  # Å
_DEPTH = 8.0  # Å: more would hide the molecules behind


def answer(view: View) -> str:
    table = view["shares"].dropna(subset="n_lsi")
    if table.empty:
        return "No molecule has a label."
    table = table.assign(text=shown(table, "n_lsi", 3))
    main = table.drop_duplicates("state")  # the bulk water, where that is set apart
    chosen = main if len(main) <= 3 else main.loc[[main["n_lsi"].idxmin(), main["n_lsi"].idxmax()]]
    parts = [f"{row.text} {view.at([row.state])}" for row in chosen.itertuples()]
    shares = f"is {listing(parts)}" if len(main) <= 3 else f"ranges from {parts[0]} to {parts[1]}"
    which = "bulk molecules" if (main["water"] == "bulk").any() else "molecules"
    models = [name for name in main["quenched_by"].unique() if name]
    how = f"once each frame is relaxed with {listing(models)}" if models else "in the supplied minima"
    return f"The share of {which} with open, low-density surroundings, {how}, {shares}."


def write(view: View) -> None:
    chapter, table = view.chapter, view["shares"]
    chapter.heading("How much of the water is low-density?")
    chapter.figure(
        "ld_share",
        _shares(view, table) if len(table) > 1 else None,
        "The LD share, with 95% intervals. An open symbol marks a run that is too short for one.",
        key=True,
    )
    apart = (table["water"] != "all").any()
    view.table(
        table,
        {
            "Frames made by": table["made_by"].replace("", "unknown"),
            "Quenched with": table["quenched_by"].replace("", "supplied minima"),
            "Replicas": table["replicas"] if table["replicas"].max() > 1 else None,
            "Water": table["water"] if apart else None,
            "Share of molecules": shown(table, "share_of_molecules", 2) if apart else None,
            "LD share": shown(table, "n_lsi", 3),
            "Length (ps)": table["length_ps"].map("{:.5g}".format),
            "An error needs": [length([r.needed_ps]) if np.isnan(r.n_lsi_error) else None for r in table.itertuples()],
        },
        "The LD share of each state."
        + " Replicas are pooled, under the name of the first." * int(table["replicas"].max() > 1)
        + " Interfacial water lies at a surface, or beside an atom that is not water." * int(apart),
    )
    chapter.figure(
        "frame",
        _picture(view, view["picture"]) if len(view["picture"]) else None,
        f"The first thermal frame {view.at(view.examples[:1])}, in a slice {_DEPTH:g} Å deep. Each molecule is "
        "coloured by the class that it has after the quench.",
        key=True,
        data=view["picture"],
    )
    main = table.dropna(subset="n_lsi").drop_duplicates("state")
    if len(short := main[main["n_lsi_error"].isna()]):
        chapter.warn(
            f"The local structure changes so slowly that error bars need {view.lengths(short)}. Values without one "
            "may be far from the long-run ones."
        )
    if len(other := main[main["other_model"]]):
        chapter.warn(
            f"The frames {view.at(other['state'])} were quenched with another model than the one that made them, which "
            "can move the low-density share by 0.05."
        )


def _shares(view: View, table: pd.DataFrame) -> Figure:
    """A panel for each condition that varies. If none does, the states stand side by side."""
    table = table[(table["water"] != "all") | ~table.duplicated("state")].replace({"water": {"all": "bulk"}})
    models = table["quenched_by"].mask(
        table["other_model"], table["made_by"] + " quenched with " + table["quenched_by"]
    )
    table = table.assign(model=models, title=table["state"].map(view.titles))
    varied = [name for name in _AXES if table[name].nunique() > 1]
    figure, axes = panels(1, max(len(varied), 1), sharey=True)
    colours: dict[str, str] = {}
    for x, axis in zip(varied or ["title"], axes[0], strict=True):
        keys = ["model", *(name for name in _AXES if name != x and table[name].nunique(dropna=False) > 1), "water"]
        for values, rows in table.dropna(subset=x).groupby(keys, sort=False, dropna=False):
            words = [
                _AXES[key][1].format(value) if key in _AXES else value
                for key, value in zip(keys, values, strict=True)
                if pd.notna(value) and value != "" and (key != "water" or table["water"].nunique() > 1)
            ]
            label, rows = ", ".join(words) or "supplied minima", rows.sort_values(x) if varied else rows
            colour = colours.setdefault(label, f"C{len(colours) % 10}")
            style = "osD^"[list(colours).index(label) // 10 % 4] + "-" * (bool(varied) and rows[x].is_unique)
            axis.errorbar(
                rows[x], rows["n_lsi"], 2 * rows["n_lsi_error"], fmt=style, color=colour, capsize=3, label=label
            )
            short = rows[rows["n_lsi_error"].isna()]
            axis.plot(
                short[x], short["n_lsi"], style[0], color=colour, markerfacecolor="white", zorder=3, label="_short"
            )
        axis.set_xlabel(_AXES[x][0] if varied else "")
        axis.margins(x=0.06 if varied else 0.4, y=0.1)
    axes[0, 0].set(ylabel="Low-density share", ylim=(0, None))
    return legend(figure)


def _picture(view: View, atoms: pd.DataFrame) -> Figure:
    """Seen along the axis on which the atoms spread least, with the widest across the page."""
    places = atoms[["x_angstrom", "y_angstrom", "z_angstrom"]]
    depth, up, across = (places.max() - places.min()).sort_values().index
    molecules = atoms.loc[(atoms["atom"] != "H") & (abs(atoms[depth] - atoms[depth].median()) < _DEPTH / 2)]
    seen = pd.concat([molecules, atoms[atoms["atom"] == "H"].loc[lambda h: h["molecule"].isin(molecules["molecule"])]])
    seen = seen.sort_values(depth)
    figure = Figure(figsize=(4.6, 3.6), layout="constrained")
    axis, widths = figure.subplots(), 2 * seen["atom"].map(_RADII)
    fills = seen["kind"].map(_COLOURS).where(seen["atom"] != "H", "white")
    style = {"facecolors": list(fills), "edgecolors": "0.25", "linewidths": min(0.5, 10 / np.sqrt(len(seen)))}
    axis.add_collection(
        EllipseCollection(
            widths, widths, 0, units="xy", offsets=seen[[across, up]], offset_transform=axis.transData, **style
        )
    )
    axis.set(xlim=(seen[across].min() - 1, seen[across].max() + 1), ylim=(seen[up].min() - 1, seen[up].max() + 1))
    axis.set(aspect="equal", title=view.titles[atoms["state"].iloc[0]])
    axis.set_axis_off()
    names = {"LD": "Low-density", "HD": "High-density"}
    kinds = [
        Patch(color=colour, label=names.get(kind, kind.capitalize()))
        for kind, colour in _COLOURS.items()
        if kind in set(seen["kind"])
    ]
    figure.legend(handles=kinds, loc="outside right center", frameon=False, fontsize="small")
    return figure
