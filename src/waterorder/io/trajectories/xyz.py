"""The xyz family: plain xyz, extended xyz, and what CP2K, i-PI, SIESTA and LAMMPS put in the comment line."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from waterorder.core.units import BOHR, DALTON, HARTREE
from waterorder.io.trajectories import lammps
from waterorder.io.trajectories.comment import TRUTH, Comment
from waterorder.io.trajectories.elements import identify, masses_of
from waterorder.io.trajectories.snapshot import ISOLATED, Atoms, Record, Snapshot, cell_from_parameters, unit_size
from waterorder.io.trajectories.text import Truncated, next_filled, opened, table, take, take_rows

if TYPE_CHECKING:
    import xarray as xr

_STEP = re.compile(r"(?:^\s*i\s*=|\b(?:Step|Timestep):|(?<!\S)(?:[Ss]tep|Timestep)=)\s*(\d+)(?![\d.])")
_CP2K = re.compile(r"\s*i\s*=\s*\d+,(?:\s*time\s*=\s*([^\s,]+),)?\s*E\s*=\s*([^\s,]+)")
_IPI_CELL = re.compile(r"CELL[({\[](abcABC|H|GENH)[)}\]]:((?:\s*[-+.\deE]+\b)+)")
_COLUMNS = {
    "labels": (str, ("species", "element", "symbols", "z", "numbers", "type")),
    "positions": (float, ("pos", "positions")),
    "unwrapped": (float, ("unwrapped_position",)),
    "velocities": (float, ("velo", "vel", "velocities", "velocity")),
    "momenta": (float, ("momenta",)),
    "masses": (float, ("masses", "mass")),
    "indices": (int, ("source_index",)),
}
_SMALLEST_BOX = 96  # atoms
_UNRECORDED = ("output", "steps", "threads")  # settings that do not change a frame


def blocks(path: Path) -> Iterator[tuple[Comment, list[str]]]:
    """Each frame's comment line and its rows."""
    found, start = _blocks(path), []
    for comment, rows in found:  # LAMMPS does not name its units, but its first frames tell them
        start.append((comment, rows))
        if not comment.is_lammps or len(start) == 2:
            break
    style = _lammps_style(start) if start and start[0][0].is_lammps else None
    for comment, rows in chain(start, found):
        comment.lammps_style = style
        yield comment, rows


def _blocks(path: Path) -> Iterator[tuple[Comment, list[str]]]:
    with opened(path) as stream:
        while header := next_filled(stream):
            count = header.split()[0]
            if not count.isdecimal():
                raise ValueError(f"expected the number of atoms, but found {header.strip()[:60]!r}")
            (line,) = take(stream, 1)
            if not line.endswith("\n"):
                raise Truncated
            yield Comment(line), take_rows(stream, int(count))


def _lammps_style(start: list[tuple[Comment, list[str]]]) -> str | None:
    clocks = [(int(each.keys["timestep"]), float(each.keys["time"])) for each, _ in start if "time" in each.keys]
    comment, rows = start[-1]
    return lammps.likely_style(clocks, comment.column(rows, "vel") if "vel" in comment.columns else None)


def records(path: Path) -> Iterator[Record]:
    for comment, rows in blocks(path):
        step = _STEP.search(comment.line)
        yield Record(partial(_parse, comment, rows), int(step[1]) if step else None)


def ipi_unit(comment: str, quantities: str, default: float) -> float:
    """The length unit in an i-PI tag such as cell{atomic_unit}, in Å."""
    tag = re.search(rf"\b(?:{quantities})\{{(\w*)\}}", comment)
    return default if not tag else BOHR if tag[1] in ("atomic_unit", "automatic", "") else unit_size(tag[1])


def ipi_position_unit(comment: str, default: float) -> float:
    other = re.search(r"\b(velocities|forces|momenta|[vpf]_centroid)\{", comment)
    if other:
        raise ValueError(f"it holds {other[1]}, not positions")
    return ipi_unit(comment, "positions|x_centroid", default)


def _parse(comment: Comment, rows: list[str]) -> Snapshot:
    snapshot, line = _atoms(comment, rows), comment.line
    if cp2k := _CP2K.match(line):
        snapshot.scalars = {"energy": float(cp2k[2]) * HARTREE} | ({"time": float(cp2k[1])} if cp2k[1] else {})
    if ipi := _IPI_CELL.search(line):
        snapshot.length_unit = ipi_position_unit(line, BOHR)
        snapshot.positions *= snapshot.length_unit
        snapshot.cell = _ipi_cell(ipi[1], np.array(ipi[2].split(), float), ipi_unit(line, "cell", BOHR))
    elif comment.is_lammps or comment.keys.keys() & {"properties", "lattice", "pbc"} or len(rows) == 1:
        _read_keys(snapshot, comment)
    return snapshot


def _ipi_cell(style: str, numbers: np.ndarray, unit: float) -> np.ndarray | None:
    if style == "abcABC":
        return cell_from_parameters(numbers[:3] * unit, numbers[3:6])
    matrix = numbers[:9].reshape(3, 3) * unit
    return matrix.T if style == "H" else matrix


def _atoms(comment: Comment, rows: list[str]) -> Snapshot:
    spans, length = comment.columns, comment.unit("length") or 1.0
    columns = {
        key: (kind, spans[name]) for key, (kind, names) in _COLUMNS.items() for name in names[::-1] if name in spans
    }
    if not {"labels", "positions"} <= columns.keys():
        raise ValueError(f"Properties={comment.keys['properties']} lacks species or pos")
    ours = comment.keys.get("waterorder")
    further = [name for name, span in spans.items() if ours and len(span) == 3 and name not in ("pos", "velo")]
    found = table(rows, columns | {name: (float, spans[name]) for name in further})
    indices = found.get("indices")
    unique = indices is not None and len(np.unique(indices)) == len(rows)  # `describe` gives a molecule one index
    atoms = Atoms(found["labels"], masses=found.get("masses"), indices=indices if unique else None)
    snapshot = Snapshot(found["positions"] * length, atoms=atoms, length_unit=length)
    snapshot.unwrapped = found["unwrapped"] * length if "unwrapped" in found else None
    snapshot.vectors, snapshot.settings = {name: found[name] for name in further}, json.loads(ours or "{}")
    if "momenta" in found:  # in ASE's units
        names, kinds = np.unique(atoms.labels, return_inverse=True)
        masses = (
            found["masses"] if "masses" in found else masses_of(Atoms(names), identify(Atoms(names), {}), {})[kinds]
        )
        snapshot.velocities = found["momenta"] / np.where(masses > 0, masses, 1)[:, None] / np.sqrt(DALTON)
    elif "velocities" in found:
        unit = (
            comment.unit("velocity") or 1 / lammps.STYLES[lammps.likely_style([], found["velocities"]) or "real"].time
        )
        snapshot.velocities = found["velocities"] * unit
    return snapshot


def _read_keys(snapshot: Snapshot, comment: Comment) -> None:
    keys = comment.keys
    if "lattice" in keys:
        if (lattice := comment.array("lattice")).size not in (3, 9):
            raise ValueError(f"Lattice needs nine numbers, but is {keys['lattice']!r}")
        snapshot.cell = (np.diag(lattice) if lattice.size == 3 else lattice.reshape(3, 3)) * snapshot.length_unit
    if "pbc" in keys:
        flags = tuple(TRUTH.get(flag, flag != "0") for flag in re.findall(r"\w+", keys["pbc"].lower()))
        snapshot.periodic = flags if len(flags) == 3 else flags[:1] * 3
    elif (snapshot.cell is None or not snapshot.cell.any()) and len(snapshot.positions) < _SMALLEST_BOX:
        snapshot.periodic = ISOLATED  # as the specification has it; more atoms may be a box that has lost its cell
    snapshot.scalars |= comment.scalars()


def header(
    count: int, cell: np.ndarray | None, periodic: Sequence[bool], properties: str, scalars: Mapping[str, Any]
) -> str:
    """The first two lines of an extended xyz frame."""

    def text(value: Any) -> str:
        value = np.asarray(value).item()
        return "FT"[value] if isinstance(value, bool) else json.dumps(value) if isinstance(value, str) else repr(value)

    keys = [] if cell is None else [f'Lattice="{" ".join(map(text, cell.ravel()))}"']
    keys += [f"Properties={properties}", *(f"{name}={text(value)}" for name, value in scalars.items())]
    return f'{count}\n{" ".join(keys)} pbc="{" ".join(map(text, periodic))}"\n'


def append(stream: IO[str], settings: Mapping[str, Any], frames: "xr.Dataset") -> None:
    """Add frames that have `numbers` to an extended xyz file."""
    from ase.data import chemical_symbols

    shape, short = frames["coordinates"].shape, {"coordinates": "pos", "velocities": "velo"}
    names = [
        "coordinates",
        *(name for name in frames if name != "coordinates" and frames[name].ndim == 3 and name != "cell"),
    ]
    columns = [frames[name].values for name in names]
    properties = "species:S:1" + "".join(f":{short.get(str(name), name)}:R:3" for name in names)
    row = " %.10f" * 3 + " %.12g" * 3 * (len(names) - 1)
    for name, kind, number in (("source_index", "I", " %d"), ("masses", "R", " %.10g")):
        if name in frames:
            columns.append(np.broadcast_to(frames[name].values[:, None], (*shape[:2], 1)))
            properties, row = f"{properties}:{name}:{kind}:1", row + number
    template = "".join(f"{chemical_symbols[number]}{row}\n" for number in frames["numbers"].values)
    scalars = {str(name): variable.values for name, variable in frames.variables.items() if variable.dims == ("frame",)}
    recorded = json.dumps({name: value for name, value in sorted(settings.items()) if name not in _UNRECORDED})
    cells = frames["cell"].values if "cell" in frames else None
    for index, numbers in enumerate(np.concatenate(columns, axis=2)):
        cell, keys = None if cells is None else cells[index], {name: values[index] for name, values in scalars.items()}
        stream.write(header(shape[1], cell, [cell is not None] * 3, properties, keys | {"waterorder": recorded}))
        stream.write(template % tuple(numbers.ravel().tolist()))
