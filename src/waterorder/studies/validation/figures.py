"""The figures of the validation chapter. Each takes the analysis."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from waterorder.observables import experiment, verdicts
from waterorder.observables.structure import CURVES, EXTREMA
from waterorder.pipeline.page import Chapter, panels
from waterorder.settings.validation_runs import ValidationSettings
from waterorder.studies.validation.judging import EXPERIMENT


def draw(chapter: Chapter, found: xr.Dataset, settings: ValidationSettings) -> None:
    for name, figure, caption in (
        ("rdf", _structure(found), "Pair distributions between molecules. Crosses are experiment's extrema."),
        (
            "rdf_error",
            _structure_errors(found),
            "Each g(r) less that of the model's reference, or of experiment if it has none, averaged over 0.1 Å.",
        ),
        ("density", _density(found, settings), "Density against temperature. Squares are ice Ih."),
        ("spectrum", _spectrum(found), "The vibrational density of states, mass-weighted and with unit area."),
        ("diffusion", _diffusion(found), "The centres' mean squared displacement, and the D that follows from it."),
        (
            "dimer",
            _dimer(found),
            "The energy of two molecules in a hydrogen bond. It decides nothing: a model that was fitted to the liquid "
            "need not know the dimer, and one with fixed charges binds it too strongly by design.",
        ),
    ):
        if entries := {text: line for axis in figure.axes for line, text in zip(*axis.get_legend_handles_labels())}:  # noqa: B905
            figure.legend(entries.values(), entries, loc="outside upper center", ncols=4, frameon=False)
        chapter.figure(f"validation_{name}", figure, caption, key=name == "rdf")


def _models(found: xr.Dataset, name: str) -> Iterator[tuple[xr.Dataset, dict[str, Any]]]:
    """The results and the style of each model that has a quantity. The experiment is one of them."""
    colours = colormaps["tab10" if found.sizes["model"] <= 11 else "tab20"]
    for place, label in enumerate(found["model"].values):
        if name in found and found[name].sel(model=label).notnull().any():
            colour = "black" if label == EXPERIMENT else colours(place % colours.N)
            yield found.sel(model=label), {"color": colour, "label": _text(label)}


def _text(label: str) -> str:
    return label.replace("$", r"\$")


def _band(axis: Axes, x: Any, y: Any, error: Any, style: dict[str, Any]) -> None:
    axis.plot(x, y, "--" if style["label"] == EXPERIMENT else "-", linewidth=1, **style)
    axis.fill_between(x, y - error, y + error, color=style["color"], alpha=0.2, linewidth=0)


def _curves(axis: Axes, found: xr.Dataset, name: str) -> None:
    for model, style in _models(found, name):
        curve = model[name].dropna(along := model[name].dims[0])
        error = model.get(f"{name}_error", 0 * curve).sel({along: curve[along]})
        _band(axis, curve[along].values, curve.values, error.values, style)


def _symbol(curve: str) -> str:
    return f"$g_\\mathrm{{{curve[2:].upper()}}}$"


def _structure(found: xr.Dataset) -> Figure:
    figure, (axes,) = panels(1, len(CURVES))
    real = found.sel(model=EXPERIMENT)
    for axis, curve in zip(axes, CURVES, strict=True):
        _curves(axis, found, curve)
        if axis.lines and (names := [name for name in EXTREMA if name.startswith(curve) and name in real]):
            axis.plot([real[f"{name}_r"] for name in names], [real[name] for name in names], "kx", label=EXPERIMENT)
        axis.set(xlabel="r (Å)", ylabel=_symbol(curve), xlim=(0.5, verdicts.REACH), ylim=(0, None))
    return figure


def _structure_errors(found: xr.Dataset) -> Figure:
    figure, (axes,) = panels(1, len(CURVES))
    for axis, curve in zip(axes, CURVES, strict=True):
        axis.axhline(0, color="0.6", linewidth=0.7)
        axis.set(xlabel="r (Å)", ylabel=f"error of {_symbol(curve)} (%)", xlim=(0.5, verdicts.REACH))
        for model, style in _models(found, curve):
            if model["standard"].notnull() and (standard := found.sel(model=model["standard"].item()))[curve].count():
                r, values, own, others = verdicts.difference(model, standard, curve)
                bins = np.unique(r // 0.1, return_inverse=True)[1]
                r, values, errors = (
                    np.bincount(bins, x) / np.bincount(bins) for x in (r, values, np.hypot(own, others))
                )
                _band(axis, r, values, errors, style | {"label": f"{style['label']} − {_text(standard.model.item())}"})
    return figure


def _density(found: xr.Dataset, settings: ValidationSettings) -> Figure:
    figure, ((axis,),) = panels()
    runs = {run: kelvin for run, kelvin in settings.runs.items() if f"density_{run}" in found}
    for model, style in _models(found, "planned_ps"):
        for phase, marker in (["ice"], "s"), ([run for run in runs if run != "ice"], "o-"):
            if known := [run for run in phase if run in runs and model[f"density_{run}"].notnull()]:
                values, errors = ([model[f"density_{run}{end}"] for run in known] for end in ("", "_error"))
                axis.errorbar([runs[run] for run in known], values, errors, fmt=marker, capsize=2, **style)
    if axis.lines and any(found[f"density_{run}"].sel(model=EXPERIMENT).notnull() for run in runs):
        axis.plot(273.15, experiment.ICE_DENSITY, "ks", fillstyle="none", label=EXPERIMENT)
        axis.plot(*zip(*experiment.DENSITIES.items(), strict=True), "k--", label=EXPERIMENT)
    axis.set(xlabel="T (K)", ylabel="density (g/cm³)")
    return figure


def _spectrum(found: xr.Dataset) -> Figure:
    figure, ((axis,),) = panels()
    _curves(axis, found, "vdos")
    axis.set(xlabel="wavenumber (cm⁻¹)", ylabel="density of states (cm)")
    return figure


def _diffusion(found: xr.Dataset) -> Figure:
    """D as a slope of the whole MSD and as one point for each model, which even a short run fills."""
    figure, ((left, right),) = panels(1, 2)
    _curves(left, found, "msd")
    left.set(xlabel="lag (ps)", ylabel="MSD (Å²)", xlim=(0, None), ylim=(0, None))
    models = list(_models(found, "diffusion_corrected"))
    for place, (model, style) in enumerate(models if len(models) > 1 else []):
        axis_values = model["diffusion_corrected"], place
        right.errorbar(*axis_values, xerr=model["diffusion_corrected_error"], fmt="o", capsize=3, **style)
    right.set_yticks(range(len(models)), [style["label"][-20:] for _, style in models])
    right.set(
        xlabel="D, corrected for size (10⁻⁹ m²/s)", xlim=(0, 1.1 * right.get_xlim()[1]), ylim=(len(models) - 0.5, -0.6)
    )
    return figure


def _dimer(found: xr.Dataset) -> Figure:
    figure, ((axis,),) = panels()
    _curves(axis, found, "dimer")
    depth, place = experiment.DIMER
    axis.plot(place, 1000 * depth, "kx", label="coupled cluster")
    axis.axhline(0, color="0.6", linewidth=0.7)
    axis.set(xlabel="O–O distance (Å)", ylabel="energy (meV)", ylim=(None, 300))
    return figure
