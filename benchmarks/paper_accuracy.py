"""What could have given the first paper its 0.74? Its pooled network on thermal set A, trained in three ways.

python benchmarks/paper_accuracy.py results     after the `paper` preset

The authors' example script trains for 250 epochs, and balances the classes by keeping the first HD rows of its file.
"""

import sys
from pathlib import Path

from waterorder.core.runtime import configure

configure(threads=1)

import numpy as np

from waterorder.classify import perceptron as network
from waterorder.classify.trials import standardise
from waterorder.descriptors import PAPER
from waterorder.studies.local_order.jobs.shards import join

RECIPE = {"layers": [80, 100, 200, 75], "activation": "sigmoid", "learning_rate": 1e-3, "batch_size": 100, "seed": 0}
TEST = 30_000


def table(structure: str, names: list[str]) -> np.ndarray:
    """All samples, coldest run first."""
    folders = sorted(Path(sys.argv[1], "descriptors", structure).iterdir(), key=lambda path: float(path.name[1:]))
    runs = (join(sorted(folder.glob("[0-9]*.nc")), names) for folder in folders)
    return np.concatenate([np.stack([run[n].values.ravel() for n in names], -1, dtype=np.float32) for run in runs])


features, labels = table("thermal", list(PAPER)), table("inherent", ["lsi"])[:, 0] > 0.13
rng, low, high = np.random.default_rng(0), np.flatnonzero(labels), np.flatnonzero(~labels)
print("| HD samples kept | epochs | training accuracy | test accuracy |\n|---|---|---|---|")
for kept, rows, epochs in (
    ("the first, coldest run first", high, 5),
    ("the first, hottest run first", high[::-1], 5),
    ("at random", rng.permutation(high), 250),
):
    rows = rng.permutation(np.concatenate([low, rows[: len(low)]]))
    (test, training), (truth, taught) = (np.split(values[rows], [TEST]) for values in (features, labels))
    standardise(training, test)
    # Judged on its own training samples, a network never stops early.
    fitted = network.train(
        training, taught, training[:TEST], taught[:TEST], **RECIPE, max_epochs=epochs, patience=epochs
    )
    scores = (np.mean((fitted.decision(x[:TEST]) > 0) == y[:TEST]) for x, y in ((training, taught), (test, truth)))
    print(f"| {kept} | {fitted.epochs} |", " | ".join(f"{score:.3f}" for score in scores), "|", flush=True)
