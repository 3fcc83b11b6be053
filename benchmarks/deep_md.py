"""A deep-potential MD step beside LAMMPS running the same weights, compressed and in float32, on one core.

python benchmarks/deep_md.py MODEL.dp [FOLDER]

FOLDER holds DeePMD-kit's `dp` and `lmp`; without it only our step is timed.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from waterorder.core.runtime import configure

configure(threads=1)
os.environ.update(DP_INTRA_OP_PARALLELISM_THREADS="1", DP_INTER_OP_PARALLELISM_THREADS="1")

import ase.io
import h5py
import numpy as np

from waterorder.dynamics.launch import begin, settled_box
from waterorder.dynamics.run import NewBox, Run, Structure
from waterorder.io.models.deepmd import export
from waterorder.io.models.naming import named

ROOM = 300.0
SCRIPT = """
units metal
read_data water.data
pair_style deepmd compressed.pb
pair_coeff * * O H
neighbor 1.0 bin
neigh_modify every 1 delay 0 check yes
velocity all create 300 1
fix 1 all nvt temp 300 300 0.1
timestep 0.0005
run 0
print "ENERGY $(pe)"
run 5
run {steps}
"""


def run(folder: Path, *command: str | Path) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return done.stdout


def compress(model: Path, programs: Path, folder: Path) -> None:
    shutil.copyfile(model, folder / "single.dp")
    with h5py.File(folder / "single.dp", "r+") as file:
        file.attrs["json"] = file.attrs["json"].replace('"float64"', '"float32"')
    os.environ["PATH"] += os.pathsep + str(programs)
    export(folder / "single.dp", folder / "single.pb")
    run(folder, programs / "dp", "compress", "-i", "single.pb", "-o", "compressed.pb")


def lammps(positions: np.ndarray, cell: np.ndarray, steps: int, programs: Path, folder: Path) -> tuple[float, float]:
    """Milliseconds per step, and the starting energy."""
    atoms = ase.Atoms("OHH" * (len(positions) // 3), positions, cell=cell, pbc=True)
    atoms.wrap()
    ase.io.write(folder / "water.data", atoms, format="lammps-data", specorder=["O", "H"], masses=True)
    (folder / "in.lammps").write_text(SCRIPT.format(steps=steps))
    printed = run(folder, programs / "lmp", "-in", "in.lammps")
    seconds = float(printed.split("Loop time of ")[-1].split()[0])
    busy = float(printed.split("% CPU use")[-2].split()[-1]) / 100
    return 1000 * seconds * busy / steps, float(printed.split("ENERGY ")[-1].split()[0])


def ours(model: Path, positions: np.ndarray, cell: np.ndarray, steps: int, timestep: float) -> tuple[float, float]:
    simulation = begin(Run(Structure(positions, cell), ROOM, timestep=timestep), named(model))
    energy = float(simulation.frame()["energy"])
    simulation.advance(5)
    start = time.process_time()
    simulation.advance(steps)
    return 1000 * (time.process_time() - start) / steps, energy


def main(model: Path, programs: Path | None = None) -> None:
    box = settled_box(NewBox(64, 0.997), ROOM, np.random.default_rng(0))
    print("| molecules | step (ms) | LAMMPS (ms) | ratio | energy difference (meV/atom) | s per ps, with 2 fs |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        if programs:
            compress(model, programs, Path(name))
        for repeats in (1, 2):
            shifts = np.indices((repeats,) * 3).reshape(3, -1).T @ box.cell
            positions, cell = (box.positions + shifts[:, None]).reshape(-1, 3), repeats * box.cell
            (mine, energy), (long, _) = (ours(model, positions, cell, 400 // repeats**2, fs) for fs in (0.5, 2))
            theirs, their_energy = np.nan, np.nan
            if programs:
                theirs, their_energy = lammps(positions, cell, 100 // repeats**2, programs, Path(name))
            cells = f"{theirs:.1f} | {theirs / mine:.1f} | {1000 * (their_energy - energy) / len(positions):.4f}"
            print(f"| {len(positions) // 3} | {mine:.2f} | {cells.replace('nan', '')} | {long / 2:.2f} |", flush=True)


if __name__ == "__main__":
    main(*(Path(argument).absolute() for argument in sys.argv[1:]))
