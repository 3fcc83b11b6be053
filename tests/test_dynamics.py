"""Molecular dynamics against conservation laws and the canonical distribution."""

import numpy as np
import pytest
from scipy import stats

from waterorder.core import units
from waterorder.core.errors import SimulationError
from waterorder.dynamics.integrators import NoseHooverChain, VelocityVerlet
from waterorder.dynamics.replicas import advance_together
from waterorder.dynamics.simulation import Simulation
from waterorder.dynamics.start import start_box, warm_up
from waterorder.io.models.naming import named
from waterorder.neighbours import nearest

ROOM = 300.0


def liquid(integrator, model="ttm3f", molecules=128):
    rng = np.random.default_rng(0)
    positions, cell = start_box(molecules, 1.001, ROOM, rng)
    simulation = Simulation(integrator, named(model).build(positions, cell), positions, cell)
    simulation.draw_velocities(ROOM, rng)
    return simulation


def series(simulation, steps, every, name):
    return np.concatenate([chunk[name] for chunk in simulation.record(steps, every)])


def thermostat(relaxation_time=100.0):
    return NoseHooverChain(0.5, units.BOLTZMANN * ROOM, relaxation_time)


def test_verlet_energy_error_is_second_order_in_the_timestep():
    def energy_error(timestep):
        return np.std(series(liquid(VelocityVerlet(timestep)), round(20 / timestep), 1, "conserved_energy"))

    assert energy_error(0.5) / energy_error(0.25) == pytest.approx(4, rel=0.05)


def test_energy_drifts_under_a_millielectronvolt_per_molecule_in_ten_picoseconds():
    energies = series(liquid(VelocityVerlet(0.5)), 5000, 10, "conserved_energy") / 128

    assert abs(np.polyfit(np.linspace(0, 0.25, len(energies)), energies, 1)[0]) < 1e-3


def test_the_chain_conserves_its_energy_and_gives_the_canonical_kinetic_energy():
    simulation = liquid(thermostat(20.0), "qtip4pf", molecules=8)
    warm_up(simulation, ROOM, np.random.default_rng(1))
    chunks = list(simulation.record(40_000, 40))
    kinetic, conserved = (np.concatenate([c[name] for c in chunks]) for name in ("kinetic_energy", "conserved_energy"))
    canonical = stats.gamma((72 - 3) / 2, scale=units.BOLTZMANN * ROOM)

    assert kinetic.mean() == pytest.approx(canonical.mean(), rel=0.02)
    assert kinetic.std() == pytest.approx(canonical.std(), rel=0.08)
    assert stats.kstest(kinetic, canonical.cdf).statistic < 0.05
    assert conserved.std() < 0.1 * kinetic.std()


def test_a_resumed_run_equals_an_uninterrupted_one_bit_for_bit():
    whole, first = liquid(thermostat(), "qtip4pf", 8), liquid(thermostat(), "qtip4pf", 8)
    second = liquid(thermostat(), "qtip4pf", 8)
    whole.advance(400)
    first.advance(173)
    second.restore(first.checkpoint())
    second.advance(227)

    for name, value in whole.frame().items():
        assert np.array_equal(second.frame()[name], value), name


def test_a_restart_keeps_the_dipole_history():
    whole, first = liquid(VelocityVerlet(0.5)), liquid(VelocityVerlet(0.5))
    whole.advance(60)
    first.advance(23)
    second = liquid(VelocityVerlet(0.5))
    second.restore(first.checkpoint())
    second.advance(37)

    assert np.array_equal(second.frame()["coordinates"], whole.frame()["coordinates"])


def test_a_blow_up_names_the_step_and_the_cause():
    with pytest.raises(SimulationError, match=r"blew up at step \d+ .*(bond|temperature)"):
        liquid(VelocityVerlet(5.0)).advance(500)


@pytest.mark.parametrize(
    ("molecules", "density"), [(1, 1.0), (2, 0.5), (37, 1.0), (128, 0.99), (128, 1.4), (1000, 0.9)]
)
def test_start_boxes_have_the_density_and_no_overlaps(molecules, density):
    positions, cell = start_box(molecules, density, ROOM, np.random.default_rng(molecules))

    assert positions.shape == (3 * molecules, 3)
    assert molecules * 18.015 / 0.602214 / np.linalg.det(cell) == pytest.approx(density, rel=1e-4)
    assert nearest(positions[::3], cell, 1).distance.min() > 2.35


def test_replicas_in_a_batch_follow_their_own_trajectories():
    def pair():
        cold, hot = (liquid(thermostat()._replace(thermal_energy=energy), "qtip4pf", 8) for energy in (0.01, 0.04))
        hot.potential = cold.potential
        hot.draw_velocities(500, np.random.default_rng(5))
        return cold, hot

    together, apart = pair(), pair()
    advance_together(together, 130)

    for batched, alone in zip(together, apart, strict=True):
        alone.advance(130)
        assert batched.step == 130
        assert batched.frame()["coordinates"] == pytest.approx(alone.frame()["coordinates"], abs=1e-3)
