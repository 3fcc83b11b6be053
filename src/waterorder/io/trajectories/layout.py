"""Putting the atoms of a trajectory's frames into the layout of `core.system`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from waterorder.core.errors import InputError
from waterorder.core.system import System
from waterorder.io.trajectories.elements import isotopes
from waterorder.io.trajectories.one_frame import Frame


def arranged(frames: Iterable[Frame], allow_others: bool, keep_others: bool) -> Iterator[tuple[Frame, System]]:
    """The frames with whole molecules, and their systems, which are all alike. See `io.frames.read_water`."""
    first: tuple[Frame, System] | None = None
    for frame in frames:
        with frame.blamed():
            if first and frame.whole and first[0].whole and frame.masses is first[0].masses:
                system, positions = first[1], frame.positions
            elif first and keep_others and not frame.whole:
                system, positions = first[1], _as_in(*first, frame)
            else:
                system, positions = _found(frame, allow_others, keep_others)
            if allow_others:
                frame.scalars.setdefault("other_atoms", 0)
            first = first or (frame, system)
            _require_alike(*first, frame, system, allow_others)
        cell = frame.search_cell()
        if not frame.whole:
            velocities = None if frame.velocities is None else system.arranged(frame.velocities)
            vectors = {name: system.arranged(values) for name, values in frame.vectors.items()}
            frame = replace(frame, positions=positions, cell=cell, velocities=velocities, vectors=vectors)
        yield frame, replace(system, places=frame.indices[system.places])


def _found(frame: Frame, allow_others: bool, keep_others: bool) -> tuple[System, np.ndarray]:
    """The system, with places in this frame, and the positions in its layout."""
    if frame.whole:
        return replace(System.filling(frame.positions), masses=frame.masses), frame.positions
    from waterorder.neighbours.water import composition, find_water

    water = find_water(frame.positions, frame.numbers, frame.search_cell())
    if water.atoms.shape[1] == 1:
        raise InputError("it has no hydrogens, as in a one-site model such as mW. The potentials need O, H and H.")
    if len(water.others) and not (allow_others or keep_others):
        raise InputError(
            f"besides {len(water.atoms)} water molecules it holds {composition(water, frame.numbers)}. "
            "This potential knows only pure water, without ions, solutes or walls. Give your force field (.top, "
            ".prmtop, .xml) or a model that knows these atoms as `potential`."
        )
    if any(frame.periodic) and not all(frame.periodic) and not allow_others:
        raise InputError(
            "it is periodic in only some directions, and the potentials need all three or none. "
            "Give a cell with enough vacuum with `cell`."
        )
    others, masses = water.others if keep_others else water.others[:0], frame.masses.copy()
    if allow_others and not keep_others:
        frame.scalars["other_atoms"] = len(water.others)
    masses[water.atoms] = isotopes(masses[water.atoms])
    system = System.of(frame.numbers, masses, water.atoms, others)
    return system, np.concatenate([water.positions.reshape(-1, 3), frame.positions[others]])


def _as_in(first: Frame, system: System, frame: Frame) -> np.ndarray:
    """The positions in the first frame's layout, whatever has reacted since."""
    from waterorder.neighbours import shortest_images

    if not (np.array_equal(frame.numbers, first.numbers) and np.array_equal(frame.indices, first.indices)):
        raise InputError(f"its atoms differ from those of frame {first.index}. Choose like frames with `select`.")
    positions = system.arranged(frame.positions).copy()
    molecules = system.waters(positions)
    bonds = molecules - molecules[:, :1]
    molecules += shortest_images(bonds, frame.search_cell()) - bonds
    return positions


def _require_alike(first: Frame, known: System, frame: Frame, system: System, allow_others: bool) -> None:
    if len(system) != len(known) or frame.periodic != first.periodic or frame.vectors.keys() != first.vectors.keys():
        raise InputError(
            f"it differs from frame {first.index} in the number of molecules ({system.molecules} against "
            f"{known.molecules}), in being periodic or in its columns. Choose like frames with `select`."
        )
    if system is not known and not np.array_equal(system.masses, known.masses):
        raise InputError(f"its isotopes differ from those of frame {first.index}. Choose like frames with `select`.")
    oxygens = (each.indices[its.oxygens(its.places[:, None])] for each, its in ((first, known), (frame, system)))
    if allow_others and not np.array_equal(*oxygens):
        raise InputError(
            f"other oxygens are water than in frame {first.index}, as when a proton hops. "
            "Choose frames without a hop with `select`."
        )
