"""The deep potential's virial against finite strain. The classical models have the same test beside their own."""

import numpy as np
import pytest

from waterorder.dynamics.start import random_packing
from waterorder.io.models.naming import named
from waterorder.potentials.evaluator import Evaluator


def test_a_deep_potentials_virial_is_the_slope_of_its_energy_under_strain(reference):
    rng = np.random.default_rng(0)
    cell = np.array([[6.3, 0, 0], [1.0, 6.2, 0], [-0.5, 0.8, 6.4]])
    positions, strain = random_packing(8, 6.2, rng), 1e-5 * rng.normal(size=(3, 3))
    evaluate = Evaluator(named(str(reference / "deeppot" / "model.dp")).build(positions, cell, "double"))
    less, rest, more = (
        evaluate(positions @ stretch, cell @ stretch, virial=True)
        for stretch in (np.eye(3) + sign * strain for sign in (-1, 0, 1))
    )

    assert np.sum(rest.virial * strain) == pytest.approx((less.energy - more.energy) / 2, rel=1e-5)
