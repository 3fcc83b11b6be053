"""Finding water among other atoms, and flagging what is not bulk."""

import ase
import ase.io
import numpy as np
import pytest
from ase.geometry import get_distances

import waterorder
from waterorder.io.trajectories.elements import identify
from waterorder.io.trajectories.snapshot import Atoms
from waterorder.neighbours import nearest, within
from waterorder.neighbours.clashes import may_clash
from waterorder.neighbours.surface import FEWEST_NEIGHBOURS, LOPSIDED, RANGE, at_surface
from waterorder.neighbours.water import find_water


@pytest.mark.parametrize("seed", range(3))
def test_any_atom_order_and_wrapping_gives_the_same_molecules(sample, seed):
    random = np.random.default_rng(seed)
    order = random.permutation(sample.count)
    atoms = sample.atoms[order]
    atoms.positions += random.integers(-3, 4, (sample.count, 3)) @ sample.cell

    result = waterorder.describe(atoms, "q,n_donated").isel(frame=0)

    expected = sample.table.iloc[order[result["source_index"]] // 3]
    np.testing.assert_allclose(result["q"], expected["q"], atol=1e-7)
    np.testing.assert_array_equal(result["n_donated"], expected["n_donated"])


@pytest.mark.parametrize(
    ("name", "residue", "symbol"),
    [
        *[("CA", "ALA", "C"), ("CA", "CA", "Ca"), ("HG", "SER", "H"), ("HG", "HG", "Hg"), ("NA", "HEM", "N")],
        *[("Na+", "Na+", "Na"), ("SOD", "SOD", "Na"), ("CL", "ION", "Cl"), ("PT", "", "Pt"), ("Os", "", "Os")],
        *[("O_w", "", "O"), ("HO", "", "H"), ("OH2", "TIP3", "O"), ("mW", "", "O"), ("MW", "SOL", "X"), ("D", "", "H")],
    ],
)
def test_elements_from_names(name, residue, symbol):
    assert identify(Atoms(np.array([name]), residues=np.array([residue])), {}) == ase.Atom(symbol).number


def test_elements_from_masses():
    masses = {12.011: 6, 11.9674: 8, 3.024: 1, 4.0026: 2, 16.043: 0, 15.5994: 8, 0.4: 0, 18.015: 8, 22.99: 11}

    numbers = identify(Atoms(np.arange(len(masses)).astype(str), masses=np.array(list(masses))), {})

    assert numbers.tolist() == list(masses.values())


def test_molecules_next_to_an_ion_are_flagged_and_keep_their_values(cubic):
    atoms = cubic.atoms[3:] + ase.Atoms("Cl", cubic.positions[:1])

    result = waterorder.describe(atoms, "q").isel(frame=0)

    distance = get_distances(atoms.positions[:-1:3], cubic.positions[0], cubic.cell, True)[1][:, 0]
    np.testing.assert_array_equal(result["interfacial"], distance < 4)
    assert result["q"].count() == 127
    assert result.attrs["found"] == "127 water molecules; other atoms: 1 Cl"


@pytest.mark.parametrize("name", ["liquid_ttm3f", "liquid_cubic_quenched", "liquid_triclinic", "ice_Ih", "ice_Ic"])
def test_bulk_is_not_flagged_but_the_outer_layers_of_a_slab_are(reference, name):
    oxygens = ase.io.read(reference / "descriptors" / f"{name}.extxyz")[::3].repeat((1, 1, 2))
    oxygens.wrap()
    depth = np.minimum(oxygens.positions[:, 2], oxygens.cell[2, 2] - oxygens.positions[:, 2])

    flags = at_surface(oxygens.positions, oxygens.cell.array * [[1], [1], [3]])

    assert not at_surface(oxygens.positions, oxygens.cell.array).any()
    assert flags[depth < 1.5].all()
    assert not flags[depth > 5].any()


@pytest.mark.parametrize("seed", range(8))
def test_the_surface_grid_agrees_with_the_neighbour_search_in_any_cell(seed):
    random = np.random.default_rng(seed)
    cell = (np.diag(random.uniform(3, 25, 3)) + np.tril(random.uniform(-15, 15, (3, 3)), -1)).round(2)
    points = random.uniform(-1, 2, (int(0.02 * np.linalg.det(cell)) + 1, 3)) @ cell
    pairs = within(points, cell, RANGE)
    count = np.diff(pairs.start)
    total = np.linalg.norm([np.bincount(pairs.centre, axis, len(points)) for axis in pairs.vector.T], axis=0)

    np.testing.assert_array_equal(at_surface(points, cell), (count < FEWEST_NEIGHBOURS) | (total > LOPSIDED * count))


@pytest.mark.parametrize("seed", range(20))
def test_the_quick_test_for_clashes_agrees_with_the_neighbour_search(seed):
    random = np.random.default_rng(seed)
    cell = np.diag(random.uniform(8, 40, 3)) + np.tril(random.uniform(-8, 8, (3, 3)), -1)
    points, cell = random.uniform(-2, 3, (60, 3)) @ cell, cell if seed % 4 else None
    closest = nearest(points, cell, 1).distance.min()

    assert may_clash(points, cell, closest * 1.001)
    assert not may_clash(points, cell, closest * 0.999)


def test_a_cluster_has_all_but_voronoi(cubic):
    result = waterorder.describe(ase.Atoms("OHH" * 20, cubic.molecules[:20].reshape(-1, 3)), cell="none")

    assert "ring_6" in result
    assert "voro_volume" not in result
    assert result["interfacial"].all()


def test_without_hydrogens_an_oxygen_of_a_solute_is_still_not_water(cubic):
    atoms = cubic.atoms[::3] + ase.Atoms("C", cubic.positions[:1] + np.array([1.2, 0, 0]))

    result = waterorder.describe(atoms, "q")

    assert 0 not in result["source_index"]
    assert result.attrs["found"].endswith("other atoms: 1 O, 1 C")


def test_one_stretched_molecule_is_still_water():
    water = find_water(np.array([[0, 0, 0], [1.2, 0, 0], [-0.2, 0.9, 0]]), np.array([8, 1, 1]), None)

    assert water.atoms.tolist() == [[0, 1, 2]]


@pytest.mark.parametrize("symbol", ["X", "Li"])
def test_lone_pairs_as_far_out_as_the_six_site_models_are_sites(cubic, symbol):
    oxygens, *hydrogens = cubic.molecules.swapaxes(0, 1)
    normal = np.cross(*(hydrogens - oxygens))
    reach = 0.8892 * normal / np.linalg.norm(normal, axis=1, keepdims=True)
    atoms = cubic.atoms + ase.Atoms(symbol * 256, np.r_[oxygens + reach, oxygens - reach])

    water = find_water(atoms.positions, atoms.numbers, cubic.cell)

    assert (len(water.atoms), len(water.sites), len(water.others)) == (128, 256, 0)
