"""What `potentials/contract.py` promises, for every built-in potential and for one of each other kind."""

import jax
import numpy as np
import pytest
from ase.calculators.lj import LennardJones

from waterorder.core.errors import SimulationError
from waterorder.core.system import System, by_molecule
from waterorder.dynamics.start import random_packing
from waterorder.io.models.naming import named
from waterorder.minimise.driver import on_constraints
from waterorder.potentials.evaluator import Evaluator
from waterorder.potentials.external import Engine, External
from waterorder.potentials.registry import BUILT_IN

OTHERS = ["deep", "ase", "openmm"]
# In a box, the other rigid models run only code that these run too.
CASES = [(name, "cluster") for name in [*BUILT_IN, *OTHERS]] + [
    (name, "box") for name in ["ttm3f", "qtip4pf", "tip3pcharmm", *OTHERS]
]
SKEW = np.array([[1, 0.08, -0.05], [0.12, 1, 0.03], [-0.04, 0.1, 1]])


@pytest.fixture
def description(name, reference, tmp_path):
    if name == "openmm":
        pytest.importorskip("openmm")
        text = (reference / "rigid" / "topol.top").read_text().replace("SOL 216", "SOL 8")
        (tmp_path / "eight.top").write_text(text)
    others = {
        "deep": reference / "deeppot" / "model.dp",
        "ase": LennardJones(sigma=0.9, epsilon=0.1, rc=4, smooth=True),
        "openmm": tmp_path / "eight.top",
    }
    return named(others.get(name, name))


@pytest.mark.parametrize(("name", "kind"), CASES)
def test_a_potential_keeps_the_contract(description, name, kind):
    rng, system = np.random.default_rng(1), description.constrained(System.water(8))
    positions = on_constraints(random_packing(8, 6.4, rng) @ SKEW, system)
    cell = 6.4 * SKEW if kind == "box" else None  # so narrow that each molecule sees its own images
    evaluate = Evaluator(description.build(positions, cell, "double", system))

    def field(move=0.0, strain=0.0):
        stretch = np.eye(3) + strain
        return evaluate(positions @ stretch + move, None if cell is None else cell @ stretch, virial=True)

    first = field()
    assert first.forces.shape == positions.shape
    assert {array.dtype for array in jax.tree.leaves(first._replace(status=None))} == {np.dtype(np.float64)}
    assert np.abs(first.forces).max() > 0.1

    # OpenMM's mesh, and a virial by differences, are less exact than our kernels.
    error = 2e-3 if name == "openmm" or (name, kind) == ("ase", "cluster") else 1e-5
    move, strain = 1e-5 * rng.normal(size=positions.shape), 1e-6 * rng.normal(size=(3, 3))
    assert (field(-move).energy - field(move).energy) / 2 == pytest.approx(np.sum(first.forces * move), rel=error)
    work = (field(0, -strain).energy - field(0, strain).energy) / 2
    assert work == pytest.approx(np.sum(first.virial * strain), rel=error)

    field(0.05 * rng.normal(size=positions.shape))  # leaves another carry
    images = np.zeros((8, 1, 3)) if cell is None else rng.integers(-2, 3, (8, 1, 3)) @ cell
    elsewhere = field((by_molecule(0 * positions) + images + [20, -7, 3]).reshape(-1, 3))
    assert elsewhere.energy == pytest.approx(first.energy, abs=error)
    assert elsewhere.forces == pytest.approx(first.forces, abs=error)

    move[4, 1] = np.nan
    with pytest.raises(SimulationError):
        field(move)
    assert field().forces == pytest.approx(first.forces, abs=1e-7)


@pytest.mark.parametrize("number", [np.nan, np.inf, 1e12])
def test_another_program_never_sees_the_coordinates_of_a_run_that_blew_up(number):
    seen = []

    class Listener(Engine):
        def __call__(self, positions, cell):
            seen.append(positions)
            return 0.0, 0 * positions

    with pytest.raises(SimulationError):
        Evaluator(External(Listener()))(np.diag([1.0, 1.0, number]), 9 * np.eye(3))
    assert not seen
