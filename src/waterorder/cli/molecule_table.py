"""What `describe` and `classify` print."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import xarray as xr


def summary_text(summary: "xr.Dataset", only: Collection[str] | None = None) -> str:
    """A line for each attribute, and a table of the quantities, or of `only` some descriptors."""
    groups = [summary.sel(group=group) for group in summary["group"].values[summary["molecules"].values > 0]]
    rows = [["", "unit", *(f"{group['group'].item()} {what}" for group in groups for what in ("mean", "sd"))]]
    rows[0].append("undefined")
    for place, (name, unit) in enumerate(zip(summary["quantity"].values, summary["unit"].values, strict=True)):
        means, spreads = ([group[what].values[place] for group in groups] for what in ("mean", "sd"))
        if (only is None or name.partition(":")[0] in only) and (unit != "%" or any(means)):
            cells = [cell for pair in zip(means, spreads, strict=True) for cell in _cells(*pair, unit)]
            rows.append([name, unit * (unit != "1"), *cells, str(summary["undefined"].values[:, place].sum() or "")])
    return "\n".join([*(f"{name.capitalize():13}{text}" for name, text in summary.attrs.items()), "", *aligned(rows)])


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """The lines of a table whose first row is its head. Empty columns are left out."""
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    widths = [max(map(len, column)) for column in columns]
    return [
        "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]).rstrip()
        for line in zip(*columns, strict=True)
    ]


def _cells(mean: float, spread: float, unit: str) -> list[str]:
    if unit == "%":
        return [f"{mean:.2f}", ""]
    return [f"{mean:#.5g}", f"{spread:#.3g}".rstrip(".")] if spread >= 0 else ["-", "-"]
