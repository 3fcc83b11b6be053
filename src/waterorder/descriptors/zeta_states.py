"""The two-state fit of the distribution of ζ (Russo and Tanaka, Nat. Commun. 5, 3556)."""

from typing import NamedTuple

import numpy as np

EDGES = np.linspace(-1, 2, 76) - 0.02  # Å; a bin is centred on zero
_CENTRES = (EDGES[1:] + EDGES[:-1]) / 2
_FEWEST = 1000  # values


class States(NamedTuple):
    """Two Gaussians. Lengths are in Å."""

    ordered_share: float
    disordered_mean: float
    disordered_width: float
    ordered_mean: float
    ordered_width: float


def two_states(counts: np.ndarray) -> States:
    """From a histogram with `EDGES`; NaN if it is too sparse, or if no mixture fits.

    The ordered state is taken to vanish at ζ = 0, so that the density there fixes its share.
    """
    from scipy.optimize import least_squares

    if counts.sum() < _FEWEST:
        return States(*[np.nan] * 5)
    density = counts / (counts.sum() * (EDGES[1] - EDGES[0]))
    at_zero = density[abs(_CENTRES).argmin()]

    def share(shape: np.ndarray) -> float:
        return 1 - at_zero / _gaussian(0.0, *shape[:2])

    def misfit(shape: np.ndarray) -> np.ndarray:
        disordered, ordered = _gaussian(_CENTRES, *shape[:2]), _gaussian(_CENTRES, *shape[2:])
        return disordered + share(shape) * (ordered - disordered) - density

    fit = least_squares(misfit, [0.2, 0.25, 0.7, 0.25], bounds=([-0.5, 0.1, 0.3, 0.05], [0.6, 1, 1.5, 1]))
    sound = fit.success and not fit.active_mask.any() and 0 <= share(fit.x) < 1
    return States(share(fit.x), *fit.x) if sound else States(*[np.nan] * 5)


def _gaussian(x: np.ndarray | float, mean: float, width: float) -> np.ndarray:
    return np.exp(-0.5 * ((x - mean) / width) ** 2) / (width * np.sqrt(2 * np.pi))
