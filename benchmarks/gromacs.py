"""Fixed-charge MD and rigid quenches beside GROMACS, in CPU time on one core. Needs `gmx` on the PATH.

python benchmarks/gromacs.py [MOLECULES ...]     multiples of 128; with none, only the quenches
"""

from kernels import ROOM, cpu_seconds, liquid, milliseconds_per_step  # isort: skip (it sets the threads, so it comes first)

import re
import subprocess
import sys
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from gromacs_runs import FLEXIBLE
from MDAnalysis.lib.formats.libmdaxdr import TRRFile

import waterorder
from waterorder.core.rigid import reshaped
from waterorder.core.system import System, by_molecule
from waterorder.core.units import KJ_PER_MOL
from waterorder.dynamics.launch import begin
from waterorder.dynamics.run import Run, Structure
from waterorder.io.frames import load_water
from waterorder.io.models.naming import named
from waterorder.potentials.evaluator import Evaluator
from waterorder.potentials.rigid_models import RIGID_MODELS

FILES = Path(__file__).parents[1] / "tests" / "reference" / "rigid"
RIGID = RIGID_MODELS["tip4p2005"]
TIMESTEPS = {"tip4p2005": 2.0, "qtip4pf": 0.5}
TIGHT = {"vdwtype": "PME", "ewald-rtol": 1e-6, "fourierspacing": 0.1, "pme-order": 6}


class Gromacs:
    """One prepared run, in a folder of its own."""

    def __init__(self, model: str, positions: np.ndarray, cell: np.ndarray, settings: dict[str, object]) -> None:
        self.folder, atoms = TemporaryDirectory(), by_molecule(positions) / 10
        m_sites = atoms[:, :1] + RIGID.hydrogen_weight * (atoms[:, 1:].mean(axis=1, keepdims=True) - atoms[:, :1])
        sites = zip(cycle(("OW", "HW1", "HW2", "MW")), np.concatenate([atoms, m_sites], axis=1).reshape(-1, 3))
        rows = [f"    1 SOL   {name:5}      1" + "".join(f"{x:15.9f}" for x in row) for name, row in sites]
        box = "".join(f"{edge / 10:15.9f}" for edge in np.diag(cell))
        topology = (FILES / "topol.top").read_text().replace("SOL 216", f"SOL {len(atoms)}")
        cutoff = 0.7 if len(atoms) < 216 else 0.9
        settings = {"coulombtype": "PME", "rcoulomb": cutoff, "rvdw": cutoff} | settings
        files = {
            "conf.g96": "\n".join(["TITLE", "water", "END", "POSITION", *rows, "END", "BOX", box, "END", ""]),
            "topol.top": re.sub(r"(?s)#ifndef.*#endif\n", FLEXIBLE, topology) if model == "qtip4pf" else topology,
            "grompp.mdp": "".join(f"{key} = {value}\n" for key, value in settings.items()),
        }
        for name, text in files.items():
            Path(self.folder.name, name).write_text(text)
        self.gmx("grompp", "-c", "conf.g96", "-maxwarn", "3")

    def gmx(self, *words: str) -> str:
        command = ["gmx", "-nobackup", *words]
        done = subprocess.run(command, cwd=self.folder.name, check=False, capture_output=True, errors="replace")
        return sys.exit(done.stderr) if done.returncode else done.stderr

    def run(self, steps: int) -> str:
        return self.gmx("mdrun", "-nt", "1", "-noconfout", "-nsteps", str(steps))

    def idle(self, steps: int) -> None:
        """Its start and end alone, which are not counted."""
        self.run(0)

    def forces(self) -> np.ndarray:
        self.run(0)
        with TRRFile(str(Path(self.folder.name, "traj.trr"))) as file:
            return file.read().f.reshape(-1, 4, 3)[:, :3].reshape(-1, 3) * KJ_PER_MOL / 10


def heading(*columns: str) -> str:
    return f"\n| {' | '.join(columns)} |\n" + "|---" * len(columns) + "|"


def errors_table() -> None:
    """Against our double precision, which the tests hold to independent lattice sums."""
    print(heading("TIP4P/2005 molecules", "force error (meV/Å rms): MD", "quench", "GROMACS", "GROMACS, tight"))
    for molecules in (128, 1024):
        positions, cell = liquid(molecules)
        positions = reshaped(positions, System.filling(positions), RIGID.geometry)
        single, double = (named("tip4p2005").build(positions, cell, precision) for precision in ("single", "double"))
        exact, *forces = (
            Evaluator(each)(positions, cell).forces for each in (double, single.for_dynamics(cell), single)
        )
        forces += [Gromacs("tip4p2005", positions, cell, {"nstfout": 1} | extra).forces() for extra in ({}, TIGHT)]
        print(
            f"| {molecules} |",
            *(f"{1000 * np.sqrt(np.mean((each - exact) ** 2)):.2f} |" for each in forces),
            flush=True,
        )


def steps_table(sizes: list[int]) -> None:
    print(heading("molecules", "model", "ms per step", "GROMACS", "ratio", "GROMACS, tight", "ratio"))
    for molecules in sizes:
        for model, timestep in TIMESTEPS.items():
            positions, cell = liquid(molecules)
            ours = begin(Run(Structure(positions, cell), ROOM, timestep=timestep), named(model))
            ours.advance(50)
            heat = {"tcoupl": "v-rescale", "tc-grps": "System", "tau-t": 0.1, "ref-t": ROOM, "gen-vel": "yes"}
            start = model, ours.frame()["coordinates"], cell
            usual, tight = (Gromacs(*start, heat | {"dt": timestep / 1000} | extra) for extra in ({}, TIGHT))
            steppers = {"ours": ours.advance, "usual": usual.run, "tight": tight.run, "idle": usual.idle}
            ms = milliseconds_per_step(steppers, max(100, 200_000 // molecules), rounds=3)
            peers = (
                f"{ms[name] - ms['idle']:.2f} | {ms['ours'] / (ms[name] - ms['idle']):.2f} |"
                for name in ("usual", "tight")
            )
            print(f"| {len(positions) // 3} | {model} | {ms['ours']:.2f} |", *peers, flush=True)


def quench_table() -> None:
    """GROMACS refuses its other minimisers for rigid water. It takes every fourth frame."""
    frames = load_water(FILES / "T260.xtc", topology=FILES / "conf.gro")
    print(
        heading("216 molecules, 260 K", "ms per quench", "force calls", "largest force left (meV/Å)", "LSI > 0.13 Å²")
    )
    for method in ("lbfgs", "cg"):
        waterorder.quench(frames.isel(frame=[0, 1]), potential="tip4p2005", method=method, tolerance=1000, threads=1)
        start = cpu_seconds()
        minima = waterorder.quench(frames, potential="tip4p2005", method=method, threads=1)
        calls = minima["evaluations"].values.mean()
        cost, left = 1000 * (cpu_seconds() - start) / frames.sizes["frame"], 1000 * minima["max_force"].values
        share = (waterorder.describe(minima, "lsi", threads=1)["lsi"].values > 0.13).mean()
        print(f"| {method} | {cost:.0f} | {calls:.0f} | {left.min():.1f} to {left.max():.1f} | {share:.3f} |")
    rows = []
    steep = {"integrator": "steep", "emtol": 0.05 / KJ_PER_MOL, "emstep": 0.001, "nstlist": 1}
    for positions, cell in zip(frames["coordinates"].values[::4], frames["cell"].values[::4], strict=True):
        peer = Gromacs("tip4p2005", positions, cell, steep | dict.fromkeys(("rcoulomb", "rvdw", "rlist"), 0.85))
        times = [cpu_seconds(), peer.run(0), cpu_seconds(), log := peer.run(10_000), cpu_seconds()][::2]
        calls, force = re.search(r"(?s)in (\d+) steps.*Maximum force\s*=\s*(\S+)", log).groups()
        rows.append((1000 * np.diff(times, 2)[0], int(calls), 100 * KJ_PER_MOL * float(force)))
    cost, calls, left = np.transpose(rows)
    print(f"| GROMACS steep | {cost.mean():.0f} | {calls.mean():.0f} | {left.min():.1f} to {left.max():.1f} | |")


if __name__ == "__main__":
    if sizes := [int(size) for size in sys.argv[1:]]:
        errors_table()
        steps_table(sizes)
    quench_table()
