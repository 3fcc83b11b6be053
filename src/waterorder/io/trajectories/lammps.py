"""LAMMPS text dumps and data files. Atoms are put in the order of their ids."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from waterorder.core.units import BOHR
from waterorder.io.trajectories.snapshot import Atoms, Record, Snapshot
from waterorder.io.trajectories.text import Truncated, next_filled, opened, require_whole, table, take, take_rows

# Per `units` style: its length in Å and its time in fs. A file that names none is taken to be in Å.
_UNITS = {
    "real": (1.0, 1.0),
    "metal": (1.0, 1e3),
    "electron": (BOHR, 1.0),
    "nano": (10.0, 1e6),
    "micro": (1e4, 1e9),
    "cgs": (1e8, 1e15),
    "si": (1e10, 1e15),
}
# Per atom style: the columns of the type and of x.
_STYLES = {"atomic": (1, 2), "charge": (1, 3), "full": (2, 4), "dipole": (1, 3), "sphere": (1, 4), "amoeba": (2, 4)}
_STYLES |= dict.fromkeys(("molecular", "bond", "angle"), (2, 3))
_OLD_COLUMNS = ["id", "type", "xs", "ys", "zs"]  # before dumps named theirs
_HEADING = re.compile(r"\s*[A-Z][A-Za-z0-9]*( [A-Z][A-Za-z]*)*\s*")


def dump_records(path: Path) -> Iterator[Record]:
    items: dict[str, str] = {}
    with opened(path) as stream:
        while line := next_filled(stream):
            if not line.endswith("\n"):
                raise Truncated
            if not line.startswith("ITEM:"):
                raise ValueError(f"expected a line that starts with ITEM:, but found {line.strip()[:60]!r}")
            name = line[5:].strip()
            if name.startswith("BOX BOUNDS"):
                items |= {"BOX": name, "BOUNDS": "".join(take(stream, 3))}
            elif name.startswith("ATOMS"):
                if not {"BOX", "NUMBER OF ATOMS"} <= items.keys():
                    raise ValueError("it lacks BOX BOUNDS or NUMBER OF ATOMS")
                rows = take_rows(stream, int(items["NUMBER OF ATOMS"]))
                step = int(items["TIMESTEP"].split()[0]) if "TIMESTEP" in items else None
                yield Record(partial(_parse_dump, items, name.split()[1:] or _OLD_COLUMNS, rows), step)
                items = {name: text for name, text in items.items() if name == "UNITS"}  # stated once
            else:
                items[name] = take(stream, 1)[0].strip()
    if items.keys() - {"UNITS"}:
        raise Truncated


def _dump_box(title: str, bounds: str) -> tuple[np.ndarray, np.ndarray]:
    """The cell and its origin. A tilted cell is stored as the box that bounds it, with the tilts beside."""
    numbers = np.array(bounds.split(), float).reshape(3, -1)
    if "abc" in title:
        return numbers[:, :3], numbers[:, 3]
    xy, xz, yz = numbers[:, 2] if numbers.shape[1] > 2 else (0, 0, 0)
    low = numbers[:, 0] - [min(0, xy, xz, xy + xz), min(0, yz), 0]
    x, y, z = numbers[:, 1] - [max(0, xy, xz, xy + xz), max(0, yz), 0] - low
    return np.array([[x, 0, 0], [xy, y, 0], [xz, yz, z]]), low


def _parse_dump(items: dict[str, str], names: list[str], rows: list[str]) -> Snapshot:
    def vector(pattern: str) -> list[int]:
        axes = [pattern.format(axis) for axis in "xyz"]
        return [names.index(axis) for axis in axes] if set(axes) <= set(names) else []

    style = next((style for style in ("{}", "{}u", "{}s", "{}su") if vector(style)), None)
    if style is None:
        raise ValueError(f"its columns ({' '.join(names)}) hold no coordinates")
    kinds = {"id": int, "type": str, "typelabel": str, "element": str, "mass": float}
    columns = {name: (kind, [names.index(name)]) for name, kind in kinds.items() if name in names}
    columns["positions"] = (float, vector(style))
    length, time = _UNITS.get(items.get("UNITS", ""), (1.0, None))
    if vector("v{}") and items.get("UNITS") in ("real", "metal"):
        columns["velocities"] = (float, vector("v{}"))
    found = _by_id(table(rows, columns))

    cell, origin = _dump_box(items["BOX"], items["BOUNDS"])
    positions = found["positions"] @ cell + origin if "s" in style else found["positions"]
    snapshot = Snapshot(positions * length, cell * length, length_unit=length, scaled="s" in style)
    labels = next((found[name] for name in ("type", "typelabel", "element") if name in found), None)
    snapshot.atoms = Atoms(
        np.full(len(positions), "") if labels is None else labels,
        symbols=found.get("element", found.get("typelabel")),
        masses=found.get("mass"),
        indices=found["id"] - 1 if "id" in found else None,
    )
    if len(boundaries := re.findall(r"\b[pfsm]{2}\b", items["BOX"])) == 3:
        snapshot.periodic = tuple(boundary == "pp" for boundary in boundaries)
        snapshot.cell = snapshot.cell if any(snapshot.periodic) else None
    if time and "TIME" in items:
        snapshot.scalars["time"] = float(items["TIME"]) * time
    if time and "velocities" in found:
        snapshot.velocities = found["velocities"] / time
    return snapshot


def _by_id(found: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    if "id" not in found:
        return found
    order = np.argsort(found["id"], kind="stable")
    if len(twice := np.flatnonzero(np.diff(found["id"][order]) == 0)):
        raise ValueError(f"two atoms have the id {found['id'][order[twice[0]]]}")
    return {name: values[order] for name, values in found.items()}


def data_records(path: Path) -> Iterator[Record]:
    with opened(path) as stream:
        title = stream.readline()
        sections, style = _sections(stream)
    header = "\n".join(" ".join(line.split()) for line in sections[""])
    count = re.search(r"^\s*(\d+)\s+atoms\b", header, re.MULTILINE)
    rows = sections.get("Atoms", [])
    if count is None or len(rows) > int(count[1]):
        raise ValueError(f"its header does not announce the {len(rows)} atoms that it lists")
    if len(rows) < int(count[1]):
        raise Truncated
    require_whole(rows)
    yield Record(partial(_parse_data, title, header, sections, style))


def _sections(stream: IO[str]) -> tuple[dict[str, list[str]], str]:
    """The lines under each heading, without comments, and the atom style if the Atoms heading names it."""
    lines: list[str] = []
    sections, style = {"": lines}, ""
    for line in stream:
        content, mark, comment = line.partition("#")
        if _HEADING.fullmatch(content):
            lines = sections.setdefault(content.strip(), [])
            style = comment.strip().partition(" ")[0].partition("/")[0] if content.strip() == "Atoms" else style
        elif content.strip():
            lines.append(content + "\n" if mark else content)
    return sections, style


def _parse_data(title: str, header: str, sections: dict[str, list[str]], style: str) -> Snapshot:
    def numbers(keywords: str) -> list[float]:
        line = re.search(rf"^(.*?)\b{keywords}\b", header, re.MULTILINE)
        return [float(number) for number in line[1].split()] if line else []

    rows = sections["Atoms"]
    kind, x = _atom_columns(rows, style)
    found = _by_id(table(rows, {"id": (int, [0]), "type": (str, [kind]), "positions": (float, [x, x + 1, x + 2])}))
    cell = None
    if numbers("avec"):
        cell = np.array([numbers(name) for name in ("avec", "bvec", "cvec")])
    elif all(bounds := [numbers(f"{axis}lo {axis}hi") for axis in "xyz"]):
        cell = np.diag([high - low for low, high in bounds])
        cell[[1, 2, 2], [0, 0, 1]] = numbers("xy xz yz") or 0

    types, which = np.unique(found["type"], return_inverse=True)
    names = dict(line.split()[:2] for line in sections.get("Atom Type Labels", []))
    masses = dict(line.split()[:2] for line in sections.get("Masses", []))
    masses |= {names[kind]: mass for kind, mass in masses.items() if kind in names}
    atoms = Atoms(
        found["type"],
        symbols=np.array([names.get(kind, "") for kind in types])[which],
        masses=np.array([masses.get(kind, masses.get(names.get(kind, ""), "nan")) for kind in types], float)[which],
        indices=found["id"] - 1,
    )
    units = re.search(r"\bunits = (\w+)", title)
    length = _UNITS.get(units[1] if units else "", (1.0,))[0]
    return Snapshot(found["positions"] * length, None if cell is None else cell * length, atoms, length_unit=length)


def _atom_columns(rows: list[str], style: str) -> tuple[int, int]:
    """Without a named style the number of columns tells it; three more than usual are image flags."""
    width = len(rows[0].split()) if rows else 0
    if style in _STYLES and width >= _STYLES[style][1] + 3:
        return _STYLES[style]
    if width in (6, 9):  # the third column is a type or a charge
        is_type = all(re.fullmatch(r"[1-9]\d*|[A-Za-z]\S*", "".join(row.split()[2:3])) for row in rows)
        return _STYLES["molecular" if is_type else "charge"]
    if width in (5, 8, 7, 10):
        return _STYLES["atomic" if width in (5, 8) else "full"]
    raise ValueError(f"its atom style is not one of {', '.join(_STYLES)}. Name the style as in 'Atoms # full'")
