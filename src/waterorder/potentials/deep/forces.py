"""Energies, forces and the virial from listed pairs: what training and simulation share."""

import math
from collections.abc import Sequence
from functools import partial
from operator import itemgetter

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from waterorder.potentials.deep.model import Pairs, select, site_energies
from waterorder.potentials.deep.products import descriptor
from waterorder.potentials.deep.tabulating import Kernel
from waterorder.potentials.search import Search

CHUNK = 256  # centres at a time: it bounds the memory and keeps the work in cache


def evaluate_pairs(
    model: Kernel, search: Search, pairs: Sequence[Pairs], codes: Sequence[Array]
) -> tuple[Float[Array, " atom"], Float[Array, "atom 3"], Float[Array, "3 3"]]:
    """Each atom's energy without its offset, the forces, and the virial -dE/dε."""
    atoms, dtype = sum(search.counts), pairs[0][0].dtype
    energies, pushes = [], []
    pulls, virial = [jnp.zeros(atoms, dtype)] * 3, jnp.zeros((3, 3), dtype)
    for centre, span in enumerate(search.spans):
        if span.stop == span.start:
            continue
        blocks = jax.tree.map(itemgetter(span), list(pairs))
        values, gradients = _in_chunks(model, centre, blocks)
        energies.append(values)
        pushes.append(jnp.stack([sum(slopes[axis].sum(axis=1) for slopes in gradients) for axis in range(3)], axis=1))
        for block, slopes, code in zip(blocks, gradients, codes, strict=True):
            partner = jax.lax.rem(jnp.maximum(code[span], 0), jnp.int32(atoms))
            pulls = [
                pull.at[partner].add(slope, mode="promise_in_bounds", wrap_negative_indices=False)
                for pull, slope in zip(pulls, slopes, strict=True)
            ]
            virial -= jnp.einsum("ins,jns->ij", jnp.stack(block), jnp.stack(slopes))
    return jnp.concatenate(energies), jnp.concatenate(pushes) - jnp.stack(pulls, axis=1), virial


def _sites(model: Kernel, centre: int, pairs: list[Pairs]) -> tuple[Array, list[Pairs]]:
    """The energies of centres of one type, and their gradients by each pair vector."""

    def energies(pairs: list[Pairs]) -> Array:
        features = descriptor(model.environment(centre, pairs), model.form.axis)
        return site_energies(select(model.fittings, centre), features)

    # The barriers keep XLA from repeating the gathers on either side in every expression that uses them.
    values, pull_back = jax.vjp(energies, jax.lax.optimization_barrier(pairs))
    return values, jax.lax.optimization_barrier(pull_back(jnp.ones_like(values))[0])


def _in_chunks(model: Kernel, centre: int, pairs: list[Pairs]) -> tuple[Array, list[Pairs]]:
    count = len(pairs[0][0])
    chunks = math.ceil(count / CHUNK)
    if chunks == 1:
        return _sites(model, centre, pairs)

    def split(column: Array) -> Array:
        padded = jnp.pad(column, ((0, -count % chunks), (0, 0)), constant_values=model.form.cutoff)
        return padded.reshape(chunks, -1, column.shape[1])

    results = jax.lax.map(partial(_sites, model, centre), jax.tree.map(split, pairs))
    return jax.tree.map(lambda array: array.reshape(-1, *array.shape[2:])[:count], results)
