"""Proton-disordered ice Ih that obeys the ice rules and has no net dipole."""

import numpy as np

from waterorder.core import units
from waterorder.dynamics.ice_lattice import EDGES, ice_repeats

_BOND = 0.98  # Å
# The fractional coordinates of the oxygens in the eight-molecule cell.
_OXYGENS = np.array(
    [(x, y, z) for x, y in ((0, 1 / 3), (1 / 2, 5 / 6)) for z in (1 / 16, 7 / 16)]
    + [(x, y, z) for x, y in ((1 / 2, 1 / 6), (0, 2 / 3)) for z in (9 / 16, 15 / 16)]
)


def ice_box(molecules: int, density: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Positions and an orthorhombic cell, with the c axis along z. GenIce's core library directs the bonds."""
    from genice_core import ice_graph
    from scipy.spatial import KDTree

    repeats = ice_repeats(molecules)
    spacing = np.cbrt(8 * units.WATER_MASS / (density * units.GRAM_PER_CM3 * np.prod(EDGES)))
    edges = spacing * np.multiply(EDGES, repeats)
    fractions = ((np.indices(repeats).reshape(3, -1).T[:, None] + _OXYGENS) / repeats).reshape(-1, 3)
    oxygens = fractions * edges
    contacts = sorted(KDTree(oxygens, boxsize=edges).query_pairs(0.8 * spacing))
    while True:  # the library only lowers the dipole, and reaches zero in most attempts
        directed = ice_graph(
            contacts, fractions, True, 1000, return_edges=True, g_format="edges", seed=int(rng.integers(2**32))
        )
        donors, acceptors = np.array(sorted(directed)).T
        bonds = ((fractions[acceptors] - fractions[donors] + 0.5) % 1 - 0.5) * edges
        if np.allclose(bonds.sum(axis=0), 0, atol=1e-6):
            break
    hydrogens = oxygens[donors] + _BOND * bonds / np.linalg.norm(bonds, axis=1, keepdims=True)
    return np.concatenate([oxygens[:, None], hydrogens.reshape(-1, 2, 3)], axis=1).reshape(-1, 3), np.diag(edges)
