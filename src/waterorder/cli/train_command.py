"""`waterorder train`."""

import csv
import json
import os
import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from waterorder.api.arguments import protect
from waterorder.cli import data_options as labelled
from waterorder.cli import options
from waterorder.core import runtime
from waterorder.core.errors import InputError

_SCORED = 500  # the most training frames whose errors are printed


def train(
    data: labelled.Data,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL.dp", help="The model to write.")],
    recipe: Annotated[Literal["fast", "paper"], Option(help="The networks, loss and optimiser.")] = "fast",
    steps: Annotated[int | None, Option(min=1, max=10**9, help="[default: by recipe and data]")] = None,
    seed: options.Seed = 0,
    fitting: Annotated[str | None, Option(metavar="32,16,4,2", help="Hidden widths.  [default: by recipe]")] = None,
    test_share: Annotated[float, Option(help="The share of frames held out, in blocks.")] = 0.05,
    types: options.Types = None,
    cell: options.Cell = None,
    length_unit: options.LengthUnit = None,
    energy_unit: labelled.EnergyUnit = None,
    key_prefix: labelled.KeyPrefix = None,
    format: labelled.Format = None,
    bad_frames: labelled.BadFrames = "stop",
    threads: labelled.Threads = 1,
) -> None:
    """Train a DeepPot-SE model that DeePMD-kit and LAMMPS run too. After an interruption, repeat the command.

    The errors go to standard output as JSON, and the learning curve to MODEL.curve.csv.
    """
    if output.suffix != ".dp":
        raise InputError(f"The model's name must end in .dp, unlike {output}.")
    if not 0 <= test_share <= 0.5:
        raise InputError(f"--test-share must be from 0 to 0.5, not {test_share:g}.")
    widths = None if fitting is None else fitting.replace(",", " ").split()
    if widths is not None and not (widths and all(width.isdecimal() for width in widths)):
        raise InputError(f"Cannot understand --fitting {fitting}. Give widths, as in --fitting 32,16,4,2.")
    curve_path = output.with_suffix(".curve.csv")
    protect([output, curve_path], data)
    runtime.configure(threads)

    from waterorder.api.train import train_model
    from waterorder.core.atomic import replacing
    from waterorder.fitting.checks import checked, require_one_zero
    from waterorder.fitting.corpus import prepare
    from waterorder.fitting.data import elements_of
    from waterorder.fitting.recipe import CUTOFF
    from waterorder.fitting.scoring import score
    from waterorder.fitting.splitting import effective_size, split
    from waterorder.io.labelled.reading import read_labelled

    if output.is_dir() or not os.access(output.parent, os.W_OK):
        raise InputError(f"Cannot write {output}: it is a folder, or its folder is missing or read-only.")
    reading = {"length_unit": length_unit, "energy_unit": energy_unit, "key_prefix": key_prefix, "format": format}
    systems = checked(read_labelled(data, types=types, cell=cell, **reading), bad_frames)
    require_one_zero(systems)
    kept, held = split(systems, test_share)
    if not len(kept):
        kept, held = held, kept
    with runtime.progress("Listing neighbours", sum(map(len, systems))) as advance:
        corpus = prepare(systems, elements_of(systems), CUTOFF, advance)
    print(
        f"{len(corpus)} frames, worth about {effective_size(systems):.0f} independent ones: "
        f"{len(kept)} to train on and {len(held)} held out.",
        file=sys.stderr,
    )
    model, curve = train_model(
        corpus,
        kept,
        held,
        output,
        recipe=recipe,
        steps=steps,
        seed=seed,
        fitting=None if widths is None else tuple(map(int, widths)),
        about={"data": list(map(str, data))},
        report=lambda line: print(line, file=sys.stderr),
    )
    with replacing(curve_path) as temporary, temporary.open("w", newline="") as stream:
        writer = csv.DictWriter(stream, curve[0])
        writer.writeheader()
        writer.writerows(curve)
    parts = {"train": kept[:: -(-len(kept) // _SCORED)], "test": held}
    errors = {
        name: {"frames": len(frames), **score(model, corpus, frames).errors()}
        for name, frames in parts.items()
        if len(frames)
    }
    print(json.dumps(errors, indent=2))
