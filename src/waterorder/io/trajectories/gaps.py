"""Whether a cell is too large for its atoms, so that an empty layer runs along its faces."""

import numpy as np

from waterorder.core.cell import volume, widths

VACUUM = 4.5  # Å: a wider layer may be meant, as beside a slab
_NARROWEST = 0.3  # Å
_BONDED = 3.0  # Å between oxygens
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
    if len(oxygens) < 16:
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
    suspect &= crossing < 0.6 * usual
    missing = (usual - crossing)[suspect].sum()
    return layers * (suspect & (missing > 2.9 * np.sqrt(usual[suspect].sum())))
