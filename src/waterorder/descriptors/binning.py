"""Where molecules are: in slices along an axis, or in shells around chosen atoms."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from waterorder.core.cell import inverse, volume, widths
from waterorder.neighbours import compact_cell, within


class Slices(NamedTuple):
    """Equal slices of the cell between two of its faces. They stretch with the cell."""

    axis: int
    size: int

    def of(self, oxygens: np.ndarray, cell: np.ndarray, centred: bool) -> np.ndarray:
        """Each molecule's slice. If `centred`, the water's centre is first moved to the middle of the cell."""
        fractions = oxygens @ inverse(cell)[:, self.axis]
        if centred:
            fractions = fractions + 0.5 - np.angle(np.exp(2j * np.pi * fractions).sum()) / (2 * np.pi)
        return np.floor(fractions * self.size).astype(int) % self.size

    def thickness(self, cell: np.ndarray) -> float:
        return float(widths(cell)[self.axis]) / self.size


class Shells(NamedTuple):
    width: float
    size: int

    def around(
        self, oxygens: np.ndarray, cell: np.ndarray | None, kinds: Mapping[str, np.ndarray]
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Each molecule's shell around the nearest of the atoms, or `size` if it lies beyond the last.

        And how many oxygens lie in each shell, summed over the atoms of each kind.
        """
        pairs = within(np.concatenate(list(kinds.values())), cell, self.size * self.width, oxygens)
        places, innermost = (pairs.distance / self.width).astype(int), np.full(len(oxygens), self.size)
        np.minimum.at(innermost, pairs.index, places)
        ends = pairs.start[np.cumsum([len(atoms) for atoms in kinds.values()])]
        return innermost, dict(zip(kinds, map(self.counted, np.split(places, ends[:-1])), strict=True))

    def counted(self, places: np.ndarray) -> np.ndarray:
        return np.bincount(places, minlength=self.size)[: self.size]

    @property
    def centres(self) -> np.ndarray:
        return self.width * (np.arange(self.size) + 0.5)

    @property
    def volumes(self) -> np.ndarray:
        return 4 / 3 * np.pi * np.diff((self.width * np.arange(self.size + 1)) ** 3)

    def ideal(self, pairs: float, cell: np.ndarray | None) -> np.ndarray:
        """How many of so many pairs an ideal gas has in each shell. A cluster has no density, and so gives none."""
        return self.volumes * (0 if cell is None else pairs / volume(cell))

    @classmethod
    def reaching(cls, width: float, reach: float | None, cells: Iterable[np.ndarray | None]) -> "Shells":
        """By default to 10 Å, or to half the narrowest cell's width less a margin for frames that were not seen."""
        reach = reach or min([10, *(0.49 * widths(compact_cell(cell)).min() for cell in cells if cell is not None)])
        return cls(width, max(int(reach / width + 1e-9), 1))
