"""`waterorder train`."""

import json
import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

import waterorder
from waterorder.cli import data_options, options
from waterorder.core import runtime
from waterorder.core.atomic import replacing
from waterorder.core.errors import InputError


@data_options.reads_labelled
def train(
    data: data_options.Data,
    output: Annotated[
        Path,
        Option(
            "--output", "-o", metavar="MODEL.dp", help="The model to write. DeePMD-kit also makes a .pb or .pth file."
        ),
    ],
    recipe: Annotated[Literal["fast", "paper"], Option(help="The networks, loss and optimiser.")] = "fast",
    steps: Annotated[int | None, Option(min=1, max=10**9, help="[default: until the error levels off]")] = None,
    seed: options.Seed = 0,
    fitting: Annotated[str | None, Option(metavar="32,16,4,2", help="Hidden widths.  [default: by recipe]")] = None,
    embedding: Annotated[str | None, Option(metavar="48,24", help="Its widths.  [default: by recipe]")] = None,
    axis: Annotated[int | None, Option(help="DeePMD-kit's axis_neuron.  [default: by recipe]")] = None,
    cutoff: Annotated[float | None, Option(help="In Å.  [default: 6.0]")] = None,
    energy_weight: Annotated[float | None, Option(help="Against the forces, at the end.  [default: by recipe]")] = None,
    virial_weight: Annotated[float | None, Option(help="Likewise.")] = None,
    init_model: Annotated[Path | None, Option(metavar="MODEL", help="Continue or fine-tune this model.")] = None,
    probe: Annotated[bool, Option(help="End with scans and a few ps of hot dynamics.")] = True,
    test_share: Annotated[float, Option(help="The share of frames held out, in blocks.")] = 0.05,
    test: Annotated[list[Path] | None, Option(help="Test on this data instead. May be repeated.")] = None,
    bad_frames: data_options.BadFrames = "stop",
    threads: data_options.Threads = 1,
    **reading: Any,
) -> None:
    """Train a DeepPot-SE model that DeePMD-kit and LAMMPS run too. After an interruption, repeat the command.

    The errors and the probe go to standard output as JSON, and the learning curve to MODEL.curve.csv.
    """
    given = {name: value for name, value in locals().items() if name not in ("threads", "reading")}
    given |= {"fitting": _widths(fitting), "embedding": _widths(embedding)}
    runtime.configure(threads)

    from waterorder.api.model_errors import printed

    trained = waterorder.train(**given, **reading, progress=runtime.progress, report=partial(print, file=sys.stderr))
    with replacing(output.with_suffix(".curve.csv")) as temporary:
        trained.curve.to_pandas().to_csv(temporary)
    errors = {part: printed(table) for part, table in trained.errors.items()}
    print(json.dumps(errors | trained.verdicts(), indent=2))


def _widths(text: str | None) -> tuple[int, ...] | None:
    try:
        return None if text is None else tuple(map(int, text.replace(",", " ").split() or [text]))
    except ValueError:
        raise InputError(f"Cannot understand the widths {text}. Give them as in 32,16,4,2.") from None
