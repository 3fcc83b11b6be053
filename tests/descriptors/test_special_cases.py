"""Perfect lattices, tiny clusters, bad input, and adding a descriptor."""

import gc
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ase.io
import numpy as np
import pytest
from ase.build import bulk

from waterorder.core.errors import InputError
from waterorder.descriptors import CATALOGUE, Frame, compute, resolve
from waterorder.neighbours import nearest

BOND = 2.76
WATER = np.array([[0, 0, 0], [0.96, 0, 0], [-0.24, 0.93, 0]])


def labels(values):
    return {CATALOGUE["chill_plus"].labels[code] for code in values["chill_plus"]}


@pytest.mark.parametrize(("cubic", "repeat"), [(False, 1), (False, 4), (True, 1), (True, 3)])
def test_perfect_cubic_ice(cubic, repeat):
    atoms = bulk("C", "diamond", a=4 * BOND / 3**0.5, cubic=cubic).repeat(repeat)
    oxygens, cell = atoms.positions, atoms.cell.array
    bonds = nearest(oxygens, cell, 4).vector
    upward = bonds[bonds[..., 2] > 0].reshape(-1, 2, 3)  # ferroelectric ice: no loop follows its bonds

    values = compute(oxygens, oxygens[:, None] + upward / BOND, cell)

    expected = {"q": 1, "sk": 1, "lsi_n": 4, "d4": BOND, "d5": BOND * (8 / 3) ** 0.5, "ooo_24": 109.47122063449}
    expected |= {"oho_1": 180, "n_donated": 2, "n_accepted": 2, "ntc": np.e**4, "q3_k4": 5**0.5 / 3}
    expected |= {"voro_volume": atoms.get_volume() / len(atoms), "psi": 4 * BOND / 3**0.5, "chill_staggered": 4}
    expected |= {"zeta": expected["d5"] - BOND, "lsi": 3 / 16 * (expected["d5"] - BOND) ** 2}
    expected |= {f"{kind}_{n}": 0 for kind in ("ring", "walk_local") for n in range(3, 13)} | {"ring_6": 12}
    for name, value in expected.items():
        np.testing.assert_allclose(values[name], value, rtol=1e-10, err_msg=name)
    assert labels(values) == {"cubic"}


def test_perfect_hexagonal_ice_without_hydrogens():
    atoms = bulk("OO", "wurtzite", a=BOND * (8 / 3) ** 0.5, c=BOND * 8 / 3, u=3 / 8)

    values = compute(atoms.positions, None, atoms.cell.array)

    assert set(values) == {name for name, entry in CATALOGUE.items() if not entry.hydrogens}
    assert labels(values) == {"hexagonal"}
    np.testing.assert_allclose(values["q"], 1)


@pytest.mark.parametrize("repeat", [1, 2, 5])
@pytest.mark.parametrize(
    ("lattice", "a", "counts", "eta"),
    [
        ("sc", 3.0, (6, 12, 8), 6 / np.pi),
        ("bcc", 3.3, (14, 36, 24), (6 + 12 * 3**0.5) ** 3 / (36 * np.pi * 128)),
        ("fcc", 4.2, (12, 24, 14), 3 * 2**0.5 / np.pi),
    ],
)
def test_voronoi_cells_of_lattices_are_the_known_polyhedra(lattice, a, counts, eta, repeat):
    atoms = bulk("O", lattice, a=a).repeat(repeat)

    values = compute(atoms.positions, None, atoms.cell.array)

    np.testing.assert_allclose(values["voro_eta"], eta)
    assert set(zip(values["voro_faces"], values["voro_edges"], values["voro_vertices"], strict=True)) == {counts}
    assert not values["chill_staggered"].any()  # q_3m vanishes at a centre of symmetry
    assert not values["chill_eclipsed"].any()
    assert gc.isenabled()


def test_close_packing_has_the_published_steinhardt_parameters():
    atoms = bulk("O", "fcc", a=4.2)

    values = compute(atoms.positions, None, atoms.cell.array, "q4_k12, q6_k12, q6bar_k12, ntc")

    assert np.concatenate(list(values.values())) == pytest.approx([0.190941, 0.574524, 0.574524, np.e**12], rel=1e-5)


def test_a_dimer_has_only_the_values_that_two_molecules_define():
    sites = np.stack([WATER, WATER + np.array([2.9, 0, 0])])

    values = compute(sites[:, 0], sites[:, 1:], None)

    reals = {name: value[0] for name, value in values.items() if value.dtype == float and not np.isnan(value).all()}
    assert reals == pytest.approx({"d1": 2.9, "oho_1": 180, "ntc": np.e})
    counts = {name: value.tolist() for name, value in values.items() if value.dtype != float and value.any()}
    assert counts == {"lsi_n": [1, 1], "n_donated": [1, 0], "n_accepted": [0, 1], "chill_staggered": [1, 1]}


def test_a_lone_molecule_in_a_box_has_its_own_images_for_neighbours():
    values = compute(WATER[:1], WATER[None, 1:], np.diag([100.0, 110.0, 3000.0]))

    assert [values[name][0] for name in ("d2", "d3", "voro_volume", "ntc")] == pytest.approx([100, 110, 3.3e7, 1])
    assert np.isnan([values[name] for name in ("lsi", "zeta", "psi")]).all()


def test_threads_give_the_same_values_and_leave_the_input_alone(reference):
    atoms = ase.io.read(reference / "descriptors" / "liquid_triclinic.extxyz")
    sites, cell = atoms.positions.reshape(-1, 3, 3), atoms.cell.array
    sites.flags.writeable = cell.flags.writeable = False

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: compute(sites[:, 0], sites[:, 1:], cell), range(12)))

    np.testing.assert_equal(results, [compute(sites[:, 0], sites[:, 1:], cell)] * 12)
    assert gc.isenabled()


@pytest.mark.parametrize(
    ("names", "hydrogens", "periodic", "message"),
    [
        (["LSI"], True, True, "Did you mean 'lsi'"),
        (["walk_6"], True, True, "Did you mean 'walk_local_6'"),
        (["q", "zeta"], False, True, "'zeta' needs hydrogens"),
        (["voro_rho"], True, False, "needs a periodic cell"),
        ([], True, True, "empty"),
    ],
)
def test_impossible_requests_are_named(names, hydrogens, periodic, message):
    with pytest.raises(InputError, match=message):
        resolve(names, hydrogens, periodic)


def test_impossible_frames_are_refused(reference):
    atoms = ase.io.read(reference / "descriptors" / "liquid_cubic.extxyz")
    sites, cell = atoms.positions.reshape(-1, 3, 3), atoms.cell.array

    for name in "q", "voro_volume":
        with pytest.raises(InputError, match="molecules 0 and 128 coincide"):
            compute(np.concatenate([sites[:, 0], sites[:1, 0] + cell[0]]), None, cell, [name])
    with pytest.raises(InputError, match="oxygens within"):
        compute(sites[:, 0] / 10, None, cell / 10, ["ntc"])
    with pytest.raises(InputError, match="hydrogen bonds, which is impossible"):
        compute(sites[:, 0] / 2.2, sites[:, 1:] / 2.2, cell / 2.2, ["ring_12"])
    with pytest.raises(InputError, match="hydrogen positions are NaN"):
        compute(sites[:, 0], sites[:, 1:] * np.nan, cell)
    with pytest.raises(InputError, match="hydrogens must have the shape"):
        compute(sites[:, 0], sites[1:, 1:], cell)


def test_only_what_is_asked_for_is_loaded():
    script = """
import sys
from waterorder.descriptors import FEATURE_SETS
assert "numpy" not in sys.modules
from waterorder.descriptors import compute
compute([[0, 0, 0]], None, [[3, 0, 0], [0, 3, 0], [0, 0, 3]], ["d1"])
print(*{"pyvoro2", "jax", "xarray"} & set(sys.modules))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.strip() == b""


def test_the_manual_lists_every_descriptor_and_its_example_works(monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / "descriptors.md").read_text(encoding="utf-8")
    stems = {re.sub(r"\d+$", "", name) for name in CATALOGUE}
    assert [stem for stem in stems if f"`{stem}" not in manual] == []
    atoms = bulk("C", "diamond", a=4 * BOND / 3**0.5)
    monkeypatch.setitem(CATALOGUE, "shell_radius", None)  # removes the example's entry afterwards

    exec(re.search(r"## Adding a descriptor.*?```python\n(.*?)```", manual, re.DOTALL)[1], {})

    assert compute(atoms.positions, None, atoms.cell.array)["shell_radius"] == pytest.approx([BOND, BOND])


def test_a_crowded_molecule_gets_a_longer_search_and_changes_no_other(reference):
    liquid = ase.io.read(reference / "descriptors/liquid_ttm3f.extxyz")
    frame = Frame(liquid.positions[::3], None, liquid.cell.array, neighbour_count=7)
    everyone = nearest(frame.oxygens, frame.cell, 30)

    found = frame.past(3.7)

    needed = np.c_[np.ones((128, 1), bool), everyone.distance[:, : found.index.shape[1] - 1] < 3.7]
    assert 0 < needed[:, 7].sum() < 64
    for part, expected in zip(found, everyone, strict=True):
        np.testing.assert_array_equal(part[needed], expected[:, : needed.shape[1]][needed])
