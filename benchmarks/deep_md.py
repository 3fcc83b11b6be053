"""A deep-potential MD step beside LAMMPS running the same weights, compressed and in float32, on one core.

python benchmarks/deep_md.py MODEL.dp [FOLDER]

FOLDER holds DeePMD-kit's `dp` and `lmp`; without it only our step is timed. For a model of the paper's smallest shape:
waterorder train DATA --recipe paper --fitting 32,16,4,2 --steps 4500 -o MODEL.dp
"""

import dataclasses
import json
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
import jax
import numpy as np

from waterorder.core import units
from waterorder.dynamics.integrators import NoseHooverChain
from waterorder.dynamics.launch import settled_box
from waterorder.dynamics.run import NewBox
from waterorder.dynamics.simulation import Simulation
from waterorder.io.models.deepmd import plain_model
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


def compress(model: Path, positions: np.ndarray, cell: np.ndarray, programs: Path, folder: Path) -> None:
    """DeePMD-kit 3.2 needs a training script, and reads one only for a model without the range of its tables."""
    shutil.copyfile(model, folder / "single.dp")
    with h5py.File(folder / "single.dp", "r+") as file:
        tree = json.loads(file.attrs["json"].replace('"float64"', '"float32"'))
        file.attrs["json"] = json.dumps(tree | {"@variables": {}})
    script = {"model": tree["model_def_script"], "learning_rate": {"start_lr": 1e-3, "stop_lr": 1e-4}}
    script["training"] = {"numb_steps": 0, "training_data": {"systems": ["frame"], "batch_size": 1}}
    (folder / "script.json").write_text(json.dumps(script))
    (folder / "frame" / "set.000").mkdir(parents=True)
    np.savetxt(folder / "frame" / "type.raw", np.resize([0, 1, 1], len(positions)), "%d")
    for name, array in (("coord", positions), ("box", cell)):
        np.save(folder / "frame" / "set.000" / name, array.reshape(1, -1))
    run(folder, programs / "dp", "convert-backend", "single.dp", "single.pb")
    run(folder, programs / "dp", "compress", "-i", "single.pb", "-o", "compressed.pb", "-t", "script.json")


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


def ours(model: Path, positions: np.ndarray, cell: np.ndarray, steps: int, tables: bool = True) -> tuple[float, float]:
    integrator, potential = NoseHooverChain(0.5, units.BOLTZMANN * ROOM, 100.0), named(model).build(positions, cell)
    if not tables:
        potential = dataclasses.replace(potential, model=jax.tree.map(np.float32, plain_model(model)))
    simulation = Simulation(integrator, potential, positions, cell)
    energy = float(simulation.frame()["energy"])
    simulation.draw_velocities(ROOM, np.random.default_rng(0))
    simulation.advance(5)
    start = time.process_time()
    simulation.advance(steps)
    return 1000 * (time.process_time() - start) / steps, energy


def main(model: Path, programs: Path | None = None) -> None:
    box = settled_box(NewBox(64, 0.997), ROOM, np.random.default_rng(0))
    small, edges = box.positions, box.cell
    networks, tables = (ours(model, small, edges, 100, tables)[0] for tables in (False, True))
    print(f"192 atoms take {tables:.2f} ms, and {networks / tables:.1f} times that with the networks on every pair.\n")
    print("| atoms | ours (ms) | per atom (µs) | LAMMPS (ms) | ratio | energy difference (meV/atom) |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        if programs:
            compress(model, small, edges, programs, Path(name))
        for repeats in (1, 2, 4):
            shifts = np.indices((repeats,) * 3).reshape(3, -1).T @ edges
            positions, cell = (small + shifts[:, None]).reshape(-1, 3), repeats * edges
            mine, energy = ours(model, positions, cell, max(60, 600 // repeats**2))
            theirs, their_energy = np.nan, np.nan
            if programs and repeats < 4:
                theirs, their_energy = lammps(positions, cell, 200 // repeats**2, programs, Path(name))
            atoms = len(positions)
            cells = f"{theirs:.1f} | {theirs / mine:.1f} | {1000 * (their_energy - energy) / atoms:.4f}"
            print(f"| {atoms} | {mine:.2f} | {1000 * mine / atoms:.1f} | {cells.replace('nan', '')} |", flush=True)


if __name__ == "__main__":
    main(*(Path(argument).absolute() for argument in sys.argv[1:]))
