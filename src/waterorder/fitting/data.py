"""Frames with energies and forces. A data set is a list of `Labelled`s, whose frames are numbered straight through."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from jaxtyping import Float, Int

_ARRAYS = ("positions", "cells", "energies", "forces", "virials", "numbers")
_VOLUME_SPREAD = 0.005  # a third of what 64 molecules show at constant pressure


@dataclass(frozen=True)
class Labelled:
    """The frames of one source that hold the same atoms, in the source's order."""

    name: str
    symbols: tuple[str, ...]
    positions: Float[np.ndarray, "frame atom 3"]  # Å
    cells: Float[np.ndarray, "frame 3 3"] | None  # Å; None for clusters
    energies: Float[np.ndarray, " frame"]  # eV
    forces: Float[np.ndarray, "frame atom 3"]  # eV/Å
    virials: Float[np.ndarray, "frame 3 3"] | None  # -dE/dε in eV; NaN for a frame without one
    numbers: Int[np.ndarray, " frame"]  # each frame's place in the source, from 0

    def __len__(self) -> int:
        return len(self.energies)

    def take(self, frames: np.ndarray) -> "Labelled":
        return replace(
            self, **{name: getattr(self, name)[frames] for name in _ARRAYS if getattr(self, name) is not None}
        )


def with_numbers(systems: Sequence[Labelled]) -> Iterator[tuple[Labelled, np.ndarray]]:
    """Each system, and the numbers of its frames in the whole set."""
    start = 0
    for system in systems:
        yield system, np.arange(start, start + len(system))
        start += len(system)


def subset(systems: Sequence[Labelled], frames: np.ndarray) -> list[Labelled]:
    """The named frames, in the set's order."""
    parts = (system.take(np.isin(numbers, frames)) for system, numbers in with_numbers(systems))
    return [part for part in parts if len(part)]


def distinct(systems: Sequence[Labelled]) -> np.ndarray:
    """The numbers of the frames whose positions, to 1e-4 Å, and cell no earlier frame has."""
    first: dict[Any, int] = {}
    for system, numbers in with_numbers(systems):
        for frame, number in enumerate(numbers):
            rows = [system.positions[frame], *([] if system.cells is None else [system.cells[frame]])]
            first.setdefault(hash((system.symbols, np.rint(1e4 * np.concatenate(rows)).astype(int).tobytes())), number)
    return np.array(list(first.values()))


def elements_of(systems: Sequence[Labelled]) -> tuple[str, ...]:
    """O and H first, as water models have them."""
    symbols = {symbol for system in systems for symbol in system.symbols}
    return tuple(sorted(symbols, key=lambda symbol: (symbol != "O", symbol != "H", symbol)))


def fix_pressure(systems: Sequence[Labelled]) -> bool:
    """Whether the labels say how the energy changes with the volume: by virials, or by cells of several sizes."""
    volumes: dict[tuple[str, ...], list[float]] = {}
    for system in systems:
        if system.virials is not None and system.cells is not None:
            return True
        if system.cells is not None:
            volumes.setdefault(tuple(sorted(system.symbols)), []).extend(abs(np.linalg.det(system.cells)))
    return any(np.std(sizes) > _VOLUME_SPREAD * np.mean(sizes) for sizes in volumes.values())


def joined(blocks: Sequence[Labelled]) -> Labelled:
    """Consecutive blocks of one system as one."""
    arrays: dict[str, Any] = {name: [getattr(block, name) for block in blocks] for name in _ARRAYS}
    for name, parts in arrays.items():
        arrays[name] = None if any(part is None for part in parts) else np.concatenate(parts)
    return replace(blocks[0], **arrays)
