"""The frames of one trajectory, in turn: one frame per core on a CPU, and in batches on a GPU."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from typing import Any, NamedTuple

import jax
import numpy as np

from waterorder.core.cell import is_similar
from waterorder.core.system import System
from waterorder.minimise.batch import quench_batch
from waterorder.minimise.driver import Quenched, quench
from waterorder.potentials.contract import Potential
from waterorder.potentials.description import Description
from waterorder.potentials.external import External

_ROOM = 1.02  # for a cell that breathes, so that it needs one compilation


class Goal(NamedTuple):
    method: str
    tolerance: float  # eV/Å
    max_evaluations: int | None


def frames_per_chunk(threads: int = 1) -> int:
    """How many frames keep the device busy."""
    return 32 * threads if jax.default_backend() == "cpu" else 1024


class Quencher:
    """Builds the potential for the first frame, and again whenever the cell has changed much."""

    def __init__(self, description: Description, system: System, precision: str, goal: Goal, threads: int) -> None:
        self.description, self.system, self.precision = description, system, precision
        self.goal, self.threads = goal, threads
        self._potential: Potential | None = None
        self._cell: np.ndarray | None = None  # which the potential was built for
        self._room = 1.0

    def __call__(self, snapshots: np.ndarray, cells: np.ndarray | None, first: int = 0) -> Iterator[Quenched]:
        """The minima of the next frames, from the `first` on. Skipping some changes no bit of the others."""
        if self._potential is None and cells is not None and np.any(cells[:2] != cells[0]):
            self._room = _ROOM
        own_cells: Any = [None] * len(snapshots) if cells is None else cells
        potentials, wanted = list(map(self._fitted, snapshots, own_cells)), range(first, len(snapshots))

        def relax(index: int) -> Quenched:
            return quench(potentials[index], snapshots[index], own_cells[index], *self.goal, self.system)

        external = isinstance(self._potential, External)  # which uses the cores or the GPU in its own way
        if external or jax.default_backend() == "cpu":
            with ThreadPoolExecutor(1 if external else self.threads) as pool:
                yield from pool.map(relax, wanted)
            return
        for _, group in groupby(wanted, lambda index: id(potentials[index])):
            one, *_ = batch = list(group)
            cell = own_cells[one if cells is None or np.all(cells[batch] == cells[one]) else batch]
            yield from quench_batch(potentials[one], snapshots[batch], cell, *self.goal, self.system)

    def _fitted(self, positions: np.ndarray, cell: np.ndarray | None) -> Potential:
        if self._potential is None or not is_similar(cell, self._cell):
            roomy = None if cell is None else self._room * cell
            self._potential, self._cell = self.description.build(positions, roomy, self.precision, self.system), cell
        return self._potential
