"""DeepPot-SE (Zhang et al., NeurIPS 2018) as DeePMD-kit defines its `se_e2_a` descriptor and energy fit."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

Column = Float[Array, "centre slot"]
# x, y and z from centres of one type to their neighbours of one type. An empty slot points beyond the cutoff.
Pairs = Sequence[Column]


class Form(NamedTuple):
    """The fixed choices of a model. Types are places in `elements`."""

    elements: tuple[str, ...]
    cutoff: float  # Å
    smooth_from: float  # Å
    sel: tuple[int, ...]  # the most neighbours of each type; it also normalises the descriptor
    axis: int  # how many embedding channels the descriptor pairs with all the others

    def weight(self, distance: Any) -> Any:
        """s(r): 1/r, switched off between `smooth_from` and the cutoff."""
        left = ((self.cutoff - distance) / (self.cutoff - self.smooth_from)).clip(0, 1)
        return left**3 * (10 - 15 * left + 6 * left**2) / distance

    def columns(self, pairs: Any, xp: Any = jnp) -> list[Any]:
        """The columns of the environment matrix: s, s x/r, s y/r and s z/r."""
        x, y, z = pairs
        once = jax.lax.optimization_barrier if xp is jnp else lambda value: value  # or XLA repeats it for each axis
        distance = xp.sqrt(once(x * x + y * y + z * z))
        weight = self.weight(distance)
        weight, scale = once((weight, weight / distance))
        return [weight, scale * x, scale * y, scale * z]


class Layer(NamedTuple):
    """One layer of a family of networks. Leading axes say which network. Arrays are NumPy's or JAX's."""

    weights: Float[Any, "... inputs outputs"]
    bias: Float[Any, "... outputs"]
    step: Float[Any, "... outputs"] | None = None  # DeePMD-kit's `idt`


Network = tuple[Layer, ...]


def select(networks: Network, *index: int) -> Network:
    return jax.tree.map(lambda array: array[index], networks)


def forward(layers: Network, x: Any, xp: Any = jnp) -> Any:
    """Apply tanh layers to rows `x`. A layer that keeps or doubles the width adds its input to its output."""
    for weights, bias, step in layers:
        y = xp.tanh(x @ weights + bias[..., None, :])
        if step is not None:
            y = y * step[..., None, :]
        inputs, outputs = weights.shape[-2:]
        x = y + xp.tile(x, outputs // inputs) if outputs in (inputs, 2 * inputs) else y
    return x


class DeepModel(eqx.Module):
    """A whole model, as its file holds it."""

    form: Form = eqx.field(static=True)
    mean: Float[Any, " type"]  # of s, by the centre's type
    spread: Float[Any, "type 2"]  # of s, and of the three other columns
    embeddings: Network  # by centre, then neighbour
    fittings: Network  # by centre; the last layer is linear
    offsets: Float[Any, " type"]  # eV for each atom. They are large, so callers add them in float64.

    def environment(self, centre: int, pairs: Sequence[Pairs]) -> Float[Array, "centre 4 channel"]:
        """Σ g(Q₀) Q / Σ sel over the `sel` slots, the empty ones included, with the networks run on every pair."""
        mean, (radial, angular) = self.mean[centre], self.spread[centre]
        shift = jnp.zeros(4, mean.dtype).at[0].set(mean)[:, None]
        scale = jnp.stack([radial, angular, angular, angular])[:, None]
        total = jnp.zeros((), mean.dtype)
        for neighbour, block in enumerate(pairs):
            network = select(self.embeddings, centre, neighbour)
            rows = (jnp.stack(self.form.columns(block), axis=1) - shift) / scale
            empty = -shift / scale
            missing = self.form.sel[neighbour] - rows.shape[-1]  # negative where the buffer is the longer
            total += rows @ forward(network, rows[:, 0, :, None]) + missing * empty * forward(network, empty[:1])
        return total / sum(self.form.sel)


def site_energies(fitting: Network, features: Float[Array, "centre feature"]) -> Float[Array, " centre"]:
    last = fitting[-1]
    return (forward(fitting[:-1], features) @ last.weights + last.bias)[:, 0]
