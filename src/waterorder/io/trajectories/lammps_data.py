"""LAMMPS data files. Atoms are put in the order of their ids."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from waterorder.io.trajectories.lammps import STYLES, by_id, likely_style
from waterorder.io.trajectories.snapshot import Atoms, Record, Snapshot
from waterorder.io.trajectories.text import Truncated, opened, require_whole, table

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
_HEADING = re.compile(r"\s*[A-Z][A-Za-z0-9]*( [A-Z][A-Za-z]*)*\s*")


def records(path: Path) -> Iterator[Record]:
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
    yield Record(partial(_parse, title, header, sections, style), int(step[1]) if step else None)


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


def _parse(title: str, header: str, sections: dict[str, list[str]], style: str) -> Snapshot:
    def numbers(keywords: str) -> list[float]:
        line = re.search(rf"^(.*?)\b{keywords}\b", header, re.MULTILINE)
        return [float(number) for number in line[1].split()] if line else []

    rows = sections["Atoms"]
    style = _atom_style(rows, style)
    kind, x = _ATOM_STYLES[style]
    columns = {"id": (int, [0]), "type": (str, [kind]), "positions": (float, [x, x + 1, x + 2])}
    if style in ("charge", "full", "dipole", "amoeba"):
        columns["q"] = (float, [x - 1])
    found = by_id(table(rows, columns))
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
        velocities = by_id(table(moving, {"id": (int, [0]), "v": (float, [1, 2, 3])}))["v"]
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
