"""The vibrational density of states: the mass-weighted power spectrum of the atoms' velocities, by Welch's method.

Velocities are differences of positions, so any file serves. A difference weakens the angular frequency ω by
sinc(ω Δt/2), which is divided out.
"""

import numpy as np
from scipy import fft

from waterorder.observables.blocks import BLOCKS, Samples, Sums, UnavailableError, Variables, from_blocks, measured
from waterorder.observables.motion import displacements, site_masses

WAVENUMBERS = np.arange(0.0, 4101.0, 10.0)  # cm⁻¹
BANDS = {"libration": (330, 1200), "bend": (1300, 2000), "stretch": (2800, 4100)}  # cm⁻¹
SPACING = 4.0  # fs: the coarsest that resolves the O-H stretch
RIGID_SPACING = 10.0  # fs: the coarsest that resolves the librations
WINDOW = 1000.0  # fs
_SHORTEST = 240.0  # fs
_FINEST = 2.0  # fs: closer frames add nothing
_MOST_MOLECULES = 4096  # a larger system is sampled evenly
_LIGHT = 2.99792458e-5  # cm/fs


class Vibrations:
    """Power spectra of half-overlapping windows, apart for several groups of molecules."""

    def __init__(self, spacing: float, rounding: float = 0.0) -> None:
        """`rounding` is the step to which the positions were rounded, in Å. Its noise is subtracted."""
        self._stride = max(1, int(_FINEST / spacing + 1e-6))
        self._spacing, self._rounding = spacing * self._stride, rounding
        self._seen, self._sums = 0, Sums()
        self._last: tuple[np.ndarray, np.ndarray | None] | None = None
        self._steps: list[np.ndarray] = []

    def add(self, molecules: np.ndarray, cell: np.ndarray | None) -> None:
        self._seen += 1
        if (self._seen - 1) % self._stride:
            return
        now = molecules[:: -(-len(molecules) // _MOST_MOLECULES)], cell
        if self._last is not None:
            self._steps.append(displacements(*self._last, *now).astype(np.float32))
        self._last = now
        if len(self._steps) == round(WINDOW / self._spacing):
            self._sums.add(self._power())
            self._steps = self._steps[len(self._steps) // 2 :]

    def samples(self) -> Samples:
        """A run shorter than a window is one window."""
        if not self._sums.rows and len(self._steps) * self._spacing < _SHORTEST:
            raise UnavailableError(f"it needs at least {_SHORTEST:g} fs of evenly spaced frames")
        return {"power": np.array(self._sums.rows or [self._power()])}

    def _power(self) -> np.ndarray:
        count, (molecules, sites, _) = len(self._steps), self._steps[0].shape
        taper = np.hanning(count + 2)[1:-1].astype(np.float32)
        taper /= np.linalg.norm(taper)
        masses, size = site_masses(sites), fft.next_fast_len(2 * count, real=True)
        groups = np.array_split(np.stack(self._steps, axis=-1), min(BLOCKS, molecules))
        powers = [masses @ (abs(fft.rfft(group * taper, size)) ** 2).sum(axis=(0, 2)) for group in groups]
        # Through the autocorrelation, the spectrum is exact between the transform's own frequencies too.
        correlations = fft.irfft(powers, size)[:, :count] * np.append(1, np.full(count - 1, 2))
        turns = WAVENUMBERS * _LIGHT * self._spacing
        power = correlations @ np.cos(2 * np.pi * np.outer(np.arange(count), turns))
        noise = masses.sum() * self._rounding**2 * np.sin(np.pi * turns) ** 2  # per molecule
        power -= np.outer([len(group) for group in groups], noise)
        return np.where(turns < 0.5, power / np.sinc(turns.clip(max=0.5)) ** 2, 0)


def vibrational_spectrum(samples: Samples) -> Variables:
    """The spectrum with unit area, and the mean wavenumber of each band that it has."""
    power = samples["power"]
    if not power.sum() > 0:
        raise UnavailableError("the atoms do not move")
    inside = np.array([(low <= WAVENUMBERS) & (high >= WAVENUMBERS) for low, high in BANDS.values()])
    present = inside @ power.sum(axis=(0, 1)) > 0.04 * power.sum()  # a band holds at least one of nine modes

    def results(total: np.ndarray) -> np.ndarray:
        centres = inside[present] @ (WAVENUMBERS * total) / (inside[present] @ total)
        return np.append(total / np.trapezoid(total, WAVENUMBERS), centres)

    (values, in_time), (_, by_group) = (from_blocks(results, power.sum(axis=axis)) for axis in (1, 0))
    errors, size = np.fmax(in_time, by_group), len(WAVENUMBERS)
    variables: Variables = {"wavenumber": ("wavenumber", WAVENUMBERS, {"units": "1/cm"})}
    variables |= measured("vdos", values[:size], errors[:size], "cm", "wavenumber")
    for name, value, error in zip(np.array(list(BANDS))[present], values[size:], errors[size:], strict=True):
        variables |= measured(f"{name}_band", value, error, "1/cm")
    return variables
