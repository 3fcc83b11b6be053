"""The figures of the chapter on deep potentials."""

from collections.abc import Mapping

import pandas as pd
import xarray as xr
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter

from waterorder.pipeline.page import panels

ENERGY, FORCE = "energy_rmse_mev_per_atom", "force_rmse_mev_per_angstrom"
ERRORS = (ENERGY, "energy_mae_mev_per_atom", FORCE, "force_mae_mev_per_angstrom")
_AXES = {ENERGY: "energy error (meV/atom)", FORCE: "force error (meV/Å)"}


def parity(fits: Mapping[str, xr.Dataset]) -> Figure:
    figure, axes = panels(len(fits), 2)
    for (name, fit), row in zip(fits.items(), axes, strict=True):
        zero = float(fit["train_energies"][0].mean())
        quantities = ("energies", "energy - mean (meV/atom)", zero, 1000), ("forces", "force (eV/Å)", 0, 1)
        for axis, (quantity, title, shift, scale) in zip(row, quantities, strict=True):
            for part in ("train", "test"):
                axis.plot(*scale * (fit[f"{part}_{quantity}"].values - shift), ".", ms=3, alpha=0.6, label=part)
            axis.axline((0, 0), slope=1, color="0.3", lw=0.6)
            axis.set(xlabel=f"labelled {title}", ylabel="predicted", title=f"{name}: {fit.attrs['frames']} frames")
    axes[0, 0].legend(frameon=False)
    return figure


def by_size(sweep: pd.DataFrame) -> Figure:
    figure, axes = panels(1, 2)
    for axis, (error, title) in zip(axes[0], _AXES.items(), strict=True):
        for colour, (kind, rows) in enumerate(sweep.groupby("kind")):
            for measure, style in (("rmse", "o-"), ("mae", "s--")):
                values = rows[f"test_{error.replace('rmse', measure)}"]
                axis.plot(
                    rows.frames, values, style, ms=4, color=f"C{colour}", label=f"{measure.upper()}, {kind} network"
                )
        axis.set(xlabel="training frames", ylabel=title, ylim=(0, None))
    axes[0, 0].legend(frameon=False)
    return figure


def learning(fits: Mapping[str, xr.Dataset]) -> Figure:
    figure, axes = panels(1, 2)
    for axis, (error, title) in zip(axes[0], _AXES.items(), strict=True):
        for place, fit in enumerate(fits.values()):
            colour = colormaps["viridis_r"]((place + 1) / len(fits))
            axis.plot(fit.step, fit[f"curve_train_{error}"], "--", lw=1, color=colour)
            axis.plot(fit.step, fit[f"curve_test_{error}"], ".-", color=colour, label=f"{fit.attrs['frames']} frames")
        axis.set(xlabel="step", ylabel=title, yscale="log")
        axis.yaxis.set_major_formatter("{x:g}")
        axis.yaxis.set_minor_formatter(LogFormatter())
    axes[0, 1].legend(frameon=False, fontsize="small", ncols=1 + len(fits) // 6)
    return figure
