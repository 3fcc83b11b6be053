"""Numbers and lists as the report writes them."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

MISSING = "–"


def number(value: float, digits: int) -> str:
    return f"{value:.{digits}f}" if np.isfinite(value) else MISSING


def with_error(value: float, error: float, digits: int) -> str:
    return number(value, digits) + (f" ± {error:.{digits}f}" if np.isfinite(value + error) else "")


def shown(table: pd.DataFrame, name: str, digits: int) -> list[str]:
    """A numeric column as text, with its `_error` column if there is one."""
    errors = table.get(f"{name}_error", np.full(len(table), np.nan))
    return [with_error(value, error, digits) for value, error in zip(table[name], errors, strict=True)]


def listing(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def span(values: Iterable[float], form: str = "g") -> str:
    """'3' or '3 to 5'."""
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(format(value, form) for value in (ordered[0], ordered[-1])))
