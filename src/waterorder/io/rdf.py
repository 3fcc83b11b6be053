"""A measured g(r) in a text table."""

import re
from pathlib import Path

import numpy as np
import xarray as xr

from waterorder.core.errors import InputError

_CURVES = ("g_oo", "g_oh", "g_hh")
# Without a header, the number of columns after r says what they are.
_LAYOUTS = {
    1: ["g_oo"],
    2: ["g_oo", "g_oo_error"],
    3: list(_CURVES),
    6: [name + end for name in _CURVES for end in ("", "_error")],
}
_NUMBER = re.compile(r"[-+]?[.,]?\d")


def read_rdf(path: str | Path) -> xr.Dataset:
    """Columns are r in Å and g_OO, or r, g_OO, g_OH and g_HH; an error may follow each curve.

    A header that names the pairs may put them in any order, and may give r in nm.
    """
    header, (r, *columns) = _table(path)
    named = dict(zip(_names(header[1:], len(columns), path), columns, strict=True))
    r = r * (10 if re.search(r"(?<![a-z])nm", "".join(header[:1]), re.IGNORECASE) else 1)
    if not np.isfinite([r, *columns]).all() or not (np.diff(r) > 0).all():
        raise InputError(f"{path} must hold finite numbers, with a rising r in the first column.")
    if not 2.5 < (peak := r[np.argmax(named["g_oo"])]) < 3.1:
        raise InputError(f"{path}: g_OO peaks at {peak:g}, not near 2.8 Å. Give r in Å, and g_OO as the second column.")
    if any(values.max() > 0.5 for name, values in named.items() if name.endswith("_error")):
        raise InputError(f"{path}: a column that stands for an error exceeds 0.5. Name the columns in a header.")
    errors = {f"{name}_error": 0 * r for name in _CURVES if name in named}
    variables = {name: ("r", values, {"units": "1"}) for name, values in (errors | named).items()}
    return xr.Dataset(variables, {"r": ("r", r, {"units": "angstrom"})})


def _table(path: str | Path) -> tuple[list[str], np.ndarray]:
    """The last line before the numbers, if it has a field for each column, and the columns."""
    header: list[str] = []
    rows: list[list[float]] = []
    for number, line in enumerate(Path(path).read_text(encoding="utf-8-sig", errors="replace").splitlines(), 1):
        fields = _fields(line.partition("#")[0] if rows else line.lstrip("#").partition("#")[0])
        if not fields:
            continue
        if not rows and (line.lstrip().startswith("#") or not all(map(_NUMBER.match, fields[:2])) or not fields[1:]):
            header = fields
            continue
        try:
            rows.append([float(field.replace(",", ".")) for field in fields])
            if len(fields) != len(rows[0]):
                raise ValueError
        except ValueError:
            raise InputError(f"{path}, line {number}: '{line[:60]}' is not a whole row of numbers.") from None
    if not rows:
        raise InputError(f"{path} holds no rows of numbers. Save it as plain text in UTF-8.")
    return header if len(header) == len(rows[0]) else [], np.transpose(rows)


def _fields(line: str) -> list[str]:
    """A comma is a decimal mark only where something else parts the columns."""
    line = line.replace('"', "").strip()
    separator = "[;|]" if re.search("[;|]", line) else r"\s+" if re.search(r"\d\s+[-+]?\d", line) else None
    parts = re.split(separator or ("," if "," in line else "\t" if "\t" in line else r"\s+(?![(\[])"), line)
    return [part.strip() for part in parts if part.strip()]


def _names(header: list[str], count: int, path: str | Path) -> list[str]:
    names: list[str] = []
    for field in header:
        letters = re.sub("[^a-z±σ]", "", field.lower())
        pair = re.search("oo|oh|ho|hh", letters)
        curve = f"g_{pair[0].replace('ho', 'oh')}" if pair else "".join(names[-1:])
        names.append(curve + "_error" * bool(re.search("err|sig|std|sd|unc|^dg|±|σ", letters)))
    if "g_oo" in names and len(set(names)) == count and set(names) <= set(_LAYOUTS[6]):
        return names
    if count not in _LAYOUTS or {"g_oh", "g_hh"} & set(names) - set(_LAYOUTS[count]):
        raise InputError(f"{path} must hold r, then g_OO or g_OO, g_OH and g_HH, all with or all without errors.")
    return _LAYOUTS[count]
