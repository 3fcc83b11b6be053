"""The plot of `waterorder describe`: histograms, with files overlaid and the bulk apart from interfaces."""

import math
import re
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from waterorder.api.molecule_histograms import Distributions, Histogram
from waterorder.api.molecule_summary import GROUPS
from waterorder.core.errors import InputError
from waterorder.io.molecules import COLUMNS, is_real

# Numbered series that share a panel: its title, and the label of their number.
_SERIES = {
    "d": ("distance to neighbour k", "k"),
    "ooo_": ("O-O-O angle, neighbours j and k", "jk"),
    "oho_": ("O-H-O angle with neighbour k", "k"),
    "walk_local_": ("directed loops per molecule", "bonds"),
    "ring_": ("shortest-path rings per molecule", "members"),
}


def check_plot_name(path: str | Path) -> None:
    if Path(path).suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes().keys() - {"pgf"}:
        raise InputError(f"Cannot draw {path}: its name must end in an image format such as .png, .pdf or .svg.")


def draw_distributions(gathered: Distributions, path: Path) -> None:
    panels = _panels(list(gathered.histograms))
    columns = len(panels) if len(panels) < 4 else math.ceil(math.sqrt(len(panels)))
    rows = math.ceil(len(panels) / columns)
    # Margins are set by hand, in inches: an automatic layout takes longer than all the rest.
    width, height = 3.3 * columns + 0.6, 2.7 * rows + 0.7
    figure = Figure(figsize=(width, height))
    margins = {"left": 0.8 / width, "right": 1 - 0.2 / width, "bottom": 0.6 / height, "top": 1 - 1.0 / height}
    grid = figure.add_gridspec(rows, columns, wspace=0.32, hspace=0.55, **margins)
    # A handful of flagged molecules would add only noise.
    shares = gathered.molecules / np.repeat(gathered.molecules.reshape(-1, len(GROUPS)).sum(axis=1), len(GROUPS))
    groups = {int(group): f"C{place}" for place, group in enumerate(np.flatnonzero(shares > 0.002))}
    for place, names in enumerate(panels):
        axes = figure.add_subplot(grid[place])
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=8)
        axes.locator_params(nbins=5)
        histograms = [gathered.histograms[name] for name in names]
        shown = {group: groups[group] for group in groups if all(each.counts[group].any() for each in histograms)}
        heading = (_draw_one if len(names) == 1 else _draw_series)(axes, names, histograms, shown)
        axes.set_title(textwrap.fill(heading, 36), fontsize=9, y=1)
    files, labels = gathered.files, []
    for group in groups:
        file, kind = divmod(group, len(GROUPS))
        labels.append(f"{files[file]}: " * (len(files) > 1) + f"{GROUPS[kind]} ({shares[group]:.1%})")
    figure.suptitle(files[0] * (len(files) == 1), y=1 - 0.1 / height, parse_math=False)
    patches = [Patch(color=colour) for colour in groups.values()]
    labels = [label.replace("$", r"\$") for label in labels]
    anchor, across = (0.5, 1 - 0.7 / height), max(columns, 3 - len(files))
    figure.legend(patches, labels, frameon=False, fontsize=9, loc="lower center", bbox_to_anchor=anchor, ncols=across)
    figure.savefig(path, dpi=150 if len(panels) < 10 else 100)


def _prefix(name: str) -> str:
    return re.sub(r"\d+$", "", name)


def _panels(names: Sequence[str]) -> list[list[str]]:
    """Each descriptor gets a panel, unless there are many: then the members of a series share one."""
    panels: dict[str, list[str]] = {}
    for name in names:
        panels.setdefault(_prefix(name) if len(names) > 12 and _prefix(name) in _SERIES else name, []).append(name)
    return list(panels.values())


def with_units(text: str, units: str) -> str:
    units = re.sub(r"\^(-?\d)", r"$^{\1}$", units)
    return text if units == "1" else f"{text} ({units})"


def _draw_one(axes: Axes, names: Sequence[str], histograms: Sequence[Histogram], groups: Mapping[int, str]) -> str:
    (name,), (histogram,), entry = names, histograms, COLUMNS[names[0]]
    axes.set_xlabel(with_units(name, entry.units), fontsize=9)
    if not groups:
        axes.text(0.5, 0.5, "undefined", ha="center", transform=axes.transAxes)
        return entry.long_name
    low, high, merged = histogram.view(list(groups), is_real(name))
    bins, as_bars = np.arange(low, high + merged, merged), not is_real(name) and merged * histogram.width == 1
    for place, group in enumerate(groups):
        shares, edges = histogram.between(group, bins) / histogram.counts[group].sum(), histogram.starts(bins)
        if as_bars:
            width = 0.8 / len(groups)
            filled = shares > 0
            axes.bar(edges[:-1][filled] - 0.4 + (place + 0.5) * width, shares[filled], width, color=groups[group])
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        else:
            axes.stairs(shares / np.diff(edges), edges, color=groups[group], linewidth=1.5)
    axes.set_ylabel("share of molecules" if as_bars else "probability density", fontsize=8)
    if entry.labels:
        axes.set_xticks(range(len(entry.labels)), [label.replace("interfacial_", "int. ") for label in entry.labels])
        axes.tick_params(axis="x", labelrotation=25)
        axes.set_xlabel("")
    return entry.long_name


def _draw_series(axes: Axes, names: Sequence[str], histograms: Sequence[Histogram], groups: Mapping[int, str]) -> str:
    prefix = _prefix(names[0])
    for place, group in enumerate(groups):
        width = 0.8 / len(groups)
        x = np.arange(len(names)) - 0.4 + (place + 0.5) * width
        if is_real(names[0]):
            low, middle, high = np.array([h.starts(h.quantiles(group, [0.05, 0.5, 0.95])) for h in histograms]).T
            axes.errorbar(x, middle, [middle - low, high - middle], fmt="o", markersize=3, color=groups[group])
            axes.set_ylabel(with_units("median, 5 to 95%", COLUMNS[names[0]].units), fontsize=8)
        else:
            means = [np.average(h.starts(np.arange(h.counts.shape[1])), weights=h.counts[group]) for h in histograms]
            axes.bar(x, means, width, color=groups[group])
            axes.set_ylabel("mean", fontsize=8)
    step = math.ceil(len(names) / 10)
    axes.set_xticks(range(0, len(names), step), [name.removeprefix(prefix) for name in names[::step]])
    axes.set_xlabel(f"{_SERIES[prefix][1]} ({names[0]} to {names[-1]})", fontsize=9)
    return _SERIES[prefix][0]
