"""Every descriptor against values from other programs and from brute force."""

import ase.io
import numpy as np
import pandas as pd
import pytest

from waterorder import describe
from waterorder.descriptors import CATALOGUE, FEATURE_SETS, PAPER, compute
from waterorder.io.frames import water_frames

CASES = ["liquid_ttm3f", "liquid_cubic", "liquid_cubic_quenched", "liquid_triclinic", "ice_Ih", "ice_Ic"]


def load(reference, case):
    folder = reference / "descriptors"
    return ase.io.read(folder / f"{case}.extxyz"), pd.read_csv(folder / f"{case}.csv")


def assert_matches(values, table, name):
    if table[name].dtype == float:
        np.testing.assert_allclose(values, table[name], rtol=1e-8, atol=1e-9, err_msg=name)
    else:
        assert values.tolist() == table[name].tolist(), name


@pytest.mark.parametrize("case", CASES)
def test_every_column_matches(reference, case):
    atoms, table = load(reference, case)

    described = describe(water_frames(atoms.positions[None], atoms.cell.array))

    assert list(CATALOGUE) == [
        name for name in table if name != "molecule" and not name.removeprefix("walk_").isdigit()
    ]
    for name in CATALOGUE:
        assert_matches(described[name].values[0], table, name)


def test_each_descriptor_is_the_same_when_asked_for_alone(reference):
    atoms, table = load(reference, "liquid_triclinic")
    sites = atoms.positions.reshape(-1, 3, 3)

    for name, entry in CATALOGUE.items():
        values = compute(sites[:, 0], sites[:, 1:] if entry.hydrogens else None, atoms.cell.array, [name])

        assert list(values) == [name]
        assert values[name].dtype == entry.dtype
        assert_matches(np.array(entry.labels)[values[name]] if entry.labels else values[name], table, name)


def test_frames_keep_their_scalars_and_each_has_its_own_cell(reference):
    (first, first_table), (second, second_table) = load(reference, "liquid_cubic"), load(reference, "liquid_ttm3f")
    frames = water_frames(
        np.stack([first.positions, 1.1 * second.positions]),
        np.stack([first.cell.array, 1.1 * second.cell.array]),
        time=[0.0, 25.0],
        converged=[True, False],
    )

    described = describe(frames, PAPER)

    assert set(described) == {*PAPER, "time", "converged", "cell", "interfacial", "is_water"}
    assert described.converged.values.tolist() == [True, False]
    assert (described.time.units, described.d5.units) == ("fs", "Å")
    np.testing.assert_allclose(described.d17, [first_table.d17, 1.1 * second_table.d17], rtol=1e-8)


def test_feature_sets_have_the_published_sizes():
    assert {name: len(set(names)) for name, names in FEATURE_SETS.items()} == {
        "A": 48,
        "B": 8,
        "C": 20,
        "D": 6,
        "E": 28,
    }
    assert set().union(*FEATURE_SETS.values()) == set(PAPER) <= set(CATALOGUE)
