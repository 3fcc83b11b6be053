"""States that are simulated as one batch, as on a GPU."""

from pathlib import Path

import pytest

from waterorder.api.simulate import carry_out
from waterorder.dynamics.simulation import Simulation
from waterorder.io.frames import load_water
from waterorder.settings import load
from waterorder.studies.local_order.jobs.batches import made_in_a_batch
from waterorder.studies.local_order.plan import Plan

CONFIG = {
    "potential": "qtip4pf",
    "states": [{"temperature_k": [260, 330]}, {"temperature_k": 300, "pressure_bar": 1}],
    "md": {"molecules": 16, "equilibration_ps": 0, "production_ps": 0.6, "segment_snapshots": 2},
    "classify": {"cells": [], "gap_fs": 0},
}


def test_the_first_job_runs_its_peers_and_they_get_their_own_trajectories(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plan = Plan(load(CONFIG))

    def job(name, segment):
        outputs = [f"results/{kind}/T{name}/production_{segment}.nc" for kind in ("trajectories", "restart")]
        for output in outputs:
            Path(output).parent.mkdir(parents=True, exist_ok=True)
        return made_in_a_batch(plan.batch(name, "production", segment), "qtip4pf", outputs)

    assert not job("300_1bar", "0000")  # it has no peer
    for segment in ("0000", "0001"):
        assert job("260", segment)
        with monkeypatch.context() as patch:
            patch.delattr(Simulation, "advance")
            assert job("330", segment)

    previous = None
    for segment in ("0000", "0001"):
        run, restart = plan.md_task("330", "production", segment).run(), f"{segment}.nc"
        carry_out(run, "qtip4pf", {}, "alone.nc", previous=previous, restart=restart)
        previous = restart
    alone, batched = load_water("alone.nc"), load_water("results/trajectories/T330/production_0001.nc")
    assert batched["time"].values == pytest.approx(alone["time"].values)
    assert batched["coordinates"].values == pytest.approx(alone["coordinates"].values, abs=1e-3)
