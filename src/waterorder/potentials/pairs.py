"""Sums over pairs of molecules in array operations, for a GPU. `columns.py` does the same for a CPU.

Each molecule has a list of its neighbours and their periodic images, kept up to date inside compiled loops.
Slot 0 is the molecule itself, and an empty slot holds an image too far away to interact. Each search takes about the
largest radius that the slots can hold. The list is rebuilt when motion has used up the margin between that radius and
the reach of the interactions.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int, Scalar

from waterorder.core.compiling import renewed
from waterorder.potentials.search import Neighbours, Search, inverse

_RADIUS_STEP = 0.08  # Å


class Molecule(NamedTuple):
    """One end of many pairs. Each number is an array, or a value of `core.lanes`."""

    sites: list[list[Any]]  # x, y and z of each
    values: Sequence[Any]


class Term(NamedTuple):
    """What to sum. From both ends of a pair, and whether they are one molecule, the function gives what the first
    gains, what the second gains, and what the pair adds to some totals. It treats both ends alike."""

    function: Callable[[Molecule, Molecule, Any], tuple[list[Any], list[Any], list[Any]]]
    sizes: tuple[int, int]  # of the gains and of the totals


def columns_of(sites: Float[Array, "3 site ..."], values: Sequence[Array]) -> list[Array]:
    return [*(sites[c, site] for site in range(sites.shape[1]) for c in range(3)), *values]


def molecule_of(columns: list[Any], sites: int) -> Molecule:
    return Molecule([columns[3 * site : 3 * site + 3] for site in range(sites)], columns[3 * sites :])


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


class Listed(NamedTuple):
    pairs: PairList
    offsets: Float[Array, "3 molecule"]  # which bring each molecule into the cell
    shifts: Float[Array, "3 slot molecule"]
    complete: Array

    @classmethod
    def of_cluster(cls, centres: Float[Array, "3 molecule"]) -> "Listed":
        molecules = jnp.arange(centres.shape[1], dtype=jnp.int32)
        unused: Any = dict.fromkeys(PairList._fields[1:])
        pairs = PairList((molecules[:, None] + molecules) % len(molecules), **unused)
        return cls(pairs, -centres.mean(axis=1, keepdims=True), jnp.zeros((3, 1, 1)), jnp.array(True))

    @classmethod
    def renewing(cls, old: PairList, search: Search, centres: Array, cell: Array, reach: Scalar) -> "Listed":
        stale = ~(old.margin(centres, cell, reach) > 0)
        pairs = renewed(old, stale, lambda: _find_pairs(search, centres, cell, old.radius, reach))
        return cls(pairs, cartesian(pairs.wraps, cell), cartesian(pairs.images, cell), pairs.radius >= reach)

    def summed(
        self, term: Term, sites: Float[Array, "3 site molecule"], values: Sequence[Array]
    ) -> tuple[Array, Array]:
        """Each molecule's gains, and the totals in double precision. The sites include the offsets.

        Each pair is visited from both ends, which trades a scatter for a sum.
        """
        count, gather = sites.shape[1], self.pairs.gather
        partners = gather(sites) + self.shifts.astype(sites.dtype)[:, None]
        own, other = columns_of(sites, values), columns_of(partners, [gather(value) for value in values])
        same = (jnp.arange(len(self.pairs.partners)) == 0)[:, None]
        gains, _, totals = term.function(molecule_of(own, count), molecule_of(other, count), same)
        terms = gains + totals  # reduced together, so that they share one loop
        sums = lax.reduce(terms, [sites.dtype.type(0)] * len(terms), lambda a, b: list(map(lax.add, a, b)), [0])
        return jnp.stack(sums[: len(gains)]), 0.5 * jnp.stack(sums)[len(gains) :].sum(axis=1, dtype=jnp.float64)


def cartesian(fractions: Float[Array, "3 ..."], cell: Float[Array, "3 3"]) -> Float[Array, "3 ..."]:
    return jnp.stack([sum(fractions[axis] * cell[axis, c] for axis in range(3)) for c in range(3)])


def no_pairs(search: Search) -> PairList:
    """A list that is complete out to radius 0, and so is rebuilt at its first use."""
    shape = (search.slots[0] + 1, search.counts[0])
    nowhere = jnp.zeros((3, shape[1]))
    empty = jnp.zeros(shape, jnp.int32), jnp.zeros((3, *shape), jnp.float32)
    return PairList(*empty, nowhere, nowhere, jnp.zeros((3, 3)), jnp.float64(0))


def _find_pairs(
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
