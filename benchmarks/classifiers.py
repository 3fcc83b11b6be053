"""Our classifiers beside scikit-learn's, on one core: python benchmarks/classifiers.py [SVM training samples]"""

import sys
import time
import warnings
from itertools import product

from waterorder.core.runtime import configure

configure(threads=1)

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from waterorder.classify import perceptron as network
from waterorder.classify import svm

GRID = {"c": [0.5, 2.0, 4.0], "sigma": [0.5, 2.0, 4.0, 8.0]}  # the paper's
LAYERS, EPOCHS, NETWORK_SAMPLES = (80, 100, 200, 75), 5, 50_000


def problem(samples, features=48):
    """Training, validation and test data: correlated features, and a curved, noisy boundary like the thermal one."""
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=(3 * samples, features))
    x = (hidden / np.arange(1, features + 1) ** 0.5) @ rng.normal(size=(features, features))
    x = (x / x.std(axis=0)).astype(np.float32)
    y = hidden[:, 0] + hidden[:, 1] * hidden[:, 2] + np.sin(2 * hidden[:, 3]) + 1.2 * rng.normal(size=len(x)) > 0
    return list(zip(np.split(x, 3), np.split(y.astype(np.int8), 3), strict=True))


def our_svm(training, validation, test):
    return svm.search(*training, *validation, **GRID).decision(test[0]) > 0


def their_svm(training, validation, test):
    machines = (SVC(C=c, gamma=0.5 / sigma**2).fit(*training) for c, sigma in product(*GRID.values()))
    return max(machines, key=lambda machine: machine.score(*validation)).predict(test[0])


def our_network(training, validation, test):
    recipe = {
        "activation": "sigmoid",
        "learning_rate": 1e-3,
        "batch_size": 100,
        "max_epochs": EPOCHS,
        "patience": EPOCHS,
    }
    return network.train(*training, *validation, layers=LAYERS, seed=0, **recipe).decision(test[0]) > 0


def their_network(training, validation, test):
    warnings.simplefilter("ignore", ConvergenceWarning)
    model = MLPClassifier(LAYERS, activation="logistic", alpha=0, batch_size=100, max_iter=EPOCHS, random_state=0)
    return model.fit(*training).predict(test[0])


def measure(method, data):
    start = time.process_time()
    predicted = method(*data)
    return time.process_time() - start, np.mean(predicted == data[2][1])


def main(svm_samples=4000):
    print("| work | ours (s) | scikit-learn (s) | ratio | our accuracy | theirs |\n|---|---|---|---|---|---|")
    for name, samples, ours, theirs in (
        ("SVM, 12-point search and test", int(svm_samples), our_svm, their_svm),
        (f"network, {EPOCHS} epochs and test", NETWORK_SAMPLES, our_network, their_network),
    ):
        ours(*problem(200))  # compiles, or loads the cache
        data = problem(samples)
        (our_time, our_score), (their_time, their_score) = measure(ours, data), measure(theirs, data)
        print(
            f"| {name}, {samples:,} x 48 | {our_time:.2f} | {their_time:.2f} | {their_time / our_time:.1f} "
            f"| {our_score:.3f} | {their_score:.3f} |",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
