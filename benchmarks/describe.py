"""Time `waterorder describe` and `waterorder.describe` on tiled liquid water. Prints two Markdown tables.

python benchmarks/describe.py
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from waterorder.core.runtime import available_cores, configure

configure(threads=1)

import ase.io
import numpy as np

import waterorder
from waterorder.descriptors import compute, resolve
from waterorder.io.trajectories.trajectory import Trajectory

LIQUID = Path(__file__).parents[1] / "tests/reference/descriptors/liquid_cubic.extxyz"
SIZES = {128: ((1, 1, 1), 400), 4096: ((4, 4, 2), 12), 103_680: ((10, 9, 9), 1)}  # molecules: tiling, frames
NO_VORONOI = [name for name in resolve(None, hydrogens=True) if not name.startswith("voro_")]


def tiled(tiling):
    atoms = ase.io.read(LIQUID).repeat(tiling)
    atoms.rattle(0.01, seed=0)
    return atoms


def save(atoms, frames, path):
    ase.io.write(path, atoms)
    path.write_text(path.read_text() * frames)
    return path


def cpu_seconds(function, *arguments, **options):
    times = []
    for _ in range(3):
        start = time.process_time()
        function(*arguments, **options)
        times.append(time.process_time() - start)
    return min(times)


def python_call(folder):
    print("| molecules | reading extxyz | `q,lsi` | all but Voronoi | its descriptors alone | ASE reading the file |")
    print("|---|---|---|---|---|---|")
    for molecules, (tiling, frames) in SIZES.items():
        atoms = tiled(tiling)
        path, sites = save(atoms, frames, folder / "call.extxyz"), atoms.positions.reshape(-1, 3, 3)
        seconds = [
            cpu_seconds(list, Trajectory(path)),
            cpu_seconds(waterorder.describe, path, "q,lsi", threads=1),
            cpu_seconds(waterorder.describe, path, NO_VORONOI, threads=1),
            cpu_seconds(compute, sites[:, 0], sites[:, 1:], atoms.cell.array, NO_VORONOI) * frames,
            cpu_seconds(ase.io.read, path, ":"),
        ]
        print(f"| {molecules:,} |", " | ".join(f"{x:.1f}" for x in np.array(seconds) * 1e6 / molecules / frames), "|")
    print("\nCPU time in µs per molecule and frame.\n")


def run(label, *arguments):
    """A shell starts the command: a process forked from this one would inherit its peak memory."""
    script = (
        "import resource, sys; from waterorder.cli import main\n"
        "try: main()\n"
        "finally: print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"
    )
    line = ["sh", "-c", '"$@"; exit $?', "sh", sys.executable, "-c", script, *map(os.fspath, arguments)]
    start = time.perf_counter()
    output = subprocess.run(line, check=True, capture_output=True, text=True).stdout
    if label:
        print(f"| {label} | {time.perf_counter() - start:.2f} | {int(output.split()[-1]) / 1024:.0f} |")


def command(folder):
    atoms, cores = tiled((1, 1, 1)), available_cores()
    one, short, long = (save(atoms, frames, folder / f"{frames}.extxyz") for frames in (1, 600, 1200))
    run(None, "describe", one, "-o", folder / "out.nc")  # compiles the kernels
    print("| command, 128 molecules, all descriptors unless named | wall time (s) | peak memory (MB) |\n|---|---|---|")
    run("`--help`", "--help")
    run("1 frame", "describe", one, "-o", folder / "out.nc")
    run("1 frame, `--plot`", "describe", one, "-o", folder / "out.nc", "--plot", folder / "out.png")
    run("600 frames, 1 core", "describe", short, "-o", folder / "out.nc", "--threads", "1")
    run("1200 frames, 1 core", "describe", long, "-o", folder / "out.nc", "--threads", "1")
    for suffix in (".nc", ".csv", ".extxyz"):
        run(f"1200 frames, {cores} cores, {suffix}", "describe", long, "-o", folder / f"out{suffix}")
    run(f"1200 frames, {cores} cores, `q,lsi`", "describe", long, "-o", folder / "out.nc", "--descriptors", "q,lsi")


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        python_call(Path(temporary))
        command(Path(temporary))
