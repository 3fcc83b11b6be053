"""Costly results outlive an upgrade, unless a stage's numbers have changed and its version says so.

released.tar.xz holds two folders that version 0.1.0 ran, with their configs and without most cheap results.
"""

import json
import re
import tarfile
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
import yaml

from waterorder.io.frames import load_water
from waterorder.pipeline.stages import VERSIONS

CHEAP = ("descriptors", "classifiers", "imported", "observed", "order_parameter/study", "order_parameter/transfer")


def unpack(study, name):
    with tarfile.open(Path(__file__).with_name("released.tar.xz")) as archive:
        archive.extractall(study.folder, filter="data")
    study.folder /= name
    study.results = study.folder / "results"
    return study


def repeated(study):
    """The costly results that are there and would be made again."""
    lines = re.findall(r"^ +output: (.*)", study.run("all", "--dry-run"), re.MULTILINE)
    outputs = {name.removeprefix("results/") for line in lines for name in line.split(", ")}
    assert "report.html" in outputs
    assert any(name.startswith("descriptors") and (study.results / name).exists() for name in outputs)
    return {name for name in outputs if (study.results / name).exists() and not name.startswith(CHEAP)}


def reconfigure(study, **sections):
    config = yaml.safe_load((study.folder / "config.yaml").read_text())
    config |= {name: config[name] | changes for name, changes in sections.items()}
    (study.folder / "config.yaml").write_text(yaml.safe_dump(config))


def test_an_upgrade_repeats_only_what_the_config_changes(empty):
    study, loose = unpack(empty, "simulated"), {"tolerance_mev_per_angstrom": 8}
    reconfigure(study, quench=loose)  # before the first run of this version

    assert repeated(study) == {
        *(f"inherent/T260/{block}.nc" for block in ("0000", "check", "check_displaced_0.001")),
        "transfer/qtip4pf_16_T260/inherent.nc",
        "order_parameter/model.nc",
    }
    reconfigure(study, quench={"tolerance_mev_per_angstrom": 5})
    assert repeated(study) == set()


def test_importing_a_trajectory_again_repeats_nothing_costly_but_other_frames_do(empty):
    study = unpack(empty, "supplied")
    (study.results / "imported/thermal/T260.nc").unlink()

    assert repeated(study) == set()
    (study.folder / "run.nc").write_bytes((study.folder / "run.nc").read_bytes() + b"\0")
    assert {"inherent/T260/0000.nc", "order_parameter/model.nc"} < repeated(study)


def first_atoms(path):
    return load_water(path)["coordinates"].values[0, :2].ravel()


def bond_lengths(path):
    molecules = load_water(path)["coordinates"].values.reshape(-1, 3, 3)
    lengths = np.linalg.norm(molecules[:, 1:] - molecules[:, :1], axis=-1)
    return [lengths.mean(), lengths.std()]


def labels(path):
    data = xr.load_dataset(path)
    return [data["energies"].values[-1], *data["forces"].values[-1], data["virials"].values[-1, 0, 0]]


def scores(path):
    fit = xr.load_dataset(path)
    return [fit.attrs["frames"], fit.attrs["test_frames"], *fit["test_energies"].values.mean(axis=1)]


def card(path):
    found = json.loads(xr.load_dataset(path).attrs["card"])
    return [found["training_frames"], found["threshold_angstrom2"], found["validation_accuracy"]]


def separation_after_100_fs(path):
    return np.subtract(*xr.load_dataset(path)["centres"].values[0, :2])


def minima(path):
    return load_water(path)["energy"].values[:2] / 16  # the third frame lies on the ridge between two basins


# Each stage's result, its numbers, and a tolerance that allows for other last bits and any force error in our budget.
# Both kinds of MD go on from the stored restart files.
PROBES = {
    "simulated": {
        "md": ("trajectories/T260/production_0001.nc", first_atoms, 0.01),
        "quench": ("transfer/qtip4pf_16_T260/inherent.nc", minima, 0.003),
        "sample": ("active/frames/widened_0.nc", bond_lengths, 0.03),
        "label": ("deep/labelled/T300_rho1/0000.nc", labels, 0.02),
        "data": ("deep/data/main.nc", labels, 0.02),
        "fit": ("deep/fits/full.nc", scores, 0.1),
        "validation": ("validation/runs/qtip4pf/liquid/0001.nc", separation_after_100_fs, 0.02),
    },
    "supplied": {
        "import": ("imported/thermal/T260.nc", first_atoms, 1e-4),
        "graph": ("order_parameter/model.nc", card, 0.2),
    },
}
# By stage, its version and the numbers of that version.
STORED = {
    "md": (1, [4.6679, 6.9108, 1.7318, 3.9362, 6.3945, 1.3537]),
    "quench": (1, [-0.572, -0.5605]),
    "sample": (1, [0.9821, 0.0776]),
    "label": (1, [-2.0648, -5.3156, -5.6277, -7.6205, 3.9866]),
    "data": (1, [-2.0648, -5.3156, -5.6277, -7.6205, 3.9866]),
    "fit": (1, [8.0, 3.0, -0.0514, -0.0612]),
    "validation": (1, [-7.6061, 6.0102, 3.0103]),
    "import": (1, [4.78, 7.4132, 1.8343, 4.0422, 6.7981, 1.9418]),
    "graph": (1, [30.0, 0.05, 0.5]),
}


def test_every_stage_has_stored_numbers():
    assert {stage for probes in PROBES.values() for stage in probes} == set(STORED) == set(VERSIONS)


@pytest.mark.parametrize("folder", PROBES)
def test_a_stage_gives_the_numbers_of_its_version(empty, folder):
    study, targets = unpack(empty, folder), [f"results/{name}" for name, _, _ in PROBES[folder].values()]
    before = {target: (study.folder / target).stat().st_mtime_ns for target in targets}

    study.run(*targets, "--force")

    for stage, (name, measure, tolerance) in PROBES[folder].items():
        found, (version, stored) = [round(float(x), 4) for x in measure(study.results / name)], STORED[stage]
        assert (study.results / name).stat().st_mtime_ns > before[f"results/{name}"]
        assert version == VERSIONS[stage], f"Store {(VERSIONS[stage], found)} for the stage {stage}."
        assert found == pytest.approx(stored, abs=tolerance), f"Raise the version of {stage} in pipeline/stages.py."
