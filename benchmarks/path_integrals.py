"""Path integrals of q-TIP4P/F beside i-PI: the cost of a step, and the kinetic energy when i-PI calls our calculator.

It needs `pip install ipi`. Times are CPU times of interleaved stretches.
"""

import contextlib
import tempfile
import time

from waterorder.core.runtime import configure

configure(threads=1)

import ase
import numpy as np
from ipi.scripting import InteractiveSimulation, forcefield_xml, motion_nvt_xml, simulation_xml

import waterorder
from waterorder.core import series, units
from waterorder.dynamics import launch
from waterorder.dynamics.run import NewBox, Run, Structure
from waterorder.potentials.registry import BUILT_IN

ROOM, MODEL = 300.0, BUILT_IN["qtip4pf"]


def liquid(molecules):
    simulation = launch.begin(Run(NewBox(molecules, 1.001), ROOM), MODEL)
    frame = simulation.frame()
    return simulation, Structure(frame["coordinates"], frame["cell"])


def peer(start, beads, timestep, with_forces):
    """i-PI with its driver in the same process, which is its fastest way."""
    atoms = ase.Atoms("OHH" * (len(start.positions) // 3), start.positions, cell=start.cell, pbc=True)
    field = forcefield_xml("ours", mode="direct", pes="dummy")
    motion = motion_nvt_xml(timestep * ase.units.fs, thermostat="pile_l", tau=100 * ase.units.fs)
    motion = motion.replace('<dynamics mode="nvt">', '<dynamics mode="nvt" splitting="baoab">')
    simulation = InteractiveSimulation(
        simulation_xml([atoms] * beads, field, motion, temperature=ROOM, output="<output/>")
    )
    simulation.chk.write = lambda **_: None  # or each call of `run` would end by writing a restart file
    atoms.calc = waterorder.calculator("qtip4pf")

    def compute(cell, positions):
        atoms.positions = positions * units.BOHR
        forces = atoms.get_forces() * units.BOHR / units.HARTREE
        return atoms.get_potential_energy() / units.HARTREE, forces, np.zeros((3, 3)), ""

    if with_forces:
        simulation.fflist["ours"].driver.compute_structure = compute
    return simulation


def milliseconds(advance, steps):
    began = time.process_time()
    advance(steps)
    return 1000 * (time.process_time() - began) / steps


def costs():
    classical, start = liquid(128)
    ring, other = launch.begin(Run(start, ROOM, beads=32), MODEL), peer(start, 32, 0.5, with_forces=False)
    rows = {
        "classical": (classical.advance, 300),
        "32 beads": (ring.advance, 50),
        "i-PI, 32 beads, no forces": (lambda steps: other.run(steps, write_outputs=False), 10),
    }
    times = np.median([[milliseconds(*row) for row in rows.values()] for _ in range(7)], axis=0)
    print("| 128 molecules | ms per step | classical steps |\n|---|---|---|")
    for name, each in zip(rows, times, strict=True):
        print(f"| {name} | {each:.2f} | {each / times[0]:.1f} |")


def kinetic_energies(molecules=8, beads=8, timestep=0.25):
    start = liquid(molecules)[1]
    ring = launch.begin(Run(start, ROOM, timestep=timestep, beads=beads, contraction=beads), MODEL)
    ours = np.concatenate([chunk["quantum_kinetic_energy"] for chunk in ring.record(20_000, 10)])
    other, theirs = peer(start, beads, timestep, with_forces=True), []
    other.run(600, write_outputs=False)
    for _ in range(1000):
        other.run(5, write_outputs=False)
        theirs.append(other.properties("kinetic_cv"))
    print(f"\n| {molecules} molecules, {beads} beads | kinetic energy (meV per molecule) |\n|---|---|")
    for name, values in (("ours", ours), ("i-PI", np.array(theirs))):
        print("| {} | {:.1f} ± {:.1f} |".format(name, *series.mean(1000 * values / molecules)[:2]))


with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    costs()
    kinetic_energies()
