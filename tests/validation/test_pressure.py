"""The barostat against ensembles that are known exactly, restarts of a changing cell, and boxes of ice."""

import dataclasses

import ase.io
import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats
from typer.testing import CliRunner

from waterorder import descriptors
from waterorder.cli import application
from waterorder.core import units
from waterorder.core.errors import InputError
from waterorder.dynamics.barostat import Barostat
from waterorder.dynamics.ice import ice_box
from waterorder.dynamics.integrators import NoseHooverChain
from waterorder.dynamics.simulation import BreakdownError, Simulation
from waterorder.neighbours import nearest
from waterorder.potentials.contract import Field, Potential, Status
from waterorder.potentials.description import Description
from waterorder.potentials.registry import BUILT_IN

ROOM = 300.0
KT = units.BOLTZMANN * ROOM
MASSES = np.array([units.OXYGEN_MASS, units.HYDROGEN_MASS, units.HYDROGEN_MASS])
THERMOSTAT = NoseHooverChain(1.0, KT, 100.0)


class Springs(Potential):
    """Harmonic molecules. A spring may join the first two, and another holds ln(a/b) near 0.3 and ln(c/b) near 0."""

    tether: float = 0.0
    stiffness: float = 20.0
    bond: float = 1.0
    room: int = eqx.field(static=True, default=10**4)  # a buffer that must hold one entry for each Å³

    def energy(self, positions, cell):
        molecules = positions.reshape(-1, 3, 3)
        lengths = jnp.linalg.norm(molecules[:, 1:] - molecules[:, :1], axis=2)
        centres = MASSES @ molecules / MASSES.sum()
        a, b, c = jnp.log(jnp.linalg.norm(cell, axis=1))
        shape = KT / 2 * ((a - b - 0.3) ** 2 + (c - b) ** 2) / 0.25**2
        bonds = self.stiffness * jnp.sum((lengths - self.bond) ** 2)
        return bonds + self.tether * jnp.sum((centres[0] - centres[1]) ** 2) + shape

    def start(self, positions, cell):
        return jnp.zeros(min(self.room, 100))

    def __call__(self, positions, cell, carry, *, virial=False):
        energy, gradient = jax.value_and_grad(self.energy)(positions, cell)
        return Field(energy, -gradient, carry, jnp.int32(Status.OVERFLOW) * (jnp.linalg.det(cell) > self.room))

    def enlarged(self, positions, cell):
        return dataclasses.replace(self, room=int(np.linalg.det(cell)) + 3)


def gas(potential, per_axis=False, pressure=KT):
    positions = np.tile([[0.0, 0, 0], [1, 0, 0], [0, 1, 0]], (3, 1))
    simulation = Simulation(THERMOSTAT, potential, positions, np.array([[1.5, 0, 0], [0.4, 1.5, 0], [0.3, -0.2, 1.5]]))
    simulation.draw_velocities(ROOM, np.random.default_rng(0))
    simulation.hold_pressure(Barostat(pressure, KT, seed=1, per_axis=per_axis, interval=8, stiffness=KT))
    return simulation


def cells(simulation, count):
    rng = np.random.default_rng(2)
    for _ in range(count):
        simulation.draw_velocities(ROOM, rng)  # springs alone would never share their energy
        simulation.advance(24)
        yield np.asarray(simulation.state.cell)


@pytest.mark.parametrize(("tether", "free_bodies", "per_axis"), [(0.0, 3, False), (2.0, 2, False), (0.0, 3, True)])
def test_an_ideal_gas_has_the_gamma_distribution_of_volumes(tether, free_bodies, per_axis):
    sampled = np.array(list(cells(gas(Springs(tether), per_axis), 2000)))
    volumes, exact = np.linalg.det(sampled), stats.gamma(free_bodies + 1)  # in units of kT/P = 1 Å³
    a, b, c = np.log(np.linalg.norm(sampled, axis=2)).T

    assert volumes.mean() == pytest.approx(exact.mean(), rel=0.08)  # a body more or less would be 25% or 33%
    assert volumes.std() == pytest.approx(exact.std(), rel=0.12)
    assert stats.kstest(volumes, exact.cdf).statistic < 0.08
    if per_axis:
        assert [np.mean(a - b), np.mean(c - b)] == pytest.approx([0.3, 0], abs=0.04)
        assert [np.std(a - b), np.std(c - b)] == pytest.approx([0.25, 0.25], rel=0.12)
    else:
        assert np.ptp(a - b) < 1e-9


def test_the_conserved_energy_counts_the_barostats_work():
    (run,) = gas(Springs(2.0), per_axis=True).record(2000, 20)

    assert np.std(run["conserved_energy"]) < 0.1 * np.std(run["energy"])
    assert np.ptp(np.linalg.det(run["cell"])) > 1


def test_a_restart_is_exact_after_the_cell_has_outgrown_a_buffer():
    potential = Springs(room=4)
    whole, first = gas(potential, pressure=2 * KT), gas(potential, pressure=2 * KT)
    whole.advance(900)
    first.advance(613)
    second = gas(potential, pressure=2 * KT)
    second.restore(first.checkpoint())
    second.advance(287)

    assert first.potential.room > potential.room
    assert second.potential.room == whole.potential.room
    for name, value in whole.frame().items():
        assert np.array_equal(second.frame()[name], value), name


def test_a_molecule_that_comes_apart_stops_any_potential():
    with pytest.raises(BreakdownError, match="O-H bond") as failure:
        gas(Springs(stiffness=0.2, bond=2.0)).advance(100)

    assert 18 < failure.value.time < 25  # a quarter of the bond's period, less the thermal motion's head start


@pytest.mark.parametrize(("molecules", "seed"), [(64, 0), (96, 1), (96, 2), (360, 3)])
def test_ice_is_hexagonal_obeys_the_ice_rules_and_has_no_dipole(molecules, seed):
    positions, cell = ice_box(molecules, 0.917, np.random.default_rng(seed))
    oxygens, hydrogens = positions[::3], positions.reshape(-1, 3, 3)[:, 1:]
    donors, acceptors = nearest(hydrogens.reshape(-1, 3), cell, 2, oxygens).index.T
    order = descriptors.compute(oxygens, hydrogens, cell, ["chill_plus", "q"])

    assert molecules * 18.015 / 0.602214 / np.linalg.det(cell) == pytest.approx(0.917, rel=1e-4)
    assert set(np.array(descriptors.CATALOGUE["chill_plus"].labels)[order["chill_plus"]]) == {"hexagonal"}
    assert order["q"] == pytest.approx(1)
    assert np.array_equal(donors, np.repeat(np.arange(molecules), 2))
    assert set(np.bincount(acceptors)) == {2}
    assert len({frozenset(pair) for pair in zip(donors, acceptors, strict=True)}) == 2 * molecules  # one H on each bond
    assert abs((hydrogens - oxygens[:, None]).sum(axis=(0, 1))).max() < 1e-9


def test_the_seed_decides_the_protons():
    first, again, other = (ice_box(96, 0.917, np.random.default_rng(seed))[0] for seed in (1, 1, 2))

    assert np.array_equal(first, again)
    assert np.mean(np.any(first != other, axis=1)[1::3]) > 0.3


def test_a_size_that_ice_cannot_have_names_those_it_can():
    with pytest.raises(InputError, match="Try 96 or 128"):
        ice_box(100, 0.917, np.random.default_rng(0))


def simulate(output, *words):
    common = ["simulate", "--potential", "ttm3f", "--temperature", "250", "--steps", "400", "-o", str(output)]
    return CliRunner().invoke(application(), [*common, *words])


def test_the_command_frees_each_axis_of_ice(tmp_path, monkeypatch):
    monkeypatch.setitem(BUILT_IN, "ttm3f", Description("ttm3f", "springs", lambda *_: Springs(), 1.0))
    result = simulate(tmp_path / "ice.extxyz", "--molecules", "64", "--ice", "--ensemble", "npt", "--every", "100")
    edges = np.array([atoms.cell.lengths() for atoms in ase.io.read(tmp_path / "ice.extxyz", ":")])

    assert result.exception is None
    assert np.ptp(edges[:, 0] / edges[:, 1]) > 0.005


@pytest.mark.parametrize(
    ("words", "message"),
    [(["--pressure", "5"], "need `ensemble=npt`"), (["--ensemble", "npt", "--pressure", "nan"], "`pressure` must")],
)
def test_a_pressure_that_would_be_ignored_or_is_no_number_is_refused(tmp_path, words, message):
    assert message in str(simulate(tmp_path / "out.nc", "--molecules", "8", *words).exception)
    assert not list(tmp_path.iterdir())
