"""The two-state model: the free energy F(I) = -kT ln P(I) along the inherent LSI, and what follows from it.

Minima, barrier, populations and times all come from one histogram per temperature, kept per block of time so that
each has an error. Lengths are in Å, energies in eV and times in fs.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, stdtrit

from waterorder.core.series import Estimate, block_mean, jackknife
from waterorder.core.units import BOLTZMANN

EDGES = np.arange(1001) / 1000  # Å²; the rare larger values count only towards the total
CENTRES = (EDGES[:-1] + EDGES[1:]) / 2
_WIDTH = EDGES[1]
_FALSE_ALARM = 0.002  # one-sided, for one comparison; low because the dip and the peak are picked among many


class Landscape(NamedTuple):
    """Two minima of F and the top between them."""

    hd_lsi: float
    barrier_lsi: float
    ld_lsi: float
    delta: Estimate  # F(LD) - F(HD)
    barrier_from_hd: Estimate
    barrier_from_ld: Estimate
    population: Estimate  # of LD, by the paper's Eq. 9


class Dip(NamedTuple):
    """A minimum of P between two maxima, as indices into CENTRES, and its depth below the lower one."""

    left: int
    bottom: int
    right: int
    depth: float  # in standard errors
    needed: float  # the depth that noise seldom reaches

    @property
    def resolved(self) -> bool:
        return self.depth > self.needed


def share_above(lsi: np.ndarray, blocks: np.ndarray, threshold: float) -> Estimate:
    """The LD population by counting."""
    return block_mean(np.where(np.isnan(lsi), np.nan, lsi > threshold), blocks)


class Distribution:
    """P(I) at CENTRES, from the LSI over (frame, molecule) with NaN for what is left out, and each frame's block.

    The histogram is smoothed by a Gaussian that is `smoothing` wide at 0.1 Å² and grows as √I, since the HD peak is
    sharp and the LD peak broad.
    """

    def __init__(self, lsi: np.ndarray, blocks: np.ndarray, smoothing: float) -> None:
        values = [block[np.isfinite(block)] for block in (lsi[blocks == number] for number in np.unique(blocks))]
        values = [block for block in values if len(block)]
        self._counts = np.array([np.histogram(block, EDGES)[0] for block in values]).reshape(-1, len(CENTRES))
        self._totals = np.array([len(block) for block in values])
        self.samples, self.blocks = int(self._totals.sum()), len(values)
        offsets = (CENTRES - CENTRES[:, None]) / (smoothing * np.sqrt(CENTRES[:, None] / 0.1))
        weights = np.exp(-0.5 * np.minimum(offsets**2, 100.0)) * (np.abs(offsets) < 6)
        self._kernel = weights / weights.sum(axis=1, keepdims=True) / _WIDTH
        smooth = self._counts @ self._kernel.T
        self.density = smooth.sum(axis=0) / max(self.samples, 1)
        self._without_block = (smooth.sum(axis=0) - smooth) / np.maximum(self.samples - self._totals, 1)[:, None]
        self.error = np.sqrt((self.blocks - 1) * self._without_block.var(axis=0)) if values else self.density

    def share_above_edges(self) -> np.ndarray:
        return 1 - np.concatenate([[0], np.cumsum(self._counts.sum(axis=0))]) / self.samples

    def dip(self) -> Dip | None:
        """The dip that parts the highest peak from the largest other one beyond noise; failing that, the likeliest.

        Passed over are ripples under two standard errors deep, and stray samples: peaks that hold under 0.05% of the
        molecules above the dip's level.
        """
        if self.blocks < 2:
            return None
        density, main = self.density, int(self.density.argmax())
        padded = np.pad(density, 1)
        needed = float(stdtrit(self.blocks - 1, 1 - _FALSE_ALARM))
        ranked = []
        for peak in np.flatnonzero((density > padded[:-2]) & (density >= padded[2:])):
            left, right = sorted([main, int(peak)])
            bottom = left + int(density[left : right + 1].argmin())
            beyond = density[bottom:] if peak > main else density[:bottom]
            excess = np.maximum(beyond - density[bottom], 0).sum() * _WIDTH
            if left < bottom < right and density[peak] == beyond.max() and excess > 0.0005:
                height = density[peak] - density[bottom]
                error = jackknife(height, self._without_block[:, peak] - self._without_block[:, bottom]).error
                counting = np.sqrt((self._kernel[peak] - self._kernel[bottom]) ** 2 @ self._counts.sum(axis=0))
                dip = Dip(left, bottom, right, float(height / max(error, counting / self.samples)), needed)
                ranked.append(((dip.resolved, excess if dip.resolved else dip.depth), dip))
        best = max(ranked)[1] if ranked else None
        return best if best and best.depth > 2 else None

    def free_energy(self, temperature: float) -> np.ndarray:
        """F at CENTRES above its lowest value; NaN where there are no samples."""
        density = np.where(self.density > 0, self.density, np.nan)
        return BOLTZMANN * temperature * np.log(self.density.max() / density)

    def landscape(self, temperature: float) -> Landscape | None:
        """None unless the data show a second minimum beyond noise. A barrier with no sample on it is NaN."""
        dip = self.dip()
        if dip is None or not dip.resolved:
            return None
        places = [dip.left, dip.bottom, dip.right]
        density = np.vstack([self.density[places], self._without_block[:, places]])
        thermal = BOLTZMANN * temperature
        hd, top, ld = -thermal * np.log(np.where(density > 0, density, np.nan)).T
        derived = ld - hd, top - hd, top - ld, equilibrium_population(ld - hd, temperature)
        return Landscape(*CENTRES[places], *(jackknife(values[0], values[1:]) for values in derived))


def equilibrium_population(delta: np.ndarray, temperature: float) -> np.ndarray:
    """The LD share of two states with one attempt frequency, when LD lies `delta` above HD (the paper's Eq. 9)."""
    return expit(-delta / (BOLTZMANN * temperature))


def waiting_time(barrier: Estimate, temperature: float, frequency_thz: float) -> Estimate:
    """The Arrhenius time exp(barrier / kT) / ν."""
    thermal = BOLTZMANN * temperature
    time = 1000 / frequency_thz * np.exp(barrier.value / thermal)
    return Estimate(time, time * barrier.error / thermal)


def refit_threshold(distributions: Sequence[Distribution], populations: Sequence[Estimate]) -> Estimate:
    """The one threshold whose counted LD shares come nearest to `populations`, with the error that theirs give it."""
    counted = np.array([distribution.share_above_edges() for distribution in distributions])

    def fit(shares: np.ndarray) -> float:
        misfit = np.sum((counted - shares[:, None]) ** 2, axis=0)
        return float(np.median(EDGES[misfit == misfit.min()]))

    shares, errors = np.transpose(populations)
    shifts = [(fit(shares + step) - fit(shares - step)) / 2 for step in np.diag(np.nan_to_num(errors))]
    return Estimate(fit(shares), max(float(np.linalg.norm(shifts)), _WIDTH / 2))
