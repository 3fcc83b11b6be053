"""The figures of the validation chapter."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from waterorder.observables import experiment, verdicts
from waterorder.observables.structure import CURVES, EXTREMA
from waterorder.pipeline.page import Chapter, panels, placeholder

Results = Mapping[str, xr.Dataset]
_REAL = {"color": "black", "label": "experiment"}


def draw(chapter: Chapter, models: Results, real: xr.Dataset, settings: Mapping[str, Any]) -> None:
    for name, figure, caption in (
        ("rdf", _structure(models, real), "Pair distributions between molecules. Crosses are experiment's extrema."),
        (
            "rdf_error",
            _structure_errors(models, settings["reference"], real),
            "The relative error of g(r) where g exceeds 0.5, averaged over 0.1 Å. Bands are the errors of single bins.",
        ),
        ("density", _density(models, real, settings), "Density against temperature. Squares are ice Ih."),
        ("spectrum", _spectrum(models), "The vibrational density of states, mass-weighted and with unit area."),
        (
            "diffusion",
            _diffusion(models),
            "The centres' mean squared displacement, and D from ever longer parts of the run, not corrected for size.",
        ),
    ):
        chapter.figure(f"validation_{name}", figure or placeholder("no model's runs give it."), caption)


def _styles(models: Results) -> dict[str, dict[str, Any]]:
    colours = colormaps["tab10" if len(models) <= 10 else "tab20"]
    return {
        label: {"color": colours(n % colours.N), "label": label.replace("$", r"\$")} for n, label in enumerate(models)
    }


def _band(axis: Axes, x: Any, y: Any, error: Any, style: Mapping[str, Any]) -> None:
    axis.plot(x, y, linewidth=1, **style)
    axis.fill_between(x, y - error, y + error, color=style["color"], alpha=0.2, linewidth=0)


def _curves(axis: Axes, models: Results, name: str) -> bool:
    """Draw each model's curve, and say whether any has one."""
    for label, style in _styles(models).items():
        if name in (results := models[label]):
            _band(
                axis,
                results[results[name].dims[0]].values,
                results[name].values,
                results[f"{name}_error"].values,
                style,
            )
    return bool(axis.lines)


def _finished(figure: Figure) -> Figure:
    entries = {
        text: handle for axis in figure.axes for handle, text in zip(*axis.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries, loc="outside upper center", ncols=5, frameon=False, fontsize="small")
    return figure


def _symbol(curve: str) -> str:
    return f"$g_\\mathrm{{{curve[2:].upper()}}}$"


def _structure(models: Results, real: xr.Dataset) -> Figure | None:
    figure, axes = panels(1, len(CURVES))
    for axis, curve in zip(axes[0], CURVES, strict=True):
        if not _curves(axis, models, curve):
            return None
        axis.set(xlabel="r (Å)", ylabel=_symbol(curve), xlim=(1, min(axis.get_xlim()[1], 8)), ylim=(0, None))
        if curve in real:
            axis.plot(real["r"], real[curve], "--", linewidth=1, **_REAL)
        for name in EXTREMA.keys() & real.keys():
            if name.startswith(curve):
                axis.plot(real[f"{name}_r"], real[name], "x", **_REAL)
    return _finished(figure)


def _structure_errors(models: Results, reference: str, real: xr.Dataset) -> Figure | None:
    standards = {name: data for name, data in ((reference, models[reference]), ("experiment", real)) if "g_oo" in data}
    standards = {
        name: data for name, data in standards.items() if any("g_oo" in r and r is not data for r in models.values())
    }
    if not standards:
        return None
    figure, axes = panels(len(standards), len(CURVES))
    for row, (against, standard) in zip(axes, standards.items(), strict=True):
        row[0].set_title(f"against {against}", loc="left", fontsize="medium", parse_math=False)
        for axis, curve in zip(row, CURVES, strict=True):
            axis.axhline(0, color="0.6", linewidth=0.7)
            axis.set(xlabel="r (Å)", ylabel=f"error of {_symbol(curve)} (%)", visible=curve in standard)
            for label, style in _styles(models).items():
                if curve in standard and curve in models[label] and label != against:
                    r, values, errors = verdicts.relative_error(models[label], standard, curve)
                    bins = np.unique(r // 0.1, return_inverse=True)[1]
                    r, values, errors = (np.bincount(bins, part) / np.bincount(bins) for part in (r, values, errors))
                    _band(axis, r, values, errors, style)
    return _finished(figure)


def _density(models: Results, real: xr.Dataset, settings: Mapping[str, Any]) -> Figure | None:
    figure, ((axis,),) = panels()
    runs = settings["runs"]
    for label, style in _styles(models).items():
        for phase, marker in ([run for run in runs if run != "ice"], "o-"), (["ice"], "s"):
            if found := [run for run in phase if f"density_{run}" in models[label]]:
                values, errors = ([models[label][f"density_{run}{end}"] for run in found] for end in ("", "_error"))
                axis.errorbar([runs[run] for run in found], values, errors, fmt=marker, capsize=2, **style)
    if not axis.lines:
        return None
    if any(f"density_{run}" in real for run in runs):
        axis.plot(*zip(*experiment.DENSITIES.items(), strict=True), "--", **_REAL)
        axis.plot(273.15, experiment.ICE_DENSITY, "s", color="black", fillstyle="none")
    axis.set(xlabel="T (K)", ylabel="density (g/cm³)")
    return _finished(figure)


def _spectrum(models: Results) -> Figure | None:
    figure, ((axis,),) = panels()
    axis.set(xlabel="wavenumber (cm⁻¹)", ylabel="density of states (cm)")
    return _finished(figure) if _curves(axis, models, "vdos") else None


def _diffusion(models: Results) -> Figure | None:
    figure, ((left, right),) = panels(1, 2)
    left.set(xlabel="lag (ps)", ylabel="MSD (Å²)", xscale="log", yscale="log")
    right.set(xlabel="length of the run (ps)", ylabel="D (10⁻⁹ m²/s)")
    if not _curves(right, models, "diffusion_so_far"):
        right.text(0.5, 0.5, "too short for D", ha="center", transform=right.transAxes, color="0.35")
    right.set(xlim=(0, 1.05 * right.get_xlim()[1]), ylim=(0, None))
    return _finished(figure) if _curves(left, models, "msd") else None
