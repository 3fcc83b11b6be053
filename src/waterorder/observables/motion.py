"""How far things moved between two frames, however the file wraps them and however the cell changed."""

import numpy as np

from waterorder.core import units
from waterorder.neighbours import shortest_images

_MASSES = np.array([units.OXYGEN_MASS, units.HYDROGEN_MASS, units.HYDROGEN_MASS])


def site_masses(sites: int) -> np.ndarray:
    """In Da, for the sites O, H, H, or for a one-site model."""
    return _MASSES if sites == 3 else np.array([units.WATER_MASS])


def centres_of(molecules: np.ndarray) -> np.ndarray:
    return site_masses(molecules.shape[1]) @ molecules / units.WATER_MASS


def displacements(
    before: np.ndarray, old: np.ndarray | None, after: np.ndarray, new: np.ndarray | None, shortest: bool = True
) -> np.ndarray:
    """The motion through the cell, without the cell's own stretching, which a barostat imposes on everything.

    Differences of unwrapped positions would count that stretching, the more the further a molecule has strayed (von
    Bülow et al., J. Chem. Phys. 153, 021101). The cells may be two bases of a lattice, as after a LAMMPS flip.
    """
    if old is not None and new is not None and not np.array_equal(old, new):
        basis = np.rint(new @ np.linalg.inv(old))
        before = before @ np.linalg.solve(basis @ old if abs(np.linalg.det(basis)).round() == 1 else old, new)
    return shortest_images(after - before, new) if shortest else after - before
