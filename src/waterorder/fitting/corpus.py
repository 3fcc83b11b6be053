"""A data set made ready for the kernels: atoms sorted by type, neighbours listed once, like sizes padded to one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, Int

from waterorder.core.errors import InputError
from waterorder.fitting.data import Labelled, with_numbers
from waterorder.potentials.deep.potential import enclosure, types_of
from waterorder.potentials.search import Search

_FILL = 0.7  # a system shares the compiled code of a larger one if it has this share of its atoms,
_SMALL = 48  # or if the larger has no more atoms than this


Progress = Callable[[float], None]


def ignore(frames: float) -> None:
    """The `Progress` that shows nothing."""


class Example(NamedTuple):
    """Frames along a first axis, in float32 but for the energies."""

    positions: Float[Any, "... atom 3"]  # inside the cell
    cell: Float[Any, "... 3 3"]
    codes: tuple[Int[Any, "... atom slot"], ...]
    present: Bool[Any, "... atom"]
    energy: Float[Any, "..."]
    forces: Float[Any, "... atom 3"]
    virial: Float[Any, "... 3 3"] | None  # NaN for a frame without one


class Group(NamedTuple):
    """Frames that share compiled code."""

    search: Search
    examples: Example
    frames: Int[np.ndarray, " frame"]  # their numbers in the whole set


@dataclass(frozen=True)
class Corpus:
    elements: tuple[str, ...]
    cutoff: float
    groups: list[Group]
    counts: Int[np.ndarray, "frame type"]
    energies: Float[np.ndarray, " frame"]
    most: Int[np.ndarray, "frame type"]  # neighbours of each type around one atom
    nearest: Float[np.ndarray, "frame type type"]  # the shortest distance between two types, up to the cutoff

    def __len__(self) -> int:
        return len(self.energies)

    def rows(self, frames: np.ndarray) -> list[tuple[Group, np.ndarray]]:
        """The groups that hold any of these frames, each with the rows where it does."""
        found = [(group, np.flatnonzero(np.isin(group.frames, frames))) for group in self.groups]
        return [(group, rows) for group, rows in found if len(rows)]

    def examples(self, group: Group, rows: Any, offsets: np.ndarray) -> Example:
        """Some rows of a group, with the atoms' energy offsets taken off before rounding to float32."""
        picked = jax.tree.map(itemgetter(rows), group.examples)
        energy = (picked.energy - self.counts[group.frames[rows]] @ offsets).astype(np.float32)
        return picked._replace(energy=energy)

    def pairs(self, frames: np.ndarray) -> Iterator[tuple[int, list[np.ndarray]]]:
        """For each frame and each type of centre: the type, and the `Pairs` of its atoms in float64."""
        for group, rows in self.rows(frames):
            for row in rows:
                example = self.examples(group, row, np.zeros(len(self.elements)))
                blocks = jax.device_get(
                    _pairs(group.search, example.positions, example.cell, example.codes, np.float32)
                )
                for centre, span in enumerate(group.search.spans):
                    if (present := example.present[span]).any():
                        yield centre, [np.array(block, float)[:, span][:, present] for block in blocks]


_pairs = jax.jit(Search.pairs, static_argnums=(0, 4))


def prepare(
    systems: Sequence[Labelled], elements: tuple[str, ...], cutoff: float, progress: Progress = ignore
) -> Corpus:
    types = [types_of(system.symbols, elements) for system in systems]
    counts = np.array([np.bincount(kinds, minlength=len(elements)) for kinds in types])
    numbers = [frames for _, frames in with_numbers(systems)]
    total = sum(map(len, systems))
    most, nearest = np.zeros((total, len(elements)), int), np.zeros((total, len(elements), len(elements)))
    groups = []
    for members in _alike(counts):
        room = counts[members].max(axis=0)
        parts = [_padded(systems[member], types[member], room, cutoff) for member in members]
        frames = np.concatenate([numbers[member] for member in members])
        examples = jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)
        if np.isnan(examples.virial).all():
            examples = examples._replace(virial=None)
        search, codes, most[frames], nearest[frames] = _list_neighbours(
            examples, tuple(room.tolist()), cutoff, progress
        )
        groups.append(Group(search, examples._replace(codes=codes), frames))
    energies = np.concatenate([system.energies for system in systems])
    return Corpus(elements, cutoff, groups, np.repeat(counts, list(map(len, systems)), axis=0), energies, most, nearest)


def _alike(counts: np.ndarray) -> list[list[int]]:
    groups: list[list[int]] = []
    for member in np.argsort(-counts.sum(axis=1), kind="stable").tolist():
        for group in groups:
            padded = counts[[*group, member]].max(axis=0).sum()
            if padded <= _SMALL or counts[member].sum() >= _FILL * padded:
                group.append(member)
                break
        else:
            groups.append([member])
    return groups


def _padded(system: Labelled, types: np.ndarray, room: np.ndarray, cutoff: float) -> Example:
    present = np.concatenate([np.arange(size) < np.sum(types == kind) for kind, size in enumerate(room)])
    order = np.argsort(types, kind="stable")
    cells = system.cells
    if cells is None:
        cells = np.array([np.diag(enclosure(frame, 2 * cutoff, cutoff)) for frame in system.positions])
    positions, forces = np.zeros((2, len(system), len(present), 3), np.float32)
    positions[:, present] = system.positions[:, order] @ np.linalg.inv(cells) % 1 @ cells
    forces[:, present] = system.forces[:, order]
    virials = np.full(cells.shape, np.nan) if system.virials is None else system.virials
    everywhere = np.tile(present, (len(system), 1))
    return Example(
        positions, cells.astype(np.float32), (), everywhere, system.energies, forces, virials.astype(np.float32)
    )


def _list_neighbours(
    examples: Example, counts: tuple[int, ...], cutoff: float, progress: Progress
) -> tuple[Search, Any, Any, Any]:
    """Also moves any position that rounding left just outside its cell."""
    widths = 1 / np.linalg.norm(np.linalg.inv(examples.cell.astype(float)), axis=1)
    search = Search.plan(counts, cutoff, widths.min(axis=0), np.prod(widths, axis=1).min())
    code_type = np.int16 if len(search.images) * sum(counts) < 2**15 else np.int32
    frames, atoms = examples.present.shape
    codes = [np.full((frames, atoms, 0), -1, code_type) for _ in counts]
    most, nearest = np.zeros((frames, len(counts)), int), np.zeros((frames, len(counts), len(counts)))
    for frame, (positions, cell) in enumerate(zip(examples.positions, examples.cell, strict=True)):
        search, found, nearest[frame] = search.survey(positions, cell, examples.present[frame])
        if found.most.sum() > 4 / 3 * np.pi * cutoff**3:  # one atom per Å³: six times diamond
            raise InputError("The atoms are packed more densely than in any material. Are the lengths in nm, not Å?")
        positions -= found.wraps @ cell
        most[frame] = found.most
        progress(1)
        for kind, (code, slots) in enumerate(
            zip(found.codes, search.sized(found.most, search.room).slots, strict=True)
        ):
            if slots > codes[kind].shape[-1]:
                codes[kind] = np.pad(
                    codes[kind], ((0, 0), (0, 0), (0, slots - codes[kind].shape[-1])), constant_values=-1
                )
            codes[kind][frame, :, :slots] = code[:, :slots]
    return search.sized(most.max(axis=0), search.room), tuple(codes), most, nearest
