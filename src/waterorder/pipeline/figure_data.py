"""The numbers behind a figure, read off what was drawn, so that the two cannot differ."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection, PolyCollection
from matplotlib.container import BarContainer, ErrorbarContainer

_COLUMNS = ["series", "x", "y", "x_low", "x_high", "y_low", "y_high"]


def plotted(axis: Axes) -> list[pd.DataFrame]:
    """A table for each curve, set of points or bars, and band. Guides, such as `axhline` and `axline`, are not data."""
    tables = []
    for number, (artist, values) in enumerate(_series(axis), 1):
        label = artist.get_label().lstrip("_")
        named = label and not label.startswith(("child", "container", "nolegend"))
        table = pd.DataFrame(values | {"series": label if named else f"series {number}"}, columns=_COLUMNS)
        tables.append(table.dropna(subset="x").dropna(subset=["y", "y_low"], how="all"))
    return [table for table in tables if len(table)]


def _series(axis: Axes) -> Iterator[tuple[Any, dict[str, Any]]]:
    taken = set()
    for container in axis.containers:
        taken.update(container.get_children())
        if isinstance(container, ErrorbarContainer) and container.lines[0]:
            values = dict(zip("xy", container.lines[0].get_data(), strict=True))
            for name, bars in zip("x" * container.has_xerr + "y" * container.has_yerr, container.lines[2], strict=True):
                ends = np.reshape(np.array([path.vertices for path in bars.get_paths()]), (-1, 2, 2))[
                    ..., "xy".index(name)
                ]
                values[f"{name}_low"], values[f"{name}_high"] = ends.T
            yield container, values
        elif isinstance(container, BarContainer):
            upright = container.orientation == "vertical"
            across, places = (axis.yaxis, axis.xaxis)[upright], [bar.get_center()[1 - upright] for bar in container]
            names = across.get_major_formatter().format_ticks(places) if across.have_units() else places
            yield container, dict(zip("xy" if upright else "yx", (names, container.datavalues), strict=True))
    for line in axis.lines:
        if line not in taken and line.get_transform() == axis.transData:
            yield line, dict(zip("xy", line.get_data(), strict=True))
    for collection in axis.collections:
        if isinstance(collection, PathCollection):
            yield collection, dict(zip("xy", np.transpose(collection.get_offsets()), strict=True))
        elif isinstance(collection, PolyCollection) and collection.get_transform() == axis.transData:
            corners = np.vstack([np.empty((0, 2)), *(path.vertices for path in collection.get_paths())])
            band = pd.Series(corners[:, 1]).groupby(corners[:, 0]).agg(["min", "max"])
            yield collection, {"x": band.index, "y_low": band["min"].to_numpy(), "y_high": band["max"].to_numpy()}
