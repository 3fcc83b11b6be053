"""The figures of the chapter on deep potentials. Each takes the analysis, cut down to the models that it shows."""

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter

from waterorder.pipeline.page import panels
from waterorder.studies.data_size.analysis import ENERGY, FORCE

_AXES = {ENERGY: "energy RMSE (meV/atom)", FORCE: "force RMSE (meV/Å)"}


def parity(fits: xr.Dataset) -> Figure:
    """Errors, and not predictions: on the scale of the labels every model would lie on the diagonal."""
    figure, ((energies, forces, spread),) = panels(1, 3)
    widest = 4 * float(fits[f"test_{FORCE}"].max())
    for name in fits["model"].values:
        fit = fits.sel(model=name)
        label = f"{int(fit['frames'])} frames: {float(fit[f'test_{FORCE}']):.0f} meV/Å"
        (given, predicted), (force, predicted_force) = (
            fit[f"test_{kind}"].dropna(f"test_{kind}_point").values for kind in ("energies", "forces")
        )
        energies.plot(1000 * (given - given.mean()), 1000 * (predicted - given), "o", ms=3, label=label)
        forces.plot(force, misses := 1000 * (predicted_force - force), ".", ms=1.5, rasterized=True, label=label)
        counts, edges = np.histogram(misses, 41, (-widest, widest))
        spread.plot((edges[1:] + edges[:-1]) / 2, 100 * counts / len(misses), label=label)
    energies.set(xlabel="labelled energy − mean (meV/atom)", ylabel="error (meV/atom)")
    forces.set(xlabel="labelled force (eV/Å)", ylabel="error (meV/Å)")
    spread.set(xlabel="force error (meV/Å)", ylabel="share of components (%)", ylim=(0, None))
    for axis in energies, forces:
        axis.axhline(0, color="0.3", lw=0.6)
    figure.legend(*spread.get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False)
    return figure


def by_size(sweep: xr.Dataset) -> Figure:
    figure, axes = panels(1, 2)
    for axis, (error, title) in zip(axes[0], _AXES.items(), strict=True):
        table = sweep[["kind", "frames", f"test_{error}"]].to_dataframe()
        for kind, rows in table.groupby("kind"):
            errors = rows.groupby("frames")[f"test_{error}"]
            mean = errors.mean()
            reach = [mean - errors.min(), errors.max() - mean]
            axis.errorbar(mean.index, mean, np.abs(reach), fmt="o-", ms=4, capsize=2, label=f"{kind} network")
        axis.axhline(float(sweep["target"].sel(error=error)), color="0.4", ls=":", label="target")
        axis.set(xlabel="training frames", ylabel=f"test {title}", xlim=(0, None), ylim=(0, None))
    axes[0, 0].legend(frameon=False)
    return figure


def learning(fits: xr.Dataset) -> Figure:
    figure, axes = panels(1, 2)
    for axis, (error, title) in zip(axes[0], _AXES.items(), strict=True):
        for place, frames in enumerate(fits["frames"].values):
            colour = colormaps["viridis_r"]((place + 1) / fits.sizes["model"])
            for part, style, label in ("train", "--", f"_{frames} frames, training"), ("test", "-", f"{frames} frames"):
                curve = fits[f"curve_{part}_{error}"].isel(model=place).dropna("step")
                axis.plot(curve["step"], curve, style, lw=1, color=colour, label=label)
        axis.set(xlabel="step", ylabel=title, yscale="log")
        axis.yaxis.set_major_formatter("{x:g}")
        axis.yaxis.set_minor_formatter(LogFormatter())
    axes[0, 1].legend(frameon=False, fontsize="small", ncols=1 + fits.sizes["model"] // 6)
    return figure
