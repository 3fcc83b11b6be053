"""A chapter of the report, with its tables and figures as files beside it. All text is escaped."""

from base64 import b64encode
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from waterorder.core.atomic import replacing
from waterorder.pipeline.document import render

_DOTS_PER_INCH = 150
_PAGE_DOTS_PER_INCH = 96


class Chapter:
    """Collects the parts of a chapter in order. Files go to `tables` and `figures` in the results folder."""

    def __init__(self, title: str, results: str | Path) -> None:
        self._title, self._results = title, Path(results)
        self._parts: list[dict[str, Any]] = []

    def heading(self, text: str) -> None:
        self._parts.append({"kind": "heading", "text": text})

    def text(self, text: str) -> None:
        self._parts.append({"kind": "text", "text": text})

    def bullets(self, items: Iterable[str]) -> None:
        self._parts.append({"kind": "bullets", "lines": list(items)})

    def table(self, table: pd.DataFrame, caption: str, *, folded: bool = False) -> None:
        """Show a table's cells as they are, without its index. A folded table opens on a click."""
        cells = table.astype(object).where(table.notna(), "–").to_numpy().tolist()
        self._parts.append({"kind": "table", "columns": list(table), "rows": cells, "text": caption, "folded": folded})

    def csv(self, name: str, table: pd.DataFrame) -> None:
        """Write tables/NAME.csv. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
        inert = table.map(lambda cell: f"'{cell}" if isinstance(cell, str) and cell[:1] in tuple("=+-@") else cell)
        with replacing(self._file("tables", f"{name}.csv")) as temporary:
            inert.to_csv(temporary, index=False, float_format="%.8g")

    def figure(self, name: str, figure: Figure, caption: str) -> None:
        """Write figures/NAME.png and show it."""
        path = self._file("figures", f"{name}.png")
        with replacing(path) as temporary:
            figure.savefig(temporary, dpi=_DOTS_PER_INCH)
        width = round(figure.get_figwidth() * _PAGE_DOTS_PER_INCH)
        image = b64encode(path.read_bytes()).decode()
        self._parts.append({"kind": "figure", "image": image, "width": width, "text": caption})

    def extend(self, other: "Chapter") -> None:
        """Append another chapter's parts, so that a summary can stand before what it sums up."""
        self._parts += other._parts

    def write(self, path: str | Path) -> None:
        render("chapter.html", path, title=self._title, parts=self._parts)

    def _file(self, folder: str, name: str) -> Path:
        (self._results / folder).mkdir(parents=True, exist_ok=True)
        return self._results / folder / name


def panels(rows: int = 1, columns: int = 1, **sharing: Any) -> tuple[Figure, np.ndarray]:
    """A figure that fits the page, and its axes over (row, column). `sharing` takes `sharex` and `sharey`."""
    size = (min(3.0 + 3.5 * columns, 10.5), 3.6 if rows == 1 else 0.6 + 2.3 * rows)
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **sharing)
    for axis in axes.flat:
        axis.spines[["top", "right"]].set_visible(False)
    return figure, axes


def placeholder(reason: str) -> Figure:
    """What stands in for a figure that this run has no data for."""
    figure = Figure(figsize=(8, 0.6))
    figure.text(0.5, 0.5, f"Not available: {reason}", ha="center", va="center", color="0.35")
    return figure
