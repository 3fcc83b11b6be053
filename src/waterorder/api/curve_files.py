"""Writing and drawing the curves of `profile` and `correlate`."""

import logging
import math
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import xarray as xr

from waterorder.core.atomic import replacing
from waterorder.core.errors import InputError
from waterorder.core.series import COVERAGE
from waterorder.io.netcdf import write_dataset
from waterorder.observables.tables import long_table


class Panel(NamedTuple):
    label: str
    curves: Mapping[str, str]  # the legend's text for each variable
    logarithmic: bool = False  # along its axis, if that is long
    drawn: Any = True  # which of its points
    top: float | None = None  # of the values that are in view


Finish = Callable[[xr.Dataset, Sequence[str], Sequence[Panel]], xr.Dataset]


@contextmanager
def curve_files(output: str | Path | None, plot: str | Path | None, settings: Mapping[str, Any]) -> Iterator[Finish]:
    """Claim the files before the work starts. Yields the function that takes the results, their notes and panels."""
    if output and Path(output).suffix not in (".nc", ".csv"):
        raise InputError(f"Cannot write {output}: its name must end in .nc or .csv.")
    if plot:
        from waterorder.api.molecule_plot import check_plot_name

        check_plot_name(plot)

    def finish(results: xr.Dataset, notes: Sequence[str], panels: Sequence[Panel]) -> xr.Dataset:
        for note in notes:
            logging.getLogger("waterorder").warning(note)
        results = results.assign_attrs(notes="\n".join(notes))
        if table and table.suffix == ".nc":
            write_dataset(results, table, settings)
        elif table and "count" in results:  # a profile has one axis, and so a row for each bin
            results[[name for name in results if results[name].dims]].to_dataframe().to_csv(table, float_format="%.8g")
        elif table:
            long_table(results).to_csv(table, index=False, float_format="%.8g")
        if picture:
            _draw(results, panels, picture)
        return results

    with ExitStack() as stack:
        table, picture = (stack.enter_context(replacing(path)) if path else None for path in (output, plot))
        yield finish


def _draw(results: xr.Dataset, panels: Sequence[Panel], path: Path) -> None:
    from matplotlib.figure import Figure

    from waterorder.api.molecule_plot import with_units

    columns = len(panels) if len(panels) < 4 else math.ceil(math.sqrt(len(panels)))
    rows = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(4 * columns, 3 * rows + 0.3), layout="constrained")
    for place, panel in enumerate(panels, 1):
        axis = results[results[next(iter(panel.curves))].dims[0]]
        logarithmic = panel.logarithmic and len(axis) > 16
        if axis.units == "fs":
            axis = (axis / 1000).assign_attrs(axis.attrs, units="ps")
        axis = axis.where(axis > 0) if logarithmic else axis
        axes = figure.add_subplot(rows, columns, place, xscale="log" if logarithmic else "linear")
        for name, label in panel.curves.items():
            curve, reach = results[name].where(panel.drawn), COVERAGE * results[f"{name}_error"]
            (line,) = axes.plot(axis, curve, ".-", markersize=3, linewidth=1, label=label.replace("$", r"\$"))
            axes.fill_between(axis, curve - reach, curve + reach, color=line.get_color(), alpha=0.25, linewidth=0)
        axes.set_ylim(0 if panel.top else None, panel.top)
        axes.set_xlabel(textwrap.fill(with_units(axis.long_name, axis.units), 44))
        axes.set_ylabel(textwrap.fill(with_units(panel.label, curve.units), 34))
        axes.spines[["top", "right"]].set_visible(False)
        if any(panel.curves.values()):
            axes.legend(frameon=False)
    figure.suptitle("Bands are 95% intervals, where the run is long enough for them.", fontsize=8)
    figure.savefig(path, dpi=150)
