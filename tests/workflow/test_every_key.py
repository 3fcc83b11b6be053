"""Changing any config key changes what Snakemake records of some job, and so reruns it."""

import json
import shutil
from copy import deepcopy
from pathlib import Path
from typing import Literal, get_args, get_origin

import ase.io
import pytest
import yaml
from pydantic import BaseModel
from snakemake.api import SnakemakeApi
from snakemake.settings.types import ConfigSettings, DAGSettings, OutputSettings, Quietness, ResourceSettings

from waterorder.core.errors import InputError
from waterorder.settings import Settings, load
from waterorder.studies.local_order.plan import Plan

ROOT = Path(__file__).parents[2]

SMALL = {
    "temperatures_k": [300],
    "block_snapshots": 20,
    "md": {"production_ps": 1, "segment_snapshots": 20},
    "classify": {"cells": [{"scope": ["pooled", "per_temperature"], "window_fs": [50]}], "gap_fs": 25},
    "deep_potential": {
        "block_frames": 20,
        "sampling": {"temperatures_k": [300], "densities_g_cm3": [1]},
        "study": {"fractions": [0.5], "folds": 2},
    },
    "validation": {"models": ["ttm3f", "trained"], "segment_ps": 8},
    "active_learning": {"rounds": 1, "committee": 2},
}
OWN = {"path": "a.extxyz", "temperature_k": 300, "frame_spacing_fs": 12.5}
CP2K = {"calculator": "ase.calculators.cp2k.CP2K"}

# Keys that count only beside others: what to add to SMALL first, by the start of the key.
CONTEXTS = {
    "states.0.density": {"states": [{"temperature_k": 280, "density_g_cm3": 1}]},
    "states.0": {"states": [{"temperature_k": 280, "pressure_bar": 1, "equilibration_ps": 1, "production_ps": 1}]},
    "trajectories.0": {"trajectories": [OWN | {"potential": "ttm3f"}]},
    "deep_potential.reading": {"deep_potential": {"data": ["a.extxyz"]}},
    "deep_potential.published_source": {"deep_potential": {"data": ["published"]}},
    "deep_potential.labeller.arguments": {"deep_potential": {"labeller": CP2K}},
    "deep_potential.control.labeller.arguments": {"deep_potential": {"control": {"labeller": CP2K}}},
}
# Other values for keys that are neither numbers nor choices, by the end of the key.
OTHERS = {
    "potential": "qtip4pf",
    "systems.0.potential": "ttm3f",
    "study.seeds": 2,
    "calculator": "qtip4pf",
    "name": "other",
    "force_unit": "hartree/bohr",
    "validation.timestep_fs": 0.25,
    "md.density_g_cm3": 0.9,
    "md.timestep_fs": 0.25,
    "snapshot_spacing_fs": 12.5,
    "arguments": {"xc": "PBE"},
    "path": "b.extxyz",
    "inherent": "b.extxyz",
    "topology": "b.extxyz",
    "experiment_rdf": "b.extxyz",
    "data": ["b.extxyz"],
    "types": "O=O,H=H",
    "cell": [12.7636, 12.7636, 12.7636],
    "0.frames": "1:",
    "published_source": ".",
    "key_prefix": "dft_",
    "format": "extxyz",
    "models": ["qtip4pf"],
    "reference": "ttm3f",
}
IGNORED = {"classify.block_fs", "two_state.block_fs"}
CHANGES_NO_RESULT = {"gpu", *IGNORED}


def keys(model, prefix=""):
    """Every key below a model, with its type. The first entry stands for a list of sections."""
    for name, field in model.model_fields.items():
        inner = [kind for kind in nested(field.annotation) if isinstance(kind, type) and issubclass(kind, BaseModel)]
        if inner:
            yield from keys(inner[0], f"{prefix}{name}.{'0.' if get_origin(field.annotation) is list else ''}")
        else:
            yield f"{prefix}{name}", field.annotation


def nested(annotation):
    yield annotation
    for argument in get_args(annotation):
        yield from nested(argument)


def candidates(key, value, annotation):
    yield from (other for end, other in OTHERS.items() if f".{key}".endswith(f".{end}"))
    choices = [choice for kind in nested(annotation) if get_origin(kind) is Literal for choice in get_args(kind)]
    if choices:
        yield from ([choice] if isinstance(value, list) else choice for choice in choices)
    elif isinstance(value, bool):
        yield not value
    elif isinstance(value, list):
        yield from ([2 * value[0], *value[1:]], [0.99 * value[0], *value[1:]])
    elif isinstance(value, int | float | None):
        yield from (value and 2 * value, value and value / 2, value and value * 1.1, 100)


def changed(config, key, annotation):
    """The config with another valid value for the key."""
    config = deepcopy(config)
    *parents, name = (int(part) if part.isdigit() else part for part in key.split("."))
    section = config
    for parent in parents:
        section = section[parent]
    old = section.get(name)  # an ignored key is not written out
    for section[name] in candidates(key, old, annotation):
        try:
            Plan(load(config))
        except InputError:
            continue
        if section[name] != old:
            return config
    pytest.fail(f"{key} needs an entry in OTHERS")


def recorded(config):
    """The inputs and params of each job, in the plain types that Snakemake can compare."""
    with SnakemakeApi(OutputSettings(quiet={Quietness.ALL})) as api:
        flow = api.workflow(ResourceSettings(cores=1), ConfigSettings(config=config), snakefile=ROOT / "Snakefile")
        flow.dag(DAGSettings()).execute_workflow(executor="dryrun")
        jobs = flow._workflow.dag.jobs
        return {str(job.output): json.dumps([[*map(str, job.input)], job.params.get("record")]) for job in jobs}


@pytest.mark.parametrize("context", ["", *CONTEXTS])
def test_every_key_reaches_a_job(context, tmp_path, reference, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("waterorder.studies.validation.preflight.check_files", lambda *_: None)
    frames = [ase.io.read(reference / "descriptors/ice_Ic.extxyz") for _ in range(60)]
    for seed, frame in enumerate(frames):
        frame.rattle(0.03, seed)
    ase.io.write("a.extxyz", frames)
    shutil.copy("a.extxyz", "b.extxyz")
    config = load(SMALL | CONTEXTS.get(context, {})).model_dump(mode="json")
    before = recorded(config)

    unnoticed = [
        key
        for key, annotation in keys(Settings)
        if next(filter(key.startswith, CONTEXTS), "") == context
        and recorded(changed(config, key, annotation)) == before
    ]

    assert set(unnoticed) == (set() if context else CHANGES_NO_RESULT)


def test_every_key_is_in_the_default_config_and_its_readme():
    readme, defaults = (
        (ROOT / "config/README.md").read_text(),
        yaml.safe_load((ROOT / "config/config.yaml").read_text()),
    )

    assert load(defaults) == load({})
    for key, _ in keys(Settings):
        name = key.rpartition(".")[2]
        assert f"`{key.replace('.0.', '[].')}`" in readme or f"`.{name}`" in readme, key
        section = defaults
        for part in [] if key in IGNORED else key.partition(".0.")[0].split("."):
            section = section[part]
