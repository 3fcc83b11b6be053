"""The frame around every workflow script."""

import logging
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from waterorder.core.atomic import remove_leftovers
from waterorder.core.errors import WaterorderError
from waterorder.core.runtime import configure
from waterorder.pipeline import ledger


def export_location() -> None:
    """Tell jobs in a conda environment where this library is. envs/environment.post-deploy.sh is the other half."""
    os.environ["WATERORDER_LOCATION"] = str(Path(__file__).parents[2])


@contextmanager
def job(snakemake: Any) -> Iterator[Any]:
    """Run a workflow script within its threads, and record its outputs in the ledger. It yields the job's task.

    Messages go to its log. Warnings and a failure's cause go to the terminal too.
    """
    configure(snakemake.threads)
    logging.basicConfig(filename=snakemake.log[0], filemode="w", format="%(asctime)s %(message)s", force=True)
    logging.captureWarnings(True)
    logger = logging.getLogger("waterorder")
    logger.setLevel(logging.INFO)
    terminal = logging.StreamHandler()
    terminal.addFilter(lambda record: record.levelno == logging.WARNING)
    terminal.setFormatter(logging.Formatter("Warning: %(message)s"))
    logger.addHandler(terminal)
    try:
        ledger.record(snakemake.output, finished=False)
        for output in snakemake.output:
            remove_leftovers(output)
        yield snakemake.params.get("task")
        ledger.record(snakemake.output, finished=True)
    except Exception as error:
        logger.exception("The job failed.")
        expected = isinstance(error, WaterorderError | OSError)
        print(f"Error: {error}" if expected else traceback.format_exc(), file=sys.stderr)
        raise SystemExit(1) from None
