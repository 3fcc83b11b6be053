"""What a trajectory holds, and statistics of its values per molecule that keep the bulk apart from interfaces."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from waterorder.api.averages import Averages, ratio, too_short, with_errors
from waterorder.descriptors import zeta_states
from waterorder.io.molecules import Described, MoleculeAxis, Numbers
from waterorder.io.trajectories.snapshot import cell_parameters
from waterorder.io.trajectories.trajectory import Trajectory

if TYPE_CHECKING:
    import xarray as xr

GROUPS = ("bulk", "interfacial")


class Summary:
    def __init__(self, names: Sequence[str]) -> None:
        self._numbers = Numbers.of(names)
        self._count, self._mean, self._squares = np.zeros((3, len(GROUPS), len(self._numbers.keys)))
        self._molecules = np.zeros(len(GROUPS), int)
        self._averages, self._zeta = Averages(), names.index("zeta") if "zeta" in names else None
        self._zeta_counts = Averages()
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
        values = self._numbers.from_values(frame.values)
        defined, sums = np.isfinite(values), np.zeros((*self._count.shape, 2))
        for group, members in enumerate((~frame.interfacial, frame.interfacial)):
            if members.any():
                sums[group] = self._add_group(group, values[:, members], defined[:, members])
        self._averages.add(sums, np.where(frame.interfacial, np.nan, values) if sums[0].any() else values)
        if self._zeta is not None:
            zeta = frame.values[self._zeta, ~frame.interfacial]
            self._zeta_counts.add(
                np.histogram(zeta[np.isfinite(zeta)], zeta_states.EDGES)[0], frame.values[[self._zeta]]
            )

    def _add_group(self, group: int, values: np.ndarray, defined: np.ndarray) -> np.ndarray:
        """Merge means and sums of squared deviations, which unlike plain sums of squares keep their digits.

        Returns the frame's sums and counts.
        """
        self._molecules[group] += values.shape[1]
        total, count = values.sum(axis=1, where=defined), defined.sum(axis=1)
        mean = total / np.maximum(count, 1)
        shift, share = mean - self._mean[group], count / np.maximum(count + self._count[group], 1)
        self._squares[group] += ((values - mean[:, None]) ** 2).sum(axis=1, where=defined)
        self._squares[group] += shift**2 * self._count[group] * share
        self._mean[group] += shift * share
        self._count[group] += count
        return np.column_stack([total, count])

    def dataset(self, source: Trajectory) -> "xr.Dataset":
        """Statistics over (group, quantity), and any two-state fit of the bulk's ζ. The attributes are in words."""
        import xarray as xr

        both, errors, needed = ("group", "quantity"), np.full(self._count.shape, np.nan), dict[str, float]()
        for group, place in np.argwhere(self._squares > 0):
            found, name = self._averages.measured(ratio, (group, place), place), self._numbers.keys[place]
            errors[group, place], needed[name] = found.error, max(found.needed, needed.get(name, 0))
        variables = {
            "mean": (both, np.where(self._count, self._mean, np.nan)),
            "error": (both, errors),
            "sd": (both, np.sqrt(self._squares / np.where(self._count, self._count, np.nan))),
            "undefined": (both, (self._molecules[:, None] - self._count).astype(int)),
            "molecules": ("group", self._molecules),
        }
        coordinates = {"group": list(GROUPS), "quantity": self._numbers.keys, "unit": ("quantity", self._numbers.units)}
        if self._zeta is not None:
            fit = self._zeta_counts.measured(zeta_states.two_states, quantity=0)
            variables |= with_errors("zeta_states", fit, ("parameter",), "1, and Å", "two-state fit of ζ")
            coordinates["parameter"] = list(zeta_states.States._fields)
        words = self._in_words(f"{source.name} ({source.format})")
        words |= {"errors": short[0]} if self._frames > 1 and (short := too_short(needed)) else {}
        return xr.Dataset(variables, coordinates, words)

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
        share = f"{flagged:.1%} of the molecules are" if flagged >= 0.001 else "under 0.1% of the molecules are"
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
