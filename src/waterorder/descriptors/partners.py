"""The ions and polar atoms that, on request, count as water's neighbours and hydrogen-bond partners."""

from typing import NamedTuple

import numpy as np

from waterorder.neighbours import nearest

_POLAR = (7, 8, 9)  # N, O and F
_IONS = (3, 11, 12, 17, 19, 20, 30, 35, 37, 38, 53, 55, 56)  # the alkali and alkaline-earth metals, Zn and the halogens
_CARBON_BOND = 2.3  # Å: a halogen this near to a carbon is no ion
_HYDROGEN_BOND = 1.25  # Å: a hydrogen this near to a polar atom is its own
_MOST_HYDROGENS = 4  # as in ammonium


class Partners(NamedTuple):
    positions: np.ndarray  # (partner, 3)
    arms: np.ndarray  # (partner, hydrogen, 3) the vectors to the hydrogens that each can donate; NaN for none


def polar_atoms(positions: np.ndarray, numbers: np.ndarray, cell: np.ndarray | None) -> Partners:
    """Among atoms that are not water."""
    chosen, ions = np.isin(numbers, _POLAR), np.isin(numbers, _IONS)
    chosen[ions] = ~(nearest(positions[ions], cell, 1, positions[numbers == 6]).distance[:, 0] < _CARBON_BOND)
    found = nearest(positions[chosen], cell, _MOST_HYDROGENS, positions[numbers == 1])
    return Partners(positions[chosen], np.where(found.distance[..., None] < _HYDROGEN_BOND, found.vector, np.nan))
