"""Validation and active learning from their settings to the report, with potentials that compile in a moment."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from ase.data import s22

import waterorder
from waterorder.core.errors import InputError, SimulationError
from waterorder.dynamics.run import Structure
from waterorder.fitting import active
from waterorder.fitting.data import Labelled
from waterorder.io.arrays import read_arrays, write_arrays
from waterorder.io.frames import water_frames
from waterorder.io.labelled.reading import write_systems
from waterorder.pipeline.document import read_chapter
from waterorder.potentials.contract import Field, Potential
from waterorder.potentials.description import Description
from waterorder.potentials.evaluator import Evaluator
from waterorder.potentials.registry import BUILT_IN
from waterorder.settings.validation_runs import ValidationSettings
from waterorder.studies.validation import standalone
from waterorder.studies.validation.active_learning import jobs as active_jobs
from waterorder.studies.validation.active_learning.tasks import BatchLabelling
from waterorder.studies.validation.analysis import analyse, real_water
from waterorder.studies.validation.chapter import write_chapter
from waterorder.studies.validation.jobs import make_start, run_segment
from waterorder.studies.validation.probes import probed
from waterorder.studies.validation.tasks import Model, Start, Validation

START = make_start(Start(phase="ice", molecules=64, density_g_cm3=0.997, seed=0))
BONDS = START["positions"].reshape(-1, 3, 3)[:, 1:] - START["positions"].reshape(-1, 3, 3)[:, :1]


class Crystal(Potential):
    """Oxygens on springs to the sites of a lattice that resists compression, and hydrogens on springs to them."""

    bond: float = 4.7  # eV/Å²
    leak: float = 0.0  # a force that the energy does not account for
    swelling: float = 0.0  # the strain at which the lattice rests
    lure: float = 0.0  # eV/Å: a pull of the first oxygen towards the second

    def energy(self, positions, cell):
        molecules = positions.reshape(-1, 3, 3)
        sites = START["positions"][::3] / START["cell"].diagonal() * cell.diagonal()
        strain = jnp.log(cell.diagonal() / START["cell"].diagonal()) - self.swelling
        bonds = molecules[:, 1:] - molecules[:, :1] - BONDS
        lured = self.lure * jnp.linalg.norm(molecules[0, 0] - molecules[1, 0])
        return jnp.sum((molecules[:, 0] - sites) ** 2) + self.bond * jnp.sum(bonds**2) + 3000 * strain @ strain + lured

    def start(self, positions, cell):
        return jnp.zeros(1)

    def __call__(self, positions, cell, carry, *, virial=False):
        energy, gradient = jax.value_and_grad(self.energy)(positions, cell)
        return Field(energy, -gradient + self.leak * jnp.roll(gradient, 1, axis=1), carry, jnp.int32(0))


def described(crystal):
    return Description("crystal", "", lambda *_: crystal, 1.0)


def study_of(names, **settings):
    models = {
        name: Model(
            label=name,
            timestep_fs=0.5,
            reference="full" if name != "full" else None,
            at_pressure=name in ("full", "swollen"),
        )
        for name in names
    }
    settings = ValidationSettings(ice={"molecules": 64, "production_ps": 1}, density={"production_ps": 2}, **settings)
    return Validation(section=settings, models=models, precision="single", seed=1)


def simulated(study, name, run, crystal, folder):
    files = []
    for task in study.segments(name, run):
        samples = run_segment(task, described(crystal), START, read_arrays(files[-1]) if files else {})
        files.append(folder / f"{name}_{run}_{len(files)}.nc")
        write_arrays(samples, files[-1], {})
    return files


@pytest.fixture(scope="module")
def dimer():
    return probed("ttm3f")


def test_the_dimer_of_ttm3f_is_that_of_the_theory_that_it_was_fitted_to(dimer):
    assert dimer["dimer_well"] == pytest.approx(1000 * s22.get_interaction_energy_cc("Water_dimer"), abs=8)
    assert dimer["dimer_well_r"] == pytest.approx(s22.create_s22_system("Water_dimer").get_distance(0, 3), abs=0.05)


def test_a_run_in_segments_equals_one_in_a_piece(tmp_path):
    whole, parts = (
        [
            read_arrays(file)["density"]
            for file in simulated(study_of(["full"], segment_ps=size), "full", "T300", Crystal(), tmp_path)
        ]
        for size in (100, 1.3)
    )

    assert (len(parts), np.ptp(whole) > 0) == (3, True)
    assert np.array_equal(np.concatenate(parts), whole[0])


def test_each_planted_fault_is_caught_and_decides_the_answer(tmp_path, dimer):
    crystals = {
        "full": Crystal(),
        "leaking": Crystal(leak=0.002),
        "soft": Crystal(bond=4.0),
        "swollen": Crystal(swelling=0.03),
        "fusing": Crystal(lure=2.0),
        "twin": None,
    }
    study = study_of(crystals, segment_ps=2.5, liquid={"production_ps": 4.5})
    study = study.model_copy(update={"series": {"fixed": ["leaking", "twin", "full"], "unfinished": ["soft", "full"]}})
    fits = {
        name: xr.Dataset(attrs={"frames": frames, "converged": name != "soft"})
        for name, frames in {"leaking": 20, "soft": 40, "twin": 60, "full": 200}.items()
    }
    segments = {
        name: {run: simulated(study, name, run, crystal, tmp_path) for run in study.runs(name)}
        for name, crystal in crystals.items()
        if name != "twin"
    }
    # Uncoupled springs never share their energy, so a run with another seed would truly differ.
    segments["twin"] = {"liquid": segments["full"]["liquid"]}
    probes = dict.fromkeys(crystals, dimer) | {"swollen": dimer.assign(pressure_doubt="No virials.")}
    found = analyse(study, segments, real_water(study.section), probes, fits)
    (tmp_path / "chapters").mkdir()
    write_chapter(found, study, tmp_path / "chapters/validation.html")
    verdicts, answers, sizes = (
        pd.read_csv(tmp_path / f"tables/validation_{name}.csv") for name in ("verdicts", "answers", "convergence")
    )
    faults = verdicts.query("against == 'full' and verdict == 'differs'").groupby("model")["property"].agg(set)
    sentences = answers.set_index("model")["sentence"]

    assert answers["answer"].tolist()[1:] == ["unstable", "differs", "differs", "unstable", "undecided"]
    assert "bend band" in faults["soft"]
    assert faults["swollen"] >= {"density, 300 K", "density, ice Ih"}
    assert "the conserved energy ran away" in sentences["leaking"]
    assert "two oxygens came closer" in sentences["fusing"]
    assert "stable for the 5 ps that it ran" in sentences["twin"]
    assert verdicts.query("verdict in ('undecided', 'too short')")["needs_ps"].min(skipna=False) > 1
    assert read_chapter(tmp_path / "chapters/validation.html")["warnings"] == ["No virials."]
    assert set(sizes["series"]) == {"fixed"}
    assert set(sizes["fails_up_to_frames"]) == {20}


def test_validate_writes_a_page_and_repeats_no_run(tmp_path, monkeypatch, dimer):
    monkeypatch.setattr(standalone, "make_start", lambda task: START)
    monkeypatch.setattr(standalone, "probed", lambda potential: dimer)
    monkeypatch.setitem(BUILT_IN, "<leaky>", replace(described(Crystal(leak=0.002)), name="<leaky>"))
    options = {"duration": 2, "temperatures": [], "ice": False, "timestep": 0.5, "output": tmp_path / "page.html"}

    found = waterorder.validate("<leaky>", **options)
    monkeypatch.setattr(standalone, "run_segment", None)

    assert found["answer"].sel(model="<leaky>") == "unstable"
    assert "Reject &lt;leaky&gt;: it broke down" in (tmp_path / "page.html").read_text().partition("</header>")[0]
    assert waterorder.validate("<leaky>", **options).attrs["summary"] == found.attrs["summary"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"timestep": 0.3}, "`timestep` must divide 100 fs"),
        ({"temperatures": [300, -5]}, "`temperatures`: should be greater"),
        ({"output": "a.nc"}, "html"),
        ({"beads": 8}, "flexible"),
        ({"duration": 0}, "`duration`"),
    ],
)
def test_validate_refuses_what_it_cannot_run(options, message):
    with pytest.raises(InputError, match=message):
        waterorder.validate("spce", **options)


def test_exploration_starts_over_after_a_breakdown_and_finds_where_models_part():
    rng, cell = np.random.default_rng(0), START["cell"]
    run = active.explore(described(Crystal(bond=-0.02)), Structure(START["positions"], cell), 300.0, 30, rng)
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
        if number in labeller.arguments["fails"]:
            raise SimulationError("No convergence.")
        return Labelled(name, ("O", "H", "H"), positions, cell[None], np.zeros(1), positions, None, np.array([number]))

    monkeypatch.setattr(active_jobs, "label", label)

    def labelled(fails):
        task = BatchLabelling(
            name="a", count=2, labeller={"calculator": "a.B", "arguments": {"fails": fails}}, checksums=[]
        )
        return active_jobs.labelled(water_frames(np.zeros((4, 3, 3)), np.eye(3)), task, "")

    assert labelled([0, 2]).numbers.tolist() == [1, 3]
    with pytest.raises(SimulationError, match="No convergence"):
        labelled([0, 1, 3])


def test_labels_of_another_method_are_not_mixed_into_the_data(tmp_path):
    for name, energy in ("dft", -468.0), ("ttm3f", -0.4):
        atoms = np.zeros((1, 3, 3))
        system = Labelled(name, ("O", "H", "H"), atoms, np.eye(3)[None], np.array([energy]), atoms, None, np.arange(1))
        write_systems([system], tmp_path / f"{name}.nc", {})

    with pytest.raises(InputError, match="cannot be mixed"):
        active_jobs.fit([tmp_path / "dft.nc"], {"thermal": tmp_path / "ttm3f.nc"}, None, "model.dp")
