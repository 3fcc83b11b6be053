"""What the commands that compute values per molecule print."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import xarray as xr


def summary_text(summary: "xr.Dataset", only: Collection[str] | None = None) -> str:
    """A line for each attribute, and for each file a table of the quantities, or of `only` some descriptors."""
    lines = _in_words(summary)
    if "file" not in summary.dims:
        return "\n".join([*lines, "", *_table(summary, only)])
    for place, name in enumerate(summary["file"].values):
        lines += ["", name, *_table(summary.isel(file=place), only)]
    return "\n".join(lines)


def curves_text(results: "xr.Dataset") -> str:
    """A line for each attribute and each single number, and the names of the curves."""
    from waterorder.observables.tables import shown

    variables = {str(name): variable for name, variable in results.items() if not str(name).endswith("_error")}
    numbers = [
        f"{name} = {shown(results, name)}{f' {variable.units}' * (variable.units != '1')}: {variable.long_name}"
        for name, variable in variables.items()
        if not variable.dims
    ]
    curves = ", ".join(name for name, variable in variables.items() if variable.dims)
    return "\n".join([*_in_words(results), f"{'Curves':13}{curves}", *[""] * bool(numbers), *numbers])


def _in_words(results: "xr.Dataset") -> list[str]:
    """Warnings and notes have been logged already."""
    told = {name: str(text) for name, text in results.attrs.items() if name not in ("warnings", "notes")}
    return [f"{name.capitalize():13}{line}" for name, text in told.items() for line in text.splitlines()]


def _table(summary: "xr.Dataset", only: Collection[str] | None) -> list[str]:
    from waterorder.observables.tables import with_error

    groups = [summary.sel(group=group) for group in summary["group"].values[summary["molecules"].values > 0]]
    rows = [["", "unit", *(head for each in groups for head in (f"{each['group'].item()} mean", "error", "sd"))]]
    rows[0].append("undefined")
    for place, (name, unit) in enumerate(zip(summary["quantity"].values, summary["unit"].values, strict=True)):
        numbers = [[group[what].values[place] for what in ("mean", "error", "sd")] for group in groups]
        if any(each[0] for each in numbers) if unit == "%" else only is None or name in only:
            cells = [cell for each in numbers for cell in _cells(*each, unit=unit)]
            rows.append([name, unit * (unit != "1"), *cells, str(summary["undefined"].values[:, place].sum() or "")])
    if "zeta_states" not in summary or not summary["zeta_states"].notnull().all():
        return aligned(rows)
    share, *shape = map(with_error, summary["zeta_states"].values, summary["zeta_states_error"].values)
    means = f"The states' means are {shape[0]} Å and {shape[2]} Å."
    return [*aligned(rows), "", f"A two-state fit of zeta gives an ordered share of {share}. {means}"]


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """The lines of a table whose first row is its head. Empty columns are left out."""
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    widths = [max(map(len, column)) for column in columns]
    return [
        "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]).rstrip()
        for line in zip(*columns, strict=True)
    ]


def _cells(mean: float, error: float, spread: float, *, unit: str) -> list[str]:
    shown = f"{error:#.2g}".rstrip(".") if error > 0 else ""
    if unit == "%":
        return [f"{mean:.2f}", shown, ""]
    return [f"{mean:#.5g}", shown, f"{spread:#.3g}".rstrip(".")] if spread >= 0 else ["-", "", "-"]
