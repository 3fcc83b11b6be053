"""A trajectory from any source, with the user's options applied: a stream of frames with elements and a cell."""

import logging
import os
import re
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from waterorder.core.cell import widths
from waterorder.core.errors import InputError, suggestion
from waterorder.io.trajectories import cell_files as cells
from waterorder.io.trajectories import libraries
from waterorder.io.trajectories.elements import any_heavy_hydrogen, identify, parse_types
from waterorder.io.trajectories.formats import detect, suffix_of
from waterorder.io.trajectories.snapshot import ISOLATED, LENGTH_UNITS, PERIODIC, Atoms, Record, Snapshot
from waterorder.io.trajectories.text import Truncated, is_compressed

_VACUUM = 30.0  # Å between images along a direction that is not periodic
_FARTHEST = 1e7  # Å: a coordinate beyond this comes from a run that blew up


@dataclass
class Frame:
    where: str  # names it in a message
    index: int  # in the whole trajectory, from 0
    positions: np.ndarray
    numbers: np.ndarray  # atomic numbers; 0 for what is no element
    indices: np.ndarray  # of the atoms in the source
    cell: np.ndarray | None  # None for a cluster
    periodic: tuple[bool, ...]
    velocities: np.ndarray | None
    scalars: dict[str, float]
    units: dict[str, str]
    whole: bool  # known to be whole molecules in O, H, H order

    def search_cell(self) -> np.ndarray | None:
        """The cell for finding neighbours: along a direction that is not periodic, its images are out of reach."""
        if self.cell is None or all(self.periodic):
            return self.cell
        cell, closed = _completed(self.cell, self.periodic), ~np.array(self.periodic)
        cell[closed] *= np.ptp(self.positions @ cell[closed].T, axis=0)[:, None] + _VACUUM
        return cell

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Name this frame in any complaint about its contents."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.where}: {error}") from None


class Trajectory:
    """A path, ASE Atoms, an iterable of them, or an MDAnalysis Universe or AtomGroup. The options are the command's.

    With `paired`, the topology and the types may be meant for a companion file, and are ignored if they do not fit.
    """

    def __init__(
        self,
        source: Any,
        *,
        topology: str | Path | None = None,
        types: str | Mapping[Any, str] | None = None,
        cell: Any = None,
        frames: str | slice | None = None,
        length_unit: str | None = None,
        paired: bool = False,
    ) -> None:
        if length_unit not in (None, *LENGTH_UNITS):
            raise InputError(f"--length-unit {length_unit} is not known. {suggestion(str(length_unit), LENGTH_UNITS)}")
        self._length_unit, self._paired = length_unit, paired
        self._window = _parse_window(frames)
        self._types = parse_types(types)
        self.name, self.format, self._records, self.quick_to_count = _open(source)
        self._cluster = isinstance(cell, str) and cell.lower() == "none"
        self._cell = None if cell is None or self._cluster else cells.parse_cell(cell)
        self._topology_name, self._topology = topology, None if topology is None else _read_topology(Path(topology))
        self._known: tuple[Atoms, np.ndarray] | None = None

    def count(self) -> int:
        """The number of selected frames. It takes a pass through the file, which also finds it if it is truncated."""
        return sum(1 for _ in self._selected())

    def __iter__(self) -> Iterator[Frame]:
        earliest, latest, repeats = np.inf, -np.inf, 0
        for index, record in self._selected():
            where = f"{self.name}, frame {index}"
            with _explained(self.name, partial(int, index)):
                snapshot = record.load()
            frame = self._frame(snapshot, index, where)
            if record.step is not None:
                frame.scalars["step"] = record.step
            clock = frame.scalars.get("step", frame.scalars.get("time"))
            if clock is not None:
                repeats, earliest, latest = repeats + (clock <= latest), min(clock, earliest), max(clock, latest)
            yield frame
        if repeats and latest > earliest:  # some programs write the same time on every frame
            logging.getLogger("waterorder").warning(
                f"{self.name}: {repeats} of the frames repeat earlier steps or times, as after a restart. "
                "All are kept; use --frames to leave some out."
            )

    def has_heavy_hydrogen(self) -> bool:
        """Whether the frame read last names deuterium or tritium, or gives a hydrogen such a mass."""
        return self._known is not None and any_heavy_hydrogen(*self._known)

    def _all(self) -> Generator[tuple[int, Record]]:
        count = 0
        with _explained(self.name, lambda: count):
            for record in (
                cells.with_cells(self._records, self._cell) if isinstance(self._cell, Path) else self._records()
            ):
                yield count, record
                count += 1
        if not count:
            raise InputError(f"{self.name} is empty: it holds no frames.")

    def _selected(self) -> Iterator[tuple[int, Record]]:
        start, stop, step = self._window.start, self._window.stop, self._window.step
        if (start or 0) < 0 or (stop or 0) < 0:
            start, stop, step = self._window.indices(sum(1 for _ in self._all()))
        found = None
        with closing(self._all()) as records:
            for found in islice(records, start, stop, step):
                yield found
        if found is None:
            raise InputError(f"--frames selects none of the {sum(1 for _ in self._all())} frames of {self.name}.")

    def _frame(self, snapshot: Snapshot, index: int, where: str) -> Frame:
        if not abs(snapshot.positions).max(initial=0) < _FARTHEST or not len(snapshot.positions):
            raise InputError(f"{where}: it has no atoms, or coordinates that are NaN or huge. Skip it with --frames.")
        atoms = self._atoms(snapshot, where)
        if snapshot.whole:
            self._known = atoms, np.tile([8, 1, 1], len(atoms.labels) // 3)
        elif self._known is None or not _same(atoms, self._known[0]):
            foreign = self._paired and self._types.keys().isdisjoint(atoms.labels.tolist())
            try:
                self._known = atoms, identify(atoms, {} if foreign else self._types)
            except InputError as error:
                raise InputError(f"{self.name}: {error}") from None
        positions, cell, periodic = self._geometry(snapshot, where)
        indices = np.arange(len(positions)) if atoms.indices is None else atoms.indices
        whole = snapshot.whole and self._cell is None and not (self._cluster or self._length_unit)
        extras = snapshot.velocities, dict(snapshot.scalars), snapshot.units
        return Frame(where, index, positions, self._known[1], indices, cell, periodic, *extras, whole)

    def _atoms(self, snapshot: Snapshot, where: str) -> Atoms:
        own, given, count = snapshot.atoms, self._topology, len(snapshot.positions)
        if given is None:
            if own is None:
                raise InputError(
                    f"{self.name} does not name its atoms. Give a file that does with --topology "
                    "(gro, tpr, pdb, psf, prmtop, xyz or LAMMPS data)."
                )
            return own
        if len(given.labels) == count:
            return given if own is None or own.indices is None else replace(given, indices=own.indices)
        if own and own.indices is not None and given.indices is not None and np.isin(own.indices, given.indices).all():
            rows = np.searchsorted(given.indices, own.indices)  # a dump of some of the atoms
            columns = (getattr(given, field.name) for field in fields(given))
            return Atoms(*(None if column is None else column[rows] for column in columns))  # type: ignore[arg-type]
        if own and self._paired:
            return own
        raise InputError(
            f"{where} has {count} atoms, but the topology {self._topology_name} has {len(given.labels)}. "
            "Give a --topology with the same atoms as the trajectory."
        )

    def _geometry(self, snapshot: Snapshot, where: str) -> tuple[np.ndarray, np.ndarray | None, tuple[bool, ...]]:
        scale = LENGTH_UNITS[self._length_unit] / snapshot.length_unit if self._length_unit else 1.0
        positions, periodic = snapshot.positions * scale, snapshot.periodic
        cell = None if snapshot.cell is None else snapshot.cell * scale
        given = self._cell if isinstance(self._cell, np.ndarray) else snapshot.given_cell
        if self._cluster:
            return positions, None, ISOLATED
        if given is not None:
            if snapshot.scaled and cell is not None:
                positions = positions @ np.linalg.solve(cell, given)
            return positions, given, PERIODIC
        if not any(periodic):
            if cell is not None and cells.is_cell(cell) and np.all(_gaps(positions, cell) < 2):
                raise InputError(
                    f"{where} is marked as not periodic, yet its atoms fill its cell. If it is periodic, set pbc or "
                    "give the cell with --cell; if it is a cluster, use --cell none."
                )
            return positions, None, ISOLATED
        frame_cell = cell if cell is None or all(periodic) else _completed(cell, periodic)
        if not cells.is_cell(frame_cell):
            raise InputError(
                f"{where} has no cell{' (only a placeholder)' if cell is not None and cell.any() else ''}. Give it "
                "with --cell a,b,c[,alpha,beta,gamma] or --cell FILE (CP2K's .cell file, or a structure with a cell), "
                "or use --cell none for an isolated cluster."
            )
        return positions, cell, periodic


def _completed(cell: np.ndarray, periodic: tuple[bool, ...]) -> np.ndarray:
    """The periodic vectors, with unit normals in place of the others."""
    cell, kept = cell.copy(), np.array(periodic)
    cell[~kept] = np.linalg.svd(cell[kept])[2][kept.sum() :]
    return cell


def _gaps(positions: np.ndarray, cell: np.ndarray) -> np.ndarray:
    """The empty space between the atoms and their images, along each direction."""
    return (1 - np.ptp(positions @ np.linalg.inv(cell), axis=0)) * widths(cell)


def _same(atoms: Atoms, other: Atoms) -> bool:
    def same(name: str) -> bool:
        mine, theirs = getattr(atoms, name), getattr(other, name)
        return mine is theirs or (mine is not None and theirs is not None and mine.tobytes() == theirs.tobytes())

    return all(map(same, ("labels", "symbols", "masses", "residues")))


def _parse_window(frames: str | slice | None) -> slice:
    window = frames if isinstance(frames, slice) else slice(None)
    if isinstance(frames, str | int):
        text = str(frames).replace(" ", "")
        if not re.fullmatch(r"-?\d+|(-?\d+)?(:(-?\d+)?){1,2}", text):
            raise InputError(f"Cannot understand --frames {frames}. Give START:STOP:STEP, as in --frames 100::10.")
        parts = [int(part) if part else None for part in text.split(":")]
        window = slice(*parts) if len(parts) > 1 else slice(int(text), int(text) + 1 or None)
    if window.step is not None and window.step < 1:
        raise InputError("The step of --frames must be at least 1.")
    return window


def _open(source: Any) -> tuple[str, str, Callable[[], Iterator[Record]], bool]:
    """A source's name and format, the function that starts a pass through it, and whether a pass is cheap."""
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if not path.is_file():
            raise InputError(f"Cannot read {path}: {'it is not a file' if path.exists() else 'there is no such file'}.")
        found = detect(path)
        return str(path), found.name, partial(found.records, path), not is_compressed(path)
    if hasattr(source, "universe"):
        return "The Universe", "MDAnalysis", partial(libraries.universe_records, source), True
    images = [source] if hasattr(source, "get_chemical_symbols") else source
    if not isinstance(images, Iterable):
        raise InputError(f"Expected a path, ASE Atoms, a list of them or a Universe, not {type(source).__name__}.")
    images = list(images) if isinstance(images, Iterator) else images
    return "The input", "ASE", partial(libraries.ase_records, images), True


def _read_topology(path: Path) -> Atoms:
    if path.is_file() and (kind := libraries.TOPOLOGY_FORMATS.get(suffix_of(path))):
        return libraries.read_topology(path, kind)
    records = _open(path)[2]
    with _explained(str(path), lambda: 0):
        atoms = next((record.load().atoms for record in records()), None)
    if atoms is None:
        raise InputError(f"--topology {path}: that file does not name its atoms.")
    return atoms


@contextmanager
def _explained(name: str, index: Callable[[], int]) -> Iterator[None]:
    """Turn a reader's failure into a message that names the file and the frame."""
    try:
        yield
    except InputError:
        raise
    except Truncated as error:
        remedy = f" Use --frames :{index()} to read the frames before it." if index() else ""
        raise InputError(f"{name} is truncated: it ends inside frame {index()}.{remedy}") from error
    except (ValueError, IndexError, KeyError, OSError, RuntimeError) as error:
        raise InputError(f"Cannot read frame {index()} of {name}: {str(error).rstrip('.')}.") from error
