import ase.io
import numpy as np
import pytest
from ase import Atoms

from waterorder.classify.graph.runs import QuenchedRun
from waterorder.core import units
from waterorder.descriptors import compute
from waterorder.dynamics.integrators import NoseHooverChain
from waterorder.dynamics.simulation import Simulation
from waterorder.dynamics.start import start_box, warm_up
from waterorder.io.models.naming import named
from waterorder.minimise import quench


@pytest.fixture(scope="session")
def liquid(reference):
    """128 thermal TTM3-F molecules that no model was trained on."""
    return ase.io.read(reference / "descriptors/liquid_ttm3f.extxyz")


@pytest.fixture(scope="session")
def new_runs():
    """Fresh TTM3-F water at two temperatures, with its inherent structures."""
    rng, runs = np.random.default_rng(7), {}
    for kelvin in (250, 340):
        positions, cell = start_box(128, 1.001, kelvin, rng)
        potential = named("ttm3f").build(positions, cell)
        simulation = Simulation(NoseHooverChain(0.5, units.BOLTZMANN * kelvin, 100.0), potential, positions, cell)
        warm_up(simulation, kelvin, rng)
        frames = np.concatenate([chunk["coordinates"] for chunk in simulation.record(4000, 100)])
        minima = np.array([quench(potential, frame, cell).coordinates for frame in frames])
        lsi = np.array([compute(atoms[::3], None, cell, ["lsi"])["lsi"] for atoms in minima])
        shape, cells = (40, 128, 3, 3), np.tile(cell, (40, 1, 1))
        runs[str(kelvin)] = QuenchedRun(50.0 * np.arange(40), cells, frames.reshape(shape), minima.reshape(shape), lsi)
    return runs


@pytest.fixture(scope="session")
def as_atoms():
    def convert(molecules, cell):
        return Atoms("OH2" * len(molecules), molecules.reshape(-1, 3), cell=cell, pbc=cell is not None)

    return convert
