"""The xyz family: plain xyz, extended xyz, and what CP2K, i-PI, SIESTA and LAMMPS put in the comment line."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from waterorder.core.units import BOHR, DALTON, HARTREE, HYDROGEN_MASS, OXYGEN_MASS
from waterorder.io.trajectories.snapshot import Atoms, Record, Snapshot, cell_from_parameters
from waterorder.io.trajectories.text import Truncated, next_filled, opened, table, take, take_rows

_IPI_UNITS = {"angstrom": 1.0, "atomic_unit": BOHR, "automatic": BOHR, "": BOHR, "nanometer": 10.0, "meter": 1e10}

_STEP = re.compile(r"(?:^\s*i\s*=|\bStep:|\bTimestep:)\s*(\d+)")
_CP2K = re.compile(r"\s*i\s*=\s*\d+,(?:\s*time\s*=\s*([^\s,]+),)?\s*E\s*=\s*([^\s,]+)")
_PAIR = re.compile(r"""([\w.-]+)\s*=\s*("(?:[^"\\]|\\.)*"|'[^']*'|\{[^}]*\}|\[\[.*?\]\]|\[[^\]]*\]|\S+)""")
_IPI_CELL = re.compile(r"CELL[({\[](abcABC|H|GENH)[)}\]]:((?:\s*[-+.\deE]+\b)+)")
_TRUTH = {"t": True, "true": True, "f": False, "false": False}


def records(path: Path) -> Iterator[Record]:
    with opened(path) as stream:
        while header := next_filled(stream):
            count = header.split()[0]
            if not count.isdecimal():
                raise ValueError(f"expected the number of atoms, but found {header.strip()[:60]!r}")
            (comment,) = take(stream, 1)
            if not comment.endswith("\n"):
                raise Truncated
            step = _STEP.search(comment)
            yield Record(partial(_parse, comment, take_rows(stream, int(count))), int(step[1]) if step else None)


def ipi_unit(comment: str, quantities: str, default: float) -> float:
    """The length unit in an i-PI tag such as cell{atomic_unit}, in Å."""
    tag = re.search(rf"\b(?:{quantities})\{{(\w*)\}}", comment)
    if tag and tag[1] not in _IPI_UNITS:
        raise ValueError(f"the unit in {tag[0]} is not known")
    return _IPI_UNITS[tag[1]] if tag else default


def ipi_position_unit(comment: str, default: float) -> float:
    other = re.search(r"\b(velocities|forces|momenta|[vpf]_centroid)\{", comment)
    if other:
        raise ValueError(f"it holds {other[1]}, not positions")
    return ipi_unit(comment, "positions|x_centroid", default)


def _parse(comment: str, rows: list[str]) -> Snapshot:
    keys = {key: text.strip("\"'{}") for key, text in _PAIR.findall(comment)}
    lowered = {key.lower(): text for key, text in keys.items()}
    snapshot = _atoms(rows, lowered.get("properties", "species:S:1:pos:R:3"))
    if cp2k := _CP2K.match(comment):
        snapshot.scalars = {"energy": float(cp2k[2]) * HARTREE} | ({"time": float(cp2k[1])} if cp2k[1] else {})
    if ipi := _IPI_CELL.search(comment):
        snapshot.length_unit = ipi_position_unit(comment, BOHR)
        snapshot.positions *= snapshot.length_unit
        snapshot.cell = _ipi_cell(ipi[1], np.array(ipi[2].split(), float), ipi_unit(comment, "cell", BOHR))
    elif lowered.keys() & {"properties", "lattice", "pbc"}:
        _read_keys(snapshot, keys, lowered)
    return snapshot


def _ipi_cell(style: str, numbers: np.ndarray, unit: float) -> np.ndarray | None:
    if style == "abcABC":
        return cell_from_parameters(numbers[:3] * unit, numbers[3:6])
    matrix = numbers[:9].reshape(3, 3) * unit
    return matrix.T if style == "H" else matrix


def _atoms(rows: list[str], properties: str) -> Snapshot:
    fields = properties.lower().split(":")
    ends = np.cumsum([int(width) for width in fields[2::3]]).tolist()
    spans = {name: list(range(start, end)) for name, start, end in zip(fields[::3], [0, *ends], ends, strict=False)}
    wanted = {
        "labels": (str, ("species", "element", "symbols", "z", "numbers", "type")),
        "positions": (float, ("pos", "positions")),
        "velocities": (float, ("velo", "vel")),
        "momenta": (float, ("momenta",)),
        "masses": (float, ("masses", "mass")),
    }
    columns = {
        key: (kind, spans[name]) for key, (kind, names) in wanted.items() for name in names[::-1] if name in spans
    }
    if not {"labels", "positions"} <= columns.keys():
        raise ValueError(f"Properties={properties} lacks species or pos")
    found = table(rows, columns)
    snapshot = Snapshot(found["positions"], atoms=Atoms(found["labels"], masses=found.get("masses")))
    snapshot.velocities = found.get("velocities")
    if "momenta" in found:  # in ASE's units. Only the velocities of water are ever used.
        masses = found.get("masses", np.where(found["labels"] == "H", HYDROGEN_MASS, OXYGEN_MASS))
        snapshot.velocities = found["momenta"] / masses[:, None] / np.sqrt(DALTON)
    return snapshot


def _read_keys(snapshot: Snapshot, keys: Mapping[str, str], lowered: Mapping[str, str]) -> None:
    def items(key: str) -> list[str]:
        return re.findall(r"[^\s,\[\]]+", lowered[key].lower())

    if "lattice" in lowered:
        if len(items("lattice")) != 9:
            raise ValueError(f"Lattice needs nine numbers, but is {lowered['lattice']!r}")
        snapshot.cell = np.array(items("lattice"), float).reshape(3, 3)
    if "pbc" in lowered:
        flags = tuple(_TRUTH.get(flag, flag != "0") for flag in items("pbc"))
        snapshot.periodic = flags if len(flags) == 3 else flags[:1] * 3
    for key, text in keys.items():
        name = key.lower() if key.lower() in ("time", "energy") else key
        if name.lower() != "pbc" and (value := _scalar(text)) is not None:
            snapshot.scalars[name] = value


def _scalar(text: str) -> float | None:
    if text.lower() in _TRUTH:
        return _TRUTH[text.lower()]
    try:
        return int(text) if text.lstrip("-").isdecimal() else float(text)
    except ValueError:
        return None


def header(
    count: int, cell: np.ndarray | None, periodic: Sequence[bool], properties: str, scalars: Mapping[str, Any]
) -> str:
    """The first two lines of an extended xyz frame."""

    def text(value: Any) -> str:
        value = np.asarray(value).item()
        return "FT"[value] if isinstance(value, bool) else repr(value)

    keys = [] if cell is None else [f'Lattice="{" ".join(map(text, cell.ravel()))}"']
    keys += [f"Properties={properties}", *(f"{name}={text(value)}" for name, value in scalars.items())]
    return f'{count}\n{" ".join(keys)} pbc="{" ".join(map(text, periodic))}"\n'
