"""A trajectory from any source, with the user's options applied: a stream of frames with elements and a cell."""

import logging
import re
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import fields, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from waterorder.core.errors import InputError, suggestion
from waterorder.io.trajectories import cell_files as cells
from waterorder.io.trajectories.elements import identify, masses_of, names_of, parse_types, type_symbols
from waterorder.io.trajectories.gaps import VACUUM, empty_layers, face_gaps
from waterorder.io.trajectories.one_frame import Frame, completed
from waterorder.io.trajectories.repeats import Repeats
from waterorder.io.trajectories.snapshot import ISOLATED, LENGTH_UNITS, PERIODIC, Atoms, Record, Snapshot
from waterorder.io.trajectories.sources import explained, parts_of, read_topology

_FARTHEST = 1e7  # Å: a coordinate beyond this comes from a run that blew up


class Trajectory:
    """A path, a Dataset of frames, ASE Atoms, or an MDAnalysis Universe or AtomGroup; or a list of the parts of a run.

    The options are the commands'. Frames that repeat earlier ones are left out, unless `keep_repeats` is set. With
    `paired`, the topology and the types may be meant for a companion file, and are ignored if they do not fit.
    With `allow_gap`, a given cell may leave a gap along its faces, as that of a freshly packed start does.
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
        keep_repeats: bool = False,
        allow_gap: bool = False,
    ) -> None:
        if length_unit not in (None, *LENGTH_UNITS):
            raise InputError(f"`length_unit={length_unit}` is not known. {suggestion(str(length_unit), LENGTH_UNITS)}")
        self._length_unit, self._paired, self._keep_repeats = length_unit, paired, keep_repeats
        self._window, self._types, self._allow_gap = _parse_window(frames), type_symbols(types), allow_gap
        self._topology_name, self._topology = topology, None if topology is None else read_topology(Path(topology))
        self._parts = parts_of(source, None if self._topology is None else len(self._topology.labels))
        first, *more = self._parts
        self.name, self.format = first.name + f" and {len(more)} more" * bool(more), first.format
        self.quick_to_count, self.stride = all(part.quick for part in self._parts), self._window.step or 1
        self.notes: list[str] = []  # on what the last pass left out
        self._cluster = isinstance(cell, str) and cell.lower() == "none"
        self._cell = None if cell is None or self._cluster else cells.parse_cell(cell)
        self._known: tuple[Atoms, dict[str, Any]] | None = None  # with what follows from them

    def count(self) -> int:
        """The number of selected frames, repeats included. It takes a pass that parses none of them."""
        return sum(1 for _ in self._selected())

    def sample(self, count: int) -> list[Frame]:
        """Up to `count` of the selected frames, evenly spread. Those that cannot be read are left to a whole pass."""
        frames: list[Frame] = []
        total = 0
        with suppress(InputError):
            for _ in islice(self._selected(), 1 if count == 1 else None):
                total += 1
        wanted = set(np.linspace(0, total - 1, min(count, total)).round().astype(int).tolist())
        for place, (index, record) in enumerate(islice(self._selected(), total)):
            with suppress(InputError):
                frames += [self._frame(index, record)] if place in wanted else []
        return frames

    def __iter__(self) -> Iterator[Frame]:
        yield from self.frames()
        for note in self.notes:
            logging.getLogger("waterorder").warning(note)

    def frames(self, moving: bool = False) -> Iterator[Frame]:
        """A pass that leaves its warnings in `notes`. In frames known to be `moving`, more repeats are found."""
        repeats, self.notes = Repeats(moving), []
        for place, frame in enumerate(self._loaded()):
            if not place and not frame.whole and frame.cell is not None and all(frame.periodic):
                self._name_gaps(frame.where, face_gaps(frame.positions, frame.numbers, frame.cell))
            if self._keep_repeats or not repeats.includes(frame):
                yield frame
        if repeats.count:
            self._note(
                f"{self.name}: {repeats.count} of the frames, from frame {repeats.first} on, repeat earlier ones, as "
                "after a restart, and are left out."
            )

    def _loaded(self) -> Iterator[Frame]:
        sound = 0
        try:
            for index, record in self._selected(self._note):
                yield self._frame(index, record)
                sound = index + 1
        except InputError as error:
            if not sound or "`select" in str(error):
                raise
            raise InputError(f"{error} Use `select=:{sound}` to read the frames before it.") from error

    def _note(self, note: str) -> None:
        self.notes += [note] * (note not in self.notes)

    def _name_gaps(self, where: str, gaps: np.ndarray) -> None:
        """A file's own cell may be that of a run's unsettled start, but one that the user gives is a slip."""
        if gaps.any():
            listed = ", ".join(f"{gap:.1f} Å across {axis}" for axis, gap in zip("abc", gaps, strict=True) if gap)
            note = f"{where}: the cell is too large for its atoms, which leave a gap along its faces ({listed})."
            if self._cell is not None and gaps.max() < VACUUM and not self._allow_gap:
                raise InputError(f"{note} Give the cell of the simulation with `cell`.")
            self._note(f"{note} Water there is not bulk, and the density is too low.")

    def _all(self, on_cut: Callable[[str], None] = lambda note: None) -> Generator[tuple[int, Record]]:
        def records() -> Iterator[Record]:
            for part in self._parts:
                yield from part.whole_records(on_cut)

        yield from enumerate(cells.with_cells(records, self._cell) if isinstance(self._cell, Path) else records())

    def _selected(self, on_cut: Callable[[str], None] = lambda note: None) -> Iterator[tuple[int, Record]]:
        start, stop, step = self._window.start, self._window.stop, self._window.step
        if (start or 0) < 0 or (stop or 0) < 0:
            start, stop, step = self._window.indices(sum(1 for _ in self._all()))
            stop = None if self._window.stop is None else stop  # so that a cut end is noticed
        found = None
        with closing(self._all(on_cut)) as records:
            for found in islice(records, start, stop, step):
                yield found
        if found is None:
            raise InputError(f"`select` takes none of the {sum(1 for _ in self._all())} frames of {self.name}.")

    def _frame(self, index: int, record: Record) -> Frame:
        with explained(where := record.where):
            snapshot = record.load()
        if not abs(snapshot.positions).max(initial=0) < _FARTHEST or not len(snapshot.positions):
            raise InputError(f"{where}: it has no atoms, or coordinates that are NaN or huge. Skip it with `select`.")
        atoms = self._atoms(snapshot, where)
        if self._known is None or not _same(atoms, self._known[0]):
            types = {} if self._paired and self._types.keys().isdisjoint(atoms.labels.tolist()) else self._types
            try:
                numbers = identify(atoms, parse_types(types))
            except InputError as error:
                raise InputError(f"{self.name}: {error}") from None
            masses = masses_of(atoms, numbers, types)
            self._known = (
                atoms,
                {"numbers": numbers, "masses": masses, "names": names_of(atoms), "residues": atoms.residues},
            )
        cell, periodic = self._boundaries(snapshot, where)
        return Frame(
            where,
            index,
            self._placed(snapshot.positions, snapshot),
            **self._known[1],
            charges=atoms.charges,
            indices=np.arange(len(atoms.labels)) if atoms.indices is None else atoms.indices,
            cell=cell,
            periodic=periodic,
            velocities=snapshot.velocities,
            unwrapped=None if snapshot.unwrapped is None else self._placed(snapshot.unwrapped, snapshot),
            vectors=snapshot.vectors,
            scalars=snapshot.scalars | ({} if record.step is None else {"step": record.step}),
            units=snapshot.units,
            settings=snapshot.settings,
            length_unit=snapshot.length_unit * self._scale(snapshot),
            whole=snapshot.whole and self._cell is None and not (self._cluster or self._length_unit),
        )

    def _atoms(self, snapshot: Snapshot, where: str) -> Atoms:
        own, given, count = snapshot.atoms, self._topology, len(snapshot.positions)
        if own is not None and (given is None or own.numbers is not None):
            return own
        if given is None:
            raise InputError(
                f"{self.name} does not name its atoms. Give a file that does with `topology` "
                "(gro, tpr, pdb, psf, prmtop, xyz or LAMMPS data)."
            )
        if len(given.labels) == count:
            if own and own.masses is not None and given.masses is None:
                given = replace(given, masses=own.masses)
            return given if own is None or own.indices is None else replace(given, indices=own.indices)
        if own and own.indices is not None and given.indices is not None and np.isin(own.indices, given.indices).all():
            rows = np.searchsorted(given.indices, own.indices)  # a dump of some of the atoms
            columns = (getattr(given, field.name) for field in fields(given))
            return Atoms(*(None if column is None else column[rows] for column in columns))  # type: ignore[arg-type]
        if own and self._paired:
            return own
        raise InputError(
            f"{where} has {count} atoms, but the topology {self._topology_name} has {len(given.labels)}. "
            "Give a `topology` with the same atoms as the trajectory."
        )

    def _placed(self, positions: np.ndarray, snapshot: Snapshot) -> np.ndarray:
        """In Å. Those that were fractions of the cell follow it if it is replaced."""
        given = self._given_cell(snapshot)
        if snapshot.scaled and given is not None and snapshot.cell is not None:
            return positions @ np.linalg.solve(snapshot.cell, given)
        return positions * self._scale(snapshot) if self._length_unit else positions

    def _scale(self, snapshot: Snapshot) -> float:
        return LENGTH_UNITS[self._length_unit] / snapshot.length_unit if self._length_unit else 1.0

    def _given_cell(self, snapshot: Snapshot) -> np.ndarray | None:
        return self._cell if isinstance(self._cell, np.ndarray) else snapshot.given_cell

    def _boundaries(self, snapshot: Snapshot, where: str) -> tuple[np.ndarray | None, tuple[bool, ...]]:
        if self._cluster:
            return None, ISOLATED
        if (given := self._given_cell(snapshot)) is not None:
            return given, PERIODIC
        cell, periodic = None if snapshot.cell is None else snapshot.cell * self._scale(snapshot), snapshot.periodic
        if not any(periodic):
            if (
                cell is not None
                and cells.is_cell(cell)
                and np.all(empty_layers(self._placed(snapshot.positions, snapshot), cell) < 2)
            ):
                raise InputError(
                    f"{where} is marked as not periodic, yet its atoms fill its cell. If it is periodic, set pbc or "
                    "give the cell with `cell`; if it is a cluster, use `cell=none`."
                )
            return None, ISOLATED
        if not cells.is_cell(cell if cell is None or all(periodic) else completed(cell, periodic)):
            raise InputError(
                f"{where} has no cell{' (only a placeholder)' if cell is not None and cell.any() else ''}. Give it "
                "with `cell=a,b,c[,alpha,beta,gamma]` or `cell=FILE` (CP2K's .cell file, or a structure with a cell), "
                "or use `cell=none` for an isolated cluster."
            )
        return cell, periodic


def _same(atoms: Atoms, other: Atoms) -> bool:
    def same(name: str) -> bool:
        mine, theirs = getattr(atoms, name), getattr(other, name)
        return mine is theirs or (mine is not None and theirs is not None and mine.tobytes() == theirs.tobytes())

    return atoms is other or all(map(same, ("labels", "symbols", "masses", "residues")))


def _parse_window(frames: str | slice | None) -> slice:
    window = frames if isinstance(frames, slice) else slice(None)
    if isinstance(frames, str | int):
        text = str(frames).replace(" ", "")
        if not re.fullmatch(r"-?\d+|(-?\d+)?(:(-?\d+)?){1,2}", text):
            raise InputError(f"Cannot understand `select={frames}`. Give START:STOP:STEP, as in `select=100::10`.")
        parts = [int(part) if part else None for part in text.split(":")]
        window = slice(*parts) if len(parts) > 1 else slice(int(text), int(text) + 1 or None)
    if window.step is not None and window.step < 1:
        raise InputError("The step of `select` must be at least 1.")
    return window
