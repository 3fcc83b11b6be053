"""The sections on distributions and on time series: the paper's Figures 2, 3, 7, 8 and 13."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from waterorder.classify.labels import converged, usable
from waterorder.core.series import correlation
from waterorder.pipeline.page import Chapter, panels, placeholder
from waterorder.studies.local_order.chapter import published
from waterorder.studies.local_order.chapter.study import Run, Study, listing, number
from waterorder.two_state.free_energy import CENTRES, Distribution

LSI_RANGE = (0.0, 0.45)
_OTHERS = {
    "voro_rho": "Voronoi density ρ (Å⁻³)",
    "voro_eta": "Voronoi asphericity η",
    "q": "Tetrahedral order q",
    "sk": "Translational order $S_k$",
}
_NO_DIP, _WEAK_DIP, _TWO_PEAKS, _NO_DATA = "one peak", "dip within noise", "two peaks", "too few data"


def verdict(distribution: Distribution) -> str:
    if distribution.blocks < 2:
        return _NO_DATA
    dip = distribution.dip()
    return _NO_DIP if dip is None else _TWO_PEAKS if dip.resolved else _WEAK_DIP


def write_distributions(chapter: Chapter, study: Study) -> None:
    chapter.heading("Are there two kinds of local order?")
    chapter.text(
        "Two kinds would show as two peaks in the distribution of an order parameter. The paper finds two only in the "
        "inherent LSI: not in the thermal LSI, not in four other order parameters, and not after averaging over time."
    )
    curves = {run.temperature: _curves(run, study) for run in study.runs}
    figure, axes = panels(1, 2)
    for axis, logarithmic in zip(axes[0], (False, True), strict=True):
        for run in study.runs:
            axis.plot(CENTRES, curves[run.temperature]["thermal"].density, color=study.colour(run), label=run.name)
            axis.plot(CENTRES, curves[run.temperature]["inherent"].density, "--", color=study.colour(run))
        _lsi_axis(axis, study, "LSI (Å²)", logarithmic)
    axes[0, 0].legend(frameon=False)
    chapter.figure(
        "fig02_lsi_distribution",
        figure,
        "Figure 2. The LSI of thermal frames (solid) and of their inherent structures (dashed), on a linear and a "
        f"logarithmic scale. The dotted line is the threshold, {study.threshold:g} Å², with HD to its left.",
    )
    _other_order_parameters(chapter, study)

    figure, axes = panels(1, len(study.examples), sharey=True)
    for run, axis in zip(study.examples, axes[0], strict=True):
        for name, curve in curves[run.temperature].items():
            if name != "thermal":
                axis.plot(CENTRES, curve.density, label=name, color="black" if name == "inherent" else None)
        _lsi_axis(axis, study, "Inherent LSI (Å²)")
        axis.set_title(run.name)
        axis.label_outer()
        axis.legend(frameon=False, fontsize="small")
    chapter.figure(
        "fig13_averaged_lsi",
        figure,
        "Figure 13. The inherent LSI of single frames (black), and its mean over each time window that the frame "
        "spacing resolves.",
    )
    _peak_table(chapter, study, curves)


def write_time_series(chapter: Chapter, study: Study) -> None:
    chapter.heading("Fluctuations in time")
    figure, axes = panels(len(study.examples), 1, sharex=True)
    figure.set_size_inches(9, 0.8 + 1.5 * len(study.examples))
    for run, axis in zip(study.examples, axes[:, 0], strict=True):
        axis.set_title(run.name, loc="left", fontsize="medium")
        if "energy" in run.inherent:
            energy = np.where(converged(run.inherent), 1000 * run.inherent["energy"].values / run.molecules, np.nan)
            axis.plot(run.time_ps, energy, color=study.colour(run), linewidth=0.8)
    height = max(np.ptp(axis.get_ylim()) for axis in axes.flat)
    for axis in axes.flat:
        axis.set_ylim(np.mean(axis.get_ylim()) + height * np.array([-0.5, 0.5]))
    axes[-1, 0].set_xlabel("Time (ps)")
    figure.supylabel("Energy (meV)", fontsize="medium")
    chapter.figure(
        "fig07_inherent_energy",
        figure if any(axis.lines for axis in axes.flat) else placeholder("the inherent structures carry no energies"),
        "Figure 7. Potential energy per molecule of the inherent structures, on equal scales. Each jump is a move to "
        "another minimum. The paper sees the fast jumps grow with temperature.",
    )

    figure, axes = panels(2, len(study.examples), sharex="col", sharey=True)
    for run, (top, bottom) in zip(study.examples, axes.T, strict=True):
        first = slice(max(int(np.sum(run.time_ps <= 10)), 100))
        for axis, lsi in ((top, run.thermal["lsi"].values), (bottom, run.lsi)):
            axis.plot(run.time_ps[first], lsi[first, 0], color=study.colour(run), linewidth=0.8)
            axis.axhline(study.threshold, color="0.4", linestyle=":")
        top.set_title(run.name)
        bottom.set_xlabel("Time (ps)")
    axes[0, 0].set_ylabel("Thermal LSI (Å²)")
    axes[1, 0].set_ylabel("Inherent LSI (Å²)")
    correlations = (f"{number(correlation(run.thermal['lsi'].values, run.lsi), 2)} at {run.name}" for run in study.runs)
    chapter.figure(
        "fig08_lsi_in_time",
        figure,
        "Figure 8. The LSI of the first molecule at the start of each run, before and after the quench, with the "
        f"threshold dotted. Over all molecules and frames, the correlation of the two is {listing(correlations)}.",
    )


def _curves(run: Run, study: Study) -> dict[str, Distribution]:
    windows = sorted(set(study.accuracies["window_fs"]) - {0}) or published.WINDOWS_FS
    series = {"thermal": run.thermal["lsi"].values, "inherent": run.lsi}
    for window in windows:
        if window >= 1.999 * run.spacing_fs:
            series[f"{window:g} fs mean"] = usable(run.inherent, "lsi", window)
    return {name: study.distribution(run, lsi) for name, lsi in series.items()}


def _lsi_axis(axis: Axes, study: Study, label: str, logarithmic: bool = True) -> None:
    axis.axvline(study.threshold, color="0.4", linestyle=":")
    axis.set(xlim=LSI_RANGE, ylim=(0.05, 50) if logarithmic else (0, None))
    axis.set(xlabel=label, ylabel="Probability density (Å⁻²)")
    if logarithmic:
        axis.set_yscale("log")
        axis.set_yticks([0.1, 1, 10], ["0.1", "1", "10"])
        axis.minorticks_off()


def _other_order_parameters(chapter: Chapter, study: Study) -> None:
    figure, axes = panels(1, len(_OTHERS))
    for (name, label), axis in zip(_OTHERS.items(), axes[0], strict=True):
        curves = [
            (run, style, values[np.isfinite(values)])
            for run in study.runs
            for style, values in (("-", run.thermal[name].values), ("--", usable(run.inherent, name)))
            if np.isfinite(values).any()
        ]
        ends = [np.quantile(values, [0.005, 0.995]) for *_, values in curves]
        for run, style, values in curves:
            counts, edges = np.histogram(values, 60, (np.min(ends), np.max(ends)))
            density = counts / len(values) / np.diff(edges)
            axis.plot(
                (edges[1:] + edges[:-1]) / 2,
                density,
                style,
                color=study.colour(run),
                linewidth=1.1,
                label=run.name if style == "-" else None,
            )
        axis.set(xlabel=label, ylim=(0, None))
        axis.locator_params(axis="x", nbins=3)
    axes[0, 0].set_ylabel("Probability density")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=8, frameon=False)
    chapter.figure(
        "fig03_order_parameters",
        figure,
        "Figure 3. Four other order parameters, thermal (solid) and inherent (dashed): the "
        "inverse volume of a molecule's Voronoi cell, that cell's departure from a sphere, and how tetrahedral the "
        "four nearest neighbours are in angle and in distance (1 is perfect for both).",
    )


def _peak_table(chapter: Chapter, study: Study, curves: dict[float, dict[str, Distribution]]) -> None:
    rows = []
    for temperature, distributions in curves.items():
        for name, distribution in distributions.items():
            dip = distribution.dip()
            rows.append(
                {
                    "temperature_k": temperature,
                    "lsi": name,
                    "verdict": verdict(distribution),
                    "dip_angstrom2": CENTRES[dip.bottom] if dip else np.nan,
                    "depth_in_errors": dip.depth if dip else np.nan,
                    "depth_needed": dip.needed if dip else np.nan,
                    "blocks": distribution.blocks,
                }
            )
    table = pd.DataFrame(rows)
    chapter.csv("lsi_peaks", table)
    depths = [f" ({depth:.1f})" if np.isfinite(depth) else "" for depth in table["depth_in_errors"]]
    display = table.assign(text=table["verdict"] + depths).pivot(index="temperature_k", columns="lsi", values="text")
    display = display[table["lsi"].unique()].rename(columns=str.capitalize)
    display.insert(0, "T", [run.name for run in study.runs])
    needed = table["depth_needed"].dropna()
    chapter.table(
        display,
        "Peaks in the LSI distributions of Figures 2 and 13. In brackets: how far the dip lies below the lower peak, "
        "in standard errors from time blocks."
        + (f" Two peaks are claimed from {needed.min():.1f} upwards." if needed.nunique() == 1 else ""),
    )

    def where(kinds: list[str], result: str) -> list[str]:
        chosen = table[table["lsi"].isin(kinds) & (table["verdict"] == result)]
        return [f"{temperature:g} K" for temperature in chosen["temperature_k"].unique()]

    phrases = {
        _TWO_PEAKS: "two peaks",
        _WEAK_DIP: "a dip that noise could explain",
        _NO_DIP: "a single peak",
        _NO_DATA: "too few data to tell",
    }
    found = [f"{words} at {listing(at)}" for result, words in phrases.items() if (at := where(["inherent"], result))]
    thermal = where(["thermal"], _TWO_PEAKS)
    study.findings.append(
        f"The inherent LSI has {'; '.join(found)}. The thermal LSI shows two peaks beyond noise at "
        f"{listing(thermal) if thermal else 'no temperature'}. The paper sees two in the inherent LSI only."
    )
