"""`waterorder evaluate`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

import waterorder
from waterorder.cli import data_options
from waterorder.core import runtime


@data_options.reads_labelled
def evaluate(
    model: Annotated[Path, Argument(metavar="MODEL.dp", help="A model from `waterorder train` or DeePMD-kit.")],
    data: data_options.Data,
    bad_frames: data_options.BadFrames = "keep-outliers",
    threads: data_options.Threads = 1,
    **reading: Any,
) -> None:
    """Print, as JSON, a model's errors on labelled frames, and how many of the frames are independent."""
    runtime.configure(threads)

    from waterorder.api.model_errors import printed

    table = waterorder.evaluate(model, data, bad_frames=bad_frames, progress=runtime.progress, **reading)
    print(json.dumps(printed(table), indent=2))
