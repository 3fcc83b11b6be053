"""A chapter of the report, with its tables and figures as files beside it. All text is escaped.

What has nothing to show is left out: a figure or a panel without data, a table without rows, a column without values,
and a heading with nothing under it.
"""

from base64 import b64encode
from collections.abc import Iterable, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

from waterorder.core.atomic import replacing
from waterorder.pipeline.document import write_chapter
from waterorder.pipeline.figure_data import plotted
from waterorder.pipeline.wording import MISSING

_DOTS_PER_INCH = 150
_PAGE_DOTS_PER_INCH = 96


class Chapter:
    """Collects the parts of a chapter in order. Files go to `tables` and `figures` in the results folder.

    The answer, the warnings and the limits have their own places in the report, so they may be given at any point.
    """

    def __init__(self, title: str, results: str | Path) -> None:
        self._title, self._results, self._answer = title, Path(results), ""
        self._parts: list[dict[str, Any]] = []
        self._warnings: list[str] = []
        self._limits: list[str] = []
        self._files: list[str] = []

    def answer(self, text: str) -> None:
        """What the study found, for the opening screen."""
        self._answer = text

    def warn(self, text: str) -> None:
        """What makes numbers doubtful, for the opening screen."""
        self._warnings.append(text)

    def limit(self, text: str) -> None:
        """Something that this run cannot show, for the list that ends the chapter."""
        self._limits.append(text)

    def heading(self, text: str) -> None:
        self._parts.append({"kind": "heading", "text": text})

    def text(self, text: str) -> None:
        if text:
            self._parts.append({"kind": "text", "text": text})

    def bullets(self, items: Iterable[str]) -> None:
        if lines := list(items):
            self._parts.append({"kind": "bullets", "lines": lines})

    def terms(self, definitions: Mapping[str, str]) -> None:
        self._parts.append({"kind": "terms", "definitions": dict(definitions)})

    def table(self, table: pd.DataFrame, caption: str, *, folded: bool = False) -> None:
        """Show a table's cells as they are, without its index. A folded table opens on a click."""
        cells = table.astype(object).where(table.notna(), MISSING)
        cells = cells.loc[:, ~cells.isin([MISSING, ""]).all()]
        if cells.size:
            rows = cells.to_numpy().tolist()
            self._parts.append({"kind": "table", "columns": [*cells], "rows": rows, "text": caption, "folded": folded})

    def csv(self, name: str, table: pd.DataFrame) -> None:
        """Write tables/NAME.csv."""
        _write_csv(table, self._file(f"tables/{name}.csv"))

    def figure(
        self, name: str, figure: Figure | None, caption: str, *, key: bool = False, data: pd.DataFrame | None = None
    ) -> None:
        """Show it, and write figures/NAME.png, .pdf and .csv. A `key` figure is on the opening screen too.

        The CSV holds what is plotted, unless `data` is given.
        """
        if figure is not None and data is None:
            data = _without_empty_panels(figure)
        if figure is None or data is None or data.empty:
            for suffix in ("png", "pdf", "csv"):
                (self._results / f"figures/{name}.{suffix}").unlink(missing_ok=True)
            return
        _write_csv(data, self._file(f"figures/{name}.csv"))
        with replacing(path := self._file(f"figures/{name}.png")) as temporary:
            figure.savefig(temporary, dpi=_DOTS_PER_INCH)
        figure.set_layout_engine("none")  # it is laid out now, which is half of the work
        with replacing(self._file(f"figures/{name}.pdf")) as temporary, rc_context({"pdf.fonttype": 42}):
            figure.savefig(temporary, dpi=2 * _DOTS_PER_INCH, metadata={"CreationDate": None})
        image, width = b64encode(path.read_bytes()).decode(), round(figure.get_figwidth() * _PAGE_DOTS_PER_INCH)
        self._parts.append(
            {"kind": "figure", "name": name, "image": image, "width": width, "text": caption, "key": key}
        )

    def write(self, path: str | Path) -> None:
        closing = {"kind": "heading", "text": "What this run cannot show"}
        parts = [*self._parts, closing, *[{"kind": "bullets", "lines": self._limits}] * bool(self._limits), closing]
        parts = [part for part, after in pairwise(parts) if not part["kind"] == after["kind"] == "heading"]
        write_chapter(path, parts, title=self._title, answer=self._answer, warnings=self._warnings, files=self._files)

    def _file(self, name: str) -> Path:
        self._files.append(name)
        (self._results / name).parent.mkdir(parents=True, exist_ok=True)
        return self._results / name


def panels(rows: int = 1, columns: int = 1, **sharing: Any) -> tuple[Figure, np.ndarray]:
    """A figure that fits the page, and its axes over (row, column). `sharing` takes `sharex` and `sharey`."""
    size = (min(3.0 + 3.5 * columns, 10.5), 3.6 if rows == 1 else 0.6 + 2.3 * rows)
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **sharing)
    for axis in axes.flat:
        axis.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _without_empty_panels(figure: Figure) -> pd.DataFrame | None:
    """Remove the panels on which nothing is plotted, and return what the others show."""
    tables: list[pd.DataFrame] = []
    for axis in figure.axes:
        if series := plotted(axis):
            labels = {"title": axis.get_title() or axis.get_title("left")}
            labels |= {"x_axis": axis.get_xlabel(), "y_axis": axis.get_ylabel()}
            tables.append(pd.concat(series).assign(panel=len(tables) + 1, **labels))
        else:
            axis.remove()
    return pd.concat(tables).dropna(axis="columns", how="all") if tables else None


def _write_csv(table: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    inert = table.map(lambda cell: f"'{cell}" if isinstance(cell, str) and cell[:1] in tuple("=+-@") else cell)
    with replacing(path) as temporary:
        inert.to_csv(temporary, index=False, float_format="%.8g")
