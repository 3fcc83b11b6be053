"""`waterorder classify`: its outputs, its warnings outside the training domain, and bad models."""

import pickle
import subprocess
import sys

import ase.io
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from ase import Atom

import waterorder
from waterorder.classify.shipped import MODELS
from waterorder.core.errors import InputError

SHIPPED = MODELS["ttm3f"]
WORDS = {
    "ice": "are ice",
    "interfacial": "surface",
    "no_hydrogens": "no hydrogens",
    "density": "denser",
    "temperature": "colder",
}


def command(*arguments):
    line = [sys.executable, "-c", "from waterorder.cli import main; main()", "classify", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, check=False)


def test_the_command_gives_what_python_gives_on_any_number_of_cores(liquid, tmp_path):
    frames = [liquid.copy() for _ in range(70)]
    for seed, frame in enumerate(frames):
        frame.rattle(0.01, seed=seed)
    ase.io.write(tmp_path / "md.extxyz", frames)

    result = command(tmp_path / "md.extxyz", "--threads", 2, "-o", tmp_path / "p.nc")

    assert result.returncode == 0, result.stderr
    assert "Warning" not in result.stderr
    stored, expected = xr.load_dataset(tmp_path / "p.nc"), waterorder.predict(tmp_path / "md.extxyz", threads=1)
    assert stored["p_ld"].dims == ("frame", "molecule")
    assert stored["p_ld"].values == pytest.approx(expected["p_ld"].values)
    assert (stored["domain"] == "inside").all()
    assert f"{float(expected['p_ld'].mean()):.5f}" in result.stdout


def test_text_outputs_hold_the_same(liquid, tmp_path):
    ase.io.write(tmp_path / "md.extxyz", liquid)
    for name in ("p.csv", "p.extxyz"):
        waterorder.predict(tmp_path / "md.extxyz", None, output=tmp_path / name, threads=1)

    expected, table = waterorder.predict(liquid)["p_ld"].values[0], pd.read_csv(tmp_path / "p.csv")
    assert table["p_ld"].to_numpy() == pytest.approx(expected, abs=1e-4)
    assert set(table["domain"]) == {"inside"}
    assert ase.io.read(tmp_path / "p.extxyz").arrays["p_ld"][::3] == pytest.approx(expected, abs=1e-4)


def changed(liquid, reference, kind):
    atoms = liquid.copy()
    molecules = atoms.positions.reshape(-1, 3, 3)
    if kind in ("slab", "droplet"):
        molecules -= np.floor(molecules[:, :1] / atoms.cell[0, 0]) * atoms.cell[0, 0]
        atoms.cell[2] *= 3
        atoms.pbc = kind == "slab"
    elif kind == "compressed":
        molecules -= 0.09 * molecules[:, :1]
        atoms.cell *= 0.91
    elif kind == "salty":
        atoms.append(Atom("Na", molecules[0, 0]))
        del atoms[:3]
    elif kind == "oxygens":
        atoms = atoms[::3]
    elif kind == "one molecule":
        atoms, atoms.pbc = atoms[:3], False
    else:
        atoms = ase.io.read(reference / f"descriptors/{kind}.extxyz")
        atoms.rattle(0.06 * kind.startswith("ice"), seed=0)
    return atoms


@pytest.mark.parametrize(
    ("kind", "reason", "least"),
    [
        ("ice_Ih", "ice", 0.95),
        ("ice_Ic", "ice", 0.95),
        ("slab", "interfacial", 0.2),
        ("droplet", "interfacial", 0.5),
        ("one molecule", "interfacial", 1),
        ("salty", "interfacial", 0.02),
        ("oxygens", "no_hydrogens", 1),
        ("compressed", "density", 0.95),
        ("liquid_cubic_quenched", "temperature", 0.95),
    ],
)
def test_input_outside_the_domain_is_marked_and_warned_of(liquid, reference, caplog, kind, reason, least):
    found = waterorder.predict(changed(liquid, reference, kind), potential="ttm3f")

    assert (found["domain"] == reason).mean() >= least
    assert WORDS[reason] in caplog.text
    assert ((found["p_ld"] >= 0) & (found["p_ld"] <= 1)).all()


def test_missing_hydrogens_hide_no_other_warning(liquid, reference):
    warnings = waterorder.predict(changed(liquid, reference, "compressed")[::3]).attrs["warnings"]

    assert WORDS["density"] in warnings
    assert WORDS["no_hydrogens"] in warnings


def test_the_command_warns_on_standard_error_and_in_its_file(reference, tmp_path):
    result = command(reference / "descriptors/ice_Ih.extxyz", "--potential", "tip4pice", "-o", tmp_path / "p.csv")

    assert result.returncode == 0
    assert "outside the model's training domain: they are ice" in result.stderr
    assert (pd.read_csv(tmp_path / "p.csv")["domain"] == "ice").mean() > 0.95


def test_the_shipped_models_are_small():
    assert {"ttm3f", "qtip4pf", "tip4p2005", "tip4pice", "spce"} <= set(MODELS)
    assert sum(path.stat().st_size for path in MODELS.values()) < 2_000_000


def test_frames_of_gromacs_get_the_share_of_an_independent_minimiser(reference):
    found = waterorder.predict(
        reference / "rigid/T260.xtc", topology=reference / "rigid/conf.gro", potential="tip4p2005"
    )

    assert (found["domain"] == "inside").all()
    assert found["p_ld"].mean() == pytest.approx(0.336, abs=0.02)


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("missing", "no model file"),
        ("pickle", "not a model for classify"),
        ("scores", "not a model for classify"),
        ("cut", "Cannot read"),
        ("lacking", "damaged"),
        ("nan", "damaged"),
        ("card", "damaged"),
    ],
)
def test_a_bad_model_is_named_and_leaves_no_output(reference, tmp_path, kind, message):
    model, sound = tmp_path / "model.nc", xr.load_dataset(SHIPPED)
    {
        "missing": lambda: None,
        "pickle": lambda: model.write_bytes(pickle.dumps({})),
        "scores": lambda: model.write_bytes((reference / "formats/1/classifier.nc").read_bytes()),
        "cut": lambda: model.write_bytes(SHIPPED.read_bytes()[:50_000]),
        "lacking": lambda: sound.drop_vars("mixing").to_netcdf(model),
        "nan": lambda: sound.assign(start=sound["start"] * np.nan).to_netcdf(model),
        "card": lambda: sound.assign_attrs(card="{}").to_netcdf(model),
    }[kind]()

    with pytest.raises(InputError, match=message):
        waterorder.predict(reference / "descriptors/liquid_ttm3f.extxyz", model, output=tmp_path / "p.nc", threads=1)
    assert not (tmp_path / "p.nc").exists()


def test_the_model_is_not_overwritten(reference, tmp_path):
    (model := tmp_path / "model.nc").write_bytes(SHIPPED.read_bytes())

    with pytest.raises(InputError, match="is an input"):
        waterorder.predict(reference / "descriptors/liquid_ttm3f.extxyz", model, output=model, threads=1)


def breathing(liquid, scale, rng):
    """Frames whose volume fluctuates about a multiple of the liquid's, as it does at constant pressure."""
    for stretch in scale * rng.normal(1, 0.007, 40):
        atoms = liquid.copy()
        molecules = atoms.positions.reshape(-1, 3, 3)
        molecules += (stretch - 1) * molecules[:, :1]
        atoms.cell *= stretch
        yield atoms


def test_a_constant_pressure_run_is_inside_or_outside_as_a_whole(liquid):
    rng = np.random.default_rng(0)

    found = [waterorder.predict(breathing(liquid, scale, rng), threads=1) for scale in np.arange(1, 1.08, 0.015)]

    assert {float((each["domain"] == "inside").mean()) for each in found} == {0, 1}


@pytest.mark.parametrize(
    ("lengthening", "spread", "opening", "quench", "place"),
    [
        (0, 0, 0, "TTM3-F", "inside"),
        (-0.024, 0, -1, "q-TIP4P/F", "inside"),
        (0.04, 0, 2, "TTM3-F", "bonds"),  # as SPC/Fw
        (-0.011, 0, 0, "TTM3-F", "bonds"),  # as MB-pol
        (0, 0.065, 0, "TTM3-F", "bonds"),  # as the beads of a ring polymer
    ],
)
def test_unknown_flexible_water_is_inside_only_if_its_bonds_fit(liquid, lengthening, spread, opening, quench, place):
    atoms, rng = liquid.copy(), np.random.default_rng(0)
    for oxygen in range(0, len(atoms), 3):
        atoms.set_angle(oxygen + 1, oxygen, oxygen + 2, opening, indices=[oxygen + 2], add=True)
        for hydrogen in (oxygen + 1, oxygen + 2):
            atoms.set_distance(oxygen, hydrogen, rng.normal(lengthening, spread), fix=0, add=True)

    found = waterorder.predict(atoms)

    assert found.attrs["quench"].startswith(f"{quench}, which is assumed")
    assert (found["domain"] == place).all()
