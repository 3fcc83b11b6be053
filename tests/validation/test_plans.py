"""What the sections `validation` and `active_learning` plan, and the files that they are given."""

from pathlib import Path

import pandas as pd
import pytest
import yaml

from waterorder.core.errors import InputError
from waterorder.settings import load
from waterorder.studies.data_size.plan import DeepPlan
from waterorder.studies.validation.active_learning.plan import ActivePlan
from waterorder.studies.validation.plan import planned
from waterorder.studies.validation.preflight import check_files

PAPER = yaml.safe_load((Path(__file__).parents[2] / "config/paper.yaml").read_text())
TEACHER = {"calculator": "ase.calculators.tip3p.TIP3P", "arguments": {"rc": 5}}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def plans(**config):
    settings = load(config)
    deep = DeepPlan(settings.deep_potential, settings.seed)
    return deep, planned(settings, deep), ActivePlan(settings, deep)


def references(**config):
    models = plans(**config)[1].models
    return {model.label: model.reference and models[model.reference].label for model in models.values()}


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({}, {"ttm3f": None, "fixed_10": "ttm3f", "full": "ttm3f"}),
        ({"deep_potential": {"data": "published"}}, {"ttm3f": None, "fixed_10": "full", "full": None}),
        (
            {"deep_potential": {"labeller": "ase.calculators.cp2k.CP2K"}},
            {"ttm3f": None, "fixed_10": "full", "full": None},
        ),
        (
            {"deep_potential": {"labeller": TEACHER}, "validation": {"models": ["trained"]}},
            {"full": "TIP3P(5)", "TIP3P(5)": None},
        ),
        ({"validation": {"models": ["spce", "ttm3f"]}}, {"spce": None, "ttm3f": "spce"}),
        ({"validation": {"models": ["trained", "opc"], "reference": "opc"}}, {"full": "opc", "opc": None}),
    ],
)
def test_a_model_is_judged_against_its_labeller_where_that_can_be_simulated(config, expected):
    assert references(**config) == expected


@pytest.mark.parametrize(
    ("section", "expected"),
    [
        ({}, ["ttm3f", "full"]),
        ({"densities_for": "reference"}, ["full"]),
        ({"densities_for": "reference", "reference": "ttm3f"}, ["ttm3f"]),
        ({"models": ["spce", "opc", "tip3p"]}, ["spce", "opc"]),
    ],
)
def test_the_chief_model_and_its_reference_run_at_constant_pressure(section, expected):
    assert [name for name, model in plans(validation=section)[1].models.items() if model.at_pressure] == expected


def test_the_paper_preset_keeps_scan_and_ttm3f_apart():
    found = references(**PAPER)

    assert [found[name] for name in ("scaled_10", "scaled_100", "consecutive", "ttm3f")] == [
        "scaled_100",
        None,
        "ttm3f",
        None,
    ]


def test_the_paper_preset_trains_one_model_once():
    deep = plans(**PAPER)[0]
    files = pd.Series({name: deep.file_of(name, "models") for name in deep.fits})

    assert files[files.duplicated(keep=False)].index.tolist() == ["full", "scaled_100", "fold_1"]


def test_a_file_that_a_labeller_names_repeats_the_labels_even_behind_a_link():
    Path("basis").write_text("old")
    Path("link").symlink_to("basis")
    labeller = {"calculator": "ase.calculators.cp2k.CP2K", "arguments": {"inp": "&DFT\nBASIS_SET_FILE_NAME link\n&END"}}

    def records():
        deep, _, active = plans(deep_potential={"labeller": labeller})
        return {deep.labelling("T300_rho1", "0").record(), active.labelling("initial_0").record()}

    before = records()
    assert records() == before
    Path("basis").write_text("newer")
    assert not records() & before


@pytest.mark.parametrize(
    "config",
    [
        {"deep_potential": {"data": "bad.extxyz"}},
        {"deep_potential": {"labeller": "bad.dp"}},
        {"validation": {"models": ["bad.dp"]}},
        {"validation": {"experiment_rdf": "bad.extxyz"}},
    ],
)
def test_a_file_that_cannot_be_used_is_named_before_any_job(config):
    for name in "bad.extxyz", "bad.dp":
        Path(name).write_text("nonsense")

    with pytest.raises(InputError, match="bad"):
        check_files(*plans(**config)[:2])


def test_segments_hold_every_frame_once():
    _, study, _ = plans(validation={"segment_ps": 3.3, "liquid": {"equilibration_ps": 4, "production_ps": 7.1}})

    assert [frame for task in study.segments("full", "liquid") for frame in range(*task.frames)] == list(range(111))


def test_path_integrals_take_the_place_of_widened_bonds():
    sampling = plans(deep_potential={"sampling": {"beads": 16}})[0].sampling

    assert (sampling("T300_rho1").beads, sampling("T300_rho1").spreads) == (16, (0, 0))
    assert sampling("consecutive").beads == 1


@pytest.mark.parametrize("initial", ["decorrelated", "consecutive"])
def test_the_samplings_get_equal_numbers_of_labels(initial):
    *_, plan = plans(active_learning={"rounds": 3, "initial": initial, "initial_frames": 5, "frames_per_round": 7})
    (first,), (second,) = (plan.batch(f"correlated_{number}").runs for number in (1, 2))

    for sampling, number, _ in plan.study().fits:
        assert sum(plan.count(Path(file).stem) for file in plan.data(f"{sampling}_{number}")) == 5 + 7 * number
    assert first.model_copy(update={"frames": first.frames + 7}) == second  # the same run, continued


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"validation": {"models": ["swep"]}}, "Did you mean 'sweep'"),
        ({"validation": {"models": ["active"]}}, "trains none"),
        ({"validation": {"reference": "qtip4pf"}}, "add 'qtip4pf' to validation.models"),
        ({"validation": {"ice": {"molecules": 100}}}, "Try 96 or 128"),
        ({"validation": {"timestep_fs": 0.3}}, "must divide 100 fs"),
        ({"validation": {"liquid": {"production_ps": 1e6}}}, "Raise segment_ps"),
        ({"validation": {"models": ["spce"], "beads": 8}}, "needs a flexible potential"),
        ({"deep_potential": {"labeller": "spce"}}, "is rigid"),
        ({"potential": "active"}, "active_learning.rounds"),
    ],
)
def test_a_fault_in_the_config_is_named(config, message):
    with pytest.raises(InputError, match=message):
        plans(**config)
