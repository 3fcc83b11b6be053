"""The pairs of a `PiecewiseModel` on a CPU. Each pair within the cutoff costs one vector for each column."""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import mul
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from waterorder.core import machine_code
from waterorder.core.lanes import Kernel, Memory, Value, minimum, transposed, where
from waterorder.potentials.deep.pieces import CELLS, TERMS, PiecewiseModel


def through_loops(
    model: PiecewiseModel,
    places: Float[Array, "atom_then_image 4"],
    centre: int,
    energies_of: Callable[[Array], Array],
    centres: Float[Array, "centre 3"],
    codes: Sequence[Array],
    pulls: Float[Array, "atom 4"],
) -> tuple[Array, ...]:
    """For centres of one type: the energies of their environments, their forces, their counts of neighbours, their
    shortest squared distances, `pulls` with theirs on their neighbours added, and their virial."""
    table, cutoff, count, atoms, types = model.tables[centre], model.form.cutoff, len(centres), len(pulls), len(codes)
    terms, slots, single, whole = len(table.radial), sum(code.shape[1] for code in codes), np.float32, np.int32

    # A centre's pairs lie end to end. A pair's numbers are x, y, z, its place in its piece, and that place's slope in r
    # over r. Its integers are its partner and its first term.

    def summed(k: Kernel, lookup: Memory, places: Memory, centres: Memory, *rest: Memory) -> None:
        *lists, radial, angular, numbers, integers, counts, nearest = rest
        for row in k.range(0, count):
            sums, filled = _columns(radial, angular, row, terms), k.local("i32")
            filled[0] = row * slots
            for term in k.range(0, terms, TERMS):
                for column in sums:
                    column[term, TERMS] = 0
            for kind, (listed, code) in enumerate(zip(lists, codes, strict=True)):
                begin, least = filled[0], k.local("float")
                least[0] = cutoff**2
                for slot in k.range(row * code.shape[1], (row + 1) * code.shape[1]):
                    with k.when((number := listed[slot]) > -1):
                        atom = number - (image := number // atoms) * atoms
                        gap = places[4 * atom, 4] + (places[4 * (atoms + image), 4] - centres[4 * row, 4])
                        gap = gap.converted("fptrunc", "float") if gap.kind == "double" else gap
                        square, at = (gap * gap).sum(), filled[0]
                        numbers[5 * at, 4], numbers[5 * at + 4], integers[2 * at] = gap, square, atom
                        filled[0] = at + (square < cutoff**2).converted("zext", "i32")
                        least[0] = minimum(square, least[0])
                counts[row * types + kind], nearest[row * types + kind] = filled[0] - begin, least[0]
                for at in k.range(begin, filled[0]):  # apart from the next loop, so that more pairs are under way
                    distance = numbers[5 * at + 4].intrinsic("sqrt")
                    cell = minimum((distance * (CELLS / cutoff)).converted("fptosi", "i32"), CELLS - 1)
                    entry = lookup + 3 * (kind * CELLS + cell)
                    numbers[5 * at + 3], numbers[5 * at + 4] = distance * entry[1] + entry[2], entry[1] * (1 / distance)
                    integers[2 * at + 1] = entry[0].converted("fptosi", "i32") * TERMS
            for at in k.range(row * slots, filled[0]):
                pair, term = numbers + 5 * at, integers[2 * at + 1]
                powers = _powers(k, pair[3])
                for column, factor in zip(sums, [1, pair[0], pair[1], pair[2]], strict=True):
                    column[term, TERMS] += powers * factor

    def spread(k: Kernel, radial: Memory, angular: Memory, numbers: Memory, integers: Memory, *rest: Memory) -> None:
        counts, _, pulls, pushes, virials = rest
        for row in k.range(0, count):
            slopes, push, virial = _columns(radial, angular, row, terms), k.local("float", 4), k.local("float", 12)
            for at in k.range(row * slots, row * slots + sum(counts[row * types + kind] for kind in range(types))):
                pair = numbers + 5 * at
                powers, (first, *others) = _powers(k, pair[3]), (each[integers[2 * at + 1], TERMS] for each in slopes)
                along = sum((each * pair[axis] for axis, each in enumerate(others)), first)
                derivatives = powers.shuffled([0, *range(TERMS - 1)]) * range(TERMS)
                both: Any = sum(transposed([*(each * powers for each in others), along * derivatives]))
                totals = both.shuffled(range(4)) + both.shuffled(range(4, 8))
                gradient = totals + pair[0, 4] * (totals[3] * pair[4])  # its last lane means nothing
                pulls[4 * integers[2 * at], 4] += gradient
                push[0, 4] += gradient
                for axis in range(3):
                    virial[4 * axis, 4] += gradient * pair[axis]
            pushes[4 * row, 4] = push[0, 4]
            for axis in range(3):
                virials[12 * row + 4 * axis, 4] = virial[4 * axis, 4]

    of_terms = [((count, terms), single), ((count, 3, terms), single)]
    of_pairs = [((count, slots, 5), single), ((count, slots, 2), whole)]
    *sums, numbers, integers, counts, nearest = machine_code.call(
        summed,
        [model.lookup[centre], places, jnp.pad(centres, ((0, 0), (0, 1))), *codes],
        [*of_terms, *of_pairs, ((count, types), whole), ((count, types), single)],
    )
    energies, pull_back = jax.vjp(lambda *sums: energies_of(table.applied(*sums)), *sums)
    pulls, pushes, virials = machine_code.call(
        spread,
        [*pull_back(jnp.ones_like(energies)), numbers, integers, counts, pulls],
        [(pulls.shape, single), ((count, 4), single), ((count, 3, 4), single)],
        in_place=True,
    )
    return energies, pushes[:, :3], counts, nearest, pulls, -virials.sum(axis=0)[:, :3]


def _columns(radial: Memory, angular: Memory, row: Value, terms: int) -> list[Memory]:
    return [radial + row * terms, *(angular + (3 * row + axis) * terms for axis in range(3))]


def _powers(k: Kernel, place: Value) -> Value:
    exponents, places = k.constant("i32", range(TERMS)), place.alike(place, TERMS)
    return reduce(mul, (where((exponents & bit).equals(bit), places**bit, 1) for bit in (1, 2, 4)))
