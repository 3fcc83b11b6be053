"""Molecules that stand in a known order, which spares the search for them and the loading of its compiler."""

import numpy as np

from waterorder.core.cell import inverse

_CERTAIN_BOND = 1.12  # Å: no other oxygen comes as near to a hydrogen


def in_file_order(oxygens: np.ndarray, hydrogens: np.ndarray) -> np.ndarray:
    """The places of O, H, H over (molecule, site), if the n-th oxygen owns the n-th pair of hydrogens."""
    return np.column_stack([oxygens, hydrogens.reshape(-1, 2)])


def made_whole(positions: np.ndarray, atoms: np.ndarray, cell: np.ndarray | None) -> np.ndarray | None:
    """The positions of `atoms` (molecule, site) as whole molecules, or None unless they surely are the molecules."""
    molecules = np.take(positions, atoms, axis=0)
    bonds = (molecules[:, 1:] - molecules[:, :1]).reshape(-1, 3)
    if cell is not None:
        shifts = np.rint(bonds @ inverse(cell)) @ cell
        bonds -= shifts
        molecules[:, 1:] -= shifts.reshape(-1, 2, 3)
    return molecules if np.einsum("ij,ij->i", bonds, bonds).max() <= _CERTAIN_BOND**2 else None


def bonds_and_angles(arms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From O-H vectors over (molecule, 2, 3): their lengths, and the angles between them in degrees."""
    bonds = np.linalg.norm(arms, axis=-1)
    cosine = np.einsum("ij,ij->i", arms[:, 0], arms[:, 1]) / (bonds[:, 0] * bonds[:, 1])
    return bonds, np.degrees(np.arccos(cosine.clip(-1, 1)))
