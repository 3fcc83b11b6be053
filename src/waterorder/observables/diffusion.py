"""Self-diffusion from the mean squared displacement (MSD) of the molecules' centres of mass."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy

from waterorder.core import units
from waterorder.core.cell import volume, widths
from waterorder.core.series import COVERAGE, Measured
from waterorder.neighbours import compact_cell
from waterorder.observables.blocks import Evidence, UnavailableError, Variables, measured, noting
from waterorder.observables.paths import squared_displacements

UNITS = "1e-9 m2/s"
LABELS = {"diffusion": "D", "diffusion_corrected": "D, corrected for size"}
_PER_FS = 1e4  # those units in 1 Å²/fs
_UNCAGED = 2.0  # Å² in three dimensions: the fit starts no earlier than this MSD,
_FAR = 10.0  # Å²: and waits for this one as far as a share of the run allows
_WAITING = 0.01
_FIT_SPAN = 4  # the last lag of the fit over the first
_EXPONENTS = (0.7, 1.25)  # of MSD against time, between which motion counts as diffusive
_STOKES_RADIUS = 1.067  # Å: kT/(6πηD) of real water at 298 K
_STOKES_DOUBT = 0.15  # the relative error that we allow for a model's own radius


def self_diffusion(evidence: Evidence) -> Iterator[Variables]:
    """The MSD up to half the longest stretch, D from its slope, and what ever longer parts of the run give for D."""
    walks = _Walks(evidence)
    lags = np.unique(np.geomspace(1, walks.longest // 2, 60).round().astype(int))
    msd, errors = np.transpose([walks.combined([lag], np.ones(1))[0][:2] for lag in lags])
    in_ps = walks.spacing / 1000
    yield {"lag": ("lag", lags * in_ps, {"units": "ps"})} | measured("msd", msd, errors, "angstrom2", "lag")

    fitted = _fitted_lags(lags, msd * 3 / len(evidence.axes), walks)
    weights = _PER_FS / (2 * len(evidence.axes)) * np.linalg.pinv(np.vander(fitted * walks.spacing, 2))[0]
    frames = len(walks.timed)
    ends = np.unique(np.linspace(frames, 0, 20, endpoint=False).round().astype(int).clip(2 * fitted[-1], frames))
    so_far = list(map(_as_a_rate, walks.combined(fitted, weights, ends)))
    yield {
        **evidence.variables("diffusion", so_far[-1], UNITS),
        "diffusion_fit_start": ((), fitted[0] * in_ps, {"units": "ps"}),
        "diffusion_fit_end": ((), fitted[-1] * in_ps, {"units": "ps"}),
        "run_length": ("run_length", ends / frames * walks.steps * in_ps, {"units": "ps"}),
        **measured(
            "diffusion_so_far", [each.value for each in so_far], [each.error for each in so_far], UNITS, "run_length"
        ),
    }
    if "bulk_cell" in evidence.samples and len(evidence.axes) == 3:
        with noting(evidence.notes, "finite-size correction"):
            corrected = unbounded_diffusion(so_far[-1], evidence.samples["bulk_cell"][0], evidence.fluidity)
            yield evidence.variables("diffusion_corrected", corrected, UNITS)


def _as_a_rate(found: Measured) -> Measured:
    """A rate scatters by factors, so a slow run also seems a quiet one. This is the upper side of that interval."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        factor = scipy.special.exprel(np.minimum(COVERAGE * found.error / abs(found.value), 1))
    return found._replace(error=found.error * factor)


class _Walks:
    """The paths, cut wherever their times stop rising evenly. Lags count the frames of the longest stretch."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence, times = evidence, evidence.samples["centre_time"]
        if not evidence.axes:
            raise UnavailableError("the water is confined along every axis. Choose some with `axes`")
        self._paths = np.take(evidence.samples["centres"], ["xyz".index(axis) for axis in evidence.axes], axis=2)
        self.timed = np.isfinite(times)
        gaps = np.diff(np.where(self.timed, times, np.nan))
        edges = [0, *np.flatnonzero(~np.isclose(gaps[1:], gaps[:-1], rtol=1e-4)) + 1, len(gaps)]
        self._stretches = [(start, end, gaps[start]) for start, end in itertools.pairwise(edges) if end > start]
        self._stretches = [stretch for stretch in self._stretches if stretch[2] > 0]
        start, end, spacing = max(self._stretches, key=lambda each: each[1] - each[0], default=(0, 0, 0.0))
        self.longest, self.spacing = int(end - start), float(spacing)
        if self.longest < 4 or self._paths.shape[1] < 2:
            raise UnavailableError(_why_not(times))
        self.steps = sum((end - start) * spacing for start, end, spacing in self._stretches) / self.spacing

    def combined(self, lags: Any, weights: np.ndarray, ends: Any = (None,)) -> list[Measured]:
        """A weighted sum of the MSD at some lags, from the frames up to each of `ends`.

        Its error is that of blocks of time, but no less than the scatter between molecules, which is known better.
        """
        rows, by_molecule = np.zeros((len(self._paths), 2, len(lags))), np.zeros((len(lags), self._paths.shape[1]))
        for (column, lag), (start, end, spacing) in itertools.product(enumerate(lags), self._stretches):
            own = round(lag * self.spacing / spacing)
            scale = own * spacing / (lag * self.spacing)  # another spacing serves the lags that it comes near
            if abs(scale - 1) < 0.1 and own <= end - start:
                by_origin, summed = squared_displacements(self._paths[start : end + 1], own)
                middles = slice(start + own // 2, start + own // 2 + len(by_origin))
                rows[middles, 0, column] += by_origin
                rows[middles, 1, column] += scale
                by_molecule[column] += summed
        least = np.std(weights / rows[:, 1].sum(axis=0) @ by_molecule, ddof=1) / np.sqrt(by_molecule.shape[1])
        found = [
            self._evidence.estimate("centres", lambda sums: weights @ (sums[0] / sums[1]), rows[:end], max(lags) / 2)
            for end in ends
        ]
        return [each._replace(error=np.maximum(each.error, least)) for each in found]


def _why_not(times: np.ndarray) -> str:
    if np.isinf(times).any():
        return (
            "molecules cross too much of the cell between frames to be followed through its boundary. Save frames more "
            "often or unwrapped, and keep the atoms in one order"
        )
    return (
        "the frames have no times" if np.isnan(times).all() else "it needs five evenly spaced frames of two molecules"
    )


def _fitted_lags(lags: np.ndarray, msd: np.ndarray, walks: _Walks) -> np.ndarray:
    uncaged, far = (min(lags[msd >= level], default=walks.longest) for level in (_UNCAGED, _FAR))
    first = max(uncaged, min(far, int(_WAITING * walks.steps), walks.longest // (2 * _FIT_SPAN)))
    if 4 * first > walks.longest:
        raise UnavailableError(
            f"the mean squared displacement must pass {_UNCAGED:g} Å² in the first quarter of the run, and here it is "
            f"{msd[-1]:.2g} Å² at {lags[-1] * walks.spacing / 1000:.3g} ps. The water is solid, or the run is too short"
        )
    fitted = np.unique(np.linspace(first, min(_FIT_SPAN * first, walks.longest // 2), 6).round().astype(int))
    exponent = np.polyfit(np.log(fitted), np.interp(np.log(fitted), np.log(lags), np.log(msd)), 1)[0]
    if not _EXPONENTS[0] < exponent < _EXPONENTS[1]:
        raise UnavailableError(f"the motion is not diffusive: the mean squared displacement grows as t^{exponent:.2f}")
    return fitted


def unbounded_diffusion(found: Measured, cell: np.ndarray, fluidity: float | None = None) -> Measured:
    """D in an endless liquid: D + ξ kT/(6πη) (Yeh and Hummer, J. Phys. Chem. B 108, 15873).

    `fluidity` is T/η in K/(mPa s). Without it, η follows from the Stokes-Einstein relation with real water's radius,
    which is far nearer to a model's viscosity than real water's viscosity is.
    """
    reach = image_sum(cell)
    if fluidity is not None:
        mobility = units.BOLTZMANN * fluidity / (6 * np.pi * 1e7 * units.BAR)  # 1 mPa s is 10⁷ bar fs
        return found._replace(value=found.value + _PER_FS * reach * mobility)
    share = reach * _STOKES_RADIUS
    if not 0 < share < 0.4:
        raise UnavailableError("the cell is too small or too long for it")
    value, spread = found.value / (1 - share), found.spread / (1 - share)
    return found._replace(
        value=value, error=np.hypot(found.error, _STOKES_DOUBT * share * value) / (1 - share), spread=spread
    )


def image_sum(cell: np.ndarray) -> float:
    """ξ in 1/Å, which is 2.837297/L for a cube: minus the Ewald sum of 1/r over a point's own images."""
    cell = compact_cell(cell)
    size, alpha = volume(cell), np.sqrt(np.pi) / np.cbrt(volume(cell))

    def lengths(basis: np.ndarray, radius: float) -> np.ndarray:
        counts = np.ceil(radius / widths(basis)).astype(int)
        steps = np.array([step for step in itertools.product(*(range(-n, n + 1) for n in counts)) if any(step)])
        return np.linalg.norm(steps @ basis, axis=1)

    r, k = lengths(cell, 5 / alpha), lengths(2 * np.pi * np.linalg.inv(cell).T, 10 * alpha)
    waves = 4 * np.pi / size * np.sum(np.exp(-((k / 2 / alpha) ** 2)) / k**2)
    images = np.sum(scipy.special.erfc(alpha * r) / r)
    return float(2 * alpha / np.sqrt(np.pi) + np.pi / (size * alpha**2) - images - waves)
