"""The intermolecular pair distribution functions g_OO, g_OH and g_HH, and their peaks."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from waterorder.core.loops import kernel
from waterorder.core.series import Sums
from waterorder.neighbours.boxes import boxed
from waterorder.observables.blocks import Evidence, Samples, Variables, part_of
from waterorder.observables.moment import Moment
from waterorder.observables.motion import lattice_of

CURVES = ("g_oo", "g_oh", "g_hh")
WIDTH = 0.02  # Å, of a bin
BINS = 500
# Each extremum: its curve, the range that holds it, and how far to each side a cubic is fitted to it, in Å.
EXTREMA = {
    "g_oo_first_peak": ("g_oo", 2.4, 3.2, 0.11),
    "g_oo_first_minimum": ("g_oo", 3.0, 4.0, 0.31),
    "g_oo_second_peak": ("g_oo", 3.9, 5.2, 0.45),
    "g_oh_first_peak": ("g_oh", 1.5, 2.3, 0.11),
    "g_oh_second_peak": ("g_oh", 2.9, 3.7, 0.17),
    "g_hh_first_peak": ("g_hh", 2.0, 2.8, 0.19),
    "g_hh_second_peak": ("g_hh", 3.4, 4.3, 0.27),
}
LABELS = {name: f"g_{name[2:4].upper()} {name[5:].replace('_', ' ')}" for name in EXTREMA}


class Pairs:
    """Histograms of the distances between atoms of different molecules, out to 10 Å or half the cell's width."""

    def __init__(self) -> None:
        self._sums, self._reach = Sums(), BINS

    def add(self, moment: Moment) -> None:
        if moment.cell is None:
            return
        molecules, (cell, _, across, volume) = moment.molecules, lattice_of(moment.cell)
        self._reach = min(self._reach, int(across.min() / 2 / WIDTH))
        count, sites, _ = molecules.shape
        order, boxes = boxed(molecules.reshape(-1, 3), cell, BINS * WIDTH, WIDTH)
        owners, places = np.divmod(order.astype(np.int32), np.int32(sites))
        counts = np.zeros(len(CURVES) * BINS, np.int64)
        _count(*boxes, owners, (places > 0) * np.int32(BINS), BINS, counts)
        self._sums.add(np.append(counts, count**2 / volume))

    def samples(self) -> Samples:
        return {"pairs": np.array(self._sums.rows), "pair_reach": np.array([self._reach])} if self._sums.rows else {}


def pair_distributions(evidence: Evidence) -> Iterator[Variables]:
    """The curves and their extrema. They are normalised by the mean density squared, which suits a dense liquid."""
    rows, reach = evidence.samples["pairs"], evidence.samples["pair_reach"].min()
    edges = WIDTH * np.arange(reach + 1)
    r, ideal = edges[:-1] + WIDTH / 2, np.outer([0.5, 2, 2], 4 / 3 * np.pi * np.diff(edges**3))

    def curves(total: np.ndarray) -> np.ndarray:
        return total[:-1].reshape(-1, BINS)[:, :reach] / (ideal * total[-1])

    yield {"r": ("r", r, {"units": "angstrom"})}
    found = evidence.estimate("pairs", curves)
    for row, name in enumerate(CURVES):
        if found.value[row].any():
            yield evidence.variables(name, part_of(found, row), "1", "r")
    for name, (curve, *_) in EXTREMA.items():
        row = CURVES.index(curve)
        if span := _around(r, found.value[row], name):
            sums = np.column_stack([rows[:, row * BINS :][:, span] / ideal[row, span], rows[:, -1]])
            extremum = evidence.estimate("pairs", partial(_extremum, r[span], name), sums)
            yield evidence.variables(name, part_of(extremum, 0), "1")
            yield evidence.variables(f"{name}_r", part_of(extremum, 1), "angstrom")


def _around(r: np.ndarray, g: np.ndarray, name: str) -> slice | None:
    """The bins in which an extremum is sought and fitted, if the curve has it."""
    _, low, high, side = EXTREMA[name]
    if not len(r) or r[-1] < high + side:
        return None
    inside, near = np.flatnonzero((r > low) & (r < high)), int(side / WIDTH)
    centre = _smoothed(g, name)[inside].argmax()
    return slice(inside[0] - near, inside[-1] + near + 1) if 0 < centre < len(inside) - 1 else None


def _smoothed(g: np.ndarray, name: str) -> np.ndarray:
    """With its extremum as a peak."""
    window = np.hanning(2 * int(EXTREMA[name][3] / WIDTH) + 3)[1:-1]
    return np.convolve(-g if "minimum" in name else g, window, "same")


def _extremum(r: np.ndarray, name: str, sums: np.ndarray) -> tuple[float, float]:
    """Height and place on a cubic through the bins: the highest bin alone would add its noise to the height.

    `sums` are the bins, followed by their common divisor. The fitted range follows them smoothly, so that its own
    scatter is part of the error.
    """
    g, sign, near = sums[:-1] / sums[-1], -1 if "minimum" in name else 1, int(EXTREMA[name][3] / WIDTH)
    smooth = _smoothed(g, name)
    top = near + smooth[near:-near].argmax()
    before, at, after = smooth[top - 1 : top + 2]
    centre = r[top] + WIDTH * np.clip(np.nan_to_num((before - after) / (2 * (before - 2 * at + after))), -0.5, 0.5)
    weights, side = np.sqrt(np.clip(near + 1 - abs(r - centre) / WIDTH, 0, 1)), near * WIDTH
    a, b, c, d = np.linalg.pinv(weights[:, None] * np.vander(r - centre, 4)) @ (sign * weights * g)
    turn = c / (np.sqrt(b * b - 3 * a * c) - b)  # the root of the slope at which the curve bends down
    height, place = max((((a * x + b) * x + c) * x + d, x) for x in (-side, side, turn) if abs(x) <= side)
    return sign * height, centre + place


@kernel
def _count(
    fractions: np.ndarray,
    starts: np.ndarray,
    boxes: np.ndarray,
    cell: np.ndarray,
    owners: np.ndarray,
    offsets: np.ndarray,
    bins: int,
    counts: np.ndarray,
) -> None:
    """Add each pair to the histogram that its atoms' offsets select. The cell is lower triangular, and in bins."""
    slots = np.empty(len(owners), np.int32)
    xx, yx, yy, zx, zy, zz = cell[0, 0], cell[1, 0], cell[1, 1], cell[2, 0], cell[2, 1], cell[2, 2]
    limit = np.float32(bins)
    for pair in range(len(boxes)):
        first, second = boxes[pair, 0], boxes[pair, 1]
        for i in range(starts[first], starts[first + 1]):
            span = slice(i + 1 if first == second else starts[second], starts[second + 1])
            us, vs, ws, others, kinds = (
                fractions[0][span],
                fractions[1][span],
                fractions[2][span],
                owners[span],
                offsets[span],
            )
            u0, v0, w0, owner, kind = fractions[0, i], fractions[1, i], fractions[2, i], owners[i], offsets[i]
            for j in range(len(us)):  # kept apart from the counting, so that it vectorises
                u, v, w = us[j] - u0, vs[j] - v0, ws[j] - w0
                u, v, w = u - np.rint(u), v - np.rint(v), w - np.rint(w)
                x, y, z = u * xx + v * yx + w * zx, v * yy + w * zy, w * zz
                distance = np.sqrt(x * x + y * y + z * z)
                slots[j] = np.int32(distance) + kind + kinds[j] if (distance < limit) & (others[j] != owner) else -1
            kept = 0
            for j in range(len(us)):
                slot = slots[j]
                slots[np.uint64(kept)] = slot
                kept += slot >= 0
            for j in range(kept):
                counts[np.uint32(slots[j])] += 1
