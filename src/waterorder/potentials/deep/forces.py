"""Energies, forces and the virial from listed pairs: what training and simulation share."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from waterorder.core import machine_code
from waterorder.potentials.deep.model import select, site_energies
from waterorder.potentials.deep.pair_loops import through_loops
from waterorder.potentials.deep.pieces import PiecewiseModel
from waterorder.potentials.deep.products import descriptor
from waterorder.potentials.deep.tabulating import Kernel
from waterorder.potentials.search import Search


class Sites(NamedTuple):
    """What is found for each centre."""

    energies: Float[Array, " atom"]  # without the offsets
    forces: Float[Array, "atom 3"]
    neighbours: Int[Array, "atom type"]  # within the cutoff
    nearest: Float[Array, "atom type"]  # squared distances


def evaluate(
    model: Kernel, search: Search, wrapped: Array, cell: Array, codes: Sequence[Array], chunk: int
) -> tuple[Sites, Float[Array, "3 3"]]:
    """The second result is the virial -dE/dε. Up to `chunk` centres go from positions to forces at a time."""
    dtype = model.fittings[0].bias.dtype
    if isinstance(model, PiecewiseModel) and machine_code.available():
        places = jnp.pad(jnp.concatenate([wrapped, search.shifts(cell)]), ((0, 0), (0, 1)))
        through = partial(through_loops, model, places)
    else:
        through = partial(_through_arrays, model, search, search.ghosts(wrapped, cell))
    nothing = jnp.zeros((len(wrapped), 4), dtype), jnp.zeros((3, 3), dtype)  # rows of four are added as one vector
    parts, totals = [], []
    for centre, span in enumerate(search.spans):
        if not (count := span.stop - span.start):
            continue
        size = math.ceil(count / math.ceil(count / chunk))
        take = partial(_take, model, through, centre, partial(_rows, wrapped, codes, span, size))
        if size == count:
            total, sites = take(nothing, span.start)
        else:
            total, sites = jax.lax.scan(take, nothing, np.arange(span.start, span.stop, size, dtype=np.int32))
            rows = np.arange(count)
            rows[count // size * size :] += -count % size
            sites = Sites._make(array.reshape(-1, *array.shape[2:])[rows] for array in sites)
        parts.append(sites)
        totals.append(total)
    sites = jax.tree.map(lambda *arrays: jnp.concatenate(arrays), *parts)
    pulls, virial = jax.tree.map(lambda *terms: sum(terms), *totals)
    return sites._replace(forces=sites.forces - pulls[:, :3]), virial


def _rows(wrapped: Array, codes: Sequence[Array], span: slice, size: int, first: Array) -> tuple[Array, list[Array]]:
    """The positions and codes of a chunk. The last begins early, with centres that it leaves without neighbours."""
    start = jnp.minimum(first, span.stop - size)
    centres, *own = (jax.lax.dynamic_slice_in_dim(array, start, size) for array in (wrapped, *codes))
    return centres, [jnp.where(start + jnp.arange(size, dtype=jnp.int32)[:, None] < first, -1, code) for code in own]


def _take(
    model: Kernel, through: Any, centre: int, rows: Any, total: tuple[Array, Array], first: Any
) -> tuple[tuple[Array, Array], Sites]:
    """Centres of one type. Their pulls on their neighbours and their virial go into the total."""

    def energies_of(environment: Array) -> Array:
        return site_energies(select(model.fittings, centre), descriptor(environment, model.form.axis))

    *sites, pulls, virial = through(centre, energies_of, *jax.lax.optimization_barrier(rows(first)), total[0])
    return (pulls, total[1] + virial), Sites(*sites)


def _through_arrays(
    model: Kernel,
    search: Search,
    ghosts: list[Array],
    centre: int,
    energies_of: Callable[[Array], Array],
    centres: Array,
    codes: Sequence[Array],
    pulls: Array,
) -> tuple[Array, ...]:
    """As `through_loops`, for any model and device, and differentiable for training."""
    once = jax.lax.optimization_barrier  # or XLA repeats the work on either side in every expression that uses it
    pairs = once(search.vectors(ghosts, centres, codes, pulls.dtype))
    energies, pull_back = jax.vjp(lambda pairs: energies_of(model.environment(centre, pairs)), pairs)
    gradients, virial = once(pull_back(jnp.ones_like(energies))[0]), jnp.zeros((3, 3), pulls.dtype)
    for block, slopes, code in zip(pairs, gradients, codes, strict=True):
        partners = jax.lax.rem(code.clip(0).astype(jnp.uint32), jnp.uint32(len(pulls))).astype(jnp.int32)
        lanes = sum(jnp.where(np.arange(4) == axis, slope[..., None], 0) for axis, slope in enumerate(slopes))
        pulls = pulls.at[once(partners)].add(lanes, mode="promise_in_bounds", wrap_negative_indices=False)
        virial -= jnp.einsum("ins,jns->ij", jnp.stack(block), jnp.stack(slopes))
    pushes = [sum(slopes[axis].sum(axis=1) for slopes in gradients) for axis in range(3)]
    squares = [x * x + y * y + z * z for x, y, z in pairs]
    counts = [jnp.sum(square < model.form.cutoff**2, axis=1, dtype=jnp.int32) for square in squares]
    columns = pushes, counts, [square.min(axis=1) for square in squares]
    return energies, *(jnp.stack(each, axis=1) for each in columns), pulls, virial
