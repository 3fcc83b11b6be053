"""Other people's files, against values computed without our code."""

import json

import numpy as np
import pytest
from ase.cell import Cell

import waterorder
from waterorder.core.errors import InputError
from waterorder.io.frames import load_water


@pytest.fixture(scope="module")
def folder(outside_data):
    return outside_data / "data" / "trajectories"


@pytest.mark.parametrize("number", range(19))
def test_each_file_gives_the_expected_values(folder, number):
    name, case = list(json.loads((folder / "expected.json").read_text())["files"].items())[number]
    topology = case["topology"] and folder / case["topology"]

    result = waterorder.describe(folder / name, "q,lsi", topology=topology, threads=1, **case["user_must_supply"])

    assert result.sizes["frame"] == case["frames"]
    for index, expected in ((0, case["frame_0"]), (-1, case.get("last_frame", case["frame_0"]))):
        frame = result.isel(frame=index)
        assert frame["q"].count() == frame["is_water"].sum() == expected["waters"]
        assert frame["lsi"].count() == expected["waters"] - expected["lsi_undefined"]
        assert float(frame["q"].mean()) == pytest.approx(expected["mean_q"], abs=1e-5)
        assert float(frame["lsi"].mean()) == pytest.approx(expected["mean_lsi"], abs=1e-5)
        np.testing.assert_allclose(Cell(frame["cell"].values).cellpar(), expected["cell"], atol=1e-3)


@pytest.mark.filterwarnings("ignore")
def test_a_universe_of_a_charmm_dcd_keeps_the_orientation_of_its_cell(folder):
    import MDAnalysis

    universe = MDAnalysis.Universe(folder / "tip125_tric_C36.psf", folder / "tip125_tric_C36.dcd")

    assert float(waterorder.describe(universe, "q")["q"][-1].mean()) == pytest.approx(0.422449, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "options", "found"),
    [
        ("salt_water.gro", {}, "77 Cl, 77 Na"),
        ("cntwater.data", {}, "1080 C"),
        ("conf.waterion.lmp", {"types": "1=O,2=H"}, "1 OH and 1 H3O"),
        ("mW_cubic.lammpstrj", {"types": "1=O"}, "no hydrogens"),
    ],
)
def test_the_potentials_are_told_what_else_a_frame_holds(folder, name, options, found):
    with pytest.raises(InputError, match=found):
        load_water(folder / name, **options)
