"""Verdicts on made-up results whose truth is known, and measured curves."""

import numpy as np
import pytest
import xarray as xr

from waterorder.core.errors import InputError
from waterorder.fitting.active import ranking
from waterorder.io.rdf import read_rdf
from waterorder.observables import experiment, structure, verdicts
from waterorder.observables.blocks import measured
from waterorder.settings.validation_runs import ValidationSettings
from waterorder.studies.validation.analysis import density_maximum, real_water
from waterorder.studies.validation.judging import bracket, verdicts_between

R = np.arange(0.01, 8, 0.02)


def number(value, error, name="density", **attributes):
    results = xr.Dataset(measured(name, value, error, "1"))
    results[name].attrs |= attributes
    return results


def bump(place, height, width=0.1):
    return height * np.exp(-0.5 * ((R - place) / width) ** 2) * (abs(R - place) < 3 * width)


def curves(noise, seed, **added):
    """Three g(r) that rise where water's do, with the noise of counting."""
    rng, variables = np.random.default_rng(seed), {}
    for name, onset in {"g_oo": 2.5, "g_oh": 1.6, "g_hh": 1.9}.items():
        g = ((R - onset) / 0.2).clip(0, 1) + bump(onset + 0.3, 1.5) + added.get(name, 0)
        error = noise * np.sqrt(abs(g))
        variables |= measured(name, g + rng.normal(0, np.nan_to_num(error)), error, "1", "r")
    return xr.Dataset(variables, {"r": R})


@pytest.mark.parametrize(
    ("value", "error", "verdict"),
    [(1.004, 0.001, "agrees"), (1.0, 0.01, "undecided"), (1.02, 0.01, "undecided"), (0.98, 0.001, "differs")],
)
def test_only_a_precise_result_agrees_or_differs(value, error, verdict):
    assert verdicts.of_number(number(value, error), number(1.0, 0.0), "density", True, False).verdict(1) == verdict


@pytest.mark.parametrize(
    ("value", "spread", "verdict"),
    [(0.917, 0.001, "too short"), (0.87, 0.008, "too short"), (0.673, np.nan, "too short"), (0.673, 0.008, "differs")],
)
def test_a_run_without_errors_shows_only_a_gross_gap(value, spread, verdict):
    found = verdicts.of_number(number(value, np.nan, spread=spread), number(0.917, 0.0), "density", True, True)

    assert found.verdict(1) == verdict


def test_a_perfect_model_agrees_with_experiment_after_the_length_that_it_is_told():
    def judged(error):
        return verdicts.of_number(number(2.57, error, "peak"), number(2.57, 0.05, "peak"), "peak", True, True)

    assert judged(0.2).verdict(3) == "undecided"
    assert judged(0.2 / np.sqrt(1.01 * judged(0.2).lengthening(3))).verdict(3) == "agrees"


@pytest.mark.parametrize(
    ("percent", "noise", "verdict"), [(0, 0.01, "agrees"), (8, 0.01, "differs"), (1, 0.05, "undecided")]
)
def test_noise_is_not_taken_for_a_difference_between_curves(percent, noise, verdict):
    wave = curves(0, 0)["g_oo"].values * percent / 100 * np.sqrt(2) * np.sin(2 * np.pi * R)
    found = verdicts.of_curve(curves(noise, 0, g_oo=wave), curves(noise, 1), "g_oo")

    assert found.least <= percent <= found.most
    assert found.verdict(3) == verdict


@pytest.mark.parametrize(
    ("curve", "fault", "noise"),
    [
        ("g_oo", bump(1.5, 2.0), 0.01),  # the second paper's failure
        ("g_hh", bump(0.75, 2.0, 0.03), 0.01),
        ("g_oo", bump(1.5, 0.01), np.nan),  # few fused molecules, in a run too short for errors
        ("g_hh", bump(0.75, 0.05, 0.03), np.nan),
        ("g_oo", bump(2.25, 0.4), 0.01),  # where the reference has no pairs
        ("g_oh", bump(5.0, 0.2, 0.3), 0.01),
    ],
)
def test_a_fault_anywhere_on_a_curve_is_caught(curve, fault, noise):
    found = verdicts_between(curves(noise, 0, **{curve: fault}), curves(0.01, 1))

    assert [label for label, verdict in found.items() if verdict == "differs"] == [f"g_{curve[2:].upper()} curve"]


def test_hydrogens_that_meet_briefly_are_no_fault():
    """One pair in three of 500 frames, as TTM3-F has now and then."""
    found = verdicts_between(curves(0.01, 0, g_hh=0.009 * (abs(R - 0.79) < 0.005)), curves(0.01, 1))

    assert found["g_HH curve"] == "agrees"


@pytest.mark.parametrize(
    ("by_size", "expected"),
    [
        ({10: "unstable", 20: "differs", 30: "agrees", 40: "agrees"}, (30, 20)),
        ({10: "agrees", 20: "too short", 30: "agrees"}, (30, np.nan)),
        ({10: "agrees", 20: "differs"}, (np.nan, 20)),
    ],
)
def test_a_property_has_converged_where_all_larger_models_agree(by_size, expected):
    assert bracket(by_size) == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(("error", "coldest", "found"), [(2e-5, 0, True), (0.005, 0, False), (2e-5, 3, False)])
def test_the_density_maximum_is_found_only_where_the_densities_show_it(error, coldest, found):
    runs = {f"T{kelvin}": kelvin for kelvin in list(experiment.DENSITIES)[coldest:6]}
    densities = xr.merge(number(experiment.DENSITIES[kelvin], error, f"density_{run}") for run, kelvin in runs.items())
    top = xr.Dataset(density_maximum(densities, runs))

    assert top.get("density_maximum") == (pytest.approx(277.1, abs=2) if found else None)


def test_experiment_is_quoted_only_for_the_states_that_it_holds_for():
    def known(temperature, density=0.997, pressure=1):
        liquid, runs = {"temperature_k": temperature, "density_g_cm3": density}, {"temperatures_k": [400, 283.15]}
        return real_water(ValidationSettings(liquid=liquid, density=runs, pressure_bar=pressure))

    assert known(298.15)["diffusion_corrected"] == pytest.approx(2.30, abs=0.005)
    assert known(298.15)["density_T283.15"] == pytest.approx(0.99970, abs=1e-4)  # not among the fitted values
    assert "density_T400" not in known(300)
    assert "g_oo_first_peak" not in known(320)
    assert not known(300, density=1.2, pressure=3000).data_vars


def test_the_built_in_extrema_are_those_of_the_measured_curves(outside_data):
    folder = outside_data / "data" / "experiment"
    x_rays, neutrons = read_rdf(folder / "skinner2013_goo.dat"), read_rdf(folder / "soper2013_rdf.dat")

    for name, (height, _, place) in experiment.EXTREMA.items():
        curve = structure.EXTREMA[name][0]
        assert (x_rays if curve == "g_oo" else neutrons)[curve].interp(r=place) == pytest.approx(height, abs=0.01)


def test_the_two_experiments_agree_with_each_other(outside_data):
    x_rays, neutrons = (
        read_rdf(outside_data / "data/experiment" / name) for name in ("skinner2013_goo.dat", "soper2013_rdf.dat")
    )
    model = neutrons.interp(r=R).assign(g_oo_error=("r", 0 * R))
    found = verdicts.of_curve(model, x_rays, "g_oo", experiment.CURVE_DOUBT)

    assert found.value == pytest.approx(experiment.CURVE_DOUBT, abs=0.5)
    assert found.verdict(3) == "agrees"


@pytest.mark.parametrize(
    "text",
    [
        "# r g\n2.6 1\n2.8 2.5 # the peak\n",
        "\ufeffr,g_OO\r\n2.6,1\r\n2.8,2.5\r\n,\r\n",
        'Water at 295 K\n\n"r (Å)";"g(r)"\n2,6;1\n2,8;2,5\n',
        "r (nm)\tg_HH\tg_OO\n0.26\t1.2\t1\n0.28\t0.9\t2.5\n",
        "g_OO,note,r\n1,rising,2.6\n2.5,peak,2.8\n",
        "r, g_OO, error\n2.6, 1, 0.1\n2.8, 2.5, 0.1\n",
    ],
)
def test_a_table_is_read_as_people_save_it(tmp_path, text):
    (tmp_path / "g.csv").write_text(text)
    table = read_rdf(tmp_path / "g.csv")

    assert [*table["r"].values, *table["g_oo"].values] == pytest.approx([2.6, 2.8, 1, 2.5])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0.26 1\n0.28 2.5\n0.3 1", "Give r in Å"),
        ("r,g\n2.8,2.5\n2.9,n/a", "line 3"),
        ("r,g\nn/a,0\n2.8,2.5", "line 2"),
        ("2.6 1 1\n2.8 2.5 1", "exceeds 0.5"),
        ("r,g_HH\n2.6,1\n2.8,2.5", "g_OO"),
    ],
)
def test_a_curve_that_could_be_misread_is_refused(tmp_path, text, message):
    (tmp_path / "g.dat").write_text(text)

    with pytest.raises(InputError, match=message):
        read_rdf(tmp_path / "g.dat")


def test_the_committee_takes_what_it_doubts_most_but_no_twins_and_no_wrecks():
    disagreement = np.full(100, 0.1)
    disagreement[[20, 22, 50, 70, 90]] = 0.8, 0.7, 0.5, np.inf, 3.0
    order = ranking(disagreement, limit=1.0)

    assert order[:2] == [20, 50]
    assert sorted(order) == list(range(100))
    assert not {22, 70, 90} & set(order[:8])
