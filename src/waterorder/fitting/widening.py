"""Frames worth labelling: snapshots of a simulation, widened as zero-point motion would widen them."""

import numpy as np
from jaxtyping import Float

from waterorder.core.system import by_molecule

Frames = Float[np.ndarray, "frame atom 3"]  # of pure water, with whole molecules

BOND_SPREAD = 0.071  # Å, and
ANGLE_SPREAD = 8.0  # degrees: the standard deviations in the SCAN set of Torres et al.
_FARTHEST = 3.5  # standard deviations, beyond which a length or an angle is held


def widened(
    frames: Frames, rng: np.random.Generator, bond_spread: float = BOND_SPREAD, angle_spread: float = ANGLE_SPREAD
) -> Frames:
    """Move the hydrogens in their molecules' planes until O-H lengths and H-O-H angles have these spreads.

    Classical dynamics gives O-H bonds less than half their real width, and a model that has seen no more breaks on the
    first long bond. A spread that the frames exceed already is left alone.
    """

    def spread(values: np.ndarray, width: float) -> np.ndarray:
        if width <= values.std():
            return values
        moved = values + rng.normal(0, np.sqrt(width**2 - values.var()), values.shape)
        return moved.clip(values.mean() - _FARTHEST * width, values.mean() + _FARTHEST * width)

    def unit(vectors: np.ndarray) -> np.ndarray:
        return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)

    oxygens, hydrogens = np.split(by_molecule(frames), [1], axis=2)
    bonds = hydrogens - oxygens
    first, second = np.split(unit(bonds), 2, axis=2)
    lengths = spread(np.linalg.norm(bonds, axis=-1, keepdims=True), bond_spread)
    half = spread(np.arccos(np.sum(first * second, axis=-1, keepdims=True)), np.radians(angle_spread)) / 2
    directions = np.cos(half) * unit(first + second) + np.array([[1], [-1]]) * np.sin(half) * unit(first - second)
    return np.concatenate([oxygens, oxygens + lengths * directions], axis=2).reshape(frames.shape)
