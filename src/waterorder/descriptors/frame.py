"""One frame as a descriptor sees it. Whatever several descriptors need is computed once, on first request."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from waterorder import neighbours
from waterorder.core.errors import InputError
from waterorder.descriptors.partners import Partners
from waterorder.neighbours import Nearest

Result = TypeVar("Result")

CLOSEST = 1e-3  # Å: oxygens closer than this are the same atom twice
MOST_NEIGHBOURS = 128  # inside a cutoff; water has 5 within 3.7 Å, and the densest ices 26


class Frame:
    """Molecules in a periodic cell, or in a cluster if `cell` is None.

    `oxygens` is (molecule, 3); `arms` is (molecule, 2, 3), the two O-H vectors, or None without hydrogens. `partners`
    follow the molecules as if they were more of them; `arms` then has further rows for each, with NaN where unused.
    """

    def __init__(
        self,
        oxygens: np.ndarray,
        hydrogens: np.ndarray | None,
        cell: np.ndarray | None,
        neighbour_count: int = 0,
        partners: Partners | None = None,
    ) -> None:
        self.oxygens = np.array(oxygens, dtype=float, order="C")
        if self.oxygens.ndim != 2 or self.oxygens.shape[1] != 3 or not len(self.oxygens):
            raise InputError(f"The oxygens must have the shape (molecules, 3), not {self.oxygens.shape}.")
        if not np.isfinite(self.oxygens).all():
            raise InputError("Some oxygen positions are NaN or infinite.")
        self.cell = None if cell is None else neighbours.compact_cell(cell)
        self.arms = None if hydrogens is None else self._arms(np.asarray(hydrogens, dtype=float))
        if partners is not None and len(partners.positions):
            self.oxygens = np.concatenate([self.oxygens, partners.positions])
            if self.arms is not None:
                unused = (0, 0), (0, partners.arms.shape[1] - 2), (0, 0)
                self.arms = np.concatenate([np.pad(self.arms, unused, constant_values=np.nan), partners.arms])
        self._neighbour_count = neighbour_count
        self._nearest: Nearest | None = None
        self._results: dict[tuple[Any, ...], Any] = {}

    def once(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """The result of `function(frame, *arguments)`, which is kept for later requests."""
        key = function, *arguments
        if key not in self._results:
            self._results[key] = function(self, *arguments)
        return self._results[key]

    def nearest(self, count: int) -> Nearest:
        """Each molecule's `count` nearest oxygens, at any distance."""
        return Nearest(*(array[:, :count] for array in self.at_least(count)))

    def past(self, cutoff: float) -> Nearest:
        """Enough nearest oxygens that every molecule's last one lies beyond the cutoff, or does not exist.

        A large frame usually has a few crowded molecules. Only their rows are lengthened, and the others are padded.
        """
        found = self.at_least(1)
        while len(crowded := np.flatnonzero(found.distance[:, -1] < cutoff)):
            if (count := found.index.shape[1]) > MOST_NEIGHBOURS:
                raise InputError(
                    f"A molecule has more than {MOST_NEIGHBOURS} oxygens within {cutoff} Å, which is impossible in "
                    "water. Check the cell, and that lengths are in Å."
                )
            wanted = min(count + max(count // 2, 4), MOST_NEIGHBOURS + 1)
            more = neighbours.nearest(self.oxygens[crowded], self.cell, wanted + 1, self.oxygens)  # itself comes first
            found = Nearest(*map(partial(_lengthened, rows=crowded), found, more))
        return found

    def at_least(self, count: int) -> Nearest:
        """All the nearest oxygens found so far, `count` or more, in the contiguous arrays that kernels take."""
        if self._nearest is None or self._nearest.index.shape[1] < count:
            self._nearest = neighbours.nearest(self.oxygens, self.cell, max(count, self._neighbour_count))
            if (twice := self._nearest.distance[:, 0] < CLOSEST).any():
                i = twice.argmax()
                raise InputError(
                    f"The oxygens of molecules {i} and {self._nearest.index[i, 0]} coincide. "
                    "Remove the duplicate, or check the cell."
                )
        return self._nearest

    def _arms(self, hydrogens: np.ndarray) -> np.ndarray:
        if hydrogens.shape != (shape := (len(self.oxygens), 2, 3)):
            raise InputError(f"The hydrogens must have the shape {shape}, not {hydrogens.shape}.")
        if not np.isfinite(hydrogens).all():
            raise InputError("Some hydrogen positions are NaN or infinite.")
        return np.ascontiguousarray(neighbours.shortest_images(hydrogens - self.oxygens[:, None], self.cell))


def _lengthened(found: np.ndarray, more: np.ndarray, rows: np.ndarray) -> np.ndarray:
    longer = np.full((len(found), *more[:, 1:].shape[1:]), -1 if found.dtype.kind == "i" else np.nan, found.dtype)
    longer[:, : found.shape[1]], longer[rows] = found, more[:, 1:]
    return longer
