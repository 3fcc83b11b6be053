"""A list of each molecule's neighbouring molecules and periodic images, kept up to date inside compiled loops.

Slot 0 is the molecule itself, and an empty slot holds an image too far away to interact. Each search takes about the
largest radius that the slots can hold. The list is rebuilt when motion has used up the margin between that radius and
the reach of the interactions.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int, Scalar

from waterorder.potentials.search import Neighbours, Search, inverse

_RADIUS_STEP = 0.08  # Å


class PairList(NamedTuple):
    partners: Int[Array, "slot molecule"]
    images: Float[Array, "3 slot molecule"]  # whole lattice vectors to add to a partner
    wraps: Float[Array, "3 molecule"]  # whole lattice vectors that bring each molecule into the cell
    fractions: Float[Array, "3 molecule"]  # where the molecules were at the search
    inverse: Float[Array, "3 3"]  # of the cell at the search
    radius: Scalar  # out to which the list was complete

    def gather(self, values: Float[Array, "... molecule"]) -> Float[Array, "... slot molecule"]:
        rows = np.arange(0, values.size, values.shape[-1], dtype=np.int32).reshape(*values.shape[:-1], 1, 1)
        flat = lax.optimization_barrier(values).ravel()
        return flat.at[rows + self.partners].get(mode="promise_in_bounds", wrap_negative_indices=False)

    def margin(self, centres: Float[Array, "3 molecule"], cell: Array, reach: Array) -> Scalar:
        """How far beyond `reach` the list is still certain to be complete, in Å."""
        moved = jnp.sqrt(jnp.max(jnp.sum((centres - cartesian(self.fractions, cell)) ** 2, axis=0)))
        strain = jnp.linalg.norm(cartesian(self.inverse.T, cell) - jnp.eye(3))
        return self.radius * (1 - strain) - 2 * moved - reach


def cartesian(fractions: Float[Array, "3 ..."], cell: Float[Array, "3 3"]) -> Float[Array, "3 ..."]:
    return jnp.stack([sum(fractions[axis] * cell[axis, c] for axis in range(3)) for c in range(3)])


def all_pairs(molecules: int) -> PairList:
    """The list of a cluster."""
    partners = (jnp.arange(molecules, dtype=jnp.int32)[:, None] + jnp.arange(molecules, dtype=jnp.int32)) % molecules
    nowhere = jnp.zeros((3, molecules))
    return PairList(partners, nowhere[:, None].astype(jnp.float32), nowhere, nowhere, jnp.eye(3), jnp.array(jnp.inf))


def no_pairs(search: Search) -> PairList:
    """A list that is complete out to radius 0, and so is rebuilt at its first use."""
    shape = (search.slots[0] + 1, search.counts[0])
    nowhere = jnp.zeros((3, shape[1]))
    empty = jnp.zeros(shape, jnp.int32), jnp.zeros((3, *shape), jnp.float32)
    return PairList(*empty, nowhere, nowhere, jnp.zeros((3, 3)), jnp.float64(0))


def find_pairs(
    search: Search, centres: Float[Array, "3 molecule"], cell: Array, last: Scalar, reach: Scalar
) -> PairList:
    """Search at a little over the `last` radius, then at ever less until all fit. The radius is 0 if that fails."""

    def smaller(attempt: tuple[Scalar, Neighbours]) -> tuple[Scalar, Neighbours]:
        radius = attempt[0] - _RADIUS_STEP
        return radius, search._replace(radius=radius.astype(jnp.float32)).find(centres.T, cell)  # type: ignore[arg-type]

    def crowded(attempt: tuple[Scalar, Neighbours]) -> Array:
        return (attempt[1].most[0] > search.slots[0]) & (attempt[0] > reach)

    unfit = jax.tree.map(
        lambda leaf: jnp.full_like(leaf, search.slots[0] + 1), jax.eval_shape(search.find, centres.T, cell)
    )
    first = jnp.where(last > reach, jnp.minimum(last + _RADIUS_STEP / 4, search.radius), search.radius)
    radius, found = lax.while_loop(crowded, smaller, (first + _RADIUS_STEP, unfit))

    molecules, images = search.counts[0], search.images
    codes = jnp.concatenate(
        [len(images) // 2 * molecules + jnp.arange(molecules, dtype=jnp.int32)[None], found.codes[0].T]
    )
    image, partners = jnp.divmod(codes, molecules)
    table = np.concatenate([images, images[-1:] + 3]).T.astype(np.float32)  # an empty slot's code, -1, picks the last
    radius = jnp.where(search.holds(found) & search.covers(cell), radius, 0)
    to_fractions = inverse(cell)
    return PairList(
        partners, jnp.asarray(table)[:, image], -found.wraps.T, cartesian(centres, to_fractions), to_fractions, radius
    )
