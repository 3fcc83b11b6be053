"""A bad config is refused by key, with a suggestion."""

import pytest

from waterorder.core.errors import InputError
from waterorder.settings import load
from waterorder.settings.files import read_config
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
        ({"md": {"snapshot_spacing_fs": 25.2}}, "whole number of time steps. Try 25.5"),
        ({"md": None}, "md: should hold keys and values"),
        ({"temperatures_k": [300, 300.0]}, "300 K occurs twice"),
        ({"temperatures_k": []}, "temperatures_k"),
        ({"quench": {"tolerance_mev_per_angstrom": 0.005}}, "must be above 0.099"),
        ({"trajectories": [{"path": __file__}]}, "trajectories[0].frame_spacing_fs: this key is required"),
        ({"trajectories": [OWN | {"frames": 650}]}, "Put it in quotes"),
        ({"md": {"production_ps": 0.1}}, "classify: at 240 K"),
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


def test_a_stride_widens_the_frame_spacing():
    assert load({"trajectories": [OWN | {"frames": "100::5"}]}).trajectories[0].spacing_fs == 50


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
def test_the_default_cells_keep_the_windows_that_a_trajectory_resolves(spacing, windows):
    cells = load({"trajectories": [OWN | {"frame_spacing_fs": spacing}]}).classify.cells

    assert {window for group in cells for window in group.window_fs} == windows


@pytest.mark.parametrize(
    ("config", "scored"),
    [({}, True), ({"md": {"production_ps": 75}}, False), ({"md": {"production_ps": 75}, "seed": 2}, True)],
)
def test_the_shipped_network_is_never_tested_on_its_own_training_run(config, scored):
    assert ("shipped" in OrderPlan(Plan(load(config))).models) == scored
