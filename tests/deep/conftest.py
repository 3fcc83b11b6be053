import numpy as np
import pytest
from ase import Atoms
from ase.calculators.singlepoint import SinglePointCalculator
from ase.neighborlist import neighbor_list

from waterorder.dynamics.start import start_box
from waterorder.fitting.data import Labelled
from waterorder.io.models.dp import read_model


@pytest.fixture(scope="session")
def model_path(reference):
    return reference / "deeppot" / "model.dp"


@pytest.fixture(scope="session")
def model(model_path):
    return read_model(model_path)


@pytest.fixture(scope="session")
def box():
    """A function that makes a small box of water with shaken atoms."""

    def make(molecules=16, seed=0, shake=0.03):
        rng = np.random.default_rng(seed)
        positions, cell = start_box(molecules, 1.0, 300, rng)
        return Atoms("OHH" * molecules, positions + rng.normal(0, shake, positions.shape), cell=cell, pbc=True)

    return make


@pytest.fixture(scope="session")
def labelled(box):
    """Forty frames of sixteen molecules, labelled by springs and a soft repulsion that need no compiling."""
    frames = [box(seed=seed) for seed in range(40)]
    energies, forces, virials = map(np.array, zip(*map(_springs, frames), strict=True))
    positions, cells = np.array([atoms.positions for atoms in frames]), np.array([atoms.cell for atoms in frames])
    return Labelled("springs", tuple(frames[0].symbols), positions, cells, energies, forces, virials, np.arange(40))


@pytest.fixture(scope="session")
def images(labelled):
    """The same frames as ASE Atoms."""
    frames = [Atoms(labelled.symbols, positions, cell=labelled.cells[0], pbc=True) for positions in labelled.positions]
    for atoms, energy, forces, virial in zip(frames, labelled.energies, labelled.forces, labelled.virials, strict=True):
        atoms.calc = SinglePointCalculator(atoms, energy=energy, forces=forces, stress=-virial / atoms.get_volume())
    return frames


@pytest.fixture(scope="session")
def springs():
    return _springs


def _springs(atoms):
    first, second, distance, vector = neighbor_list("ijdD", atoms, 4.0)
    bond = (first // 3 == second // 3) & ((first % 3 == 0) != (second % 3 == 0)) & (distance < 1.5)
    energy = np.where(bond, 22 * (distance - 0.97) ** 2, 0.01 * (4 - distance) ** 3)
    slope = np.where(bond, 44 * (distance - 0.97), -0.03 * (4 - distance) ** 2)
    pulls, forces = vector * (slope / distance)[:, None], np.zeros((len(atoms), 3))
    np.add.at(forces, first, pulls)
    return energy.sum() / 2 - 156.0 * len(atoms), forces, -vector.T @ pulls / 2


@pytest.fixture(scope="session")
def write_deepmd():
    def write(system, folder):
        (folder / "set.000").mkdir(parents=True)
        np.savetxt(folder / "type.raw", [symbol == "H" for symbol in system.symbols], fmt="%d")
        (folder / "type_map.raw").write_text("O\nH\n")
        arrays = system.positions, system.cells, system.energies, system.forces, system.virials
        for name, array in zip(("coord", "box", "energy", "force", "virial"), arrays, strict=True):
            np.save(folder / "set.000" / f"{name}.npy", array.reshape(len(system), -1))
        return folder

    return write
