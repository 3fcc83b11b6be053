"""Constraints, long steps and ring polymers against conservation laws and models that can be solved exactly."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from waterorder.core import units
from waterorder.core.errors import InputError, SimulationError
from waterorder.core.geometry import Geometry
from waterorder.core.system import System, by_molecule
from waterorder.dynamics import launch, monomer
from waterorder.dynamics.replicas import advance_together
from waterorder.dynamics.run import NewBox, Run, Structure
from waterorder.io.models.naming import named
from waterorder.potentials.contract import Field, Potential
from waterorder.potentials.description import Description

ROOM = 300.0
KT = units.BOLTZMANN * ROOM
SHAPE = Geometry(0.9572, 104.52)
BOX = NewBox(8, 1.001)


class Well(Potential):
    """Every atom is bound to the origin along each axis, in proportion to its mass if `weights` are those."""

    stiffness: jax.Array
    weights: jax.Array

    def start(self, positions, cell):
        return ()

    def __call__(self, positions, cell, carry, *, virial=False):
        forces = -self.stiffness * self.weights * positions
        return Field(-0.5 * jnp.sum(forces * positions), forces, carry, jnp.int32(0))


def well(stiffness, weights=1.0, **keywords):
    return Description("well", "a well", lambda *_: Well(np.array(stiffness), np.array(weights)), 1.0, **keywords)


def series(simulation, steps, every):
    chunks = list(simulation.record(steps, every))
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}


def rigid_gas(timestep, stiffness, ensemble="nve", cell=None):
    """H2O, D2O and HDO, and an ion."""
    masses = np.array([16, 1, 1, 16, 2, 2, 16, 1, 2, 23.0])
    system = System(np.array([8, 1, 1] * 3 + [11]), masses, 3, np.arange(10))
    positions = np.random.default_rng(0).normal(size=(10, 3)) * 0.5
    run = Run(Structure(positions, cell, system), ROOM, ensemble=ensemble, timestep=timestep, thermostat_time=30)
    return launch.begin(run, well(stiffness, geometry=SHAPE))


def test_rigid_molecules_of_any_isotopes_keep_their_shape_and_their_angular_momentum():
    simulation = rigid_gas(4.0, [0.05] * 3)
    run = series(simulation, 500, 10)
    bonds, rates = (
        np.diff(by_molecule(run[name][:, :9])[:, :, [1, 0, 2]], axis=2) for name in ("coordinates", "velocities")
    )
    spin = (simulation.system.masses[:, None] * np.cross(run["coordinates"], run["velocities"])).sum(axis=1)

    assert np.linalg.norm(bonds, axis=-1) == pytest.approx(SHAPE.bond, abs=1e-11)
    assert np.sum(bonds[:, :, 0] * bonds[:, :, 1], axis=-1) == pytest.approx(-(0.9572**2) * np.cos(np.radians(104.52)))
    assert abs(np.sum(bonds * rates, axis=-1)).max() < 1e-13 < abs(rates).mean()
    assert np.ptp(spin, axis=0).max() < 1e-11


def test_errors_of_a_rigid_shape_die_out():
    simulation = rigid_gas(4.0, [0.05] * 3)
    simulation.change(positions=np.random.default_rng(1).normal(simulation.state.positions, 1e-6))
    waters = by_molecule(series(simulation, 20_000, 500)["coordinates"][:, :9])

    assert np.linalg.norm(waters[:, :, 1:] - waters[:, :, :1], axis=-1) == pytest.approx(SHAPE.bond, abs=1e-11)


def test_constrained_dynamics_is_second_order_and_can_be_reversed():
    def energy_error(timestep):
        return series(rigid_gas(timestep, [0.05, 0.1, 0.2]), round(200 / timestep), 2)["conserved_energy"].std()

    simulation = rigid_gas(2.0, [0.05, 0.1, 0.2])
    start = simulation.frame()["coordinates"]
    simulation.advance(100)
    simulation.change(momenta=-np.asarray(simulation.state.momenta))
    simulation.advance(100)

    assert energy_error(2.0) / energy_error(1.0) == pytest.approx(4, rel=0.05)
    assert simulation.frame()["coordinates"] == pytest.approx(start, abs=1e-9)


def test_a_rigid_liquid_has_six_degrees_of_freedom_a_molecule_and_conserves_its_energy():
    simulation = launch.begin(Run(BOX, ROOM, timestep=2.0, thermostat_time=40), named("tip4p2005"))
    run, canonical = series(simulation, 16_000, 16), stats.gamma((6 * 8 - 3) / 2, scale=KT)
    centres = (simulation.system.centres(run["velocities"]) ** 2).sum(axis=(1, 2))

    assert run["kinetic_energy"].mean() == pytest.approx(canonical.mean(), rel=0.03)
    assert run["kinetic_energy"].std() == pytest.approx(canonical.std(), rel=0.1)
    assert units.DALTON * units.WATER_MASS * centres.mean() / 21 == pytest.approx(KT, rel=0.05)
    assert run["conserved_energy"].std() < 0.1 * run["kinetic_energy"].std()


def test_frozen_atoms_stay_and_the_rest_is_at_the_temperature():
    system = System(np.full(12, 18), np.full(12, 4.0), 0, np.arange(12), frozen=np.arange(12) < 8)
    start = Structure(np.random.default_rng(1).normal(size=(12, 3)) * 0.1, 20 * np.eye(3), system)
    run = series(launch.begin(Run(start, ROOM, thermostat_time=20), well([1.0, 1.7, 2.9])), 40_000, 20)

    assert np.array_equal(run["coordinates"][-1, :8], start.positions[:8])
    assert run["kinetic_energy"].mean() == pytest.approx(6 * KT, rel=0.05)
    with pytest.raises(InputError, match="frozen"):
        launch.begin(Run(start, ROOM, ensemble="npt"), well([1.0] * 3))


def test_the_monomer_surfaces_gradient_is_that_of_its_energy():
    rng = np.random.default_rng(2)
    coefficients, bonds = rng.normal(size=len(monomer.TYPICAL)), rng.normal(0.55, 0.2, size=(4, 3, 2, 5))
    with jax.enable_x64():
        exact, gradient = jax.grad(monomer.energy_and_gradient, 1, has_aux=True)(coefficients, jnp.asarray(bonds))

    assert np.asarray(gradient) == pytest.approx(np.asarray(exact), rel=1e-9)


def test_long_steps_follow_the_path_of_short_ones():
    start = launch.begin(Run(BOX, ROOM), named("qtip4pf")).frame()
    structure = Structure(start["coordinates"], start["cell"], velocities=start["velocities"])
    short, long = (
        series(launch.begin(Run(structure, ROOM, ensemble="nve", timestep=step), named("qtip4pf")), n, n // 20)
        for step, n in ((0.5, 60), (1.5, 20))
    )

    assert abs(long["coordinates"] - short["coordinates"]).max() < 0.01 < np.ptp(short["coordinates"], axis=0).mean()
    assert long["conserved_energy"].std() < 2 * short["conserved_energy"].std()


def test_a_step_that_would_resonate_is_refused_or_stopped():
    def run(timestep):
        launch.begin(Run(BOX, 600, timestep=timestep), named("qtip4pf")).advance(20_000)

    with pytest.raises(InputError, match="resonate"):
        run(3.0)
    with pytest.raises(SimulationError, match="drifts by"):
        run(2.5)


@pytest.mark.parametrize("beads", [2, 5, 32])
def test_ring_polymers_give_the_harmonic_oscillator_of_their_number_of_beads(beads):
    frequencies, mass = np.array([0.05, 0.2, 0.6]), 1.008 * units.DALTON  # the last is an O-H stretch
    system = System(np.ones(64, int), np.full(64, 1.008), 0, np.arange(64))
    start = Structure(np.zeros((64, 3)), 20 * np.eye(3), system)
    simulation, rng = launch.begin(Run(start, ROOM, beads=beads), well(mass * frequencies**2)), np.random.default_rng(3)
    frames = []
    for _ in range(300):
        simulation.draw_velocities(ROOM, rng)  # harmonic centroids would never share their energy
        simulation.advance(int(rng.integers(5, 60)))
        frames.append(simulation.frame())
    springs = 2 * beads * KT / units.HBAR * np.sin(np.pi * np.arange(1, beads) / beads)
    spreads = KT / mass * (1 / (frequencies**2 + springs[:, None] ** 2)).sum(axis=0)  # of a bead about its centroid
    found = np.var([frame["coordinates"] - frame["centroids"] for frame in frames], axis=(0, 1))
    kinetic = np.mean([frame["quantum_kinetic_energy"] for frame in frames]) / 64

    assert found == pytest.approx(spreads, rel=0.04)
    assert kinetic == pytest.approx(np.sum(KT / 2 + mass * frequencies**2 * spreads / 2), rel=0.01)


def test_contraction_changes_the_forces_far_less_than_the_beads_do():
    whole = launch.begin(Run(BOX, ROOM, beads=32, contraction=32), named("qtip4pf"))
    frame = whole.frame()
    contracted = launch.begin(Run(Structure(frame["centroids"], frame["cell"]), ROOM, beads=32), named("qtip4pf"))
    contracted.change(positions=whole.state.positions, ring=whole.state.ring)
    near = contracted.frame()

    assert frame["quantum_kinetic_energy"] / 8 > 0.3  # three times the classical value
    assert near["quantum_kinetic_energy"] == pytest.approx(frame["quantum_kinetic_energy"], rel=0.008)
    assert abs(near["energy"] - frame["energy"]) / 8 < 0.003


@pytest.mark.parametrize(
    ("model", "keywords"), [("tip4p2005", {"timestep": 2.0, "ensemble": "npt"}), ("qtip4pf", {"beads": 32})]
)
def test_restarts_are_exact(model, keywords):
    run = Run(BOX, ROOM, **keywords)
    whole = launch.begin(run, named(model))
    whole.advance(33)
    second = launch.resume(run, named(model), whole.checkpoint())
    whole.advance(47)
    second.advance(47)

    for name, value in whole.frame().items():
        assert np.array_equal(second.frame()[name], value), name


def test_states_at_several_pressures_step_together_as_they_do_apart():
    start = launch.begin(Run(BOX, ROOM, timestep=2.0), named("tip4p2005")).frame()
    structure = Structure(start["coordinates"], start["cell"])
    runs = [Run(structure, ROOM, ensemble="npt", timestep=2.0, pressure=bar, seed=bar) for bar in (1, 2000)]
    together, apart = ([launch.begin(run, named("tip4p2005")) for run in runs] for _ in range(2))
    advance_together(together, 110)

    for batched, alone in zip(together, apart, strict=True):
        alone.advance(110)
        assert not np.allclose(alone.frame()["cell"], start["cell"])
        assert batched.frame()["coordinates"] == pytest.approx(alone.frame()["coordinates"], abs=1e-3)
        assert batched.frame()["cell"] == pytest.approx(alone.frame()["cell"], abs=1e-9)


def test_heavy_water_has_its_masses_and_the_density_that_was_asked_for():
    start = launch.new_box(NewBox(128, 1.104, heavy=True), ROOM, np.random.default_rng(0))

    assert start.system.masses.sum() / 128 == pytest.approx(20.0276, abs=1e-4)
    assert start.system.density(start.cell) == pytest.approx(1.104)


def test_a_periodic_box_stays_at_rest_though_its_forces_do_not_sum_to_zero():
    simulation = launch.begin(Run(BOX, ROOM, timestep=2.0), named("tip4p2005"))
    run = series(simulation, 1000, 100)

    assert abs(np.asarray(simulation.state.field.forces).sum(axis=0)).max() > 1e-6
    assert abs(simulation.system.masses @ run["velocities"]).max() < 1e-12
