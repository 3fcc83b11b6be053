"""The section on the liquid before the quench, and the paper's Figure 3."""

from collections.abc import Mapping

from matplotlib.figure import Figure

from waterorder.pipeline.page import panels
from waterorder.pipeline.wording import shown
from waterorder.studies.local_order.chapter.view import GUIDE, View, legend, name_the_dashes

_USUAL = {"q": "Tetrahedral order q", "zeta": "ζ (Å)", "d5": "d5 (Å)", "hydrogen_bonds": "Hydrogen bonds"}
_OTHERS = {
    "voro_rho": "Voronoi density ρ (Å⁻³)",
    "voro_eta": "Voronoi asphericity η",
    "q": "Tetrahedral order q",
    "log_sk": r"Radial disorder, $\log_{10}(1 - S_k)$",
}


def write(view: View) -> None:
    chapter, table = view.chapter, view["properties"]
    chapter.heading("The structure of the liquid")
    chapter.terms(
        {
            "q": "How tetrahedral the angles between the four nearest neighbours are: 1 if perfect, 0 if random.",
            "ζ": "The distance to the nearest neighbour that is not hydrogen-bonded, less that to the farthest that "
            "is.",
            "d5": "The distance to the fifth-nearest neighbour.",
            "Voronoi cell": "The space that is nearer to a molecule than to any other.",
        }
    )
    chapter.figure(
        "structure",
        _distributions(view, _USUAL, ["thermal"]),
        "Four measures of local order in the thermal frames. Hydrogen bonds are those donated and those accepted.",
    )
    chapter.figure(
        "fig03_order_parameters",
        _distributions(view, _OTHERS, ["inherent", "thermal"]),
        "Order parameters before (dashed) and after (solid) the quench: the inverse volume of the Voronoi cell, its "
        "departure from a sphere, q, and how unequal the four nearest distances are."
        + view.paper("This is the paper's Figure 3."),
    )
    figure, axes = panels(1, 2)
    for name, label, axis in zip(("g_oo", "q_space"), ("$g_{OO}(r)$", "Correlation of q"), axes[0], strict=True):
        view.curves(axis, view["pair_distributions"].query(f"quantity == '{name}'"), "r_angstrom", "value")
        axis.set(xlabel="r (Å)", ylabel=label, xlim=(2, None))
    axes[0, 1].axhline(0, **GUIDE)
    chapter.figure(
        "pair_distribution",
        legend(figure),
        "The pair distribution of the oxygens in the thermal frames, and how alike two molecules at a distance are in "
        "q.",
    )
    columns = {
        "Density (g/cm³)": [text.removesuffix(" ± 0.0000") for text in shown(table, "density_g_cm3", 4)],
        "Diffusion coefficient (10⁻⁹ m²/s)": shown(table, "diffusion", 2),
        "Height of the first O–O peak": shown(table, "g_oo_first_peak", 2),
    }
    if table[["density_g_cm3", "diffusion", "g_oo_first_peak"]].notna().any(axis=None):
        view.table(
            table,
            columns,
            "Properties of the thermal frames. Diffusion is not corrected for the cell's size, and needs a run in "
            "which molecules move far enough.",
        )
    for row in table.dropna(subset="breakdown_frame").itertuples():
        chapter.warn(
            f"A molecule breaks, or the energy runs away, in frame {row.breakdown_frame:.0f} {view.at([row.state])}. "
            "The density, g(r) and diffusion use only the frames before it."
        )


def _distributions(view: View, labels: Mapping[str, str], structures: list[str]) -> Figure:
    figure, axes = panels(2, 2)
    for (name, label), axis in zip(labels.items(), axes.flat, strict=True):
        counted = name == "hydrogen_bonds"
        for structure, style in zip(structures, ("o-" if counted else "-", "--"), strict=False):
            rows = view["distributions"].query("quantity == @name and structure == @structure")
            view.curves(axis, rows, "value", "density", style, "" if structure == structures[0] else structure)
        axis.set(xlabel=label, ylabel="Share of molecules" if counted else "Probability density", ylim=(0, None))
        axis.locator_params(axis="x", nbins=6, integer=counted)
    if len(structures) > 1:
        name_the_dashes(axis)
    return legend(figure)
