"""The checks of the label, the learned order parameters and their transfer, through the workflow."""

import subprocess

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.special import expit

from waterorder.io.frames import load_water

CONFIG = {
    "temperatures_k": [260],
    "block_snapshots": 120,
    "md": {"molecules": 32, "production_ps": 3, "segment_snapshots": 120},
    "quench": {"check_snapshots": 4, "steepest_snapshots": 1},
    "classify": {"cells": []},
    "order_parameter": {
        "models": ["trees", "graph", "shipped"],
        "trees": {"max_trees": 5},
        "graph": {"layers": 1, "width": 8, "neighbours": 8, "epochs": 1},
    },
    "transfer": {"systems": [{"potential": "qtip4pf", "molecules": 32}], "temperatures_k": 260, "spacing_fs": 50},
}


def test_a_run_checks_its_labels_and_leaves_a_model_for_classify(empty):
    empty.configure(**CONFIG).run()

    def table(name):
        return pd.read_csv(empty.results / f"tables/{name}.csv")

    agreement = table("label_agreement").set_index(["first", "second"])
    assert agreement["snapshots"].tolist() == [4, 1, 4, 4, 1]
    assert agreement.loc[("L-BFGS", "tolerance 1 meV/Å"), "agreement"] > 0.8
    thermal = load_water(empty.results / "trajectories/T260/production_0000.nc")["coordinates"].values
    displaced = load_water(empty.results / "displaced/T260/check_displaced_0.001.nc")["coordinates"].values
    assert np.std(displaced - thermal[::30]) == pytest.approx(0.001, rel=0.1)
    assert set(table("order_parameters").dropna(subset="accuracy")["model"]) == {"trees", "graph", "shipped"}
    assert table("transfer")[["model", "molecules"]].to_numpy().tolist() == [["graph", 32], ["shipped", 32]]

    line = "results/trajectories/T260/production_0000.nc --model results/order_parameter/model.nc -o p.nc"
    subprocess.run(["waterorder", "classify", *line.split()], cwd=empty.folder, check=True)
    scored = xr.load_dataset(empty.results / "order_parameter/study/graph.nc")["natural_260"].values
    assert xr.load_dataset(empty.folder / "p.nc")["p_ld"].values[-20:] == pytest.approx(expit(scored[-20:]), abs=1e-4)

    def pending(**section):
        ((name, changes),) = section.items()
        return empty.configure(**CONFIG | {name: CONFIG[name] | changes}).pending()

    networks = {f"order_parameter/transfer/{name}.nc" for name in ("graph", "shipped")}
    assert pending(transfer={"temperatures_k": [260, 300]}) == networks | {
        f"transfer/qtip4pf_32_T300/{name}.nc" for name in ("thermal", "inherent")
    }
    assert pending(order_parameter={"trees": {"max_trees": 6}}) == {"order_parameter/study/trees.nc"}
    assert pending(quench={"steepest_snapshots": 2}) == {
        f"{kind}/T260/check_steepest.nc" for kind in ("inherent", "descriptors/inherent")
    }

    model = empty.results / "order_parameter/model.nc"
    pending(order_parameter={"models": ["trees"]})
    assert not model.exists()  # it would pass for this config's
    assert pending(order_parameter={}) == set()
    assert model.exists()
