import re
import sys
from pathlib import Path

from snakemake.settings.enums import PersistenceBackend

import waterorder.settings
from waterorder.core.errors import InputError
from waterorder.pipeline import costs, ledger
from waterorder.pipeline.job import export_location
from waterorder.pipeline.stages import task
from waterorder.pipeline.upgrade import upgrade_records, with_released_defaults
from waterorder.settings.files import read_config
from waterorder.settings.messages import with_keys
from waterorder.studies.local_order.learning_plan import MODEL, STRUCTURES, OrderPlan
from waterorder.studies.local_order.plan import MAX_SEGMENTS, PHASES, Plan, md_cost
from waterorder.studies.local_order.tasks import Batch


def or_exit(action):
    """Stop with the message alone, before any job starts, if the config or the results folder cannot be used."""
    try:
        return action()
    except InputError as error:
        sys.exit(f"Error: {with_keys(str(error))}")


or_exit(lambda: [read_config(path) for path in workflow.configfiles])
full_config = with_released_defaults(config, workflow.config_settings.overwrite_config)
plan = or_exit(lambda: Plan(waterorder.settings.load(full_config)))
settings, order = plan.settings, or_exit(lambda: OrderPlan(plan))
export_location()

GPU = {"gpu": 1} if settings.gpu else {}  # among the resources of a rule that runs a potential
SHARED_GPU = settings.gpu and not workflow.remote_exec  # on a cluster each job has a GPU of its own
STATES = plan.states
SNAKEFILE = Path(workflow.current_basedir).parent / "Snakefile"


wildcard_constraints:
    state="[^/]+",
    structure="thermal|inherent",
    phase="equilibration|production",
    segment=r"\d+",
    block=r"\d+|check[^/]*",


def guard_results():
    """As a module, leave the place of Snakemake's records to the workflow that uses us."""
    if not workflow.is_main_process:
        return
    if Path(workflow.main_snakefile).resolve() == SNAKEFILE.resolve():
        # Records in a database would not travel with the results.
        workflow.workflow_settings.persistence_backend = PersistenceBackend.FILE
        ledger.keep_records_with_results()
        ledger.set_aside(Path(MODEL), unused="graph" not in order.models)
        or_exit(lambda: ledger.verify(lambda path: any(rule.is_producer(path) for rule in workflow.rules)))
    upgrade_records()


def state(wildcards):
    """The name of a job's state."""
    return plan.named_by(wildcards.state)


def unimported(files):
    """The inputs of a costly job, which reads the user's frames itself, so that a new import repeats nothing."""
    imported = plan.imports(files)
    return [file for file in files if file not in imported]


def shards(structure, name):
    return [f"results/descriptors/{structure}/{STATES[name].folder}/{block}.nc" for block in plan.blocks(name)]


def check_shard(name, block):
    return [f"results/descriptors/inherent/{STATES[name].folder}/{block}.nc"]


def equilibration(name):
    return plan.segments(name, "equilibration")


def classifier_shards(wildcards):
    return {f"{s}_{name}": shards(s, name) for s in STRUCTURES for name in order.classify_task(wildcards.cells).states}


def chapters(wildcards):
    """Those of the studies named as targets; for `all` or a file, of every study that the config sets up."""
    targets = set(map(str, workflow.dag_settings.targets))
    # A workflow that uses ours as a module may put a prefix on the rules' names.
    studies = {study for study in STUDY_CHAPTERS for target in targets if target.endswith(study)}
    if not studies or "all" in targets:
        studies |= set(STUDY_CHAPTERS) if DEEP_POTENTIAL_ENABLED else {"local_order"}
    wanted = dict.fromkeys(name for study, names in STUDY_CHAPTERS.items() if study in studies for name in names)
    return [f"results/chapters/{name}.html" for name in wanted]
