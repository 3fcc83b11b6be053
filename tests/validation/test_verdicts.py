"""Verdicts on made-up results whose truth is known, the sections' settings, and measured curves."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from waterorder.core.errors import InputError
from waterorder.fitting.active import ranking
from waterorder.io.rdf import read_rdf
from waterorder.observables import experiment, structure, verdicts
from waterorder.observables.blocks import measured
from waterorder.settings import load
from waterorder.studies.data_size.plan import DeepPlan
from waterorder.studies.local_order.plan import Plan
from waterorder.studies.validation import analysis as assessment
from waterorder.studies.validation.plan import ActivePlan, ValidationPlan

R = np.arange(0.01, 8, 0.02)


def number(value, error):
    return xr.Dataset(measured("density", value, error, "1"))


def plans(**config):
    settings = load(config)
    deep = DeepPlan(settings.deep_potential, settings.seed)
    return ValidationPlan(settings, deep), ActivePlan(settings, deep)


@pytest.mark.parametrize(
    ("value", "error", "verdict"),
    [(1.004, 0.001, "agrees"), (1.0, 0.01, "undecided"), (1.02, 0.01, "undecided"), (0.98, 0.001, "differs")],
)
def test_only_a_precise_result_agrees_or_differs(value, error, verdict):
    assert verdicts.deviation(number(value, error), number(1.0, 0.0), "density", relative=True).verdict(1) == verdict


def test_an_unknown_or_provisional_error_decides_nothing():
    provisional = number(2.0, 0.001)
    provisional["density"].attrs["provisional"] = 1

    for results in provisional, number(1.0, np.nan), number(2.0, np.nan):
        assert verdicts.deviation(results, number(1.0, 0.0), "density", relative=True).verdict(1) == "undecided"


@pytest.mark.parametrize(
    ("percent", "noise", "verdict"), [(0, 0.01, "agrees"), (8, 0.01, "differs"), (1, 0.05, "undecided")]
)
def test_noise_is_not_taken_for_a_difference_between_curves(percent, noise, verdict):
    rng = np.random.default_rng(0)
    first, second = (
        xr.Dataset(measured("g_oo", g + rng.normal(0, noise, R.size), noise + 0 * R, "1", "r"), {"r": R})
        for g in (1 + percent / 100 * np.sqrt(2) * np.sin(np.pi * R), 1 + 0 * R)
    )
    found = verdicts.deviation(first, second, "g_oo", relative=True)

    assert found.least <= percent <= found.most
    assert found.verdict(3) == verdict


@pytest.mark.parametrize(
    ("by_size", "expected"),
    [
        ({10: "unstable", 20: "differs", 30: "agrees", 40: "agrees"}, (30, 20)),
        ({10: "agrees", 20: "undecided", 30: "agrees"}, (30, None)),
        ({10: "agrees", 20: "differs"}, (None, 20)),
    ],
)
def test_a_property_has_converged_where_all_larger_models_agree(by_size, expected):
    assert verdicts.convergence(by_size) == expected


def test_melted_ice_gives_no_density():
    frames = {"density": np.linspace(0.92, 1, 50), "lattice_msd": np.linspace(0.2, 9, 50)}
    model = assessment.assess({"ice": [frames]})

    assert "density_ice" not in model.results
    assert model.notes == ["ice Ih: It melted, so it gives no density."]


def test_experiment_is_quoted_only_for_the_states_that_it_holds_for():
    def known(temperature, density=0.997, pressure=1):
        runs = {"liquid": temperature, "T400": 400, "T283.15": 283.15, "ice": 273}
        return assessment.real_water({"runs": runs, "density_g_cm3": density, "pressure_bar": pressure}, None)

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


@pytest.mark.parametrize(
    ("text", "message"),
    [("0.26 1\n0.28 2.5\n0.3 1", "Give r in Å"), ("r,g\n2.8,2.5", "apart by spaces"), ("2.6 1 1\n2.8 2.5 1", "error")],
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


def test_segments_hold_every_frame_once():
    section = load(
        {"validation": {"segment_ps": 3.3, "liquid": {"equilibration_ps": 4, "production_ps": 7.1}}}
    ).validation
    parts = [section.segment_settings("liquid", segment)["frames"] for segment in section.segments("liquid")]

    assert [frame for part in parts for frame in range(*part)] == list(range(111))


@pytest.mark.parametrize("initial", ["decorrelated", "consecutive"])
def test_the_samplings_get_equal_numbers_of_labels(initial):
    _, plan = plans(active_learning={"rounds": 3, "initial": initial, "initial_frames": 5, "frames_per_round": 7})
    labels = pd.Series(
        {fit: sum(plan.count(file[24:-3]) for file in plan.data(f"{fit[0]}_{fit[1]}")) for fit in plan.fits()}
    )
    first, second = (plan.sample_settings(f"correlated_{number}")["runs"] for number in (1, 2))

    assert all(count == 5 + 7 * number for (_, number, _), count in labels.items())
    assert [first[0] | {"frames": first[0]["frames"] + 7}] == second  # the same run, continued


def test_a_trained_model_can_be_the_potential():
    assert Plan(load({"potential": "trained"})).model_files() == [plans()[0].models["full"].source]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"validation": {"models": ["swep"]}}, "Did you mean 'sweep'"),
        ({"validation": {"models": ["active"]}}, "trains none"),
        ({"validation": {"reference": "qtip4pf"}}, "add 'qtip4pf' to validation.models"),
        ({"validation": {"ice": {"molecules": 100}}}, "Try 96 or 128"),
        ({"validation": {"timestep_fs": 0.3}}, "must divide 100 fs"),
        ({"validation": {"liquid": {"production_ps": 1e6}}}, "Raise segment_ps"),
        ({"potential": "active"}, "active_learning.rounds"),
    ],
)
def test_a_fault_in_the_config_is_named(config, message):
    with pytest.raises(InputError, match=message):
        plans(**config)
