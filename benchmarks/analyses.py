"""`correlate` and `profile` beside GROMACS and freud: their answers, and CPU time on one core.

    python benchmarks/analyses.py FOLDER

It needs `gmx`, and keeps the run that it makes in the folder.
"""

from waterorder.core.runtime import configure

configure(threads=1)

import os
import subprocess
import sys
from pathlib import Path

import freud
import numpy as np
from gromacs_runs import gromacs_run

import waterorder
from waterorder.descriptors.in_time import decay_time
from waterorder.io.frames import load_water, system_of


def timed(function, *arguments, **keywords):
    before = os.times()
    result = function(*arguments, **keywords)
    return result, sum(os.times()[:4]) - sum(before[:4])


def gmx(line: str, groups: str) -> str:
    words = ["gmx", "-nobackup", *line.split(), "-f", xtc.name, "-s", tpr.name]
    return subprocess.run(words, input=groups, cwd=xtc.parent, check=True, capture_output=True, text=True).stdout


def column(name: str, place: int) -> np.ndarray:
    return np.loadtxt(xtc.with_name(name), comments=("#", "@"))[:, place]


def by_freud(frames, values, reach):
    correlation = freud.density.CorrelationFunction(round(10 * reach), reach)
    for oxygens, cell, row in zip(
        system_of(frames).oxygens(frames["coordinates"].values), frames["cell"].values, values, strict=True
    ):
        box = freud.Box.from_matrix(cell.T)
        correlation.compute((box, box.wrap(oxygens)), (row - values.mean()) / values.std(), reset=False)
    return correlation.correlation.real


freud.set_num_threads(1)
xtc, tpr = gromacs_run(Path(sys.argv[1]), "tip4p2005", 300, 1, 100, 1000)
options = {"topology": tpr, "threads": 1}
waterorder.correlate(xtc, "lsi,hbond", select=":20", **options)
print("| 1001 frames of 216 molecules | peer | ours (s) | theirs (s) | largest difference |\n|---|---|---|---|---|")

bonds, ours = timed(waterorder.correlate, xtc, "hbond", **options)
_, theirs = timed(gmx, "hbond-legacy -ac -nthreads 1", "Water\nWater\n")
gap = abs(bonds["hbond_time"] - np.interp(bonds["lag"] / 1000, column("hbac.xvg", 0), column("hbac.xvg", 2)))
gap = gap.sel(lag=slice(10_000))
print(f"| c(t) of hydrogen bonds, to 10 ps | `gmx hbond-legacy -ac` | {ours:.2f} | {theirs:.2f} | {gap.max():.4f} |")

space, ours = timed(waterorder.correlate, xtc, "lsi", reach=8.8, **options)
lsi = waterorder.describe(xtc, "lsi", **options)["lsi"].values
found, theirs = timed(lambda: by_freud(load_water(xtc, topology=tpr), lsi, 8.8))
gap = abs(space["lsi_space"] - found).sel(r=slice(2.6, None))
print(f"| correlation of the LSI, to 8.8 Å | freud, given the LSI | {ours:.2f} | {theirs:.2f} | {gap.max():.4f} |")

slices, ours = timed(waterorder.profile, xtc, along="z", **options)
_, theirs = timed(gmx, f"density -sl {slices.sizes['z']}", "Water\n")
gap = abs(slices["density"] - column("density.xvg", 1) / 1000)
print(f"| density along z (g/cm³) | `gmx density` | {ours:.2f} | {theirs:.2f} | {gap.max():.4f} |")

print("\n| frames apart (ps) | lifetime (ps) | decay time (ps) |\n|---|---|---|")
for step in (1, 2, 5, 10):
    found = waterorder.correlate(xtc, "hbond", select=f"::{step}", **options) / 1000
    print(f"| {step / 10} | {found.get('hbond_lifetime', np.nan):.2f} | {found['hbond_decay_time']:.2f} |")
print(f"| 0.1, by GROMACS | | {decay_time(column('hbac.xvg', 0), column('hbac.xvg', 2)):.2f} |")
