import numpy as np
import pytest
from scipy import stats
from scipy.special import ndtr

from waterorder.core.series import Measured, allowance
from waterorder.core.units import BOLTZMANN
from waterorder.settings.classifiers import TwoStateSettings
from waterorder.studies.local_order.analysis import published
from waterorder.two_state.bimodality import valley_test
from waterorder.two_state.free_energy import (
    CENTRES,
    Distribution,
    equilibrium_population,
    refit_threshold,
    waiting_time,
)

SMOOTHING = TwoStateSettings().smoothing_angstrom2
HD, LD = stats.gamma(4, scale=0.012), stats.norm(0.22, 0.045)


def mixture(rng, share, molecules):
    shape = (400, molecules)
    return np.where(rng.random(shape) < share, LD.rvs(shape, random_state=rng), HD.rvs(shape, random_state=rng))


def landscape(lsi):
    return Distribution(lsi, SMOOTHING).landscape(300, valley_test(lsi))


def measured(value, error=0.0):
    return Measured(value, error, 1, 0, 8)


@pytest.mark.parametrize("share", [0.2, 0.5, 0.9])
def test_the_landscape_of_an_analytic_mixture(share):
    lsi = mixture(np.random.default_rng(0), share, 2000)
    energy = -BOLTZMANN * 300 * np.log((1 - share) * HD.pdf(CENTRES) + share * LD.pdf(CENTRES))
    hd, ld = energy[:100].argmin(), 150 + energy[150:].argmin()
    top = hd + energy[hd:ld].argmax()

    found = landscape(lsi)

    assert found[:3] == pytest.approx(CENTRES[[hd, top, ld]], abs=0.006)
    assert found.delta.value == pytest.approx(energy[ld] - energy[hd], abs=0.0008)
    assert found.barrier_from_hd.value == pytest.approx(energy[top] - energy[hd], abs=0.0015)
    assert found.barrier_from_ld.value == pytest.approx(energy[top] - energy[ld], abs=0.0015)
    out_of_hd, out_of_ld = (waiting_time(b, 300, 5.5).value for b in (found.barrier_from_hd, found.barrier_from_ld))
    assert found.population.value == pytest.approx(out_of_ld / (out_of_hd + out_of_ld))


def test_the_default_smoothing_keeps_a_dip_as_narrow_as_waters():
    high, low = stats.gamma(2, scale=0.022), stats.gamma(2, loc=0.122, scale=0.028)
    rng, shape = np.random.default_rng(0), (400, 1000)
    lsi = np.where(rng.random(shape) < 0.15, low.rvs(shape, random_state=rng), high.rvs(shape, random_state=rng))
    density = 0.85 * high.pdf(CENTRES) + 0.15 * low.pdf(CENTRES)
    barrier = BOLTZMANN * 300 * np.log(density[130:].max() / density[50:130].min())
    assert landscape(lsi).barrier_from_ld.value == pytest.approx(barrier, rel=0.25)


def test_errors_match_the_scatter_between_runs_even_when_frames_repeat():
    rng = np.random.default_rng(0)
    runs = [np.repeat(mixture(rng, 0.3, 128)[:100], 2, axis=0) for _ in range(100)]
    values, errors = np.transpose([landscape(lsi).delta[:2] for lsi in runs])
    assert errors.mean() == pytest.approx(allowance(6) * values.std(ddof=1), rel=0.35)


@pytest.mark.parametrize(
    ("quantile", "false_alarms"),
    [
        (stats.expon(scale=0.06).isf, 0),
        (stats.gamma(3, scale=0.025).isf, 0),
        (lambda u: np.interp(u, [0, 0.6, 1], [0, 0.06, 0.3]), 1),  # a wide, exactly flat shoulder: the worst case
    ],
)
def test_noise_in_one_peak_is_not_taken_for_a_second(quantile, false_alarms, wandering):
    rng = np.random.default_rng(0)
    runs = (quantile(ndtr(wandering(rng, (400, 32), 5))) for _ in range(20))
    assert sum(landscape(lsi) is not None for lsi in runs) <= false_alarms


@pytest.mark.parametrize("value", [np.nan, 0.05, 3.0])
def test_degenerate_data_have_no_landscape(value):
    assert landscape(np.full((400, 4), value)) is None


def test_the_refitted_threshold_recovers_the_cut_behind_the_populations():
    rng, shares = np.random.default_rng(0), (0.5, 0.3)
    curves = [Distribution(mixture(rng, share, 1000), SMOOTHING) for share in shares]
    targets = [measured((1 - share) * HD.sf(0.18) + share * LD.sf(0.18), 0.01) for share in shares]
    threshold, error = refit_threshold(curves, targets)
    assert threshold == pytest.approx(0.18, abs=0.0015)
    assert error == pytest.approx(0.01 / LD.pdf(0.18) / np.hypot(*shares), rel=0.3)


@pytest.mark.parametrize(
    ("temperature", "population", "barriers"),
    [(240, 0.290, (32.7, 13.4)), (300, 0.177, (47.5, 6.9)), (360, 0.141, (62.4, 5.1))],
)
def test_the_formulas_give_the_papers_tables(temperature, population, barriers):
    delta = published.POPULATIONS[temperature][0] / 1000
    assert equilibrium_population(delta, temperature) == pytest.approx(population, abs=0.0005)
    for frequency in (1.5, 5.5, 11.9):
        printed = [870 if time == 818 else time for time in published.WAITS[temperature, frequency]]  # a misprint
        times = [waiting_time(measured(barrier / 1000, 0), temperature, frequency).value for barrier in barriers]
        assert times == pytest.approx(printed, rel=0.012)
