"""Train the shipped networks on the runs of shipped_runs.py, and print how they do on the runs' last tenths.

    python tools/shipped_models.py FOLDER POTENTIAL:STEPS:START.nc [POTENTIAL:STEPS:START.nc ...]

Each begins with the weights of START.nc, and is written to FOLDER/POTENTIAL.nc.
"""

import logging
import os
import sys
from pathlib import Path

from shipped_runs import SPACING_FS, chunks, states  # isort: skip (it sets the threads, so it comes first)

import numpy as np
from scipy.special import expit

from waterorder.classify.graph.card import Model
from waterorder.classify.graph.learning import train
from waterorder.classify.graph.runs import QuenchedRun, predict_run
from waterorder.descriptors.shell import LD_THRESHOLD
from waterorder.io.models.graph_network import read_model, write_model
from waterorder.io.models.naming import named

BATCH = int(os.environ.get("BATCH", "16"))  # frames per step
HELD_OUT = 0.1  # for validation, and as much again for the test
MOST_FRAMES = 800  # the last of each run


def read_run(folder: Path, potential: str, state: tuple[int, int]) -> QuenchedRun:
    """Without the first chunk of all, in which the run settles."""
    files = [dict(np.load(path)) for path in chunks(folder, potential, state, "frames") if int(path.name[:4])]
    arrays = {name: np.concatenate([file[name] for file in files])[-MOST_FRAMES:] for name in files[0]}
    return QuenchedRun(SPACING_FS[potential] * np.arange(len(arrays["lsi"])), **arrays)


def tested(model: Model, run: QuenchedRun) -> str:
    """The balanced accuracy, the mean p_ld and the quenched share."""
    frames = range(len(run.time) - int(HELD_OUT * len(run.time)), len(run.time))
    p_ld, lsi = expit(predict_run(model, run, frames)["natural"][frames]), run.lsi[frames]
    called, is_ld, is_hd = p_ld > p_ld.mean(), lsi > LD_THRESHOLD, lsi <= LD_THRESHOLD
    accuracy = (called[is_ld].mean() + (~called[is_hd]).mean()) / 2
    return f"{accuracy:.3f} | {p_ld[is_ld | is_hd].mean():.3f} | {is_ld.sum() / np.sum(is_ld | is_hd):.3f}"


def main(folder: Path, potential: str, steps: int, start: Model) -> None:
    found = [state for state in states(potential) if chunks(folder, potential, state, "frames")]
    runs = {f"{kelvin} | {bar}": read_run(folder, potential, (kelvin, bar)) for kelvin, bar in found}
    kelvins, bars = zip(*found, strict=True)
    gap, frames = 3 * SPACING_FS[potential], sum((1 - 2 * HELD_OUT) * len(run.time) for run in runs.values())
    size = dict(zip(("layers", "width"), start.size, strict=True), neighbours=start.neighbours)
    settings = {
        "splitting": {"validation_fraction": HELD_OUT, "test_fraction": HELD_OUT, "gap_fs": gap},
        "model": size | {"batch": BATCH, "epochs": steps * BATCH / frames},
        "threshold": LD_THRESHOLD,
        "seed": 0,
        "origin": f"MD with {named(potential).title} at {min(bars)} to {max(bars)} bar,",
        "temperatures": kelvins,
        "potential": potential,
    }
    model = train(runs, **settings, start=start)
    # Half precision moves no p_ld by more than 0.01, and lets the file compress to half its size.
    model = model._replace(weights={name: a.astype(np.float16).astype(np.float32) for name, a in model.weights.items()})
    write_model(model, folder / f"{potential}.nc", settings)
    print(
        f"\n{model.card.text()}\n\n| K | bar | balanced accuracy | mean p_ld | quenched share |\n|---|---|---|---|---|"
    )
    for name, run in runs.items():
        print(f"| {name} | {tested(model, run)} |", flush=True)


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("waterorder").setLevel(logging.INFO)
    for task in sys.argv[2:]:
        potential, steps, start = task.split(":")
        main(Path(sys.argv[1]), potential, int(steps), read_model(start))
