"""`waterorder evaluate`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument

from waterorder.cli import data_options as labelled
from waterorder.cli import options
from waterorder.core import runtime


def evaluate(
    model: Annotated[Path, Argument(metavar="MODEL.dp", help="A model from `waterorder train` or DeePMD-kit.")],
    data: labelled.Data,
    types: options.Types = None,
    cell: options.Cell = None,
    length_unit: options.LengthUnit = None,
    energy_unit: labelled.EnergyUnit = None,
    key_prefix: labelled.KeyPrefix = None,
    format: labelled.Format = None,
    bad_frames: labelled.BadFrames = "keep",
    threads: labelled.Threads = 1,
) -> None:
    """Print, as JSON, a model's errors on labelled frames, and how many of the frames are independent."""
    runtime.configure(threads)

    from waterorder.fitting.checks import checked
    from waterorder.fitting.corpus import prepare
    from waterorder.fitting.scoring import score
    from waterorder.fitting.splitting import effective_size
    from waterorder.io.labelled.reading import read_labelled
    from waterorder.io.models.dp import read_model

    loaded = read_model(model)
    reading = {"length_unit": length_unit, "energy_unit": energy_unit, "key_prefix": key_prefix, "format": format}
    systems = checked(read_labelled(data, types=types, cell=cell, **reading), bad_frames)
    frames = sum(map(len, systems))
    with runtime.progress("Evaluating", 2 * frames) as advance:
        corpus = prepare(systems, loaded.form.elements, loaded.form.cutoff, advance)
        parity = score(loaded, corpus, progress=advance)
    result = parity.errors() | {
        "energy_mean_error_mev_per_atom": 1000 * float((parity.energies[1] - parity.energies[0]).mean()),
        "frames": frames,
        "effective_frames": round(effective_size(systems), 1),
    }
    print(json.dumps(result, indent=2))
