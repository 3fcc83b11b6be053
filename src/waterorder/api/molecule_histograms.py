"""Histograms of values per molecule, gathered frame by frame. A group is a file's bulk, or its interfaces."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from waterorder.api.molecule_summary import GROUPS
from waterorder.io.molecules import COLUMNS, Described, is_real

if TYPE_CHECKING:
    import pandas as pd

_FINE_BINS = 4096
_BUFFER_ROWS = 2**15


class Histogram:
    """Counts per group in bins that start at multiples of a width, which doubles whenever the values outgrow them."""

    def __init__(self, width: float, groups: int = len(GROUPS)) -> None:
        self.width, self.first = width, 0
        self.counts = np.zeros((groups, 0))

    def add(self, values: np.ndarray, groups: np.ndarray) -> None:
        values, groups = values[np.isfinite(values)], groups[np.isfinite(values)]
        if not len(values):
            return
        old = (self.first + 0.5 + np.arange(self.counts.shape[1])) * self.width
        low, high = old.min(initial=values.min()), old.max(initial=values.max())
        while high - low > _FINE_BINS * self.width:
            self.width *= 2
        self.first = math.floor(low / self.width)
        size = math.floor(high / self.width) - self.first + 1

        def count(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
            return np.bincount((np.floor(values / self.width) - self.first).astype(int), weights, size)

        self.counts = np.array([count(old, kept) + count(values, groups == g) for g, kept in enumerate(self.counts)])

    def quantiles(self, group: int, levels: Sequence[float]) -> np.ndarray:
        """The bins in which they lie."""
        totals = np.cumsum(self.counts[group])
        return np.searchsorted(totals, np.array(levels) * totals[-1])

    def starts(self, bins: np.ndarray) -> np.ndarray:
        return (self.first + bins) * self.width

    def between(self, group: int, edges: np.ndarray) -> np.ndarray:
        """The counts in coarser bins, whose edges are numbers of bins."""
        totals = np.append(0, np.cumsum(self.counts[group]))
        return np.diff(totals[edges.clip(0, len(totals) - 1)])

    def view(self, groups: Sequence[int], real: bool) -> tuple[int, int, int]:
        """The first bin worth drawing, the one past the last, and how many to merge."""
        ends = np.array([self.quantiles(group, [0.002, 0.998]) for group in groups])
        span = ends[0, 1] - ends[0, 0] + 1 if real else _FINE_BINS
        # The long tails at a surface must not squeeze the bulk into one bin.
        low, high = max(ends.min(), ends[0, 0] - span), min(ends.max(), ends[0, 1] + 2 * span) + 1
        bins = np.clip(np.sqrt(self.counts[groups].sum(axis=1).mean()), 15, 80)
        return low, high, 1 if not real and high - low <= 150 else math.ceil((high - low) / bins)


class Distributions:
    def __init__(self, names: Sequence[str], files: Sequence[str]) -> None:
        short = [Path(file).name for file in files]
        self.files = short if len(set(short)) == len(files) else list(files)
        self.molecules = np.zeros(len(files) * len(GROUPS), int)
        self.histograms = {name: Histogram(2.0**-24 if is_real(name) else 1.0, len(self.molecules)) for name in names}
        self._waiting: list[Described] = []

    def add(self, frame: Described) -> None:
        self._waiting.append(frame)
        if len(self._waiting) * max(len(frame.interfacial), 32) >= _BUFFER_ROWS:
            self._count_waiting()

    def _count_waiting(self) -> None:
        if self._waiting:
            groups = np.concatenate([2 * each.scalars.get("file", 0) + each.interfacial for each in self._waiting])
            for row, histogram in enumerate(self.histograms.values()):
                histogram.add(np.concatenate([frame.values[row] for frame in self._waiting]), groups)
            self.molecules += np.bincount(groups, minlength=len(self.molecules))
            self._waiting = []

    def finished(self) -> "Distributions":
        self._count_waiting()
        return self

    def table(self) -> "pd.DataFrame":
        """A row for each bin that holds anything. The bins are those of the plot, and go on through the tails."""
        import pandas as pd

        parts = []
        for name, histogram in self.histograms.items():
            groups = np.flatnonzero(histogram.counts.any(axis=1)).tolist()
            low, _, merged = histogram.view(groups, is_real(name)) if len(groups) else (0, 0, 1)
            edges = np.arange(low % merged - merged, histogram.counts.shape[1] + merged, merged)
            for group in groups:
                counts, (file, kind) = histogram.between(group, edges), divmod(group, len(GROUPS))
                columns: dict[str, Any] = {"file": self.files[file], "group": GROUPS[kind], "descriptor": name}
                columns |= {"units": COLUMNS[name].units, "low": histogram.starts(edges[:-1])}
                columns |= {"high": histogram.starts(edges[1:]), "count": counts.astype(int)}
                parts.append(pd.DataFrame(columns | {"density": counts / (counts.sum() * merged * histogram.width)}))
        return pd.concat(parts).query("count > 0") if parts else pd.DataFrame()
