"""How values per molecule go together in space, and how the molecules of one kind cluster. Terms add up over frames."""

import numpy as np

from waterorder.core.cell import widths
from waterorder.core.errors import InputError
from waterorder.core.loops import kernel
from waterorder.descriptors.binning import Shells
from waterorder.descriptors.shell import CONTACT
from waterorder.neighbours import compact_cell, within
from waterorder.neighbours.boxes import boxed

# The least size in each bin of cluster sizes.
SIZES = np.concatenate([np.arange(1, 16), 2 ** np.arange(4, 26)])
_FEWEST_PAIRS = 20  # the rare pairs at the closest distances would give wild values


def pair_sums(oxygens: np.ndarray, cell: np.ndarray | None, values: np.ndarray, shells: Shells) -> np.ndarray:
    """Over (quantity, sum, 1 + shell): the pairs, and their sums of one value and of the product of both.

    The first place holds each molecule paired with itself. Undefined values are left out.
    """
    reach = shells.size * shells.width
    cell = np.diag(np.ptp(oxygens, axis=0) + 2 * reach) if cell is None else compact_cell(cell)
    if widths(cell).min() < 2 * reach:
        raise InputError(f"the cell is under {2 * reach:g} Å wide. Lower the `reach` to half of its width.")
    sums, (order, boxes) = np.zeros((len(values), 3, 1 + shells.size)), boxed(oxygens, cell, reach, shells.width)
    _add_pairs(*boxes, np.ascontiguousarray(values[:, order]), sums)
    sums[..., 0] = np.nansum([~np.isnan(values), values, values**2], axis=-1).T
    return sums


def correlation(sums: np.ndarray) -> np.ndarray:
    """<δx δy> / <δx²> from the sums of pairs: their number, half of x + y, and x y. The first pairs x with itself."""
    halves, products = sums[1:] / sums[0]
    covariance = products - 2 * halves[0] * halves + halves[0] ** 2
    return np.where(sums[0] >= _FEWEST_PAIRS, covariance / covariance[0], np.nan)


def kind_pairs(sums: np.ndarray, shells: Shells, cell: np.ndarray | None) -> np.ndarray:
    """From the `pair_sums` of a label: the pairs 1-1, 1-0 and 0-0, each beside those of an ideal gas."""
    (everyone, ones, _), (pairs, first, both) = sums[:, 0], sums[:, 1:]
    zeros = everyone - ones
    return np.array(
        [
            [both, shells.ideal(ones * (ones - 1), cell)],
            [first - both, shells.ideal(ones * zeros, cell)],
            [pairs - 2 * first + both, shells.ideal(zeros * (zeros - 1), cell)],
        ]
    )


def cluster_sizes(oxygens: np.ndarray, cell: np.ndarray | None, labels: np.ndarray) -> np.ndarray:
    """For the labels 1 and 0: the molecules in clusters of each of SIZES, and then those in the largest cluster."""
    pairs, roots = within(oxygens, cell, CONTACT), np.arange(len(oxygens))
    alike = labels[pairs.centre] == labels[pairs.index]
    _join(pairs.centre[alike], pairs.index[alike], roots)
    sizes = [np.bincount(roots)[roots[labels == kind]] for kind in (1, 0)]
    return np.array([[*np.histogram(each, [*SIZES, np.inf])[0], each.max(initial=0)] for each in sizes])


@kernel
def _add_pairs(
    fractions: np.ndarray, starts: np.ndarray, boxes: np.ndarray, cell: np.ndarray, values: np.ndarray, sums: np.ndarray
) -> None:
    """Each pair counts from both ends. The cell is lower triangular, and in shells."""
    places, others = np.empty(len(values[0]), np.uint32), np.empty(len(values[0]), np.uint32)
    xx, yx, yy, zx, zy, zz = cell[0, 0], cell[1, 0], cell[1, 1], cell[2, 0], cell[2, 1], cell[2, 2]
    beyond = np.float32(sums.shape[2] - 1)
    for pair in range(len(boxes)):
        first, second = boxes[pair, 0], boxes[pair, 1]
        for i in range(starts[first], starts[first + 1]):
            start, end = i + 1 if first == second else starts[second], starts[second + 1]
            us, vs, ws = fractions[0][start:end], fractions[1][start:end], fractions[2][start:end]
            u0, v0, w0 = fractions[0, i], fractions[1, i], fractions[2, i]
            for j in range(len(us)):  # kept apart from the sums, so that it vectorises
                u, v, w = us[j] - u0, vs[j] - v0, ws[j] - w0
                u, v, w = u - np.rint(u), v - np.rint(v), w - np.rint(w)
                x, y, z = u * xx + v * yx + w * zx, v * yy + w * zy, w * zz
                distance = np.sqrt(x * x + y * y + z * z)
                places[j] = np.int32(distance) + 1 if distance < beyond else 0
            kept = 0
            for j in range(len(us)):
                place = places[j]
                places[np.uint64(kept)], others[np.uint64(kept)] = place, start + j
                kept += place > 0
            for row in range(len(values)):
                own = values[row, i]
                for j in range(kept):
                    place, other = places[j], values[row, others[j]]
                    if not np.isnan(own * other):
                        sums[row, 0, place] += 2
                        sums[row, 1, place] += own + other
                        sums[row, 2, place] += 2 * own * other


@kernel
def _join(first: np.ndarray, second: np.ndarray, roots: np.ndarray) -> None:
    """Give each molecule the lowest number in its cluster."""
    for link in range(len(first)):
        i, j = first[link], second[link]
        while roots[i] != roots[j]:  # Rem's algorithm
            if roots[i] < roots[j]:
                i, j = j, i
            above, roots[i] = roots[i], roots[j]
            i = above
    for i in range(len(roots)):
        roots[i] = roots[roots[i]]
