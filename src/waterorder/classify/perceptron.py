"""The feed-forward network: Adam on the cross-entropy, stopped early on validation data.

One logit stands for the paper's two softmax outputs, which is the same model. Samples reach the compiled code in
chunks of a fixed size, and features are padded with zeros to a multiple of 16, so cells share their compilations.
"""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from waterorder.classify.accuracy import cross_entropy
from waterorder.core.errors import SimulationError

_CHUNK = 8192  # samples
_ACTIVATIONS = {"relu": jax.nn.relu, "sigmoid": jax.nn.sigmoid, "tanh": jnp.tanh}

Layers = list[tuple[Any, Any]]  # (weights, biases)


class Network(NamedTuple):
    """LD where the logit is positive."""

    layers: Layers
    activation: str
    epochs: int

    def decision(self, features: np.ndarray) -> np.ndarray:
        starts = range(0, len(features), _CHUNK)
        chunks = (_padded(features[start : start + _CHUNK], _CHUNK) for start in starts)
        return np.concatenate([_logits(self.layers, chunk, self.activation) for chunk in chunks])[: len(features)]


def train(
    features: np.ndarray,
    labels: np.ndarray,
    validation_features: np.ndarray,
    validation_labels: np.ndarray,
    *,
    layers: Sequence[int],
    activation: str,
    learning_rate: float,
    batch_size: int,
    max_epochs: int,
    patience: int,
    seed: int,
) -> Network:
    """The network after the epoch with the lowest validation loss, once `patience` more have not bettered it."""
    rng = np.random.default_rng(seed)
    batch_size = min(batch_size, len(labels))
    batches = -(-_CHUNK // batch_size)
    rows = batches * batch_size
    targets = labels.astype(np.float32)
    state = _start(_initial_layers(features.shape[1], layers, activation, rng))
    best, lowest = None, np.inf
    for epoch in range(1, max_epochs + 1):
        order = rng.permutation(len(labels))
        for start in range(0, len(order), rows):
            chunk = np.resize(order[start : start + rows], rows)
            x = _padded(features.take(chunk, axis=0), rows).reshape(batches, batch_size, -1)
            steps = min(rows, len(order) - start) // batch_size
            state = _descend(state, x, targets[chunk].reshape(batches, -1), steps, learning_rate, activation)
        network = Network(state[0], activation, epoch)
        loss = cross_entropy(network.decision(validation_features), validation_labels)
        if loss < lowest:
            best, lowest = network, loss
        if best is None:
            raise SimulationError("The network's loss is not finite. Lower classify.network.learning_rate.")
        if epoch - best.epochs >= patience:
            break
    assert best is not None
    return best


def _padded(features: np.ndarray, rows: int) -> np.ndarray:
    padded = np.zeros((rows, _padded_width(features.shape[1])), np.float32)
    padded[: len(features), : features.shape[1]] = features
    return padded


def _padded_width(features: int) -> int:
    return -(-features // 16) * 16


def _initial_layers(features: int, hidden: Sequence[int], activation: str, rng: np.random.Generator) -> Layers:
    """Glorot's scale. A sigmoid is a flattened, shifted tanh: its layers start as the equivalent of tanh layers."""
    layers = []
    for depth, (inputs, outputs) in enumerate(pairwise([features, *hidden, 1])):
        weights = rng.normal(
            0.0, np.sqrt(2 / (inputs + outputs)), (inputs if depth else _padded_width(inputs), outputs)
        )
        biases = np.zeros(outputs)
        if activation == "sigmoid":
            weights *= (2 if depth else 1) * (2 if depth < len(hidden) else 1)
            biases -= weights.sum(axis=0) / 2 if depth else 0.0
        layers.append((weights.astype(np.float32), biases.astype(np.float32)))
    return layers


@partial(jax.jit, static_argnames="activation")
def _logits(layers: Layers, x: jax.Array, activation: str) -> jax.Array:
    for weights, biases in layers[:-1]:
        x = _ACTIVATIONS[activation](x @ weights + biases)
    weights, biases = layers[-1]
    return (x @ weights + biases)[:, 0]


@jax.jit
def _start(layers: Layers) -> tuple[Layers, optax.OptState]:
    return layers, optax.adam(1.0).init(layers)


@partial(jax.jit, static_argnames="activation")
def _descend(
    state: tuple[Layers, optax.OptState], x: jax.Array, y: jax.Array, steps: int, learning_rate: float, activation: str
) -> tuple[Layers, optax.OptState]:
    """One Adam step on each of the first `steps` batches."""

    def loss(layers: Layers, batch: int) -> jax.Array:
        return optax.sigmoid_binary_cross_entropy(_logits(layers, x[batch], activation), y[batch]).mean()

    def step(batch: int, state: tuple[Layers, optax.OptState]) -> tuple[Layers, optax.OptState]:
        layers, moments = state
        updates, moments = optax.adam(learning_rate).update(jax.grad(loss)(layers, batch), moments)
        return optax.apply_updates(layers, updates), moments

    return jax.lax.fori_loop(0, steps, step, state)
