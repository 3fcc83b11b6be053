import sys
from pathlib import Path

import waterorder.settings
from waterorder.pipeline import costs
from waterorder.pipeline import ledger
from waterorder.pipeline.job import export_location
from waterorder.pipeline.stages import task
from waterorder.core.errors import InputError
from waterorder.studies.local_order.plan import READERS
from waterorder.studies.local_order.plan import Plan
from waterorder.core.provenance import fingerprint
from waterorder.settings.files import read_config


def or_exit(action):
    """Stop with the message alone, before any job starts, if the config or the results folder cannot be used."""
    try:
        return action()
    except InputError as error:
        sys.exit(f"Error: {error}")


or_exit(lambda: [read_config(path) for path in workflow.configfiles])
settings = or_exit(lambda: waterorder.settings.load(config))
plan = or_exit(lambda: Plan(settings))
export_location()

GPU = {"gpu": 1} if settings.gpu else {}  # among the resources of a rule that runs a potential
TEMPERATURES = settings.temperatures
SCRIPTS = Path(workflow.current_basedir).parent / "workflow" / "scripts"


wildcard_constraints:
    temperature=r"[0-9.]+",
    structure="thermal|inherent",
    phase="equilibration|production",
    segment=r"\d+",
    block=r"\d+|check[^/]*",


def code(script, *also, without=()):
    """A param that reruns a rule when the meaning of its script, or of the library code that it imports, changes.

    The readers of trajectories count only for a rule that reads a user's file, and says so with `*READERS`.
    """
    return fingerprint(SCRIPTS / script, *also, without=(*READERS, *without))


def guard_results():
    """As a module, leave Snakemake's records to the workflow that uses us."""
    if (
        workflow.is_main_process
        and Path(workflow.main_snakefile).resolve() == SCRIPTS.resolve().parents[1] / "Snakefile"
    ):
        ledger.keep_records_with_results()
        or_exit(lambda: ledger.verify(lambda path: any(rule.is_producer(path) for rule in workflow.rules)))


def shards(structure, temperature):
    return [f"results/descriptors/{structure}/T{temperature}/{block}.nc" for block in plan.blocks(temperature)]


def equilibration(temperature):
    return [f"results/trajectories/T{temperature}/equilibration_{name}.nc" for name in plan.segments("equilibration")]
