"""The two-state model: the free energy F(I) = -kT ln P(I) along the inherent LSI, and what follows from it.

Minima, barrier, populations and times all come from one histogram per state, kept over time so that each has an error.
Lengths are in Å, energies in eV and times in fs.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from waterorder.core.series import Measured, of_sums
from waterorder.core.units import BOLTZMANN
from waterorder.two_state.bimodality import Valley

EDGES = np.arange(1001) / 1000  # Å²; the rare larger values count only towards the total
CENTRES = (EDGES[:-1] + EDGES[1:]) / 2
_WIDTH = EDGES[1]
_MOST_ROWS = 256  # of histograms in time


class Landscape(NamedTuple):
    """Two minima of F and the top between them."""

    hd_lsi: float
    barrier_lsi: float
    ld_lsi: float
    delta: Measured  # F(LD) - F(HD)
    barrier_from_hd: Measured
    barrier_from_ld: Measured
    population: Measured  # of LD, by the paper's Eq. 9


class Distribution:
    """P(I) at CENTRES, from the LSI over (frame, molecule) with NaN for what is left out.

    The histogram is smoothed by a Gaussian that is `smoothing` wide at 0.1 Å² and grows as √I, since the HD peak is
    sharp and the LD peak broad. `memory` is the run's correlation time in frames.
    """

    def __init__(self, lsi: np.ndarray, smoothing: float, memory: float = 0) -> None:
        size, edges = math.ceil(len(lsi) / _MOST_ROWS), [*EDGES, np.inf]
        groups = np.split(lsi, range(size, len(lsi), size))
        self._rows = np.array([np.histogram(group[np.isfinite(group)], edges)[0] for group in groups], float)
        self._kernel, self._memory = _kernel(smoothing), memory / size
        self.density = self._kernel @ self._rows.sum(axis=0) / max(self._rows.sum(), 1)

    def share_above_edges(self) -> np.ndarray:
        return np.cumsum(self._rows.sum(axis=0)[::-1])[::-1] / self._rows.sum()

    def free_energy(self, temperature: float) -> Measured:
        """F at CENTRES above its lowest value; NaN where there are no samples."""
        lowest = self.density.argmax()

        def above_lowest(counts: np.ndarray) -> np.ndarray:
            energy = _energy(self._kernel @ counts, temperature)
            return energy - energy[lowest]

        return of_sums(above_lowest, self._rows, self._memory)

    def landscape(self, temperature: float, valley: Valley) -> Landscape | None:
        """None unless two peaks are apparent. A barrier with no sample on it is NaN."""
        if not valley.apparent or valley.right >= CENTRES[-1]:
            return None
        left, right = np.searchsorted(CENTRES, [valley.left, valley.right])
        top = left + self.density[left : right + 1].argmin()
        places = [self.density[: top + 1].argmax(), top, top + self.density[top:].argmax()]

        def derived(densities: np.ndarray) -> list[float]:
            hd, barrier, ld = _energy(densities, temperature)
            return [ld - hd, barrier - hd, barrier - ld, equilibrium_population(ld - hd, temperature)]

        together = of_sums(derived, self._rows @ self._kernel[places].T, self._memory)
        return Landscape._make([*CENTRES[places], *map(Measured._make, np.broadcast(*together))])


def equilibrium_population(delta: float, temperature: float) -> float:
    """The LD share of two states with one attempt frequency, when LD lies `delta` above HD (the paper's Eq. 9)."""
    return expit(-delta / (BOLTZMANN * temperature))


def waiting_time(barrier: Measured, temperature: float, frequency_thz: float) -> Measured:
    """The Arrhenius time exp(barrier / kT) / ν."""
    thermal = BOLTZMANN * temperature
    time = 1000 / frequency_thz * np.exp(barrier.value / thermal)
    return barrier._replace(value=time, error=time * barrier.error / thermal, spread=time * barrier.spread / thermal)


def refit_threshold(distributions: Sequence[Distribution], populations: Sequence[Measured]) -> tuple[float, float]:
    """The one threshold whose counted LD shares come nearest to `populations`, and the error that theirs give it."""
    counted = np.array([distribution.share_above_edges() for distribution in distributions])

    def fit(shares: np.ndarray) -> float:
        misfit = np.sum((counted - shares[:, None]) ** 2, axis=0)
        return float(np.median(EDGES[misfit == misfit.min()]))

    shares, errors = np.transpose([population[:2] for population in populations])
    if np.isnan(errors).any():
        return fit(shares), np.nan
    shifts = [(fit(shares + step) - fit(shares - step)) / 2 for step in np.diag(errors)]
    return fit(shares), max(float(np.linalg.norm(shifts)), _WIDTH / 2)


def _energy(density: np.ndarray, temperature: float) -> np.ndarray:
    return -BOLTZMANN * temperature * np.log(np.where(density > 0, density, np.nan))


@cache
def _kernel(smoothing: float) -> np.ndarray:
    """From the counts in each bin, and beyond the last, to counts per Å² at CENTRES."""
    offsets = (CENTRES - CENTRES[:, None]) / (smoothing * np.sqrt(CENTRES[:, None] / 0.1))
    weights = np.exp(-0.5 * np.minimum(offsets**2, 100.0)) * (np.abs(offsets) < 6)
    return np.pad(weights / weights.sum(axis=1, keepdims=True) / _WIDTH, ((0, 0), (0, 1)))
