"""A measured g(r) in a text table."""

import re
from collections.abc import Collection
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
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)


def read_rdf(path: str | Path) -> xr.Dataset:
    """Columns are r in Å and g_OO, or r, g_OO, g_OH and g_HH; an error may follow each curve.

    A header that names the pairs may put them in any order among other columns, and may give r in nm.
    """
    header, rows = _rows(path)
    places = _columns(header, max(map(len, rows.values())), path)
    table = np.transpose([_numbers(fields, places.values(), f"{path}, line {line}") for line, fields in rows.items()])
    named = dict(zip(places, table, strict=True))
    r = named.pop("r") * (10 if header and re.search(r"(?<![a-z])nm", header[places["r"]], re.IGNORECASE) else 1)
    if not (np.diff(r) > 0).all():
        raise InputError(f"{path}: r, in column {places['r'] + 1}, must rise from row to row.")
    if not 2.5 < (peak := r[np.argmax(named["g_oo"])]) < 3.1:
        raise InputError(f"{path}: g_OO peaks at {peak:g}, not near 2.8 Å. Give r in Å, and g_OO as the second column.")
    if any(values.max() > 0.5 for name, values in named.items() if name.endswith("_error")):
        raise InputError(f"{path}: a column that stands for an error exceeds 0.5. Name the columns in a header.")
    errors = {f"{name}_error": 0 * r for name in _CURVES if name in named}
    variables = {name: ("r", values, {"units": "1"}) for name, values in (errors | named).items()}
    return xr.Dataset(variables, {"r": ("r", r, {"units": "angstrom"})})


def _rows(path: str | Path) -> tuple[list[str], dict[int, list[str]]]:
    """The last line before the numbers, if it has a field for each column, and the rows by their line."""
    header: list[str] = []
    rows: dict[int, list[str]] = {}
    for number, line in enumerate(Path(path).read_text(encoding="utf-8-sig", errors="replace").splitlines(), 1):
        fields = _fields(line.partition("#")[0] if rows else line.strip().lstrip("#").partition("#")[0])
        numbers = sum(bool(_NUMBER.fullmatch(field)) for field in fields)
        if fields and (rows or (2 * numbers >= max(len(fields), 2) and not line.lstrip().startswith("#"))):
            rows[number] = fields
        elif fields:
            header = fields
    if not rows:
        raise InputError(f"{path} holds no rows of numbers. Save it as plain text in UTF-8.")
    return header if len(header) == max(map(len, rows.values())) else [], rows


def _fields(line: str) -> list[str]:
    """A comma is a decimal mark only where something else parts the columns."""
    line = line.replace('"', "").strip()
    separator = "[;|]" if re.search("[;|]", line) else r"\s+" if re.search(r"\d\s+[-+]?\d", line) else None
    parts = re.split(
        separator or ("," if "," in line else "\t" if "\t" in line else r"\s+(?![(\[])"), line.rstrip(",;")
    )
    return [part.strip() for part in parts] if any(parts) else []


def _columns(header: list[str], count: int, path: str | Path) -> dict[str, int]:
    """The place of r and of each curve and error."""
    places: dict[str, int] = {}
    curve = ""
    for place, field in enumerate(header):
        words = field.lower().replace("_", "").replace("-", "")
        pair = re.search(r"oo|oh|hh|(?<![a-fh-z])ho", words)
        doubt = re.search("err|sig|std|sd|unc|^dg|±|σ", words)
        curve = f"g_{pair[0].replace('ho', 'oh')}" if pair else curve
        if re.match(r"r\b|r(a|nm)$|dist|radius", words):
            places.setdefault("r", place)
        elif pair or (doubt and curve):
            places.setdefault(curve + "_error" * bool(doubt), place)
    if "g_oo" in places:
        return {"r": 0} | places
    if count - 1 not in _LAYOUTS or curve:
        raise InputError(f"{path} must hold r, then g_OO or g_OO, g_OH and g_HH, all with or all without errors.")
    return {name: place for place, name in enumerate(["r", *_LAYOUTS[count - 1]])}


def _numbers(fields: list[str], places: Collection[int], where: str) -> list[float]:
    for place in places:
        if not _NUMBER.fullmatch(text := "".join(fields[place : place + 1])):
            raise InputError(f"{where}: column {place + 1} holds '{text}', which is not a number.")
    return [float(fields[place].replace(",", ".")) for place in places]
