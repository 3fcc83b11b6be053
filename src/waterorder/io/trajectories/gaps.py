"""Whether a cell fits its atoms: if not, an empty layer runs along its faces, or molecules collide across them."""

import numpy as np

from waterorder.core.cell import volume, widths
from waterorder.core.errors import InputError

VACUUM = 4.5  # Å: a wider layer may be meant, as beside a slab
_NARROWEST = 0.3  # Å
_BONDED = 3.0  # Å between oxygens
_WALLED = 1.2  # heavy atoms per oxygen: more may form a wall, from which water keeps its distance
_PARTED = 1.5  # Å: no layer in a liquid is so wide by chance
_CLASH = 1.9  # Å between oxygens
_MOST_CLASHING = 16  # oxygens
_FOLDED = 1.3  # cells over which folded molecules spread, when the cell begins not to fit
_LIQUID = (0.027, 0.1)  # oxygens per Å³. A ball of water leaves half of the box around it empty.


def empty_layers(positions: np.ndarray, cell: np.ndarray) -> np.ndarray:
    """The space between the atoms and their images, along each direction."""
    return (1 - np.ptp(positions @ np.linalg.inv(cell), axis=0)) * widths(cell)


def face_gaps(positions: np.ndarray, numbers: np.ndarray, cell: np.ndarray) -> np.ndarray:
    """The width of the gap along each pair of faces, or 0.

    Ice has empty layers too, and a small box has them by chance. So a layer is a gap only if far fewer hydrogen bonds
    cross it than cross any other plane.
    """
    oxygens = positions[numbers == 8]
    if len(oxygens) < 16 or np.count_nonzero(numbers > 1) > _WALLED * len(oxygens):
        return np.zeros(3)
    layers = empty_layers(positions[numbers > 1], cell)
    filled = volume(cell) * np.prod(1 - np.maximum(layers, 0) / widths(cell))
    suspect = (layers > _NARROWEST) & (
        (layers < VACUUM) | (layers.min() > _NARROWEST and np.ptp(layers) < layers.max() / 2)
    )
    if not suspect.any() or not _LIQUID[0] * filled < len(oxygens) < _LIQUID[1] * filled:
        return np.zeros(3)
    from waterorder.neighbours import within

    pairs, inverse = within(oxygens, cell, _BONDED), np.linalg.inv(cell)
    crossing = abs((oxygens[pairs.index] - oxygens[pairs.centre] - pairs.vector) @ inverse).sum(axis=0) / 2
    usual = abs(pairs.vector @ inverse).sum(axis=0) / 2
    suspect &= crossing < np.where(layers > _PARTED, 0.45, 0.6) * usual  # two thirds cross between the bilayers of ice
    missing = (usual - crossing)[suspect].sum()
    return layers * (suspect & (missing > 2.9 * np.sqrt(usual[suspect].sum())))


def has_gap(positions: np.ndarray, numbers: np.ndarray, cell: np.ndarray) -> bool:
    """As `face_gaps`, also where shifting and wrapping the atoms has moved the gap away from the faces."""
    fractions = positions @ np.linalg.inv(cell)
    heights = np.sort(fractions[numbers > 1] % 1, axis=0)
    layers = np.diff(heights, axis=0, append=heights[:1] + 1)
    middles = (heights + layers / 2)[layers.argmax(axis=0), range(3)]
    fractions = np.where(layers.max(axis=0) * widths(cell) > _PARTED, (fractions - middles) % 1, fractions)
    return bool(face_gaps(fractions @ cell, numbers, cell).any())


class Seams:
    """Watches a run for molecules that collide across the cell's faces, and nowhere else."""

    def __init__(self) -> None:
        self._clashing, self._watching = set[int](), True

    def check(self, oxygens: np.ndarray, cell: np.ndarray) -> None:
        from waterorder.neighbours import within

        if not self._watching or not len((pairs := within(oxygens, cell, _CLASH)).index):
            return
        inside = np.linalg.norm(oxygens[pairs.index] - oxygens[pairs.centre], axis=1) < _CLASH
        folded = bool(self._clashing) or np.ptp(oxygens @ np.linalg.inv(cell), axis=0).max() < _FOLDED
        self._watching = folded and not inside.any()
        self._clashing.update(pairs.index.tolist())
        if self._watching and len(self._clashing) > _MOST_CLASHING:
            raise InputError(
                "molecules collide across the cell's faces, so this is not their cell. A rotational fit, such as "
                "trjconv's, turns the atoms without it: take the frames from before the fit. Check any `cell` too."
            )
