"""Which thermal frames some supplied minima belong to, judged from where the atoms are."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from waterorder.core.errors import InputError

FARTHEST_RELAXATION = 1.2  # Å rms. A quench of hot water moves the oxygens by about 0.7.
_PROBES, _COMPARED = 12, 400  # minima that are sought among all the frames, and that decide between offsets
_REACH = 6  # offsets that are tried on either side of the first guess
_SURE, _LIKELY = 3e-4, 0.01  # the p-values that overturn the usual offset: to refuse the minima, and to shift them


class Paths(NamedTuple):
    """Of some water molecules."""

    fractions: np.ndarray  # over (frame, molecule, site, 3). A minimiser may have turned or relaxed the cell.
    cell: np.ndarray

    def squared_moves(self, frames: np.ndarray | slice, minima: np.ndarray, sites: int) -> np.ndarray:
        """Of each molecule's first sites, in Å², apart from a shift of the whole system."""
        moves = minima[..., :sites, :] - self.fractions[frames, :, :sites]
        moves -= moves[:, :1, :1]
        moves = (moves - np.rint(moves)) @ self.cell
        return np.square(moves - moves.mean(axis=(1, 2), keepdims=True)).sum(axis=(2, 3))

    def relaxation(self, frames: np.ndarray | slice, minima: np.ndarray) -> np.ndarray:
        """The oxygens' rms distance from their minima, for each frame."""
        return np.sqrt(self.squared_moves(frames, minima, 1).mean(axis=1))


def frames_of(minima: np.ndarray, thermal: Paths, timed: range | None = None) -> range:
    """The evenly spaced thermal frames whose minima these fractions are, or an error that says how they miss.

    `timed` holds the frames that the files' times point to. A minimiser may have made its times up.
    """
    count, total = len(minima), len(thermal.fractions)
    probes = _spread(count, _PROBES)
    distances = np.array([thermal.relaxation(slice(None), minima[probe]) for probe in probes])
    if (least := np.median(distances.min(axis=1))) > FARTHEST_RELAXATION:
        raise InputError(_too_far(least))
    nearest, widest = distances.argmin(axis=1), (total - 1) // max(count - 1, 1)
    stride = int(np.clip(round(stats.theilslopes(nearest, probes)[0]), 1, widest)) if count > 1 else 1
    possible = range(total - stride * (count - 1))
    stated = timed.start if timed and timed.step == stride else 0
    offset = _offset(minima, thermal, stride, round(np.median(nearest - stride * probes)), stated, possible)
    if offset not in possible:
        raise InputError(
            f"they are offset by {abs(offset)} frames: minimum n belongs to thermal frame "
            f"{f'{stride}n' if stride > 1 else 'n'} {'+' if offset > 0 else '-'} {abs(offset)}. Leave out the minima "
            "that have no thermal frame."
        )
    frames = range(offset, offset + stride * count, stride)
    rms = thermal.relaxation(np.array(frames), minima)
    # One rearrangement weighs more among few molecules.
    if rms.max() > FARTHEST_RELAXATION * (1 + 2 / np.sqrt(minima.shape[1])):
        raise InputError(f"in minimum {rms.argmax()} {_too_far(rms.max())}")
    return frames


def _offset(minima: np.ndarray, thermal: Paths, stride: int, guess: int, stated: int, possible: range) -> int:
    """The stated offset, or else 0, unless another fits clearly better.

    Frames that are close in time share their minima, so the molecules are the independent samples of a paired t-test.
    """
    numbers = _spread(len(minima), _COMPARED)

    def doubt(offset: int, other: int, strict: bool = False) -> float:
        """The p-value against `offset` fitting the minima better. If `strict`, it must fit the frames better too.

        One test alone would favour frames that lie close to any minimum, such as cool ones.
        """
        frames = offset + stride * numbers
        rivals = [(other + stride * numbers, numbers)]
        if strict and (offset - other) % stride == 0:
            rivals.append((frames, numbers + (offset - other) // stride))
        found = []
        for rival, its in rivals:
            inside = (np.minimum(frames, rival) >= 0) & (np.maximum(frames, rival) < len(thermal.fractions))
            inside &= (its >= 0) & (its < len(minima))
            if offset == other or not inside.any():
                continue
            ours = thermal.squared_moves(frames[inside], minima[numbers[inside]], 3).mean(axis=0)
            theirs = thermal.squared_moves(rival[inside], minima[its[inside]], 3).mean(axis=0)
            found.append(np.nan_to_num(stats.ttest_rel(ours, theirs, alternative="less").pvalue, nan=0.5))
        return float(max(found, default=0.5))

    best = guess
    for offset in range(guess - _REACH, guess + _REACH + 1):
        best = offset if doubt(offset, best) < 0.5 else best
    usual = stated if doubt(stated, 0) < (1 - _LIKELY if stated in possible else 0.2) else 0
    needed = _LIKELY if best in possible and not stated else _SURE
    return best if doubt(best, usual, strict=True) < needed else usual


def _spread(count: int, most: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def _too_far(distance: float) -> str:
    return (
        f"the oxygens lie {distance:.2f} Å rms from the thermal ones, too far for its inherent structure. "
        "Both files need the same run and the same atom order."
    )
