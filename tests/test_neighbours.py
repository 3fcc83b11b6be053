"""The neighbour search against a plain list of all images."""

import itertools

import numpy as np
import pytest
from ase.geometry import minkowski_reduce

from waterorder.core.errors import InputError
from waterorder.neighbours import compact_cell, nearest, shortest_images, within


def random_cell(rng):
    """A modest cell, and another basis of its lattice that is strongly skewed and often left-handed."""
    cell = (np.eye(3) + rng.uniform(-0.3, 0.3, (3, 3))) * rng.uniform(3, 9, (3, 1))
    shear = np.eye(3) + np.tril(rng.integers(-9, 10, (3, 3)), -1)
    return cell, rng.permutation(shear) @ cell


def all_distances(points, others, cell, reach=5):
    shifts = np.array(list(itertools.product(range(-reach, reach + 1), repeat=3))) @ cell
    images = (others[:, None] + shifts).reshape(-1, 3)
    return np.sort(np.linalg.norm(images - points[:, None], axis=-1), axis=1)


def assert_lead_to_images(vectors, points, targets, cell):
    shifts = (points + vectors - targets) @ np.linalg.inv(cell)
    np.testing.assert_allclose(shifts, np.rint(shifts), atol=1e-8)


@pytest.mark.parametrize("seed", range(24))
def test_nearest_and_within_find_every_image(seed):
    rng = np.random.default_rng(seed)
    cell, skewed = random_cell(rng)
    points = rng.random(((1, 2, 5, 40)[seed % 4], 3)) @ cell
    others = rng.random((rng.integers(1, 40), 3)) @ cell if seed % 3 else None
    targets = points if others is None else others
    expected = all_distances(points, targets, cell)[:, int(others is None) :]
    scattered = points + rng.integers(-50, 50, points.shape) @ cell

    found, pairs = nearest(scattered, skewed, 17, others), within(scattered, skewed, 7.0, others)

    np.testing.assert_allclose(found.distance, expected[:, :17], atol=1e-9)
    np.testing.assert_allclose(np.linalg.norm(found.vector, axis=-1), found.distance)
    assert_lead_to_images(found.vector, points[:, None], targets[found.index], cell)
    np.testing.assert_allclose(pairs.distance, expected[expected < 7], atol=1e-9)
    assert np.diff(pairs.start).tolist() == (expected < 7).sum(axis=1).tolist()
    assert_lead_to_images(pairs.vector, points[pairs.centre], targets[pairs.index], cell)


def test_a_stray_point_finds_its_neighbours_across_the_vacuum():
    rng = np.random.default_rng(0)
    cell = np.diag([300.0, 400.0, 5000.0])
    points = np.concatenate([rng.normal(0, 4, (70, 3)), [[100.0, 150.0, 90.0], [0.0, 0.0, 2500.0]]])

    np.testing.assert_allclose(nearest(points, cell, 17).distance, all_distances(points, points, cell, 3)[:, 1:18])


def test_a_small_cluster_is_padded():
    found = nearest(np.array([[0.0, 0, 0], [3, 0, 0], [0, 4e6, 0]]), None, 4)

    assert found.index[0].tolist() == [1, 2, -1, -1]
    np.testing.assert_equal(found.distance[0], [3, 4e6, np.nan, np.nan])
    assert np.isnan(found.vector[:, 2:]).all()


@pytest.mark.parametrize("cell", [None, 10 * np.eye(3)])
def test_empty_sets_have_no_neighbours(cell):
    some, none = np.ones((2, 3)), np.empty((0, 3))

    assert nearest(some, cell, 1, none).index.tolist() == [[-1], [-1]]
    assert nearest(none, cell, 3).distance.shape == (0, 3)
    assert within(some, cell, 5.0, none).start.tolist() == [0, 0, 0]
    assert within(none, cell, 5.0, some).start.tolist() == [0]


def test_pairs_at_the_cutoff_are_found_both_ways_or_not_at_all():
    lattice = np.array(list(itertools.product(range(7), repeat=3))) * 3.3 + 0.123

    pairs = within(lattice, np.eye(3) * 7 * 3.3, 3.3)

    assert 0 < len(pairs.index) < 6 * len(lattice)
    assert set(zip(pairs.centre, pairs.index, strict=True)) == set(zip(pairs.index, pairs.centre, strict=True))


@pytest.mark.parametrize("seed", range(10))
def test_compact_cells_and_shortest_images(seed):
    rng = np.random.default_rng(seed)
    cell, skewed = random_cell(rng)
    vectors = rng.uniform(-1, 1, (50, 3)) @ cell

    lengths = np.linalg.norm(compact_cell(skewed), axis=1)
    shortest = shortest_images(vectors, skewed)

    np.testing.assert_allclose(lengths, np.sort(np.linalg.norm(minkowski_reduce(skewed)[0], axis=1)))
    np.testing.assert_allclose(np.linalg.norm(shortest, axis=1), all_distances(vectors, np.zeros((1, 3)), cell)[:, 0])
    assert_lead_to_images(shortest, 0, vectors, cell)


@pytest.mark.parametrize(
    ("points", "cell", "message"),
    [
        ([[0, 0, np.nan]], np.eye(3), "NaN"),
        ([[0, 0]], np.eye(3), "shape"),
        ([[0, 0, 0]], np.diag([9, 9, 0]), "no volume"),
        ([[0, 0, 0]], [[9, 0, 0], [0, 9, 0], [9, 9, 0]], "no volume"),
        ([[0, 0, 0]], np.diag([9, 9, np.inf]), "finite"),
    ],
)
def test_bad_input_is_named(points, cell, message):
    with pytest.raises(InputError, match=message):
        nearest(points, cell, 1)
