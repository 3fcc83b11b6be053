"""Telling which model made some frames."""

import ase.io
import numpy as np
import pytest
from ase import Atoms
from scipy.spatial.transform import Rotation

from waterorder.core.errors import InputError
from waterorder.io.frames import load_water, write_frames
from waterorder.io.models.recognition import chosen_potential

# O-H, H-O-H and O-M, as published.
SHAPES = {
    "tip4pice": (0.9572, 104.52, 0.1577),
    "tip4pew": (0.9572, 104.52, 0.125),
    "tip4p": (0.9572, 104.52, 0.15),
    "opc": (0.8724, 103.6, 0),
    "opc3": (0.9789, 109.47, 0),
    "tip3pfb": (1.0118, 108.15, 0),
}


def rigid(bond, angle, site, seed=0):
    """216 randomly turned molecules, rounded and wrapped as in an xtc file."""
    rng, half = np.random.default_rng(seed), np.radians(angle / 2)
    x, y = bond * np.sin(half), bond * np.cos(half)
    molecule = np.array([[0, 0, 0], [x, y, 0], [-x, y, 0], [0, site, 0]])[: 4 if site else 3]
    centres = 3.2 * np.indices((6, 6, 6)).reshape(3, -1, 1).transpose(1, 2, 0) + rng.random((216, 1, 3)) / 10
    positions = (centres + molecule @ Rotation.random(216, rng=rng).as_matrix()).reshape(-1, 3).round(2) % 19.2
    return Atoms("OHHX"[: len(molecule)] * 216, positions, cell=[19.2] * 3, pbc=True)


@pytest.mark.parametrize("name", SHAPES)
def test_a_shape_that_only_one_model_has_names_it(name):
    for seed in range(5):
        assert chosen_potential(rigid(*SHAPES[name], seed)).potential.name == name


@pytest.mark.parametrize(
    ("shape", "named", "not_named"),
    [
        ((0.9572, 104.52, 0.1546), "tip4p2005.*tip4pd", "tip4pice"),
        ((1, 109.47, 0), "spc.*spce", "opc3"),
        ((0.9572, 104.52, 0), "tip3p.*tip4p2005", "spce"),
        ((0.93, 101, 0), "Cannot tell.*O-H 0.93", "tip"),
    ],
)
def test_an_ambiguous_shape_is_a_question(shape, named, not_named):
    with pytest.raises(InputError, match=named) as raised:
        chosen_potential(rigid(*shape))

    assert "`potential`" in str(raised.value)
    assert not_named not in str(raised.value)


@pytest.mark.parametrize(("charge", "name"), [(0.41, "spc"), (0.4238, "spce"), (0.45, None)])
def test_charges_settle_it(tmp_path, charge, name):
    atoms, path = rigid(1, 109.47, 0), tmp_path / "water.data"
    atoms.set_initial_charges([-2 * charge, charge, charge] * 216)
    ase.io.write(path, atoms, "lammps-data", atom_style="full", masses=True)

    if name:
        assert chosen_potential(path).potential.name == name
    else:
        with pytest.raises(InputError, match=r"Cannot tell.*charge of 0\.45"):
            chosen_potential(path)


def test_a_runs_unshaped_input_does_not_decide():
    assert chosen_potential([rigid(*SHAPES["opc3"]), rigid(*SHAPES["opc"])]).potential.name == "opc"


def test_flexible_water_is_known_only_from_a_record(liquid, tmp_path):
    for name in ("qtip4pf", "gone.dp"):
        write_frames(load_water(liquid), tmp_path / f"{name}.nc", {"potential": name})

    assert chosen_potential(tmp_path / "qtip4pf.nc").reason == "q-TIP4P/F, from the file's own record"
    for source, message in [(liquid, "flexible"), (liquid[::3], "oxygens alone"), (tmp_path / "gone.dp.nc", "gone.dp")]:
        with pytest.raises(InputError, match=message):
            chosen_potential(source)


def test_another_models_quench_is_granted_and_said(caplog):
    frames = rigid(0.9572, 104.52, 0.1546)

    assert chosen_potential(frames, "tip4p2005").reason == "TIP4P/2005, as requested"
    assert not caplog.text
    assert "made with TIP4P/2005 or TIP4P-D" in chosen_potential(frames, "ttm3f").reason
    assert "another low-density share" in caplog.text
