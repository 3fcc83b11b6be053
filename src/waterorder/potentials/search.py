"""Neighbour lists that can be rebuilt inside compiled code, at a cost linear in the atoms, for any cell.

Atoms are sorted by type. Every periodic image counts, so a cell may be narrower than the cutoff.
"""

import itertools
import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from waterorder.core.compiling import compiled
from waterorder.core.errors import InputError

MOST_IMAGES = 1500
_WORD = 32


class Neighbours(NamedTuple):
    wraps: Float[Array, "atom 3"]  # the whole lattice steps that bring each atom into the cell
    codes: tuple[Int[Array, "atom slot"], ...]  # by neighbour type: image x atoms + atom, or -1 for an empty slot
    most: Int[Array, " type"]  # the longest list, whether or not it had room
    crowd: Int[Array, " type"]  # the fullest bin, likewise


class Search(NamedTuple):
    """The fixed sizes of a search."""

    counts: tuple[int, ...]  # atoms of each type
    radius: float  # Å
    bins: tuple[int, ...]  # along each lattice vector
    reach: tuple[int, ...]  # how many bins away a neighbour can be; zero if only nearest images are tried
    room: tuple[int, ...]  # atoms of each type in a bin
    slots: tuple[int, ...]  # neighbours of each type

    @classmethod
    def plan(cls, counts: tuple[int, ...], radius: float, widths: np.ndarray, volume: float) -> "Search":
        """A grid for cells at least so wide, with buffers for atoms spread evenly over the volume."""
        bins = np.maximum(widths // radius, 1)
        while bins.prod() > max(sum(counts) / 4, 8):  # sparse systems need no bins for their empty space
            bins[bins.argmax()] = bins.max() // 2
        reach = np.ceil(radius * bins / widths)
        if np.prod(2 * reach + 1) > MOST_IMAGES:
            raise InputError(f"A cell only {widths.min():.2f} Å thick is too thin for a cutoff of {radius:.1f} Å.")
        sphere = 4 / 3 * np.pi * radius**3 / volume
        grid = cls(counts, radius, tuple(map(int, bins)), tuple(map(int, reach)), (), ())
        return grid.sized(1.4 * sphere * np.array(counts), 1.4 * np.array(counts) / bins.prod())

    def sized(self, slots: Any, room: Any) -> "Search":
        """The same grid with buffers of these lengths, rounded up."""
        return self._replace(
            slots=tuple(8 * max(math.ceil(size / 8), 1) for size in slots),
            room=tuple(_WORD * max(math.ceil(size / _WORD), 1) for size in np.minimum(room, self.counts)),
        )

    def or_all_pairs(self, widths: np.ndarray) -> "Search":
        """In a small cell it is quicker to try the nearest image of every atom, if no other can be in range."""
        if widths.min() < 2 * self.radius or sum(self.counts) > 27 * sum(self.room):
            return self
        whole = self._replace(bins=(1, 1, 1), reach=(0, 0, 0))
        return whole._replace(room=whole.sized(self.slots, self.counts).room)

    def survey(self, positions: np.ndarray, cell: np.ndarray, present: np.ndarray) -> "tuple[Search, Any, np.ndarray]":
        """Outside compiled code: a search that has room for a configuration, its `Neighbours` in NumPy arrays, and
        the shortest distance between each two types, up to the radius."""
        found, nearest = jax.device_get(_survey(self, positions.astype(np.float32), cell.astype(np.float32), present))
        if self.holds(found):
            return self, found, nearest
        slots = np.where(found.most > self.slots, 1.2 * found.most, self.slots)
        room = np.where(found.crowd > self.room, 1.2 * found.crowd, self.room)
        return self.sized(slots, room).survey(positions, cell, present)

    @property
    def spans(self) -> list[slice]:
        """Where the atoms of each type lie."""
        return [slice(*pair) for pair in itertools.pairwise([0, *itertools.accumulate(self.counts)])]

    @property
    def images(self) -> Int[np.ndarray, "image 3"]:
        return _cube([math.ceil(reach / bins) or 1 for reach, bins in zip(self.reach, self.bins, strict=True)])

    def covers(self, cell: Array) -> Bool[Array, ""]:
        """Whether the cell is still wide enough for the grid."""
        widths = 1 / jnp.linalg.norm(inverse(cell), axis=0)
        return jnp.all(
            widths * np.divide(self.reach, self.bins).clip(0 if any(self.reach) else 0.5) >= self.radius * (1 - 1e-9)
        )

    def holds(self, found: Neighbours) -> Bool[Array, ""]:
        return (found.most <= np.array(self.slots)).all() & (found.crowd <= np.array(self.room)).all()

    def find(self, positions: Array, cell: Array, present: Bool[Array, " atom"] | None = None) -> Neighbours:
        """List the pairs within the radius. Atoms that are not `present` are padding, and pair with nothing."""
        atoms = len(positions)
        present = jnp.ones(atoms, bool) if present is None else present
        fractions = _product(positions, inverse(cell))
        wraps = jnp.floor(fractions)
        grid = np.array(self.bins, np.int32)
        place = ((fractions - wraps) * grid.astype(cell.dtype)).astype(jnp.int32).clip(0, grid - 1)
        home = (place[:, 0] * grid[1] + place[:, 1]) * grid[2] + place[:, 2]
        around, image = (jnp.asarray(table)[home] for table in self._stencil())
        wrapped = wrap(positions, cell, wraps).astype(jnp.float32)
        origins = wrapped.T[:, :, None] - self.shifts(cell).astype(jnp.float32).T[:, image]

        codes, most, crowd = [], [], []
        for span, room, slots in zip(self.spans, self.room, self.slots, strict=True):
            members, fullest = _fill_bins(jnp.where(present[span], home[span], grid.prod()), int(grid.prod()), room)
            members = jnp.where(members < 0, atoms, members + span.start)
            sites = jnp.append(wrapped, jnp.full((1, 3), jnp.inf, jnp.float32), axis=0).T[:, members]
            tried = around if any(self.reach) else np.newaxis
            gaps = [sites[axis][tried] - origins[axis, :, :, None] for axis in range(3)]
            squares = sum(gap**2 for gap in (gaps if any(self.reach) else _nearest(gaps, cell)[0]))
            itself = (members[tried] == jnp.arange(atoms)[:, None, None]) & (image == len(self.images) // 2)[..., None]
            near = (squares < self.radius**2) & ~itself & present[:, None, None]
            chosen, count = _true_places(near.reshape(atoms, -1), slots)
            which, seat = jnp.divmod(chosen, room)
            bin_, shift = (jnp.take_along_axis(table, which, axis=1, mode="clip") for table in (around, image))
            partners = members[bin_, seat]
            if not any(self.reach):
                gaps = lax.optimization_barrier([x.at[partners].get(mode="clip") - x[:, None] for x in wrapped.T])
                steps = _nearest(gaps, cell)[1]
                shift -= (9 * steps[0] + 3 * steps[1] + steps[2]).astype(jnp.int32)
            codes.append(jnp.where(jnp.arange(slots) < count[:, None], shift * atoms + partners, -1))
            most.append(count.max())
            crowd.append(fullest)
        return Neighbours(wraps, tuple(codes), jnp.stack(most), jnp.stack(crowd))

    def _stencil(self) -> tuple[np.ndarray, np.ndarray]:
        """For each bin, the bins within reach and the image that each is in."""
        targets = np.indices(self.bins).reshape(3, -1).T[:, None] + _cube(self.reach)
        shifts, places = np.divmod(targets, self.bins)
        extent = self.images[-1]
        around = np.ravel_multi_index(tuple(np.moveaxis(places, -1, 0)), self.bins)
        image = np.ravel_multi_index(tuple(np.moveaxis(shifts + extent, -1, 0)), tuple(2 * extent + 1))
        return around.astype(np.int32), image.astype(np.int32)

    def pairs(self, wrapped: Array, cell: Array, codes: Sequence[Array], dtype: Any) -> list[list[Array]]:
        """x, y and z from each atom to its listed neighbours of each type. Empty slots point beyond the radius."""
        return self.vectors(self.ghosts(wrapped, cell), wrapped, codes, dtype)

    def shifts(self, cell: Array) -> Float[Array, "image 3"]:
        return _product(self.images, cell)

    def ghosts(self, wrapped: Array, cell: Array) -> list[Array]:
        """x, y and z of every image of every atom, in the order of the codes."""
        rows, shifts = lax.optimization_barrier((wrapped.T, self.shifts(cell).T))
        return [each.ravel() for each in lax.optimization_barrier([rows[c] + shifts[c, :, None] for c in range(3)])]

    def vectors(self, ghosts: list[Array], centres: Array, codes: Sequence[Array], dtype: Any) -> list[list[Array]]:
        """`pairs` for some of the atoms."""

        def along(axis: int, code: Array) -> Array:
            partners = ghosts[axis].at[code.clip(0)].get(mode="promise_in_bounds", wrap_negative_indices=False)
            gaps = (lax.optimization_barrier(partners) - centres[:, axis, None]).astype(dtype)
            return jnp.where(code < 0, self.radius, gaps)

        return [[along(axis, code) for axis in range(3)] for code in codes]


@partial(compiled, static=("search",))
def _survey(search: Search, positions: Array, cell: Array, present: Array) -> tuple[Neighbours, Array]:
    found = search.find(positions, cell, present)
    pairs = search.pairs(wrap(positions, cell, found.wraps), cell, found.codes, positions.dtype)
    squares = jnp.stack([(x * x + y * y + z * z).min(axis=1) for x, y, z in pairs], axis=1)
    return found, jnp.sqrt(jnp.stack([squares[span].min(axis=0, initial=search.radius**2) for span in search.spans]))


def wrap(positions: Array, cell: Array, wraps: Array) -> Array:
    return positions - _product(wraps, cell)


def _product(rows: Any, cell: Array) -> Array:
    return jnp.matmul(rows.astype(cell.dtype), cell, precision="highest")  # a GPU would round to ten bits


def inverse(cell: Array) -> Array:
    """By cofactors, which compile to a few products where a factorisation would call a library."""
    cofactors = jnp.cross(jnp.roll(cell, -1, axis=0), jnp.roll(cell, -2, axis=0))
    return cofactors.T / jnp.sum(cell[0] * cofactors[0])


def _nearest(gaps: Sequence[Array], cell: Array) -> tuple[list[Array], list[Array]]:
    """x, y and z of the nearest images of some vectors, and the lattice steps that were taken off."""
    to_fractions, cell = lax.optimization_barrier((inverse(cell).astype(jnp.float32), cell.astype(jnp.float32)))
    steps = [jnp.round(sum(gaps[c] * to_fractions[c, axis] for c in range(3))) for axis in range(3)]
    return [gaps[c] - sum(steps[axis] * cell[axis, c] for axis in range(3)) for c in range(3)], steps


def _cube(extents: Any) -> np.ndarray:
    return np.array(list(itertools.product(*(range(-extent, extent + 1) for extent in extents))))


def _fill_bins(home: Array, bins: int, room: int) -> tuple[Array, Array]:
    """The atoms of each bin, padded with -1, and the size of the fullest."""
    members = jnp.full((bins, room), -1, jnp.int32)
    order = jnp.argsort(home).astype(jnp.int32)
    sizes = jnp.zeros(bins + 1, jnp.int32).at[home].add(1)
    seat = jnp.arange(len(home)) - (jnp.cumsum(sizes) - sizes)[home[order]]
    return members.at[home[order], seat].set(order, mode="drop"), sizes[:-1].max()


def _true_places(mask: Bool[Array, "row column"], slots: int) -> tuple[Int[Array, "row slot"], Int[Array, " row"]]:
    """The columns of each row's first true entries, and how many there are. Counts bits: sorting is far slower."""
    bits = mask.reshape(len(mask), -1, _WORD).astype(jnp.uint32) << jnp.arange(_WORD, dtype=jnp.uint32)
    words = bits.sum(axis=-1, dtype=jnp.uint32)
    sizes = lax.population_count(words).astype(jnp.int32)
    rank, index, totals = jnp.arange(slots, dtype=jnp.int32), jnp.int32(0), [jnp.zeros_like(sizes[:, :1])]
    for part in jnp.split(sizes, [*range(_WORD, sizes.shape[1], _WORD)], axis=1):  # XLA's longer sums are slow,
        running = _product(part, jnp.tri(part.shape[1], dtype=jnp.float32).T).astype(jnp.int32)  # as is its cumsum
        totals.append(lax.optimization_barrier(totals[-1][:, -1:] + running))
        index += jnp.sum(totals[-1][:, :, None] <= rank, axis=1, dtype=jnp.int32)
    ends, index = lax.optimization_barrier((jnp.concatenate(totals[1:], axis=1), index))
    word, before = (jnp.take_along_axis(table, index, axis=1, mode="clip") for table in (words, ends - sizes))
    left, bit = (rank - before).astype(jnp.uint32), jnp.zeros_like(word)
    for width in (16, 8, 4, 2, 1):
        below = lax.population_count((word >> bit) & ((1 << width) - 1))
        bit, left = jnp.where(left >= below, bit + width, bit), jnp.where(left >= below, left - below, left)
    return index * _WORD + bit.astype(jnp.int32), ends[:, -1]
