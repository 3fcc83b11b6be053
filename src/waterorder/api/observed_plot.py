"""The plot of `waterorder observe`: a panel for each kind of curve that the frames gave."""

from pathlib import Path
from typing import NamedTuple

import xarray as xr
from matplotlib.figure import Figure

from waterorder.core.series import COVERAGE

_COLOURS = ("#222222", "#0072b2", "#d55e00")


class _Panel(NamedTuple):
    curves: dict[str, str]  # with their labels
    x: str
    y: str
    scale: str = "linear"


_PANELS = (
    _Panel({"g_oo": "O-O", "g_oh": "O-H", "g_hh": "H-H"}, "r (Å)", "g(r)"),
    _Panel({"s_oo": "all", "s_oo_ld": "low-density", "s_oo_hd": "high-density"}, "k (Å⁻¹)", "S(k) of the oxygens"),
    _Panel({"msd": ""}, "lag (ps)", "MSD along {axes} (Å²)", "log"),
    _Panel({"vdos": ""}, "wavenumber (cm⁻¹)", "vibrational density of states (cm)"),
)


def draw(results: xr.Dataset, path: Path) -> None:
    """Bands are the 95% intervals, where the run is long enough for them."""
    panels = [panel for panel in _PANELS if next(iter(panel.curves)) in results]
    rows, columns = (2, 2) if len(panels) == 4 else (1, max(len(panels), 1))
    figure = Figure((4.6 * columns, 3.6 * rows), layout="constrained")
    if not panels:
        figure.text(0.5, 0.5, "These frames give no curve.", ha="center")
    for place, panel in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, place)
        present = [name for name in panel.curves if name in results]
        for name, colour in zip(present, _COLOURS, strict=False):
            curve, margin = results[name], COVERAGE * results[f"{name}_error"]
            x = results[curve.dims[0]]
            axes.plot(x, curve, color=colour, linewidth=1.2, label=panel.curves[name])
            axes.fill_between(x, curve - margin, curve + margin, color=colour, alpha=0.25, linewidth=0)
        if "msd" in present and "diffusion" in results:
            lags = float(results["diffusion_fit_start"]), float(results["diffusion_fit_end"])
            axes.axvspan(*lags, color=_COLOURS[1], alpha=0.15, linewidth=0, label="fitted for D")
        axes.set(xlabel=panel.x, ylabel=panel.y.format(**results.attrs), xscale=panel.scale, yscale=panel.scale)
        if panel.scale == "log":
            for axis in axes.xaxis, axes.yaxis:
                axis.set_major_formatter("{x:g}")
                axis.set_minor_formatter("")
        axes.spines[["top", "right"]].set_visible(False)
        if axes.get_legend_handles_labels()[0]:
            axes.legend(frameon=False)
    figure.savefig(path, dpi=150)
