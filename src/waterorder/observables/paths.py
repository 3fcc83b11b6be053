"""The paths of the molecules' centres of mass through the cell's boundary, and how fast they renew the structure."""

from dataclasses import dataclass

import numpy as np

from waterorder.core.loops import kernel
from waterorder.observables.blocks import Samples
from waterorder.observables.moment import Moment, Stretch
from waterorder.observables.motion import displacements, lattice_of

_AMBIGUOUS = 0.11  # of the shortest lattice vector: an rms step along an axis at which some pass half of it
_SPREAD = 1.25  # cells, along each axis: molecules that are spread further are not folded
_MOST_VALUES = 2**23  # of the stored paths
_FEWEST_FRAMES = 500  # that thinning leaves. From there on, fewer molecules are followed.
_RENEWED = 3.5  # Å²: the time to this mean squared displacement counts as the structure's correlation time
_FARTHEST = 30  # times the longest lag: how far that time is extrapolated
_FLAT = 1.1  # the growth of the mean squared displacement over a fourfold lag, below which the water is solid


@dataclass
class _Leg:
    """The way through one stretch."""

    stretch: Stretch
    steps: int = 0
    squares: np.ndarray | float = 0.0  # of the steps along each axis, in cells
    coarse: bool = False  # if so, the steps are taken as they stand, and not to the nearest image
    unfolded: bool = False

    def sound(self) -> bool:
        """Steps too long for the nearest image to be the right one are trusted only from a file that never folds."""
        return self.unfolded if self.coarse else bool(np.max(self.squares) <= self.steps * (1.2 * _AMBIGUOUS) ** 2)


class Paths:
    """Paths less the drift of the water as a whole. To bound their memory, frames or molecules are thinned evenly."""

    def __init__(self) -> None:
        self._kept: list[tuple[_Leg, float, np.ndarray]] = []  # with the tick and the places
        self._frame_stride = self._molecule_stride = 1
        self._frames, self._volumes = 0, 0.0
        self._last: tuple[np.ndarray, np.ndarray]

    def add(self, moment: Moment) -> None:
        if moment.cell is None:
            return
        centres, cell = moment.centres(), moment.cell
        if not self._frames:
            self._leg, self._place, self._cell = _Leg(moment.stretch), centres, cell
        elif moment.stretch is self._leg.stretch:
            self._place = self._place + self._step(centres, cell, moment.unwrapped)
        else:
            self._leg, self._place = _Leg(moment.stretch), self._place + displacements(*self._last, centres, cell)
        self._last, self._volumes = (centres, cell), self._volumes + lattice_of(cell).volume
        if self._frames % self._frame_stride == 0:
            places = self._place[:: self._molecule_stride] - self._place.mean(axis=0)
            self._kept.append((self._leg, moment.tick, places))
            if len(self._kept) * places.size > _MOST_VALUES:
                self._thin()
        self._frames += 1

    def _step(self, centres: np.ndarray, cell: np.ndarray, unwrapped: bool) -> np.ndarray:
        leg, step = self._leg, displacements(*self._last, centres, cell)
        squares = np.einsum("ij,ij->j", step, step) / len(step) / np.sum(lattice_of(cell).cell[0] ** 2)
        leg.coarse |= not leg.steps and squares.max() > _AMBIGUOUS**2
        leg.steps, leg.squares = leg.steps + 1, leg.squares + squares
        if not leg.coarse:
            return step
        leg.unfolded = unwrapped or np.median(np.ptp(centres @ np.linalg.inv(cell), axis=0)) > _SPREAD
        return displacements(*self._last, centres, cell, shortest=False)

    def _thin(self) -> None:
        if len(self._kept) >= 2 * _FEWEST_FRAMES:
            self._kept, self._frame_stride = self._kept[::2], 2 * self._frame_stride
        else:
            self._kept = [(leg, tick, places[::2].copy()) for leg, tick, places in self._kept]
            self._molecule_stride *= 2

    def samples(self) -> Samples:
        """A `centre_time` is NaN where the stretch has no times, and infinite where the molecules were lost."""
        if not self._frames:
            return {}
        legs, ticks, places = zip(*self._kept, strict=True)
        times = [
            t * (leg.stretch.spacing or np.nan) if leg.sound() else np.inf for leg, t in zip(legs, ticks, strict=True)
        ]
        mean_cell = self._cell * np.cbrt(self._volumes / self._frames / lattice_of(self._cell).volume)
        return {"centres": np.array(places), "centre_time": np.array(times), "bulk_cell": mean_cell[None]}


def squared_displacements(paths: np.ndarray, lag: int) -> tuple[np.ndarray, np.ndarray]:
    """Over a lag in frames: the mean over molecules for each origin, and the sum over origins for each molecule."""
    by_origin, by_column = np.zeros(len(paths) - lag), np.zeros(paths[0].size)
    _sum_squares(paths.reshape(len(paths), -1), int(lag), by_origin, by_column)
    return by_origin / paths.shape[1], by_column.reshape(paths.shape[1:]).sum(axis=1)


def renewal_time(paths: np.ndarray) -> float:
    """The structure's correlation time in frames, which many molecules show far more exactly than one series does.

    It is extrapolated where the run is shorter. A solid never renews itself and need not: its time is zero.
    """
    if len(paths) < 2 or paths.shape[1] < 2:
        return 0.0
    paths = np.ascontiguousarray(paths[:, :: -(-paths.shape[1] // 256)])
    lags = np.unique(np.geomspace(1, max(len(paths) * 2 // 3, 1), 16).round().astype(int))
    msd = np.maximum.accumulate([squared_displacements(paths, lag)[0].mean() for lag in lags])
    if msd[-1] >= _RENEWED:
        return float(np.interp(_RENEWED, [0, *msd], [0, *lags]))
    earlier = np.interp(lags[-1] / 4, [0, *lags], [0, *msd])
    if not msd[-1] > _FLAT * earlier:
        return 0.0
    return float(lags[-1] * min(1 + 0.75 * (_RENEWED - msd[-1]) / (msd[-1] - earlier), _FARTHEST))


@kernel
def _sum_squares(paths: np.ndarray, lag: int, by_origin: np.ndarray, by_column: np.ndarray) -> None:
    for origin in range(len(by_origin)):
        step = paths[origin + lag] - paths[origin]
        by_origin[origin] = step @ step
        for column in range(len(step)):
            by_column[column] += step[column] ** 2
