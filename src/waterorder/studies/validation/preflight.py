"""The user's files for the second paper's studies, each read once before any job starts."""

from functools import partial

from waterorder.pipeline import ledger
from waterorder.settings.deep_potential import Labeller
from waterorder.studies.data_size.plan import DeepPlan
from waterorder.studies.data_size.tasks import Gathering, checksums_of
from waterorder.studies.validation.tasks import Validation


def check_files(deep: DeepPlan, study: Validation) -> None:
    """Raise for the first that cannot be used. Only a file that is new or has changed loads the array libraries."""
    if (data := deep.gathering("main")).paths:
        ledger.remembered(["training data", data.record()], lambda: _read_data(data))
    if table := study.section.experiment_rdf:
        ledger.remembered(["g(r)", study.checksums], lambda: _read_table(table))
    uses = [(deep.labeller(run), deep.sampling(run).molecules) for runs in deep.runs.values() for run in runs]
    uses += [(model.potential, study.section.molecules) for model in study.models.values() if model.potential]
    for potential, molecules in uses:
        if potential.is_ours and potential.files:
            ledger.remembered(["potential", checksums_of(potential), molecules], partial(_build, potential, molecules))


def _read_data(task: Gathering) -> None:
    from waterorder.studies.data_size.jobs import gather

    gather([], task)


def _read_table(path: str) -> None:
    from waterorder.io.rdf import read_rdf

    read_rdf(path)


def _build(potential: Labeller, molecules: int) -> None:
    from waterorder.studies.validation.probes import require_buildable

    require_buildable(potential.potential, molecules)
