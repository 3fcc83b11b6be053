"""Which models the section `validation` names, what each is judged against, and their jobs' files and costs."""

from typing import Any

from waterorder.core.errors import InputError
from waterorder.core.provenance import seed_for
from waterorder.dynamics.run import NewBox, Run, check_run, usual_timestep
from waterorder.io.models.naming import named
from waterorder.pipeline import costs, ledger
from waterorder.potentials.description import Description
from waterorder.potentials.registry import BUILT_IN
from waterorder.settings import Settings
from waterorder.settings.deep_potential import Labeller
from waterorder.settings.validation_runs import FRAME_SPACING, ValidationSettings
from waterorder.studies.data_size.plan import DeepPlan
from waterorder.studies.data_size.tasks import checksums_of
from waterorder.studies.validation.active_learning.plan import SAMPLINGS
from waterorder.studies.validation.tasks import Model, Validation


def planned(settings: Settings, deep: DeepPlan) -> Validation:
    section, series = settings.validation, _series(deep)
    models = {name: model for entry in section.models for name, model in _resolved(entry, settings, deep).items()}
    largest = [names[-1] for names in series.values() if names[-1] in models]
    if section.reference and models:
        chosen = next(iter(_resolved(section.reference, settings, deep)))
        if chosen not in models:
            raise InputError(f"validation.reference: add '{section.reference}' to validation.models.")
        references: dict[str, str | None] = dict.fromkeys(models, chosen)
    elif trained := [name for name, model in models.items() if model.file]:
        references = {}
        for name in trained:
            teacher = _teacher(name, section, deep)
            models |= teacher
            siblings = (names[-1] for names in series.values() if name in names and names[-1] in models)
            references[name] = next(iter([*teacher, *siblings]), None)
    else:
        references = dict.fromkeys(models, next(iter(models), None))
    references = {name: reference for name, reference in references.items() if reference not in (name, None)}
    pair = [(name, references.get(name)) for name in (*largest, *references, *models)]
    alone = [*(references.values() if section.reference else ()), *largest, *models]
    foremost = {"pair": pair[0] if pair else (), "reference": alone[:1], "all": list(models)}[section.densities_for]
    for name, model in models.items():
        models[name] = model.model_copy(update={"reference": references.get(name), "at_pressure": name in foremost})
    tested = {kind: [name for name in names if name in models] for kind, names in series.items() if names[-1] in models}
    return Validation(
        section=section,
        models=models,
        series={kind: names for kind, names in tested.items() if len(names) > 1},
        precision=settings.precision,
        seed=settings.seed,
        checksums=[ledger.checksum(section.experiment_rdf)] if section.experiment_rdf else [],
    )


def _series(deep: DeepPlan) -> dict[str, list[str]]:
    series: dict[str, list[str]] = {}
    for kind in ("scaled", "fixed"):
        for name, fit in sorted(deep.fits.items(), key=lambda item: (item[1].repeat, item[1].fraction)):
            if fit.kind == kind:
                series.setdefault(f"{kind} network" + f", seed {fit.repeat}" * (fit.repeat > 1), []).append(name)
    return series


def _resolved(entry: Any, settings: Settings, deep: DeepPlan) -> dict[str, Model]:
    """The models that an entry of `validation.models` stands for, by name."""
    series, active, section = _series(deep), settings.active_learning, settings.validation
    if entry in ("potential", "labeller"):
        entry = settings.potential if entry == "potential" else deep.settings.labeller
    fixed = series["fixed network"]
    groups = {
        "trained": fixed[-1:],
        "smallest": fixed[:1],
        "fixed": fixed,
        "seeds": [name for kind, names in series.items() if kind.startswith("fixed") for name in names],
        "sweep": series.get("scaled network", []),
        "correlated": list(deep.runs["control"]),
    }
    if entry == "active":
        files = {name: active.last_model(name) for name in SAMPLINGS if active.rounds}
    elif isinstance(entry, str) and entry in groups:
        files = {name: deep.file_of(name, "models") for name in groups[entry]}
    else:
        return _given(Labeller.model_validate(entry), section)
    if not files:
        raise InputError(f"validation: '{entry}' names no model, since this config trains none of that kind.")
    return {
        name: Model(label=name, file=file, timestep_fs=timestep_of(named(file), section))
        for name, file in files.items()
    }


def _given(potential: Labeller, section: ValidationSettings) -> dict[str, Model]:
    name = label = potential.calculator
    if name not in BUILT_IN:
        name = f"file_{seed_for(name):08x}" if potential.is_ours else f"ase_{seed_for(potential.model_dump_json()):08x}"
    if not potential.is_ours:
        shown = [str(value) for value in potential.arguments.values() if len(str(value)) < 60]
        label = f"{label.replace(':', '.').rpartition('.')[2]}({', '.join(shown)})"
    timestep = timestep_of(named(potential.potential), section)
    return {name: Model(label=label, timestep_fs=timestep, potential=potential, checksums=checksums_of(potential))}


def _teacher(name: str, section: ValidationSettings, deep: DeepPlan) -> dict[str, Model]:
    """What labelled a trained model's data, if that is known and can be simulated."""
    labeller = deep.labeller(name)
    known = deep.data_of(name) == "control" or name in SAMPLINGS or not deep.settings.data
    # The default labeller says nothing about a user's data, but one that was set for it does.
    return _given(labeller, section) if (known or labeller != Labeller()) and labeller.is_fast else {}


def timestep_of(potential: Description, section: ValidationSettings) -> float:
    """The config's, or else the longest that is safe. A run that cannot be made is refused here."""
    timestep = section.timestep_fs or usual_timestep(potential, long=section.beads == 1)
    box = NewBox(section.molecules, section.liquid.density_g_cm3)
    check_run(Run(box, section.liquid.temperature_k, timestep=timestep, beads=section.beads), bool(potential.geometry))
    return timestep


def segment_files(study: Validation, model: str, run: str) -> list[str]:
    return [f"results/validation/runs/{model}/{run}/{n:04d}.nc" for n in range(len(study.section.segments(run)))]


def segment_cost(study: Validation, model: str, run: str, segment: str) -> costs.Cost:
    steps = len(study.section.segments(run)[int(segment)]) * FRAME_SPACING / study.models[model].timestep_fs
    molecules = study.start(study.start_name(run)).molecules
    potential = study.models[model].source
    return costs.force_calls((1.2 * steps + 2000) * study.section.beads, potential, study.precision, molecules)


def chapter_cost(study: Validation) -> costs.Cost:
    centres = 10 * study.section.liquid.production_ps * study.section.molecules  # of one model
    return costs.Cost(len(study.models) * (60 + 5e-6 * centres), 2e-4 * centres)
