"""The vibrational density of states: the mass-weighted power spectrum of the atoms' velocities, by Welch's method.

Velocities are differences of positions, so any file serves. A difference weakens the angular frequency ω by
sinc(ω Δt/2), which is divided out.
"""

from collections.abc import Iterator

import numpy as np
import scipy

from waterorder.core.series import Sums
from waterorder.observables.bands import BANDS, band_centres, find_bands
from waterorder.observables.blocks import Evidence, Samples, UnavailableError, Variables, part_of
from waterorder.observables.moment import Moment, Stretch
from waterorder.observables.motion import displacements, rounding_of

WAVENUMBERS = np.arange(0.0, 4101.0, 10.0)  # cm⁻¹
LABELS = {f"{band}_band": f"{band} band" for band in BANDS}
SPACING = 4.0  # fs: the coarsest that resolves the O-H stretch
RIGID_SPACING = 10.0  # fs: the coarsest that resolves the librations
WINDOW = 1000.0  # fs
_SHORTEST = 240.0  # fs
_FINEST = 2.0  # fs: closer frames add nothing
_RIGID = 0.012  # Å: the bonds of a rigid model scatter less, rounding included
_MOST_MOLECULES = 4096  # a larger system is sampled evenly
_BATCH = 512  # molecules
_LIGHT = 2.99792458e-5  # cm/fs


class Vibrations:
    """Power spectra of half-overlapping windows. None crosses a break."""

    def __init__(self) -> None:
        self._sums, self._windows = Sums(), 0  # those of the present stretch
        self._last: Moment | None = None
        self._steps: list[np.ndarray] = []
        self._ticks = 0.0  # of a step
        self._used: list[Stretch] = []
        self._why_not = f"it needs at least {_SHORTEST:g} fs of evenly spaced frames with times"

    def add(self, moment: Moment) -> None:
        last = self._last
        if last is None or moment.stretch is not last.stretch:
            self._end_stretch()
            self._last = moment
            return
        spacing = (moment.tick - last.tick) * (moment.stretch.spacing or np.nan)
        if not self._steps and spacing <= _FINEST / 2 * 1.001:
            return
        if self._steps and moment.tick - last.tick < 0.999 * self._ticks:
            return
        self._last, self._ticks = moment, moment.tick - last.tick
        if not spacing < 1.01 * RIGID_SPACING:
            self._resolves(moment, spacing)
            return
        step = displacements(_sampled(last.moving), last.cell, _sampled(moment.moving), moment.cell)
        self._steps.append((step * np.sqrt(_sampled(moment.masses)[..., None])).astype(np.float32))
        if (len(self._steps) + 0.5) * spacing > WINDOW:
            self._add_window(moment, 1.0)
            self._steps = self._steps[len(self._steps) // 2 :]

    def samples(self) -> Samples:
        self._end_stretch()
        if self._last is None:
            return {}
        if not self._sums.rows or not all(stretch.spacing for stretch in self._used):
            raise UnavailableError(self._why_not)
        return {"power": np.array(self._sums.rows)}

    def _end_stretch(self) -> None:
        """A stretch shorter than a window is one window, and counts for its length."""
        if self._last is not None and self._steps and not self._windows:
            length = len(self._steps) * self._ticks * (self._last.stretch.spacing or 0)
            if length >= _SHORTEST:
                self._add_window(self._last, length / WINDOW)
        self._steps, self._windows = [], 0

    def _resolves(self, moment: Moment, spacing: float) -> bool:
        bonds = np.linalg.norm(moment.molecules[:, 1:] - moment.molecules[:, :1], axis=2)
        limit = SPACING if bonds.size and bonds.std() > _RIGID else RIGID_SPACING
        if spacing > 1.01 * limit:
            self._why_not = f"it needs frames at most {limit:g} fs apart, and these are {spacing:g}"
        return spacing <= 1.01 * limit

    def _add_window(self, last: Moment, weight: float) -> None:
        spacing, count = self._ticks * (last.stretch.spacing or np.nan), len(self._steps)
        if not self._resolves(last, spacing):
            return
        taper = np.hanning(count + 2)[1:-1].astype(np.float32)
        taper /= np.linalg.norm(taper)
        size, masses = scipy.fft.next_fast_len(2 * count, real=True), _sampled(last.masses)
        batches = (np.stack([step[i : i + _BATCH] for step in self._steps], -1) for i in range(0, len(masses), _BATCH))
        power = sum(
            (abs(scipy.fft.rfft(batch * taper, size)) ** 2).sum(axis=(0, 1, 2), dtype=float) for batch in batches
        )
        # Through the autocorrelation, the spectrum is exact between the transform's own frequencies too.
        correlations = scipy.fft.irfft(power, size)[:count] * np.append(1, np.full(count - 1, 2))
        turns = WAVENUMBERS * _LIGHT * spacing
        power = correlations @ np.cos(2 * np.pi * np.outer(np.arange(count), turns))
        power -= masses.sum() * (rounding_of(last.molecules[:, 0]) * np.sin(np.pi * turns)) ** 2
        self._sums.add(weight * np.where(turns < 0.5, power / np.sinc(turns.clip(max=0.5)) ** 2, 0))
        self._used += [last.stretch] * (not self._windows)
        self._windows += 1


def _sampled(molecules: np.ndarray) -> np.ndarray:
    return molecules[:: -(-len(molecules) // _MOST_MOLECULES)]


def vibrational_spectrum(evidence: Evidence) -> Iterator[Variables]:
    """The spectrum with unit area, and the mean wavenumber of each band that it has."""
    if not evidence.samples["power"].sum() > 0:
        raise UnavailableError("the atoms do not move")
    found = evidence.estimate("power", lambda total: total / np.trapezoid(total, WAVENUMBERS))
    yield {"wavenumber": ("wavenumber", WAVENUMBERS, {"units": "1/cm"})}
    yield evidence.variables("vdos", found, "cm", "wavenumber")
    bands = find_bands(WAVENUMBERS, found.value)

    def centres_of(total: np.ndarray) -> list[float]:
        """The ranges are found anew, since their scatter is much of the error."""
        own = find_bands(WAVENUMBERS, total)
        return band_centres(WAVENUMBERS, total, {band: own.get(band, bands[band]) for band in bands})

    centres = evidence.estimate("power", centres_of)
    for index, band in enumerate(bands):
        yield evidence.variables(f"{band}_band", part_of(centres, index), "1/cm")
