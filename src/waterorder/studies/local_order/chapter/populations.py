"""The section on the two-state model: the paper's Figure 10 and Tables 4 and 5."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from waterorder.core.units import BOLTZMANN
from waterorder.pipeline.page import Chapter, panels
from waterorder.studies.local_order.chapter import published
from waterorder.studies.local_order.chapter.distributions import LSI_RANGE, verdict
from waterorder.studies.local_order.chapter.study import Study, columns, listing, shown, with_error
from waterorder.two_state.free_energy import (
    CENTRES,
    Distribution,
    Landscape,
    refit_threshold,
    share_above,
    waiting_time,
)

_PLACES = ("hd_lsi", "barrier_lsi", "ld_lsi")


def write(chapter: Chapter, study: Study) -> None:
    chapter.heading("The two-state model")
    chapter.text(
        "The distribution P of the inherent LSI, I, defines a free energy F(I) = −kT ln P(I). Where F has two minima, "
        "the model treats them as two states, with LD higher than HD by ΔE. If molecules attempt to cross the barrier "
        "equally often from both sides, the LD share is n_FE = 1 / (1 + exp(ΔE / kT)), which can be compared with the "
        "share n_LSI found by counting. Where this run shows no second minimum beyond noise, nothing that needs one "
        "is given."
    )
    distributions = [study.distribution(run, run.lsi) for run in study.runs]
    landscapes = [curve.landscape(run.temperature) for run, curve in zip(study.runs, distributions, strict=True)]
    _figure(chapter, study, distributions, landscapes)
    _populations(chapter, study, distributions, landscapes)
    _waiting_times(chapter, study, landscapes)


def _figure(
    chapter: Chapter, study: Study, distributions: Sequence[Distribution], landscapes: Sequence[Landscape | None]
) -> None:
    figure, axes = panels()
    axis, tables, highest = axes[0, 0], [], 0.0
    for run, curve, landscape in zip(study.runs, distributions, landscapes, strict=True):
        energy = 1000 * curve.free_energy(run.temperature)
        error = 1000 * BOLTZMANN * run.temperature * curve.error / np.where(curve.density > 0, curve.density, np.nan)
        table = {"lsi_angstrom2": CENTRES, "density": curve.density, "f_mev": energy, "f_mev_error": error}
        tables.append(pd.DataFrame({"temperature_k": run.temperature} | table))
        axis.plot(CENTRES, energy, color=study.colour(run), label=run.name)
        axis.fill_between(CENTRES, energy - error, energy + error, color=study.colour(run), alpha=0.2, linewidth=0)
        if landscape:
            marks = np.interp(landscape[:3], CENTRES, energy)
            axis.plot(landscape[:3], marks, "o", color=study.colour(run))
            highest = max(highest, np.nanmax(marks))
    axis.axvline(study.threshold, color="0.4", linestyle=":")
    ceiling = max(3200 * BOLTZMANN * study.runs[-1].temperature, 1.15 * highest)
    axis.set(xlim=LSI_RANGE, ylim=(-3, ceiling), xlabel="Inherent LSI (Å²)", ylabel="Free energy (meV)")
    figure.legend(loc="outside right center", frameon=False)
    chapter.csv("free_energy", pd.concat(tables))
    chapter.figure(
        "fig10_free_energy",
        figure,
        "Figure 10. The free energy above its lowest point, with one standard error shaded. Dots mark the two minima "
        "and the barrier where they stand out from noise; the dotted line is the threshold.",
    )


def _populations(
    chapter: Chapter, study: Study, distributions: Sequence[Distribution], landscapes: Sequence[Landscape | None]
) -> None:
    resolved = [(run, c, found) for run, c, found in zip(study.runs, distributions, landscapes, strict=True) if found]
    refitted = None
    if resolved:
        refitted = refit_threshold([curve for _, curve, _ in resolved], [found.population for *_, found in resolved])
    rows = []
    for run, curve, found in zip(study.runs, distributions, landscapes, strict=True):
        blocks = study.blocks(run)
        printed = published.POPULATIONS.get(run.temperature, [np.nan] * 4)
        rows.append(
            {"temperature_k": run.temperature, "verdict": verdict(curve), "blocks": curve.blocks}
            | {f"{name}_angstrom2": getattr(found, name, np.nan) for name in _PLACES}
            | columns("delta_mev", found.delta if found else None, 1000)
            | columns("barrier_from_hd_mev", found.barrier_from_hd if found else None, 1000)
            | columns("barrier_from_ld_mev", found.barrier_from_ld if found else None, 1000)
            | columns("n_lsi", share_above(run.lsi, blocks, study.threshold))
            | columns("n_fe", found.population if found else None)
            | columns("n_refitted", share_above(run.lsi, blocks, refitted.value) if refitted else None)
            | columns("refitted_threshold_angstrom2", refitted)
            | {f"published_{name}": value for name, value in zip(published.POPULATION_FIELDS, printed, strict=True)}
        )
    table = pd.DataFrame(rows)
    chapter.csv("table4_populations", table)

    names = [run.name for run in study.runs]
    minima = {
        "T": names,
        "P(I) shows": table["verdict"],
        "HD minimum (Å²)": shown(table, "hd_lsi_angstrom2", 3),
        "Barrier (Å²)": shown(table, "barrier_lsi_angstrom2", 3),
        "LD minimum (Å²)": shown(table, "ld_lsi_angstrom2", 3),
        "Barrier out of HD (meV)": shown(table, "barrier_from_hd_mev", 1),
        "Barrier out of LD (meV)": shown(table, "barrier_from_ld_mev", 1),
    }
    chapter.table(pd.DataFrame(minima), "The minima and the barrier of Figure 10, with standard errors.")

    paper = pd.DataFrame(list(published.POPULATIONS.values()), columns=published.POPULATION_FIELDS)
    sources = {"this run": table, "paper": paper.assign(temperature_k=list(published.POPULATIONS))}
    display = pd.concat(
        pd.DataFrame(
            {
                "T": part["temperature_k"],
                "Source": source,
                "ΔE (meV)": shown(part, "delta_mev", 1 if source == "this run" else 2),
                "n_LSI, counted": shown(part, "n_lsi", 3),
                "n_FE, from ΔE": shown(part, "n_fe", 3),
                "n_LSI at the refitted threshold": shown(part, "n_refitted", 3),
            }
        )
        for source, part in sources.items()
    ).sort_values("T", kind="stable")
    refit = "With no second minimum beyond noise, the threshold cannot be refitted"
    if refitted:
        refit = (
            f"The threshold that best matches the counted share to the two-state model's at "
            f"{listing(run.name for run, *_ in resolved)} is {with_error(*refitted, 3)} Å²"
        )
    refit += f" (paper: {published.REFITTED_THRESHOLD} Å²)."
    chapter.table(
        display.assign(T=display["T"].map("{:g} K".format)),
        f"Table 4. LD populations, with standard errors. {refit} The paper's ΔE are 2 to 4% lower than its own n_FE "
        "imply; here both come from one histogram.",
    )
    shares = (
        f"{share} at {name}" + (f" (paper: {printed:.3f})" if np.isfinite(printed) else "")
        for name, share, printed in zip(names, shown(table, "n_lsi", 3), table["published_n_lsi"], strict=True)
    )
    study.findings.append(f"The LD share is {listing(shares)}. {refit}")
    apart = (table["n_lsi"] - table["published_n_lsi"]).abs() > 4 * table["n_lsi_error"]
    if apart.any():
        study.findings.append(
            f"At {listing(np.array(names)[apart])} that share is more than four of its standard errors from the "
            "paper's, which states no error of its own."
        )
    if outside := [run.name for run, _, found in resolved if not found.hd_lsi < study.threshold < found.ld_lsi]:
        study.limits.append(
            f"At {listing(outside)} the threshold does not lie between the two free-energy minima, so the counted "
            "classes are not the model's two states."
        )
    if unresolved := [name for name, found in zip(names, landscapes, strict=True) if not found]:
        study.limits.append(
            f"At {listing(unresolved)} the data show no second free-energy minimum beyond noise, so there is no ΔE, "
            "barrier or waiting time. That does not rule out a shallow one, which a longer run could resolve."
        )


def _waiting_times(chapter: Chapter, study: Study, landscapes: Sequence[Landscape | None]) -> None:
    rows = []
    for run, found in zip(study.runs, landscapes, strict=True):
        for frequency in study.frequencies_thz:
            row = {"temperature_k": run.temperature, "frequency_thz": frequency}
            barriers = (found.barrier_from_hd, found.barrier_from_ld) if found else (None, None)
            printed = published.WAITS.get((run.temperature, frequency), (np.nan, np.nan))
            for name, barrier, value in zip(("hd_to_ld_fs", "ld_to_hd_fs"), barriers, printed, strict=True):
                row |= columns(name, waiting_time(barrier, run.temperature, frequency) if barrier else None)
                row[f"published_{name}"] = value
            rows.append(row)
    table = pd.DataFrame(rows)
    chapter.csv("table5_waiting_times", table)
    display = {
        "T": table["temperature_k"].map("{:g} K".format),
        "ν (THz)": table["frequency_thz"].map("{:g}".format),
        "HD → LD (fs)": shown(table, "hd_to_ld_fs", 0),
        "HD → LD, paper": shown(table, "published_hd_to_ld_fs", 0),
        "LD → HD (fs)": shown(table, "ld_to_hd_fs", 0),
        "LD → HD, paper": shown(table, "published_ld_to_hd_fs", 0),
    }
    chapter.table(
        pd.DataFrame(display),
        "Table 5. Arrhenius waiting times, exp(barrier / kT) / ν: estimates from the model, not measured lifetimes. "
        "The paper's frequencies ν are those of the hydrogen-bond bend (1.5 THz), the stretch (5.5 THz; it swaps these "
        "two names) and libration (11.9 THz). Its 818 fs should be about 870 fs, to match the rest of its table.",
    )
