"""Self-diffusion from the mean squared displacement (MSD) of the molecules' centres of mass."""

import itertools

import numpy as np
from scipy.special import erfc

from waterorder.core import units
from waterorder.core.cell import volume, widths
from waterorder.core.loops import kernel
from waterorder.neighbours import compact_cell
from waterorder.observables.blocks import BLOCKS, Samples, UnavailableError, Variables, measured
from waterorder.observables.motion import displacements

UNITS = "1e-9 m2/s"
_PER_FS = 1e4  # those units in 1 Å²/fs
_UNCAGED = 2.0  # Å²: the fit starts no earlier than this MSD,
_FAR = 10.0  # Å²: and waits for this one as far as a fiftieth of the run allows
_EXPONENTS = (0.7, 1.25)  # of MSD against time, between which motion counts as diffusive
_AMBIGUOUS = 0.11  # of the shortest lattice vector: an rms step along an axis at which some pass half of it
_MOST_VALUES = 2**25  # of the stored paths, unless that leaves under `_FEWEST_FRAMES`
_FEWEST_FRAMES = 500
_STOKES_RADIUS = 1.067  # Å: kT/(6πηD) of real water at 298 K
_STOKES_DOUBT = 0.15  # the relative error that we allow for a model's own radius


class Paths:
    """The unwrapped paths of the centres of mass. A long run is thinned evenly, to bound its memory."""

    def __init__(self, centres: np.ndarray, cell: np.ndarray) -> None:
        self._last, self._place = (centres, cell), np.zeros_like(centres)
        self._kept, self._stride, self._steps = [self._place], 1, 0
        self._coarse, self._squares = False, np.zeros(3)

    def add(self, centres: np.ndarray, cell: np.ndarray) -> None:
        step = displacements(*self._last, centres, cell)
        squares = np.mean(step**2, axis=0) / np.sum(compact_cell(cell)[0] ** 2)
        self._coarse |= not self._steps and squares.max() > _AMBIGUOUS**2
        if self._coarse:
            step = displacements(*self._last, centres, cell, shortest=False)
        self._last, self._place = (centres, cell), self._place + step
        self._steps, self._squares = self._steps + 1, self._squares + squares
        if self._steps % self._stride == 0:
            self._kept.append(self._place)
            if len(self._kept) > max(_MOST_VALUES // centres.size, 2 * _FEWEST_FRAMES):
                self._kept, self._stride = self._kept[::2], 2 * self._stride

    def samples(self, spacing: float) -> Samples:
        """Steps too long for the nearest image to be the right one are trusted only from a file that never wraps."""
        centres, cell = self._last
        if self._coarse:
            sound = np.ptp(centres @ np.linalg.inv(cell), axis=0).min() > 1.5
        else:
            sound = self._squares.max() <= self._steps * (1.2 * _AMBIGUOUS) ** 2
        if not sound:
            raise UnavailableError(
                "molecules cross too much of the cell between frames to be followed through its boundary. Save frames "
                "more often or unwrapped, and keep the atoms in one order"
            )
        return {"centres": np.array(self._kept), "centre_spacing": np.array([spacing * self._stride])}


def displacement_curve(samples: Samples) -> Variables:
    """The MSD at lags up to half the run. The drift of the water as a whole is taken out."""
    paths, spacing = _paths(samples)
    lags = _lags(paths)
    values, errors = np.transpose([_combined(paths, [lag], [1.0]) for lag in lags])
    return {"lag": ("lag", lags * spacing / 1000, {"units": "ps"})} | measured(
        "msd", values, errors, "angstrom2", "lag"
    )


def self_diffusion(samples: Samples, msd: np.ndarray) -> Variables:
    """D from the slope of the MSD, and what ever longer parts of the run give for the same lags."""
    paths, spacing = _paths(samples)
    steps, lags = len(paths) - 1, _lags(paths)
    uncaged, far = (min(lags[msd >= level], default=steps) for level in (_UNCAGED, _FAR))
    first = max(uncaged, min(far, steps // 50))
    if 4 * first > steps:
        raise UnavailableError(
            f"the mean squared displacement must pass {_UNCAGED:g} Å² in the first quarter of the run, and here it is "
            f"{msd[-1]:.2g} Å² at {lags[-1] * spacing / 1000:.3g} ps. The water is solid, or the run is too short"
        )
    fitted = np.unique(np.linspace(first, min(4 * first, steps // 2), 6).round().astype(int))
    exponent = np.polyfit(np.log(fitted), np.interp(np.log(fitted), np.log(lags), np.log(msd)), 1)[0]
    if not _EXPONENTS[0] < exponent < _EXPONENTS[1]:
        raise UnavailableError(f"the motion is not diffusive: the mean squared displacement grows as t^{exponent:.2f}")
    weights = _PER_FS / 6 * np.linalg.pinv(np.vander(fitted * spacing, 2))[0]
    lengths = np.unique(np.linspace(steps, 0, 20, endpoint=False).round().astype(int).clip(2 * fitted[-1]))
    values, errors = np.transpose([_combined(paths[: length + 1], fitted, weights) for length in lengths])
    return {
        **measured("diffusion", values[-1], errors[-1], UNITS),
        "diffusion_fit_start": ((), fitted[0] * spacing / 1000, {"units": "ps"}),
        "diffusion_fit_end": ((), fitted[-1] * spacing / 1000, {"units": "ps"}),
        "run_length": ("run_length", lengths * spacing / 1000, {"units": "ps"}),
        **measured("diffusion_so_far", values, errors, UNITS, "run_length"),
    }


def unbounded_diffusion(value: float, error: float, cell: np.ndarray, fluidity: float | None = None) -> Variables:
    """D in an endless liquid: D + ξ kT/(6πη) (Yeh and Hummer, J. Phys. Chem. B 108, 15873).

    `fluidity` is T/η in K/(mPa s). Without it, η follows from the Stokes-Einstein relation with real water's radius,
    which is far nearer to a model's viscosity than real water's viscosity is.
    """
    reach = image_sum(cell)
    if fluidity is not None:
        mobility = units.BOLTZMANN * fluidity / (6 * np.pi * 1e7 * units.BAR)  # 1 mPa s is 10⁷ bar fs
        return measured("diffusion_corrected", value + _PER_FS * reach * mobility, error, UNITS)
    share = reach * _STOKES_RADIUS
    if not 0 < share < 0.4:
        raise UnavailableError("the cell is too small or too long for it")
    doubt = _STOKES_DOUBT * share * value / (1 - share)
    return measured("diffusion_corrected", value / (1 - share), np.hypot(error, doubt) / (1 - share), UNITS)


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
    return float(2 * alpha / np.sqrt(np.pi) + np.pi / (size * alpha**2) - np.sum(erfc(alpha * r) / r) - waves)


def _paths(samples: Samples) -> tuple[np.ndarray, float]:
    centres = samples["centres"]
    if len(centres) < 5 or centres.shape[1] < 2:
        raise UnavailableError("it needs at least five evenly spaced frames of two molecules")
    return centres - centres.mean(axis=1, keepdims=True), float(samples["centre_spacing"][0])


def _lags(paths: np.ndarray) -> np.ndarray:
    return np.unique(np.geomspace(1, (len(paths) - 1) // 2, 60).round().astype(int))


def _combined(
    paths: np.ndarray, lags: np.ndarray | list[int], weights: np.ndarray | list[float]
) -> tuple[float, float]:
    """A weighted sum of the MSD at some lags, and its error.

    That is the larger of the scatter between molecules, which misses collective motion, and the scatter between blocks
    of time, which in a short run are not independent.
    """
    blocks = min(BLOCKS, len(paths) - max(lags))
    by_block, by_molecule = np.zeros(blocks), np.zeros(paths.shape[1])
    for lag, weight in zip(lags, weights, strict=True):
        sums = np.zeros((blocks, paths[0].size))
        edges = np.linspace(0, len(paths) - lag, blocks + 1).round().astype(np.int64)
        _sum_squares(paths.reshape(len(paths), -1), int(lag), edges, sums)
        sums = sums.reshape(blocks, -1, 3).sum(axis=2)
        by_block += weight * sums.mean(axis=1) / np.diff(edges)
        by_molecule += weight * sums.sum(axis=0) / edges[-1]
    return by_molecule.mean(), max(parts.std(ddof=1) / np.sqrt(len(parts)) for parts in (by_block, by_molecule))


@kernel
def _sum_squares(paths: np.ndarray, lag: int, edges: np.ndarray, sums: np.ndarray) -> None:
    for block in range(len(sums)):
        for origin in range(edges[block], edges[block + 1]):
            for column in range(paths.shape[1]):
                sums[block, column] += (paths[origin + lag, column] - paths[origin, column]) ** 2
