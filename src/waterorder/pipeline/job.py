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
from waterorder.core.errors import InputError, WaterorderError
from waterorder.core.runtime import configure, own_process
from waterorder.pipeline import ledger
from waterorder.settings.messages import with_keys


def export_location() -> None:
    """Tell jobs in a conda environment where this library is. envs/environment.post-deploy.sh is the other half."""
    os.environ["WATERORDER_LOCATION"] = str(Path(__file__).parents[2])


@contextmanager
def heard_warnings(echo: bool) -> Iterator[list[str]]:
    """Yield the list of the library's distinct warnings, in the config's words. With `echo` they are also printed."""
    heard: list[str] = []

    class Listener(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.levelno == logging.WARNING and (warning := with_keys(record.getMessage())) not in heard:
                heard.append(warning)
                if echo:
                    print(f"Warning: {warning}", file=sys.stderr)

    logger, listener = logging.getLogger("waterorder"), Listener()
    logger.addHandler(listener)
    try:
        yield heard
    finally:
        logger.removeHandler(listener)


@contextmanager
def job(snakemake: Any) -> Iterator[Any]:
    """Run a workflow script within its threads, and record its outputs in the ledger. It yields the job's task.

    Messages go to its log. Warnings also go to the terminal and the report, and a failure's cause to the terminal.
    """
    logging.basicConfig(filename=snakemake.log[0], filemode="w", format="%(asctime)s %(message)s", force=True)
    logging.captureWarnings(True)
    configure(snakemake.threads)
    logger = logging.getLogger("waterorder")
    logger.setLevel(logging.INFO)
    try:
        ledger.record(snakemake.output, finished=False)
        for output in snakemake.output:
            remove_leftovers(output)
        if snakemake.resources.get("gpu"):
            _require_gpu()
        with own_process(), heard_warnings(echo=True) as warnings:
            yield snakemake.params.get("task")
        ledger.record(snakemake.output, finished=True, inputs=snakemake.input, warnings=warnings)
    except Exception as error:
        logger.exception("The job failed.")
        expected = isinstance(error, WaterorderError | OSError)
        print(f"Error: {with_keys(str(error))}" if expected else traceback.format_exc(), file=sys.stderr)
        raise SystemExit(1) from None


def _require_gpu() -> None:
    import jax

    if jax.default_backend() == "cpu":
        raise InputError(
            "The config says `gpu=true`, but JAX finds no GPU here. It needs the `cuda` extra, which the conda "
            "environment lacks, and a card and driver that its CUDA supports. To run on the CPU, set `gpu=false`."
        )
