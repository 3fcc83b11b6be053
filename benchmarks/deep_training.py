"""A training step of the paper's full network beside DeePMD-kit's in float32, in CPU time on one core.

python benchmarks/deep_training.py DATA [BIN]     DATA is a DeePMD system; BIN is the folder with DeePMD-kit's `dp`
"""

import dataclasses
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from waterorder.core.runtime import configure

configure(threads=1)
os.environ.update(DP_INTRA_OP_PARALLELISM_THREADS="1", DP_INTER_OP_PARALLELISM_THREADS="1")

import numpy as np

from waterorder.fitting import paper
from waterorder.fitting.corpus import prepare
from waterorder.fitting.data import elements_of, subset
from waterorder.fitting.recipe import CUTOFF, SMOOTH_FROM
from waterorder.fitting.splitting import Parts
from waterorder.fitting.training import Training
from waterorder.io.labelled.reading import read_labelled

DESIGN = paper.DESIGN
FRAMES, STEPS = 50, 200
# Adam steepens the embeddings as it goes, so they need longer expansions: these after 45,000 steps on SCAN.
LATE_SIZES = ((48, 80), (96, 80))


def seconds(action):
    start = time.process_time()
    action()
    return time.process_time() - start


def ours(corpus, sizes=None, **settings):
    training = Training(corpus, Parts(*[np.arange(len(corpus))] * 4), steps=10**6, **settings)
    if sizes:
        training.recipe = dataclasses.replace(training.recipe, sizes=sizes)
    training.advance(10)
    return seconds(lambda: training.advance(STEPS)) / STEPS


def theirs(data, programs, elements):
    """The difference between two runs, which leaves out starting up."""
    single = {"precision": "float32", "seed": 1}
    descriptor = {"type": "se_e2_a", "sel": [46, 92], "rcut": CUTOFF, "rcut_smth": SMOOTH_FROM}
    model = {
        "type_map": elements,
        "descriptor": descriptor | single | {"neuron": DESIGN.embedding, "axis_neuron": DESIGN.axis},
        "fitting_net": single | {"neuron": DESIGN.fitting},
    }

    def run(steps):
        training = {"training_data": {"systems": [str(data)], "batch_size": 1}, "numb_steps": steps}
        script = {"model": model, "learning_rate": {"start_lr": 1e-3, "stop_lr": 1e-4}, "training": training}
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "input.json").write_text(json.dumps(script))
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            command = [programs / "dp", "train", "input.json", "--skip-neighbor-stat"]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    return (run(10 + STEPS) - run(10)) / STEPS


def main(data, programs=None):
    systems = subset(read_labelled([data]), np.arange(FRAMES))
    elements = elements_of(systems)
    corpus = prepare(systems, elements, CUTOFF)
    listing = seconds(lambda: prepare(systems, elements, CUTOFF)) / len(corpus)
    steps = {
        "`paper`, first steps": ours(corpus, recipe="paper", design=DESIGN),
        "`paper`, as after 45,000 steps": ours(corpus, LATE_SIZES, recipe="paper", design=DESIGN),
        "`fast`, its own network": ours(corpus, recipe="fast"),
    }
    peer = theirs(Path(data).resolve(), Path(programs).resolve(), elements) if programs else np.nan
    print(f"| {len(systems[0].symbols)} atoms | ms per step | speed-up | if each frame is seen only once |")
    print(f"|---|---|---|---|\n| DeePMD-kit, TensorFlow, float32 | {1000 * peer:.1f} | | |")
    for name, step in steps.items():
        print(f"| {name} | {1000 * step:.2f} | {peer / step:.1f} | {peer / (step + listing):.1f} |")
    print(f"\nA frame's neighbours are listed once, in {1000 * listing:.2f} ms. The last column adds that per step.")


if __name__ == "__main__":
    main(*sys.argv[1:])
