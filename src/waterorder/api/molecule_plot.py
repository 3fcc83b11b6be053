"""The plot of `waterorder describe`: histograms gathered frame by frame, with the bulk apart from interfaces."""

import math
import re
import textwrap
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from waterorder.api.molecule_summary import GROUPS
from waterorder.core.errors import InputError
from waterorder.descriptors import CATALOGUE
from waterorder.io.molecules import Described, is_real

_COLOURS = ("#0072b2", "#e69f00")
_FINE_BINS = 4096
_BUFFER_ROWS = 2**15
# Numbered series that share a panel: its title, and the label of their number.
_SERIES = {
    "d": ("distance to neighbour k", "k"),
    "ooo_": ("O-O-O angle, neighbours j and k", "jk"),
    "oho_": ("O-H-O angle with neighbour k", "k"),
    "walk_local_": ("directed loops per molecule", "bonds"),
    "ring_": ("shortest-path rings per molecule", "members"),
}


def check_plot_name(path: Path) -> None:
    if path.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes().keys() - {"pgf"}:
        raise InputError(f"Cannot draw {path}: its name must end in an image format such as .png, .pdf or .svg.")


class Histogram:
    """Counts per group in bins that start at multiples of a width, which doubles whenever the values outgrow them."""

    def __init__(self, width: float) -> None:
        self.width, self.first = width, 0
        self.counts = np.zeros((len(GROUPS), 0))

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


class Distributions:
    def __init__(self, names: Sequence[str]) -> None:
        self._histograms = {name: Histogram(2.0**-24 if is_real(name) else 1.0) for name in names}
        self._waiting: list[Described] = []
        self._molecules = np.zeros(len(GROUPS), int)

    def add(self, frame: Described) -> None:
        self._waiting.append(frame)
        if len(self._waiting) * max(len(frame.interfacial), 32) >= _BUFFER_ROWS:
            self._count_waiting()

    def _count_waiting(self) -> None:
        if self._waiting:
            groups = np.concatenate([frame.interfacial for frame in self._waiting])
            for row, histogram in enumerate(self._histograms.values()):
                histogram.add(np.concatenate([frame.values[row] for frame in self._waiting]), groups)
            self._molecules += np.bincount(groups, minlength=len(GROUPS))
            self._waiting = []

    def draw(self, path: Path, title: str) -> None:
        self._count_waiting()
        panels = _panels(list(self._histograms))
        columns = len(panels) if len(panels) < 4 else math.ceil(math.sqrt(len(panels)))
        rows = math.ceil(len(panels) / columns)
        # Margins are set by hand, in inches: an automatic layout takes longer than all the rest.
        width, height = 3.3 * columns + 0.6, 2.7 * rows + 0.7
        figure = Figure(figsize=(width, height))
        margins = {"left": 0.8 / width, "right": 1 - 0.2 / width, "bottom": 0.6 / height, "top": 1 - 1.0 / height}
        grid = figure.add_gridspec(rows, columns, wspace=0.32, hspace=0.55, **margins)
        # A handful of flagged molecules would add only noise.
        groups = [group for group, count in enumerate(self._molecules) if count > 0.002 * self._molecules.sum()]
        for place, names in enumerate(panels):
            axes = figure.add_subplot(grid[place])
            axes.spines[["top", "right"]].set_visible(False)
            axes.tick_params(labelsize=8)
            axes.locator_params(nbins=5)
            histograms = [self._histograms[name] for name in names]
            shown = [group for group in groups if all(histogram.counts[group].any() for histogram in histograms)]
            heading = (_draw_one if len(names) == 1 else _draw_series)(axes, names, histograms, shown)
            axes.set_title(textwrap.fill(heading, 36), fontsize=9, y=1)
        figure.suptitle(title, y=1 - 0.1 / height, parse_math=False)
        labels = [f"{GROUPS[group]} ({self._molecules[group] / self._molecules.sum():.1%})" for group in groups]
        patches = [Patch(color=_COLOURS[group]) for group in groups]
        figure.legend(patches, labels, loc="center", bbox_to_anchor=(0.5, 1 - 0.5 / height), ncols=2, frameon=False)
        figure.savefig(path, dpi=150 if len(panels) < 10 else 100)


def _prefix(name: str) -> str:
    return re.sub(r"\d+$", "", name)


def _panels(names: Sequence[str]) -> list[list[str]]:
    """Each descriptor gets a panel, unless there are many: then the members of a series share one."""
    panels: dict[str, list[str]] = {}
    for name in names:
        panels.setdefault(_prefix(name) if len(names) > 12 and _prefix(name) in _SERIES else name, []).append(name)
    return list(panels.values())


def _with_units(text: str, name: str) -> str:
    units = re.sub(r"\^(-?\d)", r"$^{\1}$", CATALOGUE[name].units)
    return text if units == "1" else f"{text} ({units})"


def _draw_one(axes: Axes, names: Sequence[str], histograms: Sequence[Histogram], groups: Sequence[int]) -> str:
    (name,), (histogram,), entry = names, histograms, CATALOGUE[names[0]]
    axes.set_xlabel(_with_units(name, name), fontsize=9)
    if not groups:
        axes.text(0.5, 0.5, "undefined", ha="center", transform=axes.transAxes)
        return entry.long_name
    ends = np.array([histogram.quantiles(group, [0.002, 0.998]) for group in groups])
    span = ends[0, 1] - ends[0, 0] + 1 if is_real(name) else _FINE_BINS
    # The long tails at a surface must not squeeze the bulk into one bin.
    low, high = max(ends.min(), ends[0, 0] - span), min(ends.max(), ends[0, 1] + 2 * span) + 1
    as_bars = not is_real(name) and high - low <= 150 and histogram.width == 1
    for place, group in enumerate(groups):
        totals = np.append(0, np.cumsum(histogram.counts[group]))
        bins = np.arange(low, high + 1)
        if not as_bars:
            merged = math.ceil((high - low) / np.clip(np.sqrt(totals[-1]), 15, 80))
            bins = np.arange(low, high + merged, merged)
        shares, edges = np.diff(totals[np.minimum(bins, len(totals) - 1)]) / totals[-1], histogram.starts(bins)
        if as_bars:
            width = 0.8 / len(groups)
            filled = shares > 0
            axes.bar(edges[:-1][filled] - 0.4 + (place + 0.5) * width, shares[filled], width, color=_COLOURS[group])
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        else:
            axes.stairs(shares / np.diff(edges), edges, color=_COLOURS[group], linewidth=1.5)
    axes.set_ylabel("share of molecules" if as_bars else "probability density", fontsize=8)
    if entry.labels:
        axes.set_xticks(range(len(entry.labels)), [label.replace("interfacial_", "int. ") for label in entry.labels])
        axes.tick_params(axis="x", labelrotation=25)
        axes.set_xlabel("")
    return entry.long_name


def _draw_series(axes: Axes, names: Sequence[str], histograms: Sequence[Histogram], groups: Sequence[int]) -> str:
    prefix = _prefix(names[0])
    for place, group in enumerate(groups):
        width = 0.8 / len(groups)
        x = np.arange(len(names)) - 0.4 + (place + 0.5) * width
        if is_real(names[0]):
            low, middle, high = np.array([h.starts(h.quantiles(group, [0.05, 0.5, 0.95])) for h in histograms]).T
            axes.errorbar(x, middle, [middle - low, high - middle], fmt="o", markersize=3, color=_COLOURS[group])
            axes.set_ylabel(_with_units("median, 5 to 95%", names[0]), fontsize=8)
        else:
            means = [np.average(h.starts(np.arange(h.counts.shape[1])), weights=h.counts[group]) for h in histograms]
            axes.bar(x, means, width, color=_COLOURS[group])
            axes.set_ylabel("mean", fontsize=8)
    step = math.ceil(len(names) / 10)
    axes.set_xticks(range(0, len(names), step), [name.removeprefix(prefix) for name in names[::step]])
    axes.set_xlabel(f"{_SERIES[prefix][1]} ({names[0]} to {names[-1]})", fontsize=9)
    return _SERIES[prefix][0]
