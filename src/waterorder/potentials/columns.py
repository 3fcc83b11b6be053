"""Sums over pairs of molecules on a CPU, which visit each pair once and eight at a time.

The molecules, and those of their periodic images that lie near the cell, are sorted into columns along the third
lattice vector. A molecule's partners are then itself and the near ones among those that come after it. The search is
cheap enough to repeat at every call, and so needs no margin for motion.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from waterorder.core import machine_code
from waterorder.core.lanes import LANES, Kernel, Memory, Value, maximum, minimum, transposed, where
from waterorder.potentials.pairs import Term, cartesian, columns_of, molecule_of
from waterorder.potentials.search import inverse

_BIN = np.array([5.0, 5.0, 1.5])  # Å
_FAR = 1e9  # Å; where the molecule lies that fills a last vector
# For each set of lanes, as bits, their numbers.
_CHOSEN = np.array([sorted(range(LANES), key=lambda n: not bits >> n & 1) for bits in range(2**LANES)], np.int32)


class Columns(NamedTuple):
    """The fixed sizes of a search."""

    molecules: int
    bins: tuple[int, ...]  # along each lattice vector
    reach: tuple[int, ...]  # the bins of images beyond each face; the first axis has them only ahead
    slots: int  # the most partners, on average
    parts: int  # for as many cores

    @classmethod
    def plan(cls, molecules: int, radius: float, widths: np.ndarray, slots: int, parts: int) -> "Columns":
        bins = np.maximum(np.round(widths / _BIN), 1)
        return cls(molecules, tuple(map(int, bins)), tuple(map(math.ceil, radius * bins / widths)), slots, parts)

    @classmethod
    def of_cluster(cls, molecules: int) -> "Columns":
        return cls(molecules, (1, 1, 1), (0, 0, 0), molecules // 2 + 2 * LANES, 1)

    @property
    def grid(self) -> list[int]:
        return [n + (2 if axis else 1) * r for axis, (n, r) in enumerate(zip(self.bins, self.reach, strict=True))]

    @property
    def places(self) -> int:
        """Room for any arrangement's images, and for a vector beyond them. Memory that stays unused costs nothing."""
        return self.molecules * math.prod(-(-g // n) for g, n in zip(self.grid, self.bins, strict=True)) + LANES

    @property
    def room(self) -> int:
        """For each part's list."""
        return LANES * (math.ceil(self.molecules / self.parts * self.slots / LANES) + 2)

    def find(self, centres: Float[Array, "3 molecule"], cell: Array | None, radius: Any) -> "Partners":
        single, bins = np.float32, np.array(self.bins)
        if cell is None:
            wraps, scaled = jnp.broadcast_to(-centres.mean(axis=1, keepdims=True), centres.shape), 0 * centres
            margins, cell, radius = jnp.zeros(3), jnp.eye(3), jnp.array(_FAR)
        else:
            fractions = cartesian(centres, to_fractions := inverse(cell))
            wraps = -jnp.floor(fractions)
            scaled, margins = (fractions + wraps) * bins[:, None], radius * bins * jnp.linalg.norm(to_fractions, axis=0)
        offsets = cartesian(wraps, cell)
        molecules = jnp.concatenate([scaled, centres + offsets]).astype(single)
        sizes = jnp.concatenate([jnp.minimum(margins, np.array(self.reach)), radius[None] ** 2, cell.ravel()])
        whole, places, count = np.int32, self.places, self.molecules
        outputs = [((math.prod(self.grid) + 2,), whole), ((3, places), single), ((places, 2), whole), ((count,), whole)]
        starts, spots, sources, homes = machine_code.call(self._sort, [molecules, sizes.astype(single)], outputs)
        partners, ends, last = machine_code.call(
            self._list,
            [molecules, sizes.astype(single), starts, spots, sources, homes, _CHOSEN],
            [((self.parts, self.room), whole), ((count,), whole), ((2, self.parts), whole)],
            self.parts,
        )
        complete = jnp.all(margins <= np.array(self.reach)) & ~last[1].any()
        shifts = cartesian(jnp.asarray(self._images().T), cell).T
        return Partners(self, offsets, shifts, (sources, homes, partners, ends, last), complete)

    def _images(self) -> np.ndarray:
        extents = self._extents()
        return np.indices([2 * extent + 1 for extent in extents]).reshape(3, -1).T - extents

    def _extents(self) -> list[int]:
        return [-(-r // n) for r, n in zip(self.reach, self.bins, strict=True)]

    def _span(self, molecules: Memory, sizes: Memory, molecule: Value, axis: int) -> tuple[Value, Value, Value]:
        """The lowest bin within the radius of a molecule, its own, and the highest."""
        place, n, reach = molecules[axis * self.molecules + molecule], self.bins[axis], self.reach[axis]
        own = place.index(0, n - 1)
        low, high = ((place + sign * sizes[axis]).index(-reach, n + reach - 1) for sign in (-1, 1))
        return minimum(low, own), own, maximum(high, own)

    def _bin(self, x: Any, y: Any, z: Any) -> Value:
        return (x * self.grid[1] + y + self.reach[1]) * self.grid[2] + z + self.reach[2]

    def _sort(
        self, k: Kernel, molecules: Memory, sizes: Memory, starts: Memory, spots: Memory, sources: Memory, homes: Memory
    ) -> None:
        """By counting. A place's source is its molecule and image. `homes` are the places in the cell."""
        bins, (_, ey, ez), middle = math.prod(self.grid), self._extents(), len(self._images()) // 2

        def copies() -> Iterator[tuple[Value, list[Value], Value]]:
            for molecule in k.range(0, self.molecules):
                own, steps = [], []
                for axis, (n, extent) in enumerate(zip(self.bins, self._extents(), strict=True)):
                    low, bin_, high = self._span(molecules, sizes, molecule, axis)
                    # An image is needed if the molecule's sphere reaches into the opposite image of the cell.
                    first, final = (extent - (each + extent * n) // n for each in (high, low))
                    first = maximum(first, extent - (bin_ + self.reach[axis] * bool(axis) + extent * n) // n)
                    final = minimum(final, (n + self.reach[axis] - 1 - bin_) // n)
                    own.append(bin_)
                    steps.append((first, final + 1))
                for x in k.range(*steps[0]):
                    for y in k.range(*steps[1]):
                        for z in k.range(*steps[2]):
                            image = [x, y, z]
                            yield molecule, image, self._bin(*(own[c] + image[c] * self.bins[c] for c in range(3)))

        for bin_ in k.range(0, bins + 2):
            starts[bin_] = 0
        for _, _, bin_ in copies():
            starts[bin_ + 2] += 1
        for bin_ in k.range(2, bins + 2):
            starts[bin_] += starts[bin_ - 1]
        for molecule, (x, y, z), bin_ in copies():
            place = starts[bin_ + 1]
            starts[bin_ + 1] = place + 1
            sources[2 * place], sources[2 * place + 1] = molecule, middle + (x * (2 * ey + 1) + y) * (2 * ez + 1) + z
            steps = [step.converted("sitofp", "float") for step in (x, y, z)]
            for c in range(3):
                shift = sum(step * sizes[4 + 3 * axis + c] for axis, step in enumerate(steps))
                spots[c * self.places + place] = molecules[(3 + c) * self.molecules + molecule] + shift
        found = k.local("i32")
        for x in k.range(0, self.bins[0]):
            for y in k.range(0, self.bins[1]):
                for place in k.range(starts[self._bin(x, y, 0)], starts[self._bin(x, y, self.bins[2])]):
                    homes[found[0]] = place
                    found[0] += 1

    def _list(self, k: Kernel, molecules: Memory, sizes: Memory, starts: Memory, spots: Memory, *rest: Memory) -> None:
        """Each home's partners, up to its entry in `ends`. `last` is each part's last place, and whether it is full."""
        sources, homes, chosen, partners, ends, last = rest
        partners, filled, furthest = partners + k.part * self.room, k.local("i32"), k.local("i32")
        lanes, limit = k.constant("i32", range(LANES)), self.room - LANES
        for rank in k.range(*k.share(self.molecules)):
            home = homes[rank]
            centre = [spots[c * self.places + home] for c in range(3)]
            along_x, along_y, along_z = (self._span(molecules, sizes, sources[2 * home], axis) for axis in range(3))
            for x in k.range(along_x[1], along_x[2] + 1):
                for y in k.range(where(x.equals(along_x[1]), along_y[1], along_y[0]), along_y[2] + 1):
                    end = starts[self._bin(x, y, along_z[2] + 1)]
                    furthest[0] = maximum(furthest[0], end)
                    for place in k.range(maximum(starts[self._bin(x, y, along_z[0])], home), end, LANES):
                        squared = sum((spots[c * self.places + place, LANES] - centre[c]) ** 2 for c in range(3))
                        near = ((squared < sizes[3]) & (lanes < end - place)).bits()
                        partners[filled[0], LANES] = chosen[near * LANES, LANES] + place
                        filled[0] = minimum(filled[0] + near.intrinsic("ctpop"), limit)
            partners[filled[0], LANES] = self.places - 1
            ends[rank] = filled[0] = minimum((filled[0] + LANES - 1) & -LANES, limit)
        last[k.part], last[self.parts + k.part] = furthest[0], filled[0].equals(limit).converted("zext", "i32")


class Partners(NamedTuple):
    columns: Columns
    offsets: Float[Array, "3 molecule"]  # which bring each molecule into the cell
    shifts: Float[Array, "image 3"]
    lists: tuple[Array, ...]
    complete: Array

    def summed(
        self, term: Term, sites: Float[Array, "3 site molecule"], values: Sequence[Array]
    ) -> tuple[Array, Array]:
        """As in `pairs.Listed`."""
        (molecules, *_, parts), places, count, dtype = self.columns, self.columns.places, sites.shape[1], sites.dtype
        columns = columns_of(sites, values)
        width, (gained, shared) = _padded(len(columns)), term.sizes
        rows = jnp.stack(columns + columns[:1] * (width - len(columns)), axis=1)
        shifts = jnp.pad(jnp.tile(self.shifts.astype(dtype), count), ((0, 0), (0, width - 3 * count)))
        out = _padded(gained)

        def pairs(k: Kernel, rows: Memory, shifts: Memory, sources: Memory, homes: Memory, *rest: Memory) -> None:
            partners, ends, last, copies, gains, sums, totals = rest
            partners, sums = partners + k.part * self.columns.room, sums + k.part * molecules * out
            copies, gains = copies + k.part * places * width, gains + k.part * places * out
            first, final = k.share(molecules)
            for place in k.range(homes[first], last[k.part]):
                row, shift = (table + width * sources[2 * place + n] for n, table in enumerate((rows, shifts)))
                copies[place * width, width], gains[place * out, out] = row[0, width] + shift[0, width], 0
            copies[(places - 1) * width, width] = [_FAR * (n < 3 * count) for n in range(width)]
            gains[(places - 1) * out, out] = 0

            begin, grand = k.local("i32"), k.local("double", max(shared, 1))
            for rank in k.range(first, final):
                home = homes[rank]
                own, before = [copies[home * width + n] for n in range(len(columns))], gains[home * out, out]
                running = [k.local(rows.kind, LANES) for _ in range(out + shared)]
                for slot in k.range(begin[0], ends[rank], LANES):
                    others, same = [partners[slot + lane] for lane in range(LANES)], partners[slot, LANES].equals(home)
                    other = _gathered([copies + each * width for each in others], width)[: len(columns)]
                    to_own, to_other, to_all = term.function(molecule_of(own, count), molecule_of(other, count), same)
                    _scatter([gains + each * out for each in others], to_other)
                    # A molecule meets itself once, and there only its own half counts.
                    halved = [where(same, 0.5 * each, each) for each in to_all]
                    for total, each in [*zip(running, to_own, strict=False), *zip(running[out:], halved, strict=True)]:
                        total[0, LANES] += each
                begin[0] = ends[rank]
                gains[home * out, out] = before
                for start in range(0, out, 4):
                    both: Any = sum(transposed([total[0, LANES] for total in running[start : start + 4]]))
                    gains[home * out + start, 4] += both.shuffled(range(4)) + both.shuffled(range(4, 8))
                for n, total in enumerate(running[out:]):
                    value = total[0, LANES].sum()
                    grand[n] += value.converted("fpext", "double") if rows.kind == "float" else value

            for molecule in k.range(0, molecules):
                sums[molecule * out, out] = 0
            for place in k.range(homes[first], last[k.part]):
                sums[sources[2 * place] * out, out] += gains[place * out, out]
            for n in range(shared):
                totals[k.part * shared + n] = grand[n]

        scratch = [((parts, places, width), dtype), ((parts, places, out), dtype)]
        outputs = [*scratch, ((parts, molecules, out), dtype), ((parts, shared), np.float64)]
        *_, sums, totals = machine_code.call(pairs, [rows, shifts, *self.lists], outputs, parts)
        return sum(sums[1:], sums[0])[:, :gained].T, sum(totals[1:], totals[0])


def _padded(count: int) -> int:
    return -(-count // 4) * 4


def _gathered(rows: Sequence[Memory], width: int) -> list[Value]:
    """The columns of eight rows."""
    blocks = ([rows[n][at, 4].shuffled(range(8), rows[n + 4][at, 4]) for n in range(4)] for at in range(0, width, 4))
    return [column for block in blocks for column in transposed(block)]


def _scatter(rows: Sequence[Memory], columns: Sequence[Value]) -> None:
    """Add columns to eight rows."""
    columns = [*columns, *[columns[0].alike(0)] * (-len(columns) % 4)]
    for at in range(0, len(columns), 4):
        for n, both in enumerate(transposed(columns[at : at + 4])):
            rows[n][at, 4] += both.shuffled(range(4))
            rows[n + 4][at, 4] += both.shuffled(range(4, 8))
