"""The rigid models against OpenMM, GROMACS and NIST, and their quenches against independent minima."""

from pathlib import Path

import ase.io
import numpy as np
import pytest
from scipy.spatial.distance import cdist

import waterorder
from waterorder.core.system import System, by_molecule
from waterorder.core.units import BOLTZMANN
from waterorder.dynamics.start import random_packing
from waterorder.io.models.naming import named
from waterorder.minimise import METHODS, quench
from waterorder.minimise.driver import on_constraints
from waterorder.potentials.evaluator import Evaluator

OPENMM_FILES = {name: f"{name}.xml" for name in ("spce", "tip3p", "tip3pfb", "opc3", "tip4pew", "tip4pfb", "opc")}
OPENMM_FILES["tip3pcharmm"] = "charmm36/water.xml"


def rms(values):
    return np.sqrt(np.mean(values**2))


@pytest.fixture(scope="module")
def run(reference):
    """Twenty frames of TIP4P/2005 at 260 K from GROMACS, with forces and minima by other code."""
    return np.load(reference / "rigid" / "T260.npz")


def beside_openmm(name, positions, cell, precision, **options):
    """Our field and that of OpenMM's own file for a model."""
    theirs = named(Path(pytest.importorskip("openmm.app").__file__).parent / "data" / OPENMM_FILES[name])
    system = theirs.constrained(System.filling(positions))
    assert system.geometry == pytest.approx(named(name).geometry, rel=1e-4)
    positions = on_constraints(positions, system)
    ours = Evaluator(named(name).build(positions, cell, precision))(positions, cell, **options)
    return ours, Evaluator(theirs.build(positions, cell, precision))(positions, cell)


@pytest.mark.parametrize("name", OPENMM_FILES)
def test_the_table_gives_openmm_s_forces_in_a_cluster(name):
    positions = 1.1 * random_packing(8, 6.4, np.random.default_rng(1))
    ours, theirs = beside_openmm(name, positions, None, "double", virial=True)  # as compiled for the contract

    assert rms(ours.forces - theirs.forces) < 2e-4
    assert ours.energy == pytest.approx(theirs.energy, abs=5e-4)


def test_lennard_jones_on_hydrogen_gives_openmm_s_forces_in_a_box(run):
    ours, theirs = beside_openmm("tip3pcharmm", run["positions"][0].reshape(-1, 3), np.diag(run["box"][0]), "single")

    assert rms(ours.forces - theirs.forces) < 5e-4
    assert ours.energy / 216 == pytest.approx(theirs.energy / 216, abs=3e-4)


def test_tip4p2005_gives_the_reference_forces(run):
    for positions, box, forces in zip(run["positions"], run["box"], run["forces"], strict=False):
        atoms = ase.Atoms("OHH" * 216, positions.reshape(-1, 3), cell=box, pbc=True)

        assert rms(waterorder.calculator("tip4p2005").get_forces(atoms) - forces.reshape(-1, 3)) < 2e-4


@pytest.mark.parametrize(
    ("number", "edge", "lennard_jones", "coulomb"), [(1, 20, 9.95387e4, -5.873172e5), (4, 30, 4.48593e5, -3.549281e6)]
)
def test_spce_gives_nist_s_energies(outside_data, number, edge, lennard_jones, coulomb):
    """In K. NIST ends Lennard-Jones at 10 Å, so the rest is summed here. Its Ewald sum is taken to convergence."""
    positions = np.loadtxt(outside_data / "data" / "nist_spce" / f"spce-{number}.xyz", skiprows=2, usecols=(1, 2, 3))
    atoms = ase.Atoms("OHH" * (len(positions) // 3), positions, cell=[edge] * 3, pbc=True)
    oxygens, c6 = atoms[atoms.numbers == 8], 4 * 78.19743111 * 3.16555789**6
    distances = cdist(oxygens.repeat(3).positions - edge, oxygens.positions).ravel()
    far = distances[(distances > 10) & (distances < edge)]
    rest = -c6 * (np.sum(far**-6 - 3.16555789**6 * far**-12) / 2 + 2 * np.pi / 3 * len(oxygens) ** 2 / edge**6)

    energy = waterorder.calculator("spce").get_potential_energy(atoms)

    assert energy == pytest.approx(BOLTZMANN * (lennard_jones + rest + coulomb), abs=1e-4 * len(oxygens))


@pytest.mark.parametrize("method", METHODS)
def test_a_rounded_dimer_relaxes_to_the_published_minimum(method):
    """TIP4P's dimer has -6.24 kcal/mol at 2.75 Å (Jorgensen et al., J. Chem. Phys. 79, 926)."""
    start = np.array([[0, 0, 0], [0.96, 0.1, 0], [-0.24, 0.93, 0], [2.9, 0, 0], [3.3, -0.4, 0.76], [3.3, -0.5, -0.7]])
    system = named("tip4p").constrained(System.water(2))

    result = quench(named("tip4p").build(start, None), start, None, method, 5e-4, system=system)

    atoms = by_molecule(result.coordinates)
    assert result.converged
    assert result.energy * 23.060548 == pytest.approx(-6.24, abs=0.01)
    assert np.linalg.norm(atoms[0, 0] - atoms[1, 0]) == pytest.approx(2.75, abs=0.01)
    sides = np.linalg.norm(atoms - np.roll(atoms, 1, axis=1), axis=-1)
    assert sides == pytest.approx(np.tile([0.9572, 0.9572, 1.5139007], (2, 1)), abs=1e-6)


def test_quenched_gromacs_frames_have_the_reference_minima_s_share_of_low_density(run, reference, tmp_path):
    folder, output = reference / "rigid", tmp_path / "minima.nc"

    minima = waterorder.quench(folder / "T260.xtc", topology=folder / "conf.gro", potential="tip4p2005", output=output)

    lsi = waterorder.describe(output, descriptors="lsi")["lsi"].values
    assert minima["converged"].all()
    assert minima["evaluations"].mean() < 130
    assert np.mean(lsi > 0.13) == pytest.approx(np.mean(run["inherent_lsi"] > 0.13), abs=0.015)
    assert np.mean((lsi > 0.13) == (run["inherent_lsi"] > 0.13)) > 0.88
    # The reference has no dispersion beyond 8.5 Å, which is worth 7.1 meV per molecule.
    assert np.median(minima["energy"] - run["inherent_energy"]) / 216 == pytest.approx(-0.0071, abs=2e-4)
