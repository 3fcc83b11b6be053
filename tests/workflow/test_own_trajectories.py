"""A user's trajectories flow through the same study."""

import os

import ase.io
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from ase import Atom
from ase.geometry import get_distances


def exported(finished, pattern):
    """Our own frames as someone else's file would hold them: sorted by element and wrapped."""
    frames = [
        frame for path in sorted(finished.results.glob(pattern)) for frame in ase.io.read(path, ":", "netcdftrajectory")
    ]
    for frame in frames:
        frame.numbers = [8, 1, 1] * 16
        frame.wrap()
    return [frame[np.argsort(frame.numbers, kind="stable")] for frame in frames]


def entry(temperature, **more):
    return {"path": f"{temperature}.extxyz", "temperature_k": temperature, "frame_spacing_fs": 25, **more}


def test_quenched_and_supplied_minima_reproduce_the_simulated_study(empty, finished):
    for temperature in (260, 330):  # each joined to itself
        frames = exported(finished, f"trajectories/T{temperature}/*.nc")
        ase.io.write(empty.folder / f"{temperature}.extxyz", 2 * frames)
    ase.io.write(empty.folder / "minima.extxyz", 2 * exported(finished, "inherent/T330/*.nc"))
    empty.configure(trajectories=[entry(260), entry(330, inherent="minima.extxyz")], classify={"cells": []}).run()

    def lsi(study, temperature):
        return xr.load_dataset(study.results / f"descriptors/inherent/T{temperature}/0000.nc")["lsi"].values

    assert lsi(empty, 330) == pytest.approx(lsi(finished, 330), abs=1e-5)
    assert np.mean(abs(lsi(empty, 260) - lsi(finished, 260)) < 0.01) > 0.8  # rounding tips a few into other basins
    assert not (empty.results / "trajectories").exists()
    assert "260.extxyz: 24 of the frames, from frame 24 on, repeat" in (empty.results / "report.html").read_text()
    assert len(pd.read_csv(empty.results / "tables/runs.csv")) == 2

    # A file's content decides what reruns, not its date.
    source = empty.folder / "260.extxyz"
    source.touch()
    assert empty.pending() == set()
    ase.io.write(source, exported(finished, "trajectories/T330/*.nc"))
    os.utime(source, (1e9, 1e9))
    assert {name for name in empty.pending() if "classifiers" not in name} == {
        "imported/thermal/T260.nc",
        "observed/T260.nc",
        *(f"{kind}/T260/0000.nc" for kind in ("inherent", "descriptors/thermal", "descriptors/inherent")),
    }


def test_a_solute_is_refused_before_any_job_by_a_model_of_pure_water(empty, finished):
    salty = exported(finished, "trajectories/T260/*.nc")
    for frame in salty:
        frame.append(Atom("Na", emptiest_point(frame)))
    ase.io.write(empty.folder / "260.extxyz", salty)

    message = empty.configure(trajectories=[entry(260)]).run(succeeds=False)

    assert "1 Na" in message
    assert "Building DAG" not in message


def emptiest_point(frame):
    points = np.random.default_rng(0).random((500, 3)) @ frame.cell.array
    return points[get_distances(points, frame.positions, frame.cell, True)[1].min(axis=1).argmax()]
