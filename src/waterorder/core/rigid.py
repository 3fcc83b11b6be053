"""Rigid water molecules: their shape in their own axes, and restoring it where a file has rounded it."""

import numpy as np

from waterorder.core.geometry import Geometry
from waterorder.core.system import System


def body_coordinates(geometry: Geometry, masses: np.ndarray) -> np.ndarray:
    """O, H and H along the two principal axes of their plane, over (molecule, site, 2), for masses (molecule, site)."""
    half = np.radians(geometry.angle) / 2
    sites = geometry.bond * np.array([[0, 0], [np.sin(half), np.cos(half)], [-np.sin(half), np.cos(half)]])
    arms = sites - (masses @ sites / masses.sum(axis=1, keepdims=True))[:, None]
    return arms @ np.linalg.eigh(np.einsum("ms,msa,msb->mab", masses, arms, arms))[1]


def reshaped(positions: np.ndarray, system: System, geometry: Geometry) -> np.ndarray:
    """The nearest positions, weighted by mass, at which each whole water molecule has exactly this geometry."""
    masses, centres = system.waters(system.masses[:, None]), system.centres(positions)[..., None, :]
    body = body_coordinates(geometry, masses[..., 0])
    left, _, right = np.linalg.svd((masses * body).mT @ (system.waters(positions) - centres), full_matrices=False)
    water = (centres + body @ left @ right).reshape(*positions.shape[:-2], -1, 3)
    return np.concatenate([water, positions[..., water.shape[-2] :, :]], axis=-2)
