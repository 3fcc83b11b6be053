"""`correlate` and `profile` beside GROMACS, freud and MDAnalysis: their answers, and CPU time on one core.

    python benchmarks/analyses.py FOLDER

It needs `gmx` and freud-analysis, and keeps the runs that it makes in the folder.
"""

from waterorder.core.runtime import configure

configure(threads=1)

import logging
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import freud
import MDAnalysis
import numpy as np
from gromacs_runs import gromacs_run
from MDAnalysis.analysis.lineardensity import LinearDensity

import waterorder
from waterorder.descriptors.in_time import decay_time

IONS = "".join(
    f"[ moleculetype ]\n{name} 1\n[ atoms ]\n1 {name} 1 {name} {name} 1 {charge}\n"
    for name, charge in (("NA", 1), ("CL", -1))
)


def timed(function, *arguments, **keywords):
    before = os.times()
    result = function(*arguments, **keywords)
    return result, sum(os.times()[:4]) - sum(before[:4])


def gmx(folder: Path, line: str, groups: str = "") -> None:
    subprocess.run(
        ["gmx", "-nobackup", *shlex.split(line)], input=groups.encode(), cwd=folder, check=True, capture_output=True
    )


def column(path: Path, place: int) -> np.ndarray:
    return np.loadtxt(path, comments=("#", "@"))[:, place]


def brine(water: Path) -> Path:
    """27 copies of the water's last frame, with 50 NaCl, run for 200 frames."""
    if not ((folder := water.with_name("brine")) / "confout.gro").exists():
        folder.mkdir(exist_ok=True)
        types = "NA 11 22.99 0 A 0.2217 1.472\nCL 17 35.45 0 A 0.4699 0.0769\n"
        text = (water / "topol.top").read_text().replace("[ moleculetype ]", f"{types}{IONS}[ moleculetype ]")
        (folder / "topol.top").write_text(text.replace("SOL 216", "SOL 5832"))
        settings = re.sub(
            r"nsteps=\d+\nnstxout-compressed=\d+",
            "nsteps=995\nnstxout-compressed=5",
            (water / "grompp.mdp").read_text(),
        )
        (folder / "grompp.mdp").write_text(settings)
        gmx(folder, f"genconf -f {water.absolute()}/confout.gro -nbox 3 3 3 -o conf.gro")
        gmx(folder, "grompp")
        gmx(folder, "genion -np 50 -nn 50 -seed 1 -p topol.top -o conf.gro", "SOL\n")
        gmx(folder, "grompp")
        gmx(folder, "mdrun -nt 1")
    return folder


def by_freud(folder: Path, values: np.ndarray, reach: float) -> np.ndarray:
    correlation, universe = freud.density.CorrelationFunction(round(10 * reach), reach), opened(folder)
    oxygens = universe.select_atoms("name OW")
    for step, row in zip(
        universe.trajectory, np.nan_to_num((values - np.nanmean(values)) / np.nanstd(values)), strict=True
    ):
        box = freud.Box.from_matrix(step.triclinic_dimensions.T)
        correlation.compute((box, box.wrap(oxygens.positions)), row, reset=False)
    return correlation.correlation.real


def opened(folder: Path) -> MDAnalysis.Universe:
    return MDAnalysis.Universe(folder / "topol.tpr", folder / "traj_comp.xtc")


def ours(function, folder: Path, *arguments, **keywords):
    keywords |= {"topology": folder / "topol.tpr", "threads": 1}
    function(folder / "traj_comp.xtc", *arguments, **keywords | {"select": ":3"})  # loads the kernels
    return timed(function, folder / "traj_comp.xtc", *arguments, **keywords)


def row(*cells, gap) -> None:
    texts = (f"{cell:.2f}" if isinstance(cell, float) else cell for cell in cells)
    print("|", " | ".join(texts), f"| {float(np.nanmax(abs(gap))):.4f} |", flush=True)


def compare(folder: Path, run: str) -> None:
    inputs = "-f traj_comp.xtc -s topol.tpr"
    space, time = ours(waterorder.correlate, folder, "lsi", reach=8.8)
    found, theirs = timed(by_freud, folder, ours(waterorder.describe, folder, "lsi")[0]["lsi"].values, 8.8)
    gap = (space["lsi_space"] - found).sel(r=slice(2.6, None))
    row("correlation of the LSI, to 8.8 Å", run, "freud, given the LSI", time, theirs, gap=gap)

    slices, time = ours(waterorder.profile, folder, along="z")
    _, theirs = timed(gmx, folder, f"density {inputs} -sl {slices.sizes['z']}", "Water\n")
    gap = slices["density"] - column(folder / "density.xvg", 1) / 1000
    row("density along z (g/cm³)", run, "`gmx density`", time, theirs, gap=gap)
    _, theirs = timed(lambda: LinearDensity(opened(folder).select_atoms("resname SOL"), binsize=0.5).run())
    print(f"| | {run} | MDAnalysis | | {theirs:.2f} | |")


logging.disable(logging.WARNING)
freud.set_num_threads(1)
water = gromacs_run(Path(sys.argv[1]), "tip4p2005", 300, 1, 100, 1000)[0].parent
print("| job | run | peer | ours (s) | theirs (s) | largest difference |\n|---|---|---|---|---|---|")
compare(water, "water")
compare(salt := brine(water), "brine")

shells, time = ours(waterorder.profile, salt, around="NA,CL")
line = "rdf -f traj_comp.xtc -s topol.tpr -bin 0.01 -rmax 1 -sel 'name OW' -ref 'name {0}' -cn {0}.xvg"
theirs = sum(timed(gmx, salt, line.format(ion))[1] for ion in ("NA", "CL"))
gap = shells["coordination_NA"][:90] - np.interp(
    shells["distance"][:90] + 0.05, 10 * column(salt / "NA.xvg", 0), column(salt / "NA.xvg", 1)
)
row("g(r) and coordination of Na and Cl", "brine", "`gmx rdf`, once for each", time, theirs, gap=gap)

bonds, time = ours(waterorder.correlate, water, "hbond")
_, theirs = timed(gmx, water, "hbond-legacy -f traj_comp.xtc -s topol.tpr -ac -nthreads 1", "Water\nWater\n")
lags, curve = (column(water / "hbac.xvg", place) for place in (0, 2))
gap = (bonds["hbond_time"] - np.interp(bonds["lag"] / 1000, lags, curve)).sel(lag=slice(10_000))
row("c(t) of hydrogen bonds, to 10 ps", "water", "`gmx hbond-legacy -ac`", time, theirs, gap=gap)

print("\n| frames apart (ps) | lifetime (ps) | decay time (ps) |\n|---|---|---|")
for step in (1, 2, 5, 10):
    found = ours(waterorder.correlate, water, "hbond", select=f"::{step}")[0] / 1000
    print(f"| {step / 10} | {found.get('hbond_lifetime', np.nan):.2f} | {found['hbond_decay_time']:.2f} |")
print(f"| 0.1, by GROMACS | | {decay_time(lags, curve):.2f} |")
