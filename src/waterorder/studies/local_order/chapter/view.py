"""What the sections of the local-order chapter draw from, and the ways of showing that they share."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from waterorder.pipeline.page import Chapter
from waterorder.pipeline.wording import MISSING, listing
from waterorder.studies.local_order.analysis.request import AnalysisTask

GUIDE: dict[str, Any] = {"color": "0.4", "linestyle": ":", "linewidth": 1}
LSI_RANGE = (0.0, 0.45)
_MOST_LISTED = 3


class View:
    """The tables of `analysis.results.analyse`, by name."""

    def __init__(self, chapter: Chapter, results: Mapping[str, xr.Dataset], task: AnalysisTask) -> None:
        self.chapter, self.task = chapter, task
        self._tables = {
            name: pd.DataFrame({key: table[key].values for key in table}) for name, table in results.items()
        }
        self.titles = {state.name: state.title for state in task.states}
        names, comparable = list(self.titles), self["runs"]["comparable"]
        self.colours = {name: colormaps["plasma"](0.8 * n / max(len(names) - 1, 1)) for n, name in enumerate(names)}
        self.examples = [names[n] for n in sorted({0, len(names) // 2, len(names) - 1})]  # coldest, middle, hottest
        self.comparable = bool(comparable.any())

    def __getitem__(self, name: str) -> pd.DataFrame:
        return self._tables[name]

    def paper(self, text: str) -> str:
        """Words on the paper, for a study with some of its water."""
        return f" {text}" if self.comparable else ""

    def at(self, states: Iterable[str]) -> str:
        """The states as a phrase: "at 240 K and 300 K", "in the run brine", or "in 6 of the 18 states"."""
        titles, total = [self.titles[name] for name in dict.fromkeys(states)], len(self.titles)
        if len(titles) == total > 2:
            return f"in all {total} states"
        if len(titles) > _MOST_LISTED:
            return f"in {len(titles)} of the {total} states"
        lead = "at" if all(title[0].isdigit() for title in titles) else "in the run" + "s" * (len(titles) > 1)
        return f"{lead} {listing(f'({title})' if ',' in title else title for title in titles)}"

    def lengths(self, rows: pd.DataFrame) -> str:
        """What each state needs: "at least 240 ps at 240 K and at least 29 ps at 300 K"."""
        if len(rows) > _MOST_LISTED:
            return f"{length(rows['needed_ps'])} in the slowest of {len(rows)} states"
        return listing(f"{length([row.needed_ps])} {self.at([row.state])}" for row in rows.itertuples())

    def table(self, rows: pd.DataFrame, columns: Mapping[str, Any], caption: str, folded: bool = False) -> None:
        """Show columns of text beside the state of each row."""
        display = pd.DataFrame({"State": rows["state"].map(self.titles)} | dict(columns))
        self.chapter.table(display, caption, folded=folded)

    def curves(self, axis: Axes, rows: pd.DataFrame, x: str, y: str, style: str = "-", note: str = "") -> None:
        """One for each state. A `note` tells them from the state's main curve, and keeps them out of the legend."""
        for name, curve in self.by_state(rows):
            label = f"_{self.titles[name]}, {note}" if note else self.titles[name]
            axis.plot(curve[x], curve[y], style, color=self.colours[name], linewidth=1.2, markersize=4, label=label)

    def by_state(self, rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
        return iter(rows.groupby("state", sort=False))


def legend(figure: Figure) -> Figure:
    """One for all panels, at the right."""
    entries = {
        label: handle for axis in figure.axes for handle, label in zip(*axis.get_legend_handles_labels(), strict=True)
    }
    if entries:
        columns = math.ceil(len(entries) / (4.4 * figure.get_figheight()))
        figure.legend(
            entries.values(), entries, loc="outside right center", frameon=False, fontsize="small", ncols=columns
        )
    return figure


def name_the_dashes(axis: Axes) -> None:
    for dashes, label in (("--", "Before the quench"), ("-", "After it")):
        axis.plot([], [], dashes, color="0.3", linewidth=1.2, label=label)


def interval(rows: pd.DataFrame) -> list[str]:
    """Accuracies, with their 95% intervals where there are any."""
    return [
        MISSING if np.isnan(value) else f"{value:.3f}" + (f" [{low:.3f}, {high:.3f}]" if np.isfinite(low) else "")
        for value, low, high in rows[["accuracy", "low", "high"]].to_numpy(float)
    ]


def length(picoseconds: Iterable[float]) -> str:
    """The longest of the lengths that are needed, rounded up to two digits."""
    longest = pd.Series(list(picoseconds), dtype=float).max()
    if np.isnan(longest):
        return "more frames"
    step = 10.0 ** (math.floor(math.log10(longest)) - 1)
    return f"at least {math.ceil(longest / step) * step:g} ps"
