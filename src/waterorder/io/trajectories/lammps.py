"""LAMMPS text dumps and data files. Atoms are put in the order of their ids."""

import math
import re
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from waterorder.core.units import BOHR, HARTREE
from waterorder.io.trajectories.snapshot import Atoms, Record, Snapshot, unit_size
from waterorder.io.trajectories.text import Truncated, next_filled, opened, require_whole, table, take, take_rows


class Style(NamedTuple):
    """The sizes of a `units` style's units, in Å, fs and eV."""

    length: float
    time: float
    velocity: float
    energy: float = math.nan
    pressure: float = math.nan


STYLES = {
    "real": Style(1.0, 1.0, 1.0, unit_size("kcal/mol"), unit_size("atm")),
    "metal": Style(1.0, 1e3, 1e-3, 1.0, unit_size("bar")),
    "electron": Style(BOHR, 1.0, BOHR / 1.03275, HARTREE, unit_size("Pa")),
    "nano": Style(10.0, 1e6, 1e-5),
    "micro": Style(1e4, 1e9, 1e-5),
    "cgs": Style(1e8, 1e15, 1e-7),
    "si": Style(1e10, 1e15, 1e-5),
}
_LONGEST_STEP = 0.03  # ps; and no one takes as few fs
_FASTEST = 0.3  # Å/fs rms, that of hydrogen at 100,000 K; as many Å/ps are slower than water at 1 K
# Per atom style: the columns of the type and of x.
_ATOM_STYLES = {
    "atomic": (1, 2),
    "charge": (1, 3),
    "full": (2, 4),
    "dipole": (1, 3),
    "sphere": (1, 4),
    "amoeba": (2, 4),
}
_ATOM_STYLES |= dict.fromkeys(("molecular", "bond", "angle"), (2, 3))
_OLD_COLUMNS = ["id", "type", "xs", "ys", "zs"]  # before dumps named theirs
_HEADING = re.compile(r"\s*[A-Z][A-Za-z0-9]*( [A-Z][A-Za-z]*)*\s*")


def likely_style(clocks: list[tuple[int, float]], velocities: np.ndarray | None) -> str | None:
    """Whether a file in Å that names no units is "real" or "metal", by its first steps and times, or its velocities.

    The two differ by a factor of 1000, which is far more than time steps and temperatures do.
    """
    for (first, start), (last, end) in pairwise([(0, 0.0), *clocks][::-1]):
        if first > last and start > end:
            return "metal" if (start - end) / (first - last) < _LONGEST_STEP else "real"
    if velocities is None or not velocities.any():
        return None
    return "metal" if np.sqrt(np.mean(velocities**2)) > _FASTEST else "real"


def dump_records(path: Path) -> Iterator[Record]:
    clocks: list[tuple[int, float]] = []
    for items, names, rows in _dump_blocks(path):
        step = int(items["TIMESTEP"].split()[0]) if "TIMESTEP" in items else None
        if step is not None and "TIME" in items:
            clocks = [*clocks[-1:], (step, float(items["TIME"]))]
        yield Record(partial(_parse_dump, items, names, rows, clocks), step)


def _dump_blocks(path: Path) -> Iterator[tuple[dict[str, str], list[str], list[str]]]:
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
                yield items, name.split()[1:] or _OLD_COLUMNS, take_rows(stream, int(items["NUMBER OF ATOMS"]))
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


def _parse_dump(items: dict[str, str], names: list[str], rows: list[str], clocks: list[tuple[int, float]]) -> Snapshot:
    def vector(pattern: str) -> list[int]:
        axes = [pattern.format(axis) for axis in "xyz"]
        return [names.index(axis) for axis in axes] if set(axes) <= set(names) else []

    wrapped, unwrapped = (next(filter(vector, kinds), "") for kinds in (("{}", "{}s"), ("{}u", "{}su")))
    if not (wrapped or unwrapped):
        raise ValueError(f"its columns ({' '.join(names)}) hold no coordinates")
    kinds = {"id": int, "type": str, "typelabel": str, "element": str, "mass": float, "q": float}
    columns = {name: (kind, [names.index(name)]) for name, kind in kinds.items() if name in names}
    columns |= {kind: (float, vector(kind)) for kind in (wrapped, unwrapped or "i{}", "v{}") if kind and vector(kind)}
    found = _by_id(table(rows, columns))

    style = STYLES.get(items.get("UNITS") or likely_style(clocks, found.get("v{}")) or "")
    length = style.length if style else 1.0
    cell, origin = _dump_box(items["BOX"], items["BOUNDS"])
    places = {
        kind: (found[kind] @ cell + origin if "s" in kind else found[kind]) * length
        for kind in (wrapped, unwrapped)
        if kind
    }
    positions = places[wrapped or unwrapped]
    snapshot = Snapshot(positions, cell * length, length_unit=length, scaled="s" in (wrapped or unwrapped))
    snapshot.unwrapped = positions + found["i{}"] @ cell * length if "i{}" in found else places.get(unwrapped)
    labels = next((found[name] for name in ("type", "typelabel", "element") if name in found), None)
    snapshot.atoms = Atoms(
        np.full(len(positions), "") if labels is None else labels,
        symbols=found.get("element", found.get("typelabel")),
        masses=found.get("mass"),
        indices=found["id"] - 1 if "id" in found else None,
        charges=found.get("q"),
    )
    if len(boundaries := re.findall(r"\b[pfsm]{2}\b", items["BOX"])) == 3:
        snapshot.periodic = tuple(boundary == "pp" for boundary in boundaries)
        snapshot.cell = snapshot.cell if any(snapshot.periodic) else None
    if "TIME" in items and (style or not float(items["TIME"])):
        snapshot.scalars["time"] = float(items["TIME"]) * (style.time if style else 0)
    if "v{}" in found and (style or not found["v{}"].any()):
        snapshot.velocities = found["v{}"] * (style.velocity if style else 0)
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
    step = re.search(r"\btimestep = (\d+)", title)
    yield Record(partial(_parse_data, title, header, sections, style), int(step[1]) if step else None)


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
    style = _atom_style(rows, style)
    kind, x = _ATOM_STYLES[style]
    columns = {"id": (int, [0]), "type": (str, [kind]), "positions": (float, [x, x + 1, x + 2])}
    if style in ("charge", "full", "dipole", "amoeba"):
        columns["q"] = (float, [x - 1])
    found = _by_id(table(rows, columns))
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
        charges=found.get("q"),
    )
    velocities = None
    if moving := sections.get("Velocities", []):
        if len(moving) != len(rows):
            raise ValueError(f"it has {len(rows)} atoms but {len(moving)} velocities, as if it were truncated")
        require_whole(moving)
        velocities = _by_id(table(moving, {"id": (int, [0]), "v": (float, [1, 2, 3])}))["v"]
    named = re.search(r"\bunits = (\w+)", title)
    units = STYLES.get(named[1] if named else likely_style([], velocities) or "", STYLES["real"])
    snapshot = Snapshot(found["positions"] * units.length, atoms=atoms, length_unit=units.length)
    snapshot.cell = None if cell is None else cell * units.length
    snapshot.velocities = None if velocities is None else velocities * units.velocity
    return snapshot


def _atom_style(rows: list[str], style: str) -> str:
    """Without a named style the number of columns tells it; three more than usual are image flags."""
    width = len(rows[0].split()) if rows else 0
    if style in _ATOM_STYLES and width >= _ATOM_STYLES[style][1] + 3:
        return style
    if width in (6, 9):  # the third column is a type or a charge
        is_type = all(re.fullmatch(r"[1-9]\d*|[A-Za-z]\S*", "".join(row.split()[2:3])) for row in rows)
        return "molecular" if is_type else "charge"
    if width in (5, 8, 7, 10):
        return "atomic" if width in (5, 8) else "full"
    raise ValueError(f"its atom style is not one of {', '.join(_ATOM_STYLES)}. Name the style as in 'Atoms # full'")
