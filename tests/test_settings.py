"""A bad config is refused by key, with a suggestion."""

import pytest

from waterorder.core.errors import InputError
from waterorder.settings import load
from waterorder.settings.files import read_config
from waterorder.settings.messages import with_keys
from waterorder.studies.local_order.learning_plan import OrderPlan
from waterorder.studies.local_order.plan import Plan

OWN = {"path": __file__, "temperature_k": 300, "frame_spacing_fs": 10}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"temperature": 300}, "temperature: unknown key. Did you mean 'temperatures_k'?"),
        ({"md": {"timestep": 1}}, "md.timestep: unknown key. Did you mean 'timestep_fs'?"),
        ({"molecules": 64}, "molecules: unknown key. Did you mean 'md.molecules'?"),
        ({"classify": {"cells": [{"modle": "svm"}]}}, "classify.cells[0].modle: unknown key. Did you mean 'model'?"),
        ({"quench": {"method": "bfgs"}}, "quench.method: 'bfgs' is not known. Did you mean 'lbfgs'?"),
        ({"potential": "TTM3-F"}, "Did you mean 'ttm3f'?"),
        ({"potential": "absent.dp"}, "potential: there is no file"),
        ({"md": {"molecules": -3}}, "md.molecules: should be greater than or equal to 2, not -3. The default is 128."),
        ({"md": {"density_g_cm3": 997}}, "md.density_g_cm3: should be less than or equal to 2"),
        ({"md": {"density_g_cm3": float("nan")}}, "md.density_g_cm3"),
        ({"md": {"snapshot_spacing_fs": 25.2, "timestep_fs": 0.5}}, "whole number of time steps. Try 25.5"),
        ({"md": None}, "md: should hold keys and values"),
        ({"temperatures_k": [300, 300.0]}, "300 K occurs twice"),
        ({"temperatures_k": []}, "temperatures_k"),
        ({"quench": {"tolerance_mev_per_angstrom": 0.005}}, "must be above 0.099"),
        ({"trajectories": [{"path": __file__}]}, "trajectories[0].temperature_k: this key is required"),
        ({"trajectories": [OWN | {"path": ["absent.xtc"]}]}, "trajectories[0].path[0]: there is no file"),
        ({"temperatures_k": [273, 15]}, "temperatures_k[1]: is 15 K meant?"),
        ({"validation": {"liquid": {"temperature_k": 25}}}, "is 25 K meant?"),
        ({"states": [{"temperature_k": 300, "pressure_bar": 1, "density_g_cm3": 1}]}, "either pressure_bar or"),
        ({"states": [{"temperature_k": [260, 300], "name": "a"}]}, "The state a occurs twice"),
        ({"states": [{"temperature_k": 300, "name": "../a"}]}, "cannot name a folder"),
        ({"potential": "spce", "md": {"beads": 8}}, "`beads` needs a flexible potential"),
        ({"md": {"timestep_fs": 5}}, "`timestep_fs` of 5 fs would resonate"),
        ({"trajectories": [OWN | {"frames": 650}]}, "Put it in quotes"),
        ({"md": {"production_ps": 0.1}}, "classify: in the state 240"),
        ({"md": {"segment_snapshots": 1}}, "Raise md.segment_snapshots"),
    ],
)
def test_a_fault_is_named_with_a_mend(config, message):
    with pytest.raises(InputError) as error:
        Plan(load(config))

    assert message in str(error.value)


def test_a_repeated_section_is_refused_rather_than_dropped(tmp_path):
    (tmp_path / "config.yaml").write_text("md:\n  molecules: 64\nseed: 3\nmd:\n  production_ps: 50\n")

    with pytest.raises(InputError, match="'md' is on lines 1 and 4"):
        read_config(tmp_path / "config.yaml")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_is_read_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / "config.yaml").write_text("seed: 3  # Å\r\n", encoding=encoding)

    assert read_config(tmp_path / "config.yaml") == {"seed": 3}


def test_a_message_names_the_keys_of_the_config():
    assert with_keys("Skip it with `select=:5`, or give `cell`.") == 'Skip it with `frames: ":5"`, or give `cell`.'


def test_states_are_named_by_what_their_entry_gives():
    md = {"production_ps": 15}
    entry = {"temperature_k": 260, "pressure_bar": [1000, 1], "potential": "tip4p2005", "replica": [1, 2]}
    plan = Plan(load({"states": [{"temperature_k": 77.0, "name": "glass"}, entry], "temperatures_k": [260], "md": md}))

    folders = [state.folder for state in plan.states.values()]
    assert folders == ["glass", "T260", *(f"T260_{p}bar_tip4p2005{r}" for p in (1, 1000) for r in ("", "_r2"))]
    runs = [plan.md_task(name, "production", "0000").run() for name in plan.states]
    assert [(run.ensemble, run.timestep) for run in runs] == [("nvt", 0.5)] * 2 + [("npt", 2.0)] * 4
    assert runs[-1].pressure == 1000
    assert len({run.seed for run in runs}) == 6
    assert list(Plan(load({"states": [{"temperature_k": 280}]})).states) == ["280"]


def test_a_run_of_no_given_length_is_longer_when_cold_and_one_of_a_given_length_is_sampled_as_in_the_paper():
    given = Plan(load({"md": {"production_ps": 15}}))

    assert Plan(load({})).runs == {"240": (900, 800), "300": (1000, 120), "360": (1500, 50)}
    assert Plan(load({"md": {"snapshot_spacing_fs": 25}})).runs["240"] == (1500, 25)
    assert Plan(load({"md": {"equilibration_ps": 1.24}})).md["360"].equilibration_ps == 1.25
    assert [run.timestep_fs for run in Plan(load({})).md.values()] == [2, 2, 1]
    assert set(Plan(load({"md": {"beads": 8}})).runs.values()) == {(300, 50)}
    assert set(given.runs.values()) == {(600, 25)}
    assert given.md_task("240", "production", "0000").timestep_fs == 0.5


def test_heavy_water_keeps_the_size_of_the_box():
    task = Plan(load({"md": {"heavy": True}})).md_task("300", "production", "0000")

    assert task.density_g_cm3 == pytest.approx(1.001 * 20.028 / 18.015, rel=1e-3)


def test_a_second_trajectory_at_one_temperature_is_the_next_replica():
    assert [run[:2] for run in load({"trajectories": [OWN, OWN]}).supplied()] == [("300", 1), ("300_r2", 2)]


@pytest.mark.parametrize(("block", "segment"), [(1, 300), (7, 50), (300, 300), (250, 40), (1000, 1000)])
def test_blocks_hold_every_snapshot_once_and_in_order(block, segment):
    plan = Plan(load({"block_snapshots": block, "md": {"production_ps": 15, "segment_snapshots": segment}}))

    snapshots = [
        segment * int(file[-7:-3]) + index
        for name in plan.blocks("300")
        for file, frames in zip(*plan.source("thermal", "300", name), strict=True)
        for index in range(*map(int, frames.split(":")))
    ]

    assert snapshots == list(range(600))


@pytest.mark.parametrize(("spacing", "windows"), [(25, {0, 100, 250}), (100, {0, 250}), (1000, {0})])
def test_the_default_cells_keep_the_windows_that_the_runs_resolve(spacing, windows):
    md = {"snapshot_spacing_fs": spacing, "equilibration_ps": 0, "production_ps": 100}
    jobs = OrderPlan(Plan(load({"md": md}))).classifiers

    assert {cell.window_fs for cells in jobs.values() for cell in cells} == windows


def test_a_window_is_left_out_only_where_the_frames_are_too_far_apart_for_it():
    cells = [{"model": "network", "scope": "per_temperature", "window_fs": 100}]
    jobs = OrderPlan(Plan(load({"classify": {"cells": cells}}))).classifiers

    assert set(jobs) == {"baselines", "T360/network_A_100fs"}
    with pytest.raises(InputError, match="window of 100 fs"):
        Plan(load({"classify": {"cells": cells}, "temperatures_k": [240]}))


@pytest.mark.parametrize(
    ("config", "scored"),
    [
        ({}, True),
        ({"md": {"production_ps": 75}}, False),
        ({"md": {"production_ps": 75}, "seed": 2}, True),
    ],
)
def test_the_shipped_network_is_never_tested_on_its_own_training_run(config, scored):
    assert ("shipped" in OrderPlan(Plan(load(config))).models) == scored
