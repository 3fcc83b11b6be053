"""What a trajectory holds, and statistics of its values per molecule that keep the bulk apart from interfaces."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from waterorder.io.molecules import COLUMNS, Described, MoleculeAxis
from waterorder.io.trajectories.snapshot import cell_parameters

if TYPE_CHECKING:
    import xarray as xr

GROUPS = ("bulk", "interfacial")


class Summary:
    """A quantity is a descriptor that is a number, or the share of a class, as in "chill_plus: cubic"."""

    def __init__(self, names: Sequence[str]) -> None:
        quantities = [
            (f"{name}: {label}", "%", row, code) if label else (name, COLUMNS[name].units, row, -1)
            for row, name in enumerate(names)
            for code, label in enumerate(COLUMNS[name].labels or [""])
        ]
        self._quantities, self._units, self._rows, self._codes = map(np.array, zip(*quantities, strict=True))
        self._count, self._mean, self._squares = np.zeros((3, len(GROUPS), len(quantities)))
        self._molecules = np.zeros(len(GROUPS), int)
        self._axis = MoleculeAxis()
        self._frames = self._unconverged = 0
        self._fewest, self._most = np.inf, 0
        self._cell_changes = False

    def add(self, frame: Described) -> None:
        if not self._frames:
            self._first = frame
        self._last_index = frame.index
        self._frames += 1
        self._unconverged += not frame.scalars.get("converged", True)
        self._cell_changes |= not np.array_equal(frame.cell, self._first.cell)  # type: ignore[arg-type]
        self._axis.places(frame.source_index)
        self._fewest, self._most = min(self._fewest, len(frame.source_index)), max(self._most, len(frame.source_index))
        values, classes = frame.values[self._rows], self._codes >= 0
        values[classes] = 100 * (values[classes] == self._codes[classes, None])
        for group, members in enumerate((~frame.interfacial, frame.interfacial)):
            if members.any():
                self._add_group(group, values[:, members])

    def _add_group(self, group: int, values: np.ndarray) -> None:
        """Merge means and sums of squared deviations, which unlike plain sums of squares keep their digits."""
        self._molecules[group] += values.shape[1]
        defined = np.isfinite(values)
        count = defined.sum(axis=1)
        mean = values.sum(axis=1, where=defined) / np.maximum(count, 1)
        shift, share = mean - self._mean[group], count / np.maximum(count + self._count[group], 1)
        self._squares[group] += ((values - mean[:, None]) ** 2).sum(axis=1, where=defined)
        self._squares[group] += shift**2 * self._count[group] * share
        self._mean[group] += shift * share
        self._count[group] += count

    def dataset(self, source: str) -> "xr.Dataset":
        """Statistics over (group, quantity). The attributes say in words what was read."""
        import xarray as xr

        both, defined = ("group", "quantity"), np.where(self._count, self._count, np.nan)
        variables = {
            "mean": (both, np.where(self._count, self._mean, np.nan)),
            "sd": (both, np.sqrt(self._squares / defined)),
            "undefined": (both, (self._molecules[:, None] - self._count).astype(int)),
            "molecules": ("group", self._molecules),
        }
        coordinates = {"group": list(GROUPS), "quantity": self._quantities, "unit": ("quantity", self._units)}
        return xr.Dataset(variables, coordinates, self._in_words(source))

    def _in_words(self, source: str) -> dict[str, str]:
        first, flagged = self._first, self._molecules[1] / self._molecules.sum()
        span = f"{first.index} to {self._last_index}" if self._frames > 1 else first.index
        read = f"{self._frames} frame{'s' * (self._frames > 1)} ({span}) of {source}"
        words = {"read": read, "found": first.found, "cell": self._cell()}
        if self._fewest < len(self._axis.source_index):
            each = self._most if self._fewest == self._most else f"{self._fewest} to {self._most}"
            words["changing"] = (
                f"{each} molecules per frame, on {len(self._axis.source_index)} different oxygens; "
                "an oxygen has no values while it is not water"
            )
        if self._unconverged:
            words["unconverged"] = f"{self._unconverged} of the frames are quenches that did not converge"
        share = f"{flagged:.1%} of the molecules are" if flagged >= 0.001 else f"{self._molecules[1]} values are"
        return words | {"interfacial": f"{share if flagged else 'no molecule is'} at a surface or next to a solute"}

    def _cell(self) -> str:
        if self._first.cell is None:
            return "none: an isolated cluster"
        with np.errstate(invalid="ignore"):  # a direction that is not periodic may have no vector
            lengths, angles = cell_parameters(self._first.cell)
        text = f"{' x '.join(f'{length:.3f}' for length in lengths)} Å, angles {', '.join(f'{a:.1f}' for a in angles)}"
        closed = [axis for axis, periodic in zip("abc", self._first.periodic, strict=True) if not periodic]
        text += f", not periodic along {' and '.join(closed)}" if closed else ""
        return text + " in the first frame; it changes" * self._cell_changes
