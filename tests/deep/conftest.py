import numpy as np
import pytest
from ase import Atoms

from waterorder.dynamics.start import start_box
from waterorder.io.dp_model import read_model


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
