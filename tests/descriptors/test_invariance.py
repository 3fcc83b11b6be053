"""A descriptor depends on the arrangement of the molecules, not on how the frame is written down."""

import itertools

import ase.io
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from waterorder.descriptors import CATALOGUE, compute
from waterorder.neighbours import nearest, shortest_images


def describe(sites, cell, names=None):
    return compute(sites[:, 0], sites[:, 1:], cell, names)


def random_water(rng, count):
    """A small skewed cell in which most hydrogens point at a neighbour, so that there are many loops."""
    while True:
        cell = np.eye(3) + rng.uniform(-0.35, 0.35, (3, 3))
        cell *= (count * rng.uniform(20, 28) / abs(np.linalg.det(cell))) ** (1 / 3)
        oxygens = rng.random((count, 3)) @ cell
        for _ in range(30):
            found = nearest(oxygens, cell, 6)
            oxygens -= 0.2 * (found.vector * np.maximum(2.8 / found.distance - 1, 0)[..., None]).sum(axis=1)
        found = nearest(oxygens, cell, 4)
        if found.distance.min() > 2.2:
            arms = np.stack([rng.permutation(vectors)[:2] for vectors in found.vector])
            arms += rng.normal(0, 0.3, arms.shape)
            arms *= 0.97 / np.linalg.norm(arms, axis=-1, keepdims=True)
            return oxygens[:, None] + np.pad(arms, ((0, 0), (1, 0), (0, 0))), cell


def rewritten(rng, sites, cell):
    """The same water tiled, reordered, wrapped atom by atom, moved, rotated or mirrored, and in a skewed cell."""
    repeats = rng.integers(1, 4, 3)
    shifts = np.array(list(itertools.product(*map(range, repeats)))) @ cell
    order = rng.permutation(len(shifts) * len(sites))
    tiled, cell = (sites + shifts[:, None, None]).reshape(-1, 3, 3)[order], cell * repeats[:, None]
    tiled[::2] = tiled[::2, [0, 2, 1]]
    tiled += rng.integers(-3, 4, tiled.shape) @ cell + rng.normal(0, 20, 3)
    turn = Rotation.from_quat(rng.normal(size=4)).as_matrix() * rng.choice([-1, 1])
    shear = rng.permutation(np.eye(3) + np.tril(rng.integers(-4, 5, (3, 3)), -1))
    return tiled @ turn, shear @ cell @ turn, order % len(sites)


def tied(name, distances):
    """The molecules whose value depends on the order of equally distant neighbours, such as their own images."""
    equal = np.diff(distances, axis=1) < 1e-9  # column k: neighbours k + 1 and k + 2
    if name.startswith(("ooo_", "oho_")):
        ranks = [int(digit) for digit in name[4:]]
        return equal[:, [k for rank in ranks for k in (rank - 2, rank - 1) if k >= 0]].any(axis=1)
    if name == "q3bar_k4":
        return np.full(len(equal), equal[:, 3].any())
    return equal[:, 3] & (name in ("q", "q3_k4"))  # even degrees do not tell opposite images apart


def assert_unchanged(rng, sites, cell):
    before, distances = describe(sites, cell), nearest(sites[:, 0], cell, 7).distance
    moved, new_cell, origin = rewritten(rng, sites, cell)

    after = describe(moved, new_cell)

    for name in CATALOGUE:
        clear = ~tied(name, distances)[origin]
        np.testing.assert_allclose(after[name][clear], before[name][origin][clear], rtol=1e-8, atol=1e-9, err_msg=name)
        assert np.isfinite(after[name]).any(), name


@pytest.mark.parametrize("case", ["liquid_cubic", "liquid_triclinic", "ice_Ic"])
def test_real_water_may_be_rewritten(reference, case):
    atoms = ase.io.read(reference / "descriptors" / f"{case}.extxyz")
    sites, cell = atoms.positions.reshape(-1, 3, 3), atoms.cell.array
    whole = sites[:, :1] + shortest_images(sites - sites[:, :1], cell)

    assert_unchanged(np.random.default_rng(1), whole, cell)


@pytest.mark.parametrize("count", [1, 2, 3, 5, 12])
def test_cells_narrower_than_the_cutoffs_may_be_rewritten(count):
    for seed in range(10):
        rng = np.random.default_rng([count, seed])
        assert_unchanged(rng, *random_water(rng, count))


@pytest.mark.parametrize("vacuum", [(0, 0, 60), (0, 40, 300), (200, 200, 200)])
def test_vacuum_and_a_stray_molecule_may_be_rewritten(reference, vacuum):
    atoms = ase.io.read(reference / "descriptors" / "ice_Ic.extxyz")
    cell = atoms.cell.array + np.diag(vacuum) + np.array([[0, 0, 0], [0.1, 0, 0], [0.3, 0.2, 0]])
    sites = atoms.positions.reshape(-1, 3, 3)
    sites[0] += [0.4, 0.45, 0.55] @ cell - sites[0, 0]

    assert_unchanged(np.random.default_rng(2), sites, cell)


def test_a_cluster_is_the_same_as_in_a_wide_box(reference):
    sites = ase.io.read(reference / "descriptors" / "liquid_cubic.extxyz").positions.reshape(-1, 3, 3)

    cluster, boxed = describe(sites, None), describe(sites, 90 * np.eye(3))

    assert set(boxed) - set(cluster) == {name for name in CATALOGUE if name.startswith("voro_")}
    for name in cluster:
        np.testing.assert_allclose(cluster[name], boxed[name], rtol=1e-10, err_msg=name)
        assert np.isfinite(cluster[name]).any(), name


def network_by_brute_force(sites, cell):
    """Walks, rings and psi of molecule 0, by following every path through the infinite network."""
    shifts = list(itertools.product(range(-3, 4), repeat=3))
    donated, either = ([set() for _ in sites] for _ in range(2))
    for i, j in itertools.product(range(len(sites)), repeat=2):
        lines, arms = sites[j, 0] + shifts @ cell - sites[i, 0], sites[i, 1:] - sites[i, 0]
        lengths = np.linalg.norm(lines, axis=1)
        aligned = (lines @ arms.T / np.linalg.norm(arms, axis=1)).max(axis=1) > lengths * np.cos(np.radians(30))
        for a, b, c in itertools.compress(shifts, aligned & (lengths < 3.5)):
            donated[i].add((j, a, b, c))
            either[i].add((j, a, b, c))
            either[j].add((i, -a, -b, -c))

    def onward(node, bonds):
        return [(j, node[1] + a, node[2] + b, node[3] + c) for j, a, b, c in bonds[node[0]]]

    hops = [{(i, 0, 0, 0): 0} for i in range(len(sites))]
    for table, depth in itertools.product(hops, range(6)):
        table |= {n: depth + 1 for m, d in table.items() if d == depth for n in onward(m, either) if n not in table}

    def apart(a, b):
        return hops[a[0]].get((b[0], b[1] - a[1], b[2] - a[2], b[3] - a[3]))

    def rings(path, n):
        if len(path) == n:
            return 1
        k = len(path)
        steps = (
            s for s in onward(path[-1], either) if all(apart(m, s) == min(k - i, n - k + i) for i, m in enumerate(path))
        )
        return sum(rings([*path, step], n) for step in steps)

    root, values = (0, 0, 0, 0), {}
    ends = [root]
    for n in range(1, 13):
        ends = [step for node in ends for step in onward(node, donated)]
        if n >= 3:
            values |= {f"walk_local_{n}": ends.count(root), f"ring_{n}": rings([root], n) / 2}
    fourth = [sites[j, 0] + shift @ cell - sites[0, 0] for (j, *shift), d in hops[0].items() if d == 4]
    return values | {"psi": min(map(np.linalg.norm, fourth), default=np.nan)}


def test_paths_in_narrow_cells_match_brute_force():
    seen = set()
    for seed in range(24):
        sites, cell = random_water(np.random.default_rng(seed), 1 + seed % 8)
        expected = network_by_brute_force(sites, cell)

        values = describe(sites, cell, expected)

        assert {name: value[0] for name, value in values.items()} == pytest.approx(expected, nan_ok=True)
        seen |= {name for name, value in expected.items() if value > 0}
    assert len(seen) >= 18  # the cases are rich enough to test nearly every size


@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_voronoi_cells_that_touch_their_own_images_at_right_angles_may_be_rewritten(count):
    names = [name for name in CATALOGUE if name.startswith("voro_")]
    for seed in range(10):
        rng = np.random.default_rng([count, seed])
        cell = np.diag(rng.choice([2.8, 3.3, 9.0], 3))
        sites = rng.random((count, 3, 3)) @ cell
        moved, new_cell, origin = rewritten(rng, sites, cell)

        before, after = describe(sites, cell, names), describe(moved, new_cell, names)

        for name in names:
            np.testing.assert_allclose(after[name], before[name][origin], rtol=1e-8, err_msg=name, equal_nan=False)
