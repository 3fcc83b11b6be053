"""A list of each molecule's nearest molecules and periodic images, kept up to date inside compiled loops.

Every molecule has the same number of slots, filled nearest first, so slot 0 is the molecule itself and nothing is
padding. The list is complete out to the first molecule left out of any row. It is rebuilt when motion has used up the
margin between that distance and the reach of the interactions.
"""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int, Scalar

from waterorder import cell as cells
from waterorder.potentials.reciprocal import invert

_CANDIDATES_AT_ONCE = 2**21  # bounds the memory of a search


class PairList(NamedTuple):
    partners: Int[Array, "slot molecule"]
    images: Float[Array, "3 slot molecule"]  # whole lattice vectors to add to a partner
    wraps: Float[Array, "3 molecule"]  # whole lattice vectors that bring each molecule into the cell
    fractions: Float[Array, "3 molecule"]  # where the molecules were at the search
    inverse: Float[Array, "3 3"]  # of the cell at the search
    radius: Scalar  # out to which the list was complete

    def gather(self, values: Float[Array, "... molecule"]) -> Float[Array, "... slot molecule"]:
        return values.at[..., self.partners].get(mode="promise_in_bounds", wrap_negative_indices=False)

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


class PairSearch(NamedTuple):
    slots: int
    images: tuple[int, ...]  # how many copies of a molecule to try along each lattice vector

    @classmethod
    def for_cell(cls, cell: np.ndarray, radius: float, slots: int) -> "PairSearch":
        return cls(slots, tuple(math.ceil(2 * radius / width) for width in cells.widths(cell)))

    def __call__(self, centres: Float[Array, "3 molecule"], cell: Array) -> PairList:
        inverse, _ = invert(cell)
        fractions = cartesian(centres, inverse)
        wraps = -jnp.floor(fractions)
        inside = (fractions + wraps).astype(jnp.float32)
        molecules, copies = centres.shape[1], np.array(self.images, np.float32)[:, None]
        offsets = np.indices(self.images, np.float32).reshape(3, -1)
        candidates = molecules * offsets.shape[1]
        slots = min(self.slots, candidates)

        def row(own: Array) -> tuple[Array, Array, Array]:
            separations = inside - own[:, None]
            lowest = jnp.ceil(-separations - copies / 2)
            vectors = cartesian((separations + lowest)[:, None] + offsets[:, :, None], cell.astype(jnp.float32))
            nearness = -(vectors[0] ** 2 + vectors[1] ** 2 + vectors[2] ** 2).ravel()
            nearest, chosen = lax.top_k(nearness, min(slots + 1, candidates))
            copy, partners = jnp.divmod(chosen[:slots], molecules)
            left_out = -nearest[-1] if slots < candidates else jnp.array(jnp.inf, jnp.float32)
            return partners, lowest[:, partners] + jnp.asarray(offsets)[:, copy], left_out

        batch = max(1, min(molecules, _CANDIDATES_AT_ONCE // candidates))
        partners, images, left_out = lax.map(row, inside.T, batch_size=batch)
        searched = jnp.min(copies[:, 0] / 2 / jnp.linalg.norm(inverse, axis=0))
        radius = jnp.minimum(jnp.sqrt(left_out.min()), searched)
        return PairList(partners.T, images.transpose(1, 2, 0), wraps, fractions, inverse, radius)
