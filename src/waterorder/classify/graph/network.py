"""The network: a learned relaxation.

Each layer looks at every pair of neighbours, sums what they say into scalars and vectors per molecule, and then moves
and turns the molecule a little. The class is read from the last state. Scalars come only from scalar products, so
they do not change with any rotation, reflection or translation, nor with the order of molecules or of hydrogens.

The barriers keep XLA on a CPU from fusing a sum over neighbours with its surroundings, which is several times slower.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby, islice
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.lax import optimization_barrier as barrier
from jaxtyping import Array, Float

from waterorder.classify.graph.card import OUTPUTS, VECTORS, Model
from waterorder.classify.graph.neighbourhoods import REACH, Graph, joined
from waterorder.core.compiling import compiled

REPEATS = 2  # of each layer, with the same weights
_BLOCK = {"cpu": 160, "gpu": 4096}  # molecules: on a CPU, their pairs fit the second-level cache
_SHIFT, _BISECTOR, _ACROSS = (np.arange(VECTORS) == place for place in range(3))
_GEOMETRIC = _SHIFT | _BISECTOR | _ACROSS
_ARM = 0.59, 0.78  # Å: a hydrogen's place along the bisector and across it

# Bumps in the O-O distance, and in the distance from each oxygen to the other molecule's nearer hydrogen. In Å.
_DISTANCE = np.repeat([0, 1, 2], [8, 4, 4])
_CENTRES = np.array([2.5, 2.7, 2.9, 3.15, 3.4, 3.7, 4.2, 5.5, *[1.65, 1.95, 2.5, 4.0] * 2], np.float32)
_WIDTHS = np.array([0.4, 0.4, 0.44, 0.5, 0.6, 0.7, 1.1, 2.8, *[0.44, 0.66, 1.2, 2.6] * 2], np.float32)

Weights = Mapping[str, Any]


class State(NamedTuple):
    scalars: Float[Array, "molecule width"]
    vectors: Float[Array, "molecule 3 vector"]
    pairs: Float[Array, "neighbour molecule pair"]


class _Fixed(NamedTuple):
    """What the layers need of the thermal frame."""

    neighbour: Array
    separation: Array
    say: Float[Array, "neighbour molecule 1"]
    # Each pair sees the across vectors pointing to the hydrogens that are nearer to the other molecule.
    own_sign: Float[Array, "neighbour molecule vector"]
    other_sign: Float[Array, "neighbour molecule vector"]
    has_hydrogens: Float[Array, "molecule 1"]


def predict_graphs(model: Model, graphs: Iterable[Graph]) -> Iterator[dict[str, np.ndarray]]:
    """Per molecule: the log odds of LD, `natural` and `balanced` as in `classify.predictions`, and `predicted_lsi`.

    Small frames go through together, and large ones in blocks, so the time per molecule is the same at any size.
    """
    slope, offset = model.weights["calibration"]
    block = _BLOCK.get(jax.default_backend(), _BLOCK["gpu"])
    for count, alike in groupby(graphs, lambda graph: len(graph.axes)):
        together = max(block // count, 1)
        blocks = math.ceil(together * count / block)
        size = 8 * math.ceil(together * count / blocks / 8)  # so that nearly equal frames share a compilation
        while pack := list(islice(alike, together)):
            outputs = np.asarray(_predict(model.weights, joined(pack, blocks * size), size))
            for natural, balanced, root in np.split(outputs[:, : len(pack) * count], len(pack), axis=1):
                yield {"natural": slope * natural + offset, "balanced": balanced, "predicted_lsi": root.clip(0) ** 2}


@partial(compiled, static=("size",))
def _predict(weights: Weights, graph: Graph, size: int) -> Float[Array, "output molecule"]:
    def blocks(array: Array) -> Array:
        return array.reshape(-1, size, *array.shape[1:])

    def pair_blocks(array: Array) -> Array:
        return array.reshape(len(array), -1, size, *array.shape[2:]).swapaxes(0, 1)

    fixed, state = _start(weights, graph)
    fixed = _Fixed._make([*map(pair_blocks, fixed[:-1]), blocks(fixed.has_hydrogens)])

    def step(state: State, layer: Weights) -> tuple[State, None]:
        everyone = _offered(layer, *(array.reshape(-1, *array.shape[2:]) for array in state[:2]))
        return lax.map(lambda block: _advance(layer, everyone, *block), (blocks(everyone[0]), fixed, state)), None

    state = State(blocks(state.scalars), blocks(state.vectors), pair_blocks(state.pairs))
    layers = {name: jnp.repeat(array, REPEATS, axis=0) for name, array in weights.items() if array.ndim == 3}
    scalars = lax.scan(step, state, layers)[0].scalars
    return read_out(weights, scalars.reshape(-1, scalars.shape[-1]))


def relax(weights: Weights, graph: Graph) -> list[State]:
    """The state after each layer. Unrolled, because that is much faster to differentiate than a loop."""
    fixed, state = _start(weights, graph)
    states = []
    for number in range(REPEATS * len(weights["ends"])):
        layer = {name: array[number // REPEATS] for name, array in weights.items() if array.ndim == 3}
        everyone = _offered(layer, state.scalars, state.vectors)
        states.append(state := _advance(layer, everyone, everyone[0], fixed, state))
    return states


def read_out(weights: Weights, scalars: Array) -> Float[Array, "output molecule"]:
    """In the order of OUTPUTS."""
    raw = _activation(scalars @ weights["head_in"]) @ weights["head_out"]
    is_root = np.equal(OUTPUTS, "root_lsi")
    return jnp.where(is_root, 0.27 + raw / 8, raw).T  # the mean and the spread of √LSI, in Å


def take(values: Array, neighbour: Array) -> Array:
    return values.at[neighbour].get(mode="promise_in_bounds")


def dot(first: Array, second: Array) -> Array:
    """Along a last axis of x, y and z."""
    return first[..., 0] * second[..., 0] + first[..., 1] * second[..., 1] + first[..., 2] * second[..., 2]


def _start(weights: Weights, graph: Graph) -> tuple[_Fixed, State]:
    neighbour, separation, axes = graph
    has_hydrogens = dot(axes[..., 0], axes[..., 0])[:, None]
    towards = dot(axes[..., 1], separation), -dot(take(axes[..., 1], neighbour), separation)
    own_sign, other_sign = barrier([jnp.where(_ACROSS, jnp.sign(value)[..., None], 1) for value in towards])
    say = jnp.clip(REACH - jnp.sqrt(dot(separation, separation)), 0, 1)[..., None]
    return _Fixed(neighbour, separation, say, own_sign, other_sign, has_hydrogens), State(
        weights["start"][0] + has_hydrogens * weights["start"][1],
        jnp.pad(axes, ((0, 0), (0, 0), (1, VECTORS - 3))),
        jnp.zeros((*neighbour.shape, len(weights["pair_head"]))),
    )


def _offered(layer: Weights, scalars: Array, vectors: Array) -> tuple[Array, Array, Array, Array]:
    """What each molecule adds to its own pairs, and what it shows its neighbours: scalars, vectors and its shift."""
    own, shown = barrier(jnp.split(scalars @ layer["ends"], 2, axis=-1))
    return own, shown, vectors, barrier(vectors[..., 0])


def _advance(layer: Weights, everyone: tuple[Array, ...], own: Array, fixed: _Fixed, state: State) -> State:
    """One layer, for the molecules of `fixed` and `state`."""
    shown, theirs, shift = (take(values, fixed.neighbour) for values in everyone[1:])
    theirs, ours = barrier(theirs), barrier(state.vectors)
    separation = fixed.separation + shift - barrier(state.vectors[..., 0])
    distance = jnp.sqrt(dot(separation, separation) + 1e-6)
    distance, direction = barrier((distance, separation / distance[..., None]))
    direction, both_signs = direction[..., None], fixed.own_sign * fixed.other_sign
    products = barrier(
        (
            fixed.own_sign * (ours * direction).sum(-2),
            fixed.other_sign * (theirs * direction).sum(-2),
            both_signs * (ours * theirs).sum(-2),
        )
    )
    seen = jnp.concatenate([_radial(distance, *products[:2]), *products, state.pairs], axis=-1)
    hidden = _activation(_gradient_barrier(_times(seen, layer["pair_in"]) + own + shown))
    change, along, passed = _with_two_gates(_times(hidden, layer["pair_out"]))
    pairs = state.pairs + change
    along, passed = barrier((fixed.own_sign * fixed.say * along, both_signs * fixed.say * passed))
    pull = 0.3 * (along[:, :, None] * direction + passed[:, :, None] * theirs).sum(0)
    pull, heard = barrier((pull, 0.2 * (pairs * fixed.say).sum(0)))
    return barrier(State(*_update(layer, state, pull, heard, fixed.has_hydrogens), pairs))


def _radial(distance: Array, ours: Array, theirs: Array) -> Array:
    def to_hydrogen(products: Array, sign: int) -> Array:
        arm = _ARM[0] * products[..., 1] + _ARM[1] * products[..., 2]
        return jnp.sqrt(jnp.abs(distance**2 + _ARM[0] ** 2 + _ARM[1] ** 2 + 2 * sign * distance * arm) + 1e-3)

    first, second = barrier((to_hydrogen(ours, -1), to_hydrogen(theirs, 1)))
    x = jnp.where(_DISTANCE == 0, distance[..., None], jnp.where(_DISTANCE == 1, first[..., None], second[..., None]))
    return 2 * jnp.maximum(1 - ((x - _CENTRES) * (1 / _WIDTHS)) ** 2, 0) ** 2


def _update(layer: Weights, state: State, pull: Array, heard: Array, has_hydrogens: Array) -> tuple[Array, Array]:
    """Each molecule's new scalars and vectors. Both are kept from growing, which would break a long training."""
    # The across vector changes sign with the order of the hydrogens, so it mixes with no other.
    even = jnp.concatenate([state.vectors, pull], axis=-1) * np.tile(~_ACROSS, 2)
    first, second = barrier(jnp.split(_times(even, layer["mixing"]), 2, axis=-1))
    length = jnp.sqrt(_products(second, second) + 0.1)
    seen = [state.scalars, heard, length, _products(first, second) / length, jnp.ones_like(has_hydrogens)]
    output = _activation(jnp.concatenate(seen, axis=-1) @ layer["molecule_in"]) @ layer["molecule_out"]
    change, gate, other_gate = barrier(_with_two_gates(output))
    scalars, gate, other_gate = state.scalars + change, gate[:, None], other_gate[:, None]

    step = jnp.where(_ACROSS, (1 + gate) * pull, (0.5 + gate) * first + other_gate * second)
    vectors = barrier(jnp.where(_GEOMETRIC, state.vectors + 0.1 * step, 0.7 * state.vectors + 0.5 * step))
    bisector, across = barrier((vectors[..., 1] * has_hydrogens, vectors[..., 2] * has_hydrogens))
    unit = partial(_unit, softening=1e-6 + 1e-2 * (1 - has_hydrogens))
    bisector = unit(bisector)
    across = unit(across - bisector * dot(bisector, across)[:, None])
    vectors *= lax.rsqrt(1 + 0.05 * _products(vectors, vectors))[:, None]
    return (
        scalars * lax.rsqrt(0.5 + 0.5 * jnp.mean(scalars**2, axis=-1, keepdims=True)),
        jnp.where(_BISECTOR, bisector[..., None], jnp.where(_ACROSS, across[..., None], vectors)),
    )


def _with_two_gates(values: Array) -> Sequence[Array]:
    """Scalars, and then twice one number per vector. Unlike slices, a split is quick to differentiate."""
    return lax.split(values, (values.shape[-1] - 2 * VECTORS, VECTORS, VECTORS), axis=values.ndim - 1)


def _unit(vector: Array, softening: Array) -> Array:
    return vector * lax.rsqrt(dot(vector, vector)[:, None] + softening)


def _products(first: Array, second: Array) -> Array:
    """The scalar products of vectors over (molecule, 3, vector), one by one."""
    return first[:, 0] * second[:, 0] + first[:, 1] * second[:, 1] + first[:, 2] * second[:, 2]


def _times(values: Array, matrix: Array) -> Array:
    return (values.reshape(-1, len(matrix)) @ matrix).reshape(*values.shape[:-1], -1)


def _activation(x: Array) -> Array:
    return x * jnp.clip(0.5 + 0.25 * x, 0, 1)


@jax.custom_vjp
def _gradient_barrier(x: Array) -> Array:
    return x


_gradient_barrier.defvjp(lambda x: (x, None), lambda _, gradient: (barrier(gradient),))
