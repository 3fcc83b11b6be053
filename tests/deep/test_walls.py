"""The floors that keep a model physical beyond its data, and the probe's measures."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from ase import Atoms

from waterorder.core import units
from waterorder.fitting import probe, walls
from waterorder.fitting.corpus import prepare
from waterorder.fitting.scoring import predicted
from waterorder.io.labelled.reading import read_labelled
from waterorder.io.models.dp import read_model
from waterorder.potentials.deep.tabulating import single_precision

CELL = 20 * np.eye(3)


def frame_of(symbols, positions):
    return walls.Frame.of(Atoms(symbols).numbers, np.array(positions, float), CELL)


def test_the_floors_lie_under_the_forces_of_a_model_that_knows_broken_bonds(outside_data):
    """That model was trained on the autoionisation of water."""
    (system,) = read_labelled([outside_data / "data/scan_piaggi2021/w064"])
    corpus = prepare([system.take(np.arange(0, 400, 50))], ("O", "H"), 6.0)
    kernel = single_precision(read_model(outside_data / "data/models/published_dpsr.dp"), np.full((2, 2), 2))

    made = walls.distorted(corpus, corpus.groups[0], np.arange(8), np.random.default_rng(0))

    examples = [corpus.examples(made, row, np.zeros(2)) for row in range(len(made.frames))]
    forces = np.array([predicted(kernel, made.search, example)[1] for example in examples])
    shortfalls = walls.shortfalls(forces, made.examples.forces)[made.examples.forces.any(axis=-1)]
    assert len(shortfalls) > 100
    assert np.mean(shortfalls > 0.5) < 0.05
    assert np.mean(walls.shortfalls(0 * forces, made.examples.forces) > 0.5) > 0.08


@pytest.mark.parametrize(
    ("symbols", "more", "stretched"),
    [
        ("OH2OH2", [[3.0, 0.9, 0], [3.0, -0.5, 0.8]], True),
        ("OH2OH2H", [[3.0, 0.9, 0], [3.0, -0.5, 0.8], [-0.3, -0.5, -0.8]], False),  # from hydronium
        ("OH2OH", [[3.0, 0.9, 0]], False),  # to hydroxide
        ("OH2OH2Al", [[3.0, 0.9, 0], [3.0, -0.5, 0.8], [-1.1, -1.5, 0]], False),  # from an aqua acid
    ],
)
def test_only_water_is_kept_from_passing_a_proton_to_water(symbols, more, stretched):
    frame = frame_of(symbols, [[0, 0, 0], [0.97, 0, 0], [-0.24, 0.94, 0], [2.7, 0, 0], *more])

    floors = [walls.stretched(frame, np.random.default_rng(seed)).least[1] for seed in range(20)]

    assert np.isfinite(floors).any() == stretched


def test_the_padding_of_a_small_system_gets_no_floors(labelled):
    one = labelled.take([0])
    dimer = replace(one, symbols=one.symbols[:6], positions=one.positions[:, :6], forces=one.forces[:, :6])
    corpus = prepare([labelled.take([1]), dimer], ("O", "H"), 6.0)

    made = walls.distorted(corpus, corpus.groups[0], np.tile([0, 1], 10), np.random.default_rng(0))

    assert set(made.frames) == {0, 1}
    assert not made.examples.forces[~made.examples.present].any()
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(made.examples._replace(energy=0, virial=0)))


def test_the_temperature_of_the_data_is_found_from_its_forces():
    rng, stiffness = np.random.default_rng(0), np.linspace(1, 5, 64)[:, None]
    sites = 5.0 * np.indices((4, 4, 4)).reshape(3, -1).T
    spread = np.sqrt(units.BOLTZMANN * 450 / stiffness)
    frames = [frame_of("Ar64", sites + spread * rng.normal(size=(64, 3))) for _ in range(16)]

    found = probe.temperature_of(lambda _, positions: (0, -stiffness * (positions - sites)), range(16), frames, rng)

    assert found == pytest.approx(450, rel=0.1)
