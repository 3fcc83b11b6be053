"""The section that tests the LSI's two peaks, and their dependence on its cutoff."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from waterorder.classify.labels import usable
from waterorder.descriptors.sets import DISTANCES
from waterorder.descriptors.shell import LSI_CUTOFF, structure_index
from waterorder.pipeline.page import Chapter, panels
from waterorder.studies.local_order.chapter.study import Run, Study, listing, span
from waterorder.two_state.bimodality import dip_test, thinned, thinning, valley_test
from waterorder.two_state.free_energy import CENTRES

_LEVEL = 0.01
_INHERENT, _THERMAL, _FIFTH = "inherent LSI", "thermal LSI", "inherent d5"


def write(chapter: Chapter, study: Study) -> None:
    chapter.heading("Is the second peak real?")
    chapter.text(
        "Two tests ask whether a distribution with one peak could give these data. Hartigan's dip test takes samples "
        "thinned until they are independent, and sees only a valley that holds much weight. The valley test looks for "
        "a valley in the first half of the run and tests it in the second, with blocks of time as its independent "
        "samples. Both are repeated with other cutoffs for the LSI, and on the distance to the fifth neighbour, d5, "
        "which needs no cutoff. A valley between two kinds of water would stay where it is when the cutoff moves."
    )
    cutoffs = sorted({LSI_CUTOFF, *study.cutoffs_angstrom})
    indices = {run.temperature: _indices(run, cutoffs) for run in study.runs}
    table = pd.DataFrame(row for run in study.runs for row in _rows(study, run, indices[run.temperature]))
    chapter.csv("bimodality", table)

    found = table["valley_p_value"] < _LEVEL
    places = [f" at {place:.3g}" if real else "" for place, real in zip(table["valley"], found, strict=True)]
    shown = table.assign(
        text=table["dip_p_value"].map(_p_value) + " / " + table["valley_p_value"].map(_p_value) + places,
        what=table["quantity"] + table["cutoff_angstrom"].map(lambda r: f", {r:g} Å" if np.isfinite(r) else ""),
    )
    display = shown.pivot(index="what", columns="temperature_k", values="text").loc[shown["what"].unique()]
    chapter.table(
        display.rename(columns="{:g} K".format).rename_axis("Quantity").reset_index(),
        f"The p-values of the dip test / the valley test, and where a valley lies if its p is under {_LEVEL:g}, in Å² "
        f"for the LSI and in Å for d5. The dip test has {span(table['dip_samples'], ',')} samples, and the valley test "
        f"{span(table['valley_blocks'])} blocks. A dash marks too few.",
    )
    _figure(chapter, study, indices, table[found & (table["quantity"] == _INHERENT)])
    _remarks(study, table)


def _indices(run: Run, cutoffs: list[float]) -> dict[float, np.ndarray]:
    distances = np.stack([usable(run.inherent, name).ravel() for name in DISTANCES], axis=-1)
    others = {cutoff: structure_index(distances, cutoff)["index"].reshape(run.lsi.shape) for cutoff in cutoffs}
    return others | {LSI_CUTOFF: run.lsi}


def _rows(study: Study, run: Run, indices: Mapping[float, np.ndarray]) -> list[dict[str, object]]:
    series = [(_INHERENT, cutoff, values) for cutoff, values in indices.items()]
    series += [(_THERMAL, LSI_CUTOFF, run.thermal["lsi"].values), (_FIFTH, np.nan, usable(run.inherent, "d5"))]
    rows = []
    for quantity, cutoff, values in series:
        strides = thinning(values)
        dip, valley = dip_test(thinned(values, strides)), valley_test(values, study.blocks(run))
        row = {"temperature_k": run.temperature, "quantity": quantity, "cutoff_angstrom": cutoff}
        row |= {"frame_stride": strides[0], "molecule_stride": strides[1]}
        row |= {"dip_samples": dip.samples, "dip": dip.dip, "dip_p_value": dip.p_value, "valley": valley.valley}
        rows.append(row | {f"valley_{name}": getattr(valley, name) for name in ("depth", "blocks", "p_value")})
    return rows


def _p_value(value: float) -> str:
    return "–" if np.isnan(value) else "<0.001" if value < 0.001 else f"{value:.3f}" if value < 0.1 else f"{value:.2f}"


def _figure(
    chapter: Chapter, study: Study, indices: Mapping[float, Mapping[float, np.ndarray]], valleys: pd.DataFrame
) -> None:
    figure, axes = panels(1, 3)
    (curves, places, fifth), middle = axes[0], study.runs[len(study.runs) // 2]
    for cutoff, values in indices[middle.temperature].items():
        colour = "black" if cutoff == LSI_CUTOFF else None
        curves.plot(CENTRES, study.distribution(middle, values).density, color=colour, label=f"{cutoff:g} Å")
    curves.set(xlim=(0, 0.45), ylim=(0.02, 50), yscale="log", xlabel=f"Inherent LSI at {middle.name} (Å²)")
    curves.set_ylabel("Probability density (Å⁻²)")
    curves.legend(title="Cutoff", frameon=False, fontsize="small", ncols=2, columnspacing=0.8)

    for run in study.runs:
        rows = valleys[valleys["temperature_k"] == run.temperature]
        places.plot(rows["cutoff_angstrom"], rows["valley"], "o", color=study.colour(run), markersize=5, label=run.name)
        distances = usable(run.inherent, "d5")
        counts, edges = np.histogram(distances[np.isfinite(distances)], 90, (2.7, 4.5))
        density = counts / max(np.isfinite(distances).sum(), 1) / np.diff(edges)
        fifth.plot((edges[1:] + edges[:-1]) / 2, density, color=study.colour(run), linewidth=1.1)
    cutoffs, shell = np.linspace(3.2, 4.2), np.ma.masked_invalid(usable(middle.inherent, "d4")).mean()
    places.plot(cutoffs, np.ma.filled(3 / 16 * (cutoffs - shell) ** 2, np.nan), "--", color="0.4")
    places.set(xlabel="Cutoff (Å)", ylabel="Valley of the LSI (Å²)", ylim=(0, None))
    places.legend(frameon=False, fontsize="small")
    fifth.axvline(LSI_CUTOFF, color="0.4", linestyle=":")
    fifth.set(xlabel="Inherent d5 (Å)", ylabel="Probability density (Å⁻¹)", ylim=(0, None))
    chapter.figure(
        "lsi_cutoff",
        figure,
        "Left: the inherent LSI with each cutoff. Middle: the significant valleys. The LSI jumps when the fifth "
        "neighbour crosses the cutoff r, because the number of gaps falls from five to four. The dashed line is where "
        "that jump lands, 3/16 (r − d4)² with the mean d4, so a valley on it is made by the definition. Right: "
        "the fifth neighbour's distance, with the usual cutoff dotted. LD molecules are nearly those to its right.",
    )


def _remarks(study: Study, table: pd.DataFrame) -> None:
    inherent = table[table["quantity"] == _INHERENT]
    usual, verdicts = inherent[inherent["cutoff_angstrom"] == LSI_CUTOFF], []
    for test, column in (("The valley test", "valley_p_value"), ("Hartigan's dip test", "dip_p_value")):
        rejected = [f"{kelvin:g} K" for kelvin in usual.loc[usual[column] < _LEVEL, "temperature_k"]]
        if rejected:
            verdicts.append(f"{test} finds a second peak in the inherent LSI at {listing(rejected)}.")
        elif usual[column].notna().any():
            verdicts.append(f"{test} cannot rule out a single peak of the inherent LSI at any temperature.")
        else:
            study.limits.append(f"{test} for two peaks needs a longer run.")
    places = inherent[inherent["valley_p_value"] < _LEVEL].groupby("cutoff_angstrom")["valley"].median()
    if len(places) > 1:
        verdicts.append(
            f"The valley lies at {listing(f'{v:.3f} Å² for a cutoff of {r:g} Å' for r, v in places.items())}."
        )
        if places.is_monotonic_increasing and places.iloc[-1] > 1.3 * places.iloc[0]:
            verdicts.append("It follows the cutoff, so it is no evidence for two kinds of water by itself.")
    fifth = table.loc[(table["quantity"] == _FIFTH) & (table["valley_p_value"] < _LEVEL), "valley"]
    if len(fifth):
        verdicts.append(f"The fifth neighbour's distance has a valley at {span(fifth, '.1f')} Å.")
    if verdicts:
        study.findings.append(" ".join(verdicts))
