"""Validation and active learning from their settings to the report, with potentials that compile in a moment."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import xarray as xr

from waterorder.core.errors import InputError, SimulationError
from waterorder.dynamics.run import Structure
from waterorder.fitting import active
from waterorder.fitting.data import Labelled
from waterorder.io.arrays import read_arrays, write_arrays
from waterorder.io.frames import water_frames
from waterorder.io.labelled.reading import write_systems
from waterorder.potentials.contract import Field, Potential
from waterorder.potentials.description import Description
from waterorder.potentials.evaluator import Evaluator
from waterorder.settings import load
from waterorder.studies.data_size.plan import DeepPlan
from waterorder.studies.validation import jobs as validate
from waterorder.studies.validation.active_learning import batches as active_labels
from waterorder.studies.validation.active_learning import fit as active_fit
from waterorder.studies.validation.chapter import write_chapter
from waterorder.studies.validation.plan import ValidationPlan

START = validate.make_start({"phase": "ice", "molecules": 64, "density_g_cm3": 0.997, "seed": 0})
BONDS = START["positions"].reshape(-1, 3, 3)[:, 1:] - START["positions"].reshape(-1, 3, 3)[:, :1]


class Crystal(Potential):
    """Oxygens on springs to the sites of a lattice that resists compression, and hydrogens on springs to them."""

    bond: float = 4.7  # eV/Å²
    leak: float = 0.0  # a force that the energy does not account for

    def energy(self, positions, cell):
        molecules = positions.reshape(-1, 3, 3)
        sites = START["positions"][::3] / START["cell"].diagonal() * cell.diagonal()
        strain = jnp.log(cell.diagonal() / START["cell"].diagonal())
        bonds = molecules[:, 1:] - molecules[:, :1] - BONDS
        return jnp.sum((molecules[:, 0] - sites) ** 2) + self.bond * jnp.sum(bonds**2) + 3000 * jnp.sum(strain**2)

    def start(self, positions, cell):
        return jnp.zeros(1)

    def __call__(self, positions, cell, carry, *, virial=False):
        energy, gradient = jax.value_and_grad(self.energy)(positions, cell)
        return Field(energy, -gradient + self.leak * jnp.roll(gradient, 1, axis=1), carry, jnp.int32(0))


MODELS = {"full": Crystal(), "fixed_30": Crystal(), "fixed_10": Crystal(leak=0.002), "qtip4pf": Crystal(bond=4.3)}


@pytest.fixture(autouse=True)
def toy_models(monkeypatch):
    monkeypatch.setattr(validate, "named", lambda name: Description(name, name, lambda *_: MODELS[name], 1.0))


def plan_for(**section):
    settings = load({"validation": section, "deep_potential": {"study": {"fractions": [0.1, 0.3, 1]}}})
    return ValidationPlan(settings, DeepPlan(settings.deep_potential, 1))


def test_a_run_in_segments_equals_one_in_a_piece(tmp_path):
    write_arrays(START, tmp_path / "start.nc", {})
    whole = validate.simulate_segment(plan_for().segment_settings("full", "T300", "0"), "full", START, None)
    plan, files = plan_for(segment_ps=1.3), [None, *(tmp_path / f"{segment}.nc" for segment in range(3))]
    for segment in range(3):
        settings = plan.segment_settings("full", "T300", str(segment))
        validate.run_segment(settings, "full", tmp_path / "start.nc", *files[segment : segment + 2])

    assert np.array_equal(np.concatenate([read_arrays(file)["density"] for file in files[1:]]), whole["density"])
    assert np.ptp(whole["density"]) > 0


def test_the_chapter_finds_the_unstable_the_wrong_and_the_right_model(tmp_path):
    (tmp_path / "measured.dat").write_text("# r g\n2.4 0\n2.8 2.6\n3.4 0.8\n7 1\n")
    runs = {"segment_ps": 2.5, "liquid": {"production_ps": 4.5}, "ice": {"molecules": 64}}
    plan = plan_for(models=["qtip4pf", "fixed"], experiment_rdf=str(tmp_path / "measured.dat"), **runs)
    files = {}
    for name in plan.models:
        for run in plan.runs(name):
            previous, files[f"{name}/{run}"] = None, []
            for segment in plan.settings.segments(run):
                previous = validate.simulate_segment(
                    plan.segment_settings(name, run, str(segment)), name, START, previous
                )
                files[f"{name}/{run}"].append(tmp_path / f"{name}_{run}_{segment}.nc")
                write_arrays(previous, files[f"{name}/{run}"][-1], {})
    for name, frames in {"fixed_10": 20, "fixed_30": 60, "full": 200}.items():
        files[name] = tmp_path / f"{name}.nc"
        xr.Dataset(attrs={"frames": frames}).to_netcdf(files[name])
    write_chapter(files, plan.chapter_settings(), tmp_path, tmp_path / "chapter.html")
    stability, verdicts, convergence = (
        pd.read_csv(tmp_path / "tables" / f"validation_{name}.csv") for name in ("stability", "verdicts", "convergence")
    )
    bend = verdicts.query("property == 'bend band' and against == 'full'").set_index("model")["verdict"]

    assert stability.query("not stable")[["model", "cause"]].values.tolist() == [
        ["fixed_10", "the conserved energy ran away"]
    ]
    assert bend.to_dict() == {"qtip4pf": "differs", "fixed_10": "unstable", "fixed_30": "agrees"}
    assert convergence.set_index("property").loc["stability"].tolist()[1:] == [60, 20]
    assert "differs" in verdicts.query("property == 'g_OO curve' and against == 'experiment'")["verdict"].tolist()
    assert "UNSTABLE after" in (tmp_path / "chapter.html").read_text()


def test_exploration_starts_over_after_a_breakdown_and_finds_where_models_part():
    rng, cell = np.random.default_rng(0), START["cell"]
    run = active.explore(
        Description("", "", lambda *_: Crystal(bond=-0.02), 1.0), Structure(START["positions"], cell), 300.0, 30, rng
    )
    values = active.disagreement([Evaluator(Crystal(bond=bond)) for bond in (20.0, 21.0)], run.frames, cell)
    molecules = run.frames.reshape(len(run.frames), -1, 3, 3)
    stretched = molecules[:, :, 1:] - molecules[:, :, :1] - BONDS
    largest = np.maximum(
        *(np.linalg.norm(part, axis=-1).max(axis=(1, 2)) for part in (stretched, stretched.sum(2, keepdims=True)))
    )

    assert run.breakdowns > 1
    assert len(run.frames) + run.breakdowns == 31
    assert values == pytest.approx(largest)  # half the difference of the forces 2 k x


def test_a_frame_that_the_labeller_fails_on_gives_way_to_the_next(monkeypatch):
    def label(name, positions, cell, labeller, number, folder):
        if number in labeller["fails"]:
            raise SimulationError("No convergence.")
        return Labelled(name, ("O", "H", "H"), positions, cell[None], np.zeros(1), positions, None, np.array([number]))

    monkeypatch.setattr(active_labels, "label", label)
    frames, settings = water_frames(np.zeros((4, 3, 3)), np.eye(3)), {"name": "a", "count": 2}

    assert active_labels.labelled(frames, settings | {"labeller": {"fails": [0, 2]}}, "").numbers.tolist() == [1, 3]
    with pytest.raises(SimulationError, match="No convergence"):
        active_labels.labelled(frames, settings | {"labeller": {"fails": [0, 1, 3]}}, "")


def test_labels_of_another_method_are_not_mixed_into_the_data(tmp_path):
    for name, energy in ("dft", -468.0), ("ttm3f", -0.4):
        atoms = np.zeros((1, 3, 3))
        system = Labelled(name, ("O", "H", "H"), atoms, np.eye(3)[None], np.array([energy]), atoms, None, np.arange(1))
        write_systems([system], tmp_path / f"{name}.nc", {})

    with pytest.raises(InputError, match="cannot be mixed"):
        active_fit.fit([tmp_path / "dft.nc"], {"thermal": tmp_path / "ttm3f.nc"}, {}, "model.dp", "scores.nc")
