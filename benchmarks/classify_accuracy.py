"""The shipped classifiers against each model's own quench, on runs made by GROMACS; and against a quench cut short.

    python benchmarks/classify_accuracy.py FOLDER

It needs `gmx`, and keeps the runs and their minima in the folder.
"""

from waterorder.core.runtime import configure

configure(threads=1)

import sys
import time
from pathlib import Path

import numpy as np
from gromacs_runs import gromacs_run

import waterorder
from waterorder.io.frames import load_water

# The model, kelvin, bar and picoseconds. Each run has 100 frames, of which the first 20 are left out.
RUNS = [
    ("tip4p2005", 240, 1, 400),
    ("tip4p2005", 300, 1, 100),
    ("tip4p2005", 240, 2000, 100),
    ("tip4pice", 270, 1, 150),
    ("spce", 300, 1, 60),
    ("spce", 240, 1500, 100),
    ("qtip4pf", 300, 1, 40),
    ("qtip4pf", 250, 1000, 60),
]


def balanced_accuracy(scores: np.ndarray, threshold: float, is_ld: np.ndarray) -> float:
    return ((scores > threshold)[is_ld].mean() + (scores <= threshold)[~is_ld].mean()) / 2


def inherent_lsi(minima) -> np.ndarray:
    return waterorder.describe(minima, "lsi", threads=1)["lsi"].values


def against_the_quench(folder: Path) -> None:
    print("| model | K | bar | balanced accuracy | mean `p_ld` | quenched share | inside |\n" + "|---" * 7 + "|")
    for model, kelvin, bar, ps in RUNS:
        xtc, tpr = gromacs_run(folder, model, kelvin, bar, ps, 100)
        options = {"topology": tpr, "select": "21:", "threads": 1}
        if not (minima := xtc.with_name("minima.nc")).exists():
            waterorder.quench(xtc, potential=model, output=minima, **options)
        is_ld, found = inherent_lsi(minima) > 0.13, waterorder.predict(xtc, **options)
        p_ld, inside = found["p_ld"].values, (found["domain"] == "inside").mean()
        numbers = f"{balanced_accuracy(p_ld, p_ld.mean(), is_ld):.3f} | {p_ld.mean():.3f} | {is_ld.mean():.3f}"
        print(f"| {model} | {kelvin} | {bar} | {numbers} | {inside:.0%} |", flush=True)


def against_a_short_quench(frames, potential: str, title: str) -> None:
    """The short quench gets the threshold that suits it best, and the tolerance that equals the network's accuracy."""

    def timed(function):
        function(frames.isel(frame=[0]))
        began = time.process_time()
        return function(frames), 1000 * (time.process_time() - began) / frames.sizes["frame"]

    def quenched(tolerance):
        return timed(
            lambda some: inherent_lsi(waterorder.quench(some, potential=potential, tolerance=tolerance, threads=1))
        )

    (lsi, whole), (p_ld, network) = (
        quenched(5),
        timed(lambda some: waterorder.predict(some, potential=potential, threads=1)["p_ld"].values),
    )
    accuracy, curve = balanced_accuracy(p_ld, p_ld.mean(), lsi > 0.13), []
    for tolerance in (400, 200, 100, 50, 25):
        short, cost = quenched(tolerance)
        curve.append((max(balanced_accuracy(short, cut, lsi > 0.13) for cut in np.arange(0.03, 0.15, 0.01)), cost))
    equal = np.interp(accuracy, *np.transpose(curve), left=np.nan, right=np.nan)
    print(
        f"| {title} | {accuracy:.2f} | {network:.1f} | {equal:.0f} | {whole:.0f} | {equal / network:.1f} |", flush=True
    )


if __name__ == "__main__":
    against_the_quench(folder := Path(sys.argv[1]))
    print(
        "\n| ms per frame at 300 K | accuracy | `classify` | equally accurate quench | whole quench | gain |\n"
        + "|---" * 6
        + "|"
    )
    xtc, tpr = gromacs_run(folder, *RUNS[1], 100)
    against_a_short_quench(load_water(xtc, topology=tpr, frames="21::3"), "tip4p2005", "216 TIP4P/2005")
    ttm3f = waterorder.simulate(potential="ttm3f", molecules=128, temperature=300, steps=8000, every=200)
    against_a_short_quench(ttm3f.isel(frame=slice(10, None)), "ttm3f", "128 TTM3-F")
