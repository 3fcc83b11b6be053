"""A CP2K run: its positions and forces, as plain or extended xyz, with the cell and stress files beside them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from waterorder.core import units
from waterorder.core.cell import volume
from waterorder.core.errors import InputError
from waterorder.fitting.data import Labelled
from waterorder.io.labelled.gathering import LabelledFrame, LabelReading, gathered, warn
from waterorder.io.trajectories.text import Truncated, opened, table
from waterorder.io.trajectories.trajectory import Frame, Trajectory
from waterorder.io.trajectories.xyz import blocks

NAME = re.compile(r"(.*)-(?:pos|frc|vel)-(.*?)(\.(?:ext)?xyz.*)")
_STEP = re.compile(r"(?:^\s*i\s*=|\bStep=)\s*(\d+)")
_ENERGY = re.compile(r"\bE(?:nergy)?\s*=\s*([-+.\dEe]+)")
_VELOCITY = units.BOHR / 0.024188843265857  # Å/fs in an atomic unit
_SAME = 0.02  # Å: a step that comes again with no atom further off than this was repeated after a restart


def is_cp2k(path: Path, start: str) -> bool:
    """By its name and by the start of its text."""
    return bool(NAME.fullmatch(path.name)) and ("properties=" not in start.lower() or " Energy=" in start)


def part(path: Path, kind: str) -> Path:
    """The run's file of "pos", "frc" or "vel", or its table with a suffix such as ".cell"."""
    return path.with_name(NAME.sub(rf"\1-\2{kind}" if kind.startswith(".") else rf"\1-{kind}-\2\3", path.name))


def run(path: Path, reading: LabelReading) -> list[Labelled]:
    """Positions and forces are paired by step and energy. CP2K's `UNIT` can change those of both, unseen."""
    if reading.energy_unit not in (None, "hartree"):
        raise InputError(f"CP2K writes the energies of {path} in hartree. Leave out `energy_unit`.")
    force_unit = reading.scales({"force": units.HARTREE / units.BOHR}.get).force
    if not part(path, "frc").exists():
        raise InputError(f"{path} needs its forces, {part(path, 'frc')}. CP2K writes them with &MOTION &PRINT &FORCES.")
    cell = part(path, ".cell") if reading.cell is None and part(path, ".cell").exists() else reading.cell
    frames = list(Trajectory(path, types=reading.types, cell=cell, length_unit=reading.length_unit, keep_repeats=True))
    if lacking := [frame for frame in frames if not {"step", "energy"} <= frame.scalars.keys()]:
        raise InputError(f"{lacking[0].where}: its comment line is not CP2K's 'i = ..., E = ...'.")
    forces = {(step, round(energy, 5)): values for step, energy, values in _vectors(part(path, "frc"))}
    found, repeats = [], 0
    earlier: dict[float, list[np.ndarray]] = {}
    for frame, virial in zip(frames, _virials(path, frames), strict=True):
        step, energy = frame.scalars["step"], frame.scalars["energy"]
        if (values := forces.get((int(step), round(energy, 5)))) is None:
            continue
        if values.shape != frame.positions.shape:
            raise InputError(f"{frame.where} has {len(frame.positions)} atoms, but forces on {len(values)}.")
        if any(old.shape == values.shape and abs(old - frame.positions).max() < _SAME for old in earlier.get(step, [])):
            repeats += 1
            continue
        earlier[step] = [*earlier.get(step, [])[-9:], frame.positions]
        labels = energy, force_unit * values, virial
        found.append(LabelledFrame(frame.index, frame.numbers, frame.positions, frame.search_cell(), *labels))
    if repeats:
        warn(f"{path}: {repeats} frames repeat earlier steps, as after a restart, and are left out.")
    if lone := len(frames) - len(found) - repeats:
        warn(f"{path}: {lone} of {len(frames)} frames have no forces, and are left out.")
    return gathered(path, found)


def _vectors(path: Path) -> Iterator[tuple[int, float, np.ndarray]]:
    """Each whole frame's step, its energy in eV, and its last three columns as they stand."""
    with suppress(Truncated):
        for comment, rows in blocks(path) if path.exists() else ():
            step, energy = _STEP.search(comment.line), _ENERGY.search(comment.line)
            if not (step and energy):
                raise InputError(f"{path}: the comment line {comment.line.strip()[:60]!r} is not CP2K's.")
            yield int(step[1]), units.HARTREE * float(energy[1]), table(rows, {"v": (float, [1, 2, 3])})["v"]


def _virials(path: Path, frames: list[Frame]) -> list[np.ndarray | None]:
    """The stress file holds the pressure tensor in bar. In dynamics that includes Σ m v ⊗ v, which is taken out by
    the velocities, or else by the kinetic energy, which leaves a little noise in the shear."""
    pressures, energies = (_by_step(_rows(part(path, kind), width)) for kind, width in ((".stress", 9), (".ener", 1)))
    velocities = _by_step((step, values) for step, _, values in _vectors(part(path, "vel"))) if pressures else {}
    virials: list[np.ndarray | None] = []
    for key, frame in _by_step((int(frame.scalars["step"]), frame) for frame in frames).items():
        kinetic = None if "time" in frame.scalars else np.zeros((3, 3))
        if key in velocities:
            kinetic = units.DALTON * _VELOCITY**2 * (frame.masses * velocities[key].T) @ velocities[key]
        if key in energies:  # it also knows of isotopes, which the element names do not show
            shape = kinetic if kinetic is not None and kinetic.any() else np.eye(3)
            kinetic = 2 * units.HARTREE * energies[key][0] * shape / np.trace(shape)
        if key in pressures and kinetic is not None and frame.cell is not None:
            virials.append(units.BAR * volume(frame.cell) * pressures[key].reshape(3, 3) - kinetic)
        else:
            virials.append(None)
    if pressures and not (energies or velocities) and "time" in frames[0].scalars:
        warn(
            f"{part(path, '.stress')} is not used. It includes the atoms' motion, and taking that out needs "
            f"{part(path, '.ener').name} or {part(path, 'vel').name}."
        )
    return virials


def _rows(path: Path, width: int) -> Iterator[tuple[int, np.ndarray]]:
    """Of a table that starts with step and time: the step, and so many columns after those. A cut row is left out."""
    if path.exists():
        with opened(path) as stream:
            for line in stream:
                if line.endswith("\n") and len(words := line.partition("#")[0].split()) >= 2 + width:
                    yield int(words[0]), np.array(words[2 : 2 + width], float)


def _by_step(items: Iterable[tuple[int, Any]]) -> dict[tuple[int, int], Any]:
    """By step and by how often that has come, so that the repeats of two files pair up."""
    seen: Counter[int] = Counter()
    found = {}
    for step, item in items:
        seen[step] += 1
        found[step, seen[step]] = item
    return found
