"""What `waterorder describe` prints: what was found, and statistics that keep the bulk apart from interfaces."""

from collections.abc import Sequence

import numpy as np

from waterorder.io.molecules import COLUMNS, Described, MoleculeAxis
from waterorder.io.trajectories.snapshot import cell_parameters

_HEADLINES = (
    *("q", "sk", "lsi", "d5", "zeta", "psi", "ntc", "n_donated", "n_accepted", "ring_5", "ring_6", "ring_7"),
    *("voro_volume", "voro_eta", "q4bar_k12", "q6bar_k12", "chill_plus"),
)
GROUPS = ("bulk", "interfacial")


class Summary:
    def __init__(self, names: Sequence[str], brief: bool) -> None:
        """With `brief`, only the best-known descriptors get a line."""
        self._total = len(names)
        self._rows = [row for row, name in enumerate(names) if not brief or name in _HEADLINES]
        self._names = [names[row] for row in self._rows]
        shape = (len(GROUPS), len(self._rows))
        self._count, self._mean, self._squares = np.zeros(shape), np.zeros(shape), np.zeros(shape)
        self._classes = {name: np.zeros((2, len(COLUMNS[name].labels))) for name in names if COLUMNS[name].labels}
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
        for group, members in enumerate((~frame.interfacial, frame.interfacial)):
            if members.any():
                self._add_group(group, frame.values[self._rows][:, members])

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
        for name, tally in self._classes.items():
            tally[group] += np.bincount(values[self._names.index(name)].astype(int), minlength=tally.shape[1])

    def text(self, source: str) -> str:
        first, flagged = self._first, self._molecules[1] / self._molecules.sum()
        span = f"{first.index} to {self._last_index}" if self._frames > 1 else first.index
        lines = [
            f"Read         {self._frames} frame{'s' * (self._frames > 1)} ({span}) of {source}",
            f"Found        {first.found}",
            f"Cell         {self._cell()}",
        ]
        if self._fewest < len(self._axis.source_index):
            each = self._most if self._fewest == self._most else f"{self._fewest} to {self._most}"
            lines.append(
                f"Changing     {each} molecules per frame, on {len(self._axis.source_index)} different oxygens; "
                "an oxygen has no values while it is not water"
            )
        if self._unconverged:
            lines.append(f"Unconverged  {self._unconverged} of the frames are quenches that did not converge")
        share = f"{flagged:.1%} of the molecules are" if flagged >= 0.001 else f"{self._molecules[1]} values are"
        lines.append(f"Interfacial  {share if flagged else 'no molecule is'} at a surface or next to a solute")
        lines += ["", *self._table()]
        if len(self._names) < self._total:
            lines += [
                "",
                f"The output holds {self._total} descriptors. Name some with --descriptors to list them here.",
            ]
        return "\n".join(lines)

    def _cell(self) -> str:
        if self._first.cell is None:
            return "none: an isolated cluster"
        with np.errstate(invalid="ignore"):  # a direction that is not periodic may have no vector
            lengths, angles = cell_parameters(self._first.cell)
        text = f"{' x '.join(f'{length:.3f}' for length in lengths)} Å, angles {', '.join(f'{a:.1f}' for a in angles)}"
        closed = [axis for axis, periodic in zip("abc", self._first.periodic, strict=True) if not periodic]
        text += f", not periodic along {' and '.join(closed)}" if closed else ""
        return text + " in the first frame; it changes" * self._cell_changes

    def _table(self) -> list[str]:
        groups = np.flatnonzero(self._molecules)
        rows = [["", "unit", *(f"{GROUPS[group]} {what}" for group in groups for what in ("mean", "sd")), "undefined"]]
        for row, name in enumerate(self._names):
            if name in self._classes:
                for label, tally in zip(COLUMNS[name].labels, self._classes[name].T, strict=True):
                    shares = (cell for g in groups for cell in (f"{100 * tally[g] / self._molecules[g]:.2f}", ""))
                    rows += [[f"{name}: {label}", "%", *shares, ""]] if tally.any() else []
                continue
            cells = []
            for count, mean, squares in np.array([self._count, self._mean, self._squares])[:, groups, row].T:
                cells += [f"{mean:#.5g}", f"{np.sqrt(squares / count):#.3g}".rstrip(".")] if count else ["-", "-"]
            undefined = int(self._molecules.sum() - self._count[:, row].sum())
            units = COLUMNS[name].units
            rows.append([name, "" if units == "1" else units, *cells, str(undefined or "")])
        columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
        widths = [max(map(len, column)) for column in columns]
        return [
            "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]).rstrip()
            for line in zip(*columns, strict=True)
        ]
