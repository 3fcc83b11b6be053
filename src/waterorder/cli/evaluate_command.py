"""`waterorder evaluate`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import waterorder
from waterorder.cli import data_options
from waterorder.core import runtime


@data_options.reads_labelled
def evaluate(
    model: Annotated[Path, Argument(metavar="MODEL", help="A DeePMD model, or the YAML file of an ASE calculator.")],
    data: data_options.Data,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE.csv", help="For every frame's errors.")
    ] = None,
    bad_frames: data_options.BadFrames = "keep-outliers",
    threads: data_options.Threads = 1,
    **reading: Any,
) -> None:
    """Print, as JSON, a model's errors on labelled frames, and how many of the frames are independent."""
    runtime.configure(threads)

    from waterorder.api.model_errors import printed

    table = waterorder.evaluate(model, data, output=output, bad_frames=bad_frames, progress=runtime.progress, **reading)
    print(json.dumps(printed(table), indent=2))
