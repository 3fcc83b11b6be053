"""The table and the figure of docs/wikfeldt.md, from the TIP4P/2005 runs of shipped_runs.py.

    python tools/shipped_wikfeldt.py FIGURE.png FOLDER [FOLDER ...]

The runs are first reduced to FOLDER/wikfeldt.npz, which is all that the rest needs. Of a state that is in several
folders, the last folder's run is taken.
"""

import sys
from pathlib import Path
from typing import Any

from shipped_runs import FIRST, LSI_EDGES, SPACING_FS, SYSTEM, THRESHOLD, chunks, states  # isort: skip (it comes first)

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from waterorder.core import series
from waterorder.observables.tables import with_error

SETTLING = 0.25  # the share of each run that is left out
MOVE = 2.8  # Å: the structure has relaxed once the molecules have moved as far as their neighbours are
RELAXATIONS = 5  # that what is kept of a run must last, for it to count as equilibrated


def reduce(folder: Path) -> None:
    arrays = {}
    for state in states(FIRST):
        if files := [dict(np.load(path)) for path in chunks(folder, FIRST, state, "series")]:
            own = {name: np.array([file[name] for file in files]) for name in files[0]}
            paths = SYSTEM.oxygens(own.pop("positions")) @ np.linalg.inv(own["cell"]) @ own.pop("cell").mean(axis=0)
            paths = (paths - paths.mean(axis=1, keepdims=True))[int(SETTLING * len(paths)) :]
            own["squares"] = [np.sum((paths[n:] - paths[: len(paths) - n]) ** 2, -1).mean() for n in range(len(paths))]
            arrays |= {f"{state[0]}_{state[1]}_{name}": array for name, array in own.items()}
    if arrays:
        np.savez_compressed(folder / "wikfeldt.npz", **arrays)


def row(runs: Any, kelvin: int, bar: int) -> dict[str, Any]:
    share, density, histogram, squares = (
        runs[f"{kelvin}_{bar}_{name}"] for name in ("share", "density", "histogram", "squares")
    )
    first, spacing = int(SETTLING * len(share)), SPACING_FS[FIRST] / 1000
    lags, squares = spacing * share.shape[1] * np.arange(len(squares)), np.maximum.accumulate(squares)
    kept, relaxation = share[first:].ravel(), np.interp(MOVE**2, squares, lags, right=np.inf)
    found = series.mean(kept)
    return {
        "kelvin": kelvin,
        "bar": bar,
        "ps": spacing * len(kept),
        "relaxation": relaxation,
        "memory": spacing * series.correlation_time(kept),
        "density": density[first:].mean(),
        "share": found.value,
        "error": found.error,
        "settled": spacing * len(kept) >= RELAXATIONS * relaxation and np.isfinite(found.error),
        "histogram": histogram[first:].sum(axis=0) / (len(kept) * SYSTEM.molecules * LSI_EDGES[1]),
    }


def draw(table: pd.DataFrame, path: str) -> None:
    figure = Figure(figsize=(11, 3.4), layout="constrained")
    warm, pressed, shares = figure.subplots(1, 3)
    settled, centres = table[table["settled"]], (LSI_EDGES[1:] + LSI_EDGES[:-1]) / 2
    for each in settled.query("bar == 1 and kelvin in (230, 240, 260, 298, 370)").itertuples():
        warm.plot(centres, each.histogram, label=f"{each.kelvin} K")
    for each in settled.query("kelvin == 240").itertuples():
        pressed.plot(centres, each.histogram, label=f"{each.bar} bar")
    for axes, title in ((warm, "at 1 bar"), (pressed, "at 240 K")):
        axes.axvline(THRESHOLD, color="0.7", linewidth=0.8)
        axes.set(xlabel="inherent LSI (Å²)", ylabel="probability density (Å⁻²)", xlim=(0, 0.4), ylim=0, title=title)
    for number, (bar, isobar) in enumerate(table.query("bar <= 1500").groupby("bar")):
        good, short = isobar[isobar["settled"]], isobar[~isobar["settled"]]
        reach = series.COVERAGE * good["error"]
        shares.errorbar(good["kelvin"], good["share"], reach, fmt="o-", ms=4, color=f"C{number}", label=f"{bar} bar")
        shares.plot(short["kelvin"], short["share"], "o", ms=4, color=f"C{number}", fillstyle="none")
    for level in (0.25, 0.5):
        shares.axhline(level, color="0.7", linewidth=0.8)
    shares.set(xlabel="temperature (K)", ylabel="low-density share", title="open: not equilibrated")
    for axes in figure.axes:
        axes.legend(frameon=False)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=130)


if __name__ == "__main__":
    runs: dict[str, np.ndarray] = {}
    for folder in map(Path, sys.argv[2:]):
        reduce(folder)
        runs |= np.load(folder / "wikfeldt.npz")
    table = pd.DataFrame([row(runs, kelvin, bar) for kelvin, bar in states(FIRST) if f"{kelvin}_{bar}_share" in runs])
    print("| bar | K | kept (ps) | relaxation (ps) | share's memory (ps) | density | LD share |\n" + "|---" * 7 + "|")
    for each in table.itertuples():
        share = with_error(each.share, each.error) if each.settled else f"({each.share:.2f})"
        relaxation = f"{each.relaxation:.0f}" if np.isfinite(each.relaxation) else "longer"
        times = f"{each.ps:.0f} | {relaxation} | {each.memory:.0f}"
        print(f"| {each.bar} | {each.kelvin} | {times} | {each.density:.3f} | {share} |")
    draw(table, sys.argv[1])
