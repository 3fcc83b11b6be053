import sys
from pathlib import Path

import waterorder.settings
from waterorder.errors import InputError
from waterorder.plan import READERS, Plan
from waterorder.provenance import fingerprint

try:
    settings = waterorder.settings.load(config)
    plan = Plan(settings, cache=Path(".snakemake/frame_counts"))
except InputError as error:
    sys.exit(f"Error: {error}")

TEMPERATURES = settings.temperatures
SCRIPTS = Path(workflow.current_basedir).parent / "workflow" / "scripts"
DEEP_POTENTIAL_ENABLED = False


wildcard_constraints:
    temperature=r"[0-9.]+",
    structure="thermal|inherent",
    phase="equilibration|production",
    segment=r"\d+",
    block=r"\d+|check",


def code(script, *library):
    """A param that reruns a rule when the meaning of its script, or of these parts of the library, changes."""
    return fingerprint(SCRIPTS / script, *library)


def shards(structure, temperature):
    return [f"results/descriptors/{structure}/T{temperature}/{block}.nc" for block in plan.blocks(temperature)]


def requenched(temperature):
    return [f"results/descriptors/inherent/T{temperature}/check.nc"] if plan.is_checked(temperature) else []


def equilibration(temperature):
    return [f"results/trajectories/T{temperature}/equilibration_{name}.nc" for name in plan.segments("equilibration")]
