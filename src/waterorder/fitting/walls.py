"""What physics says beyond the data: distorted frames, and the least force with which each distortion must resist.

A network is arbitrary where it has no data, and a simulation soon finds any hole there. So some atoms of training
frames are squeezed against a neighbour, or their water molecule is stretched or bent. The force on such an atom is
unknown, but has a floor: a safe share of what a crude model gives. Only a shortfall is penalised.
"""

from typing import Any, NamedTuple

import jax
import numpy as np

from waterorder.fitting.corpus import Corpus, Example, Group
from waterorder.neighbours import nearest, shortest_images, within
from waterorder.potentials.deep.expansion import closest
from waterorder.potentials.deep.potential import ELEMENTS

MORSE = (5.0, 2.2, 0.97)  # eV, 1/Å and Å of an O-H bond
_BEND = (4.4, np.radians(104.5))  # eV/rad² and rad of water
_ZBL = np.array([[0.18175, 0.50986, 0.28022, 0.02817], [3.1998, 0.94229, 0.4029, 0.20162]])  # weights and decays
_SHARE = 0.7  # of the crude models' forces
_SQUEEZED = (0.72, 1.05)  # of the shortest distance in the data
_STRETCHED = (1.1, 1.9)  # Å
_OPENED = (np.radians(125), np.radians(170))
_BONDED = 1.3  # Å: a hydrogen nearer than this to another element moves with it
_COORDINATED = 2.2  # Å: water this near to anything but hydrogen may be an acid, and is left alone
_APART = 3.5  # Å between two distortions
_LONGEST_MOVE = 1.2  # Å
_SMALLEST_FLOOR, _LARGE_FLOOR = 0.3, 4.0  # eV/Å


class Frame(NamedTuple):
    """A frame, and who is bonded to whom."""

    numbers: np.ndarray
    positions: np.ndarray
    cell: np.ndarray
    owners: np.ndarray  # the atom that each moves with: itself, unless it is a bonded hydrogen
    bonds: np.ndarray  # from its owner to each atom
    is_water: np.ndarray  # whether an atom belongs to an intact molecule. Hydronium and hydroxide do not.

    @classmethod
    def of(cls, numbers: np.ndarray, positions: np.ndarray, cell: np.ndarray) -> "Frame":
        heavy, owners = np.flatnonzero(numbers != 1), np.arange(len(numbers))
        free = np.zeros(len(numbers), bool)
        if len(heavy):
            found = nearest(positions, cell, 2, positions[heavy])
            owners = np.where(found.distance[:, 0] < _BONDED, heavy[found.index[:, 0]], owners)
            free = found.distance[:, 1] > _COORDINATED
        is_water = (numbers == 8) & (np.bincount(owners, minlength=len(owners)) == 3) & free
        return cls(
            numbers, positions, cell, owners, shortest_images(positions - positions[owners], cell), is_water[owners]
        )

    @classmethod
    def at(cls, corpus: Corpus, group: Group, row: int) -> "Frame":
        by_symbol, present = {symbol: number for number, symbol in ELEMENTS.items()}, group.examples.present[row]
        numbers = np.repeat([by_symbol.get(element, 0) for element in corpus.elements], group.search.counts)[present]
        return cls.of(
            numbers, group.examples.positions[row, present].astype(float), group.examples.cell[row].astype(float)
        )


class Moves(NamedTuple):
    """A proposal for every atom."""

    own: np.ndarray  # its displacement,
    carried: np.ndarray  # and on top of that the displacement of all that share its owner
    back: np.ndarray  # the direction in which it must be pushed
    least: np.ndarray  # eV/Å that this push must be at least; NaN where the move does not apply


def shortfalls(forces: Any, floors: Any) -> Any:
    """By how much each atom's force falls short of its floor, in eV/Å. A large floor counts in proportion."""
    squares = (floors**2).sum(axis=-1)
    missing = (squares - (forces * floors).sum(axis=-1)).clip(0) / squares.clip(_SMALLEST_FLOOR**2)
    return missing * (squares**0.5).clip(0, _LARGE_FLOOR)


def distorted(corpus: Corpus, group: Group, rows: np.ndarray, rng: np.random.Generator) -> Group | None:
    """Rows of a group with some atoms moved. Their energies are NaN, and their forces are the floors, or zero."""
    kinds = np.repeat(np.arange(len(corpus.elements)), group.search.counts)
    shortest, limits = corpus.nearest.min(axis=0), closest(corpus.elements) + 0.05
    made: dict[int, Example] = {}
    for place, row in enumerate(rows):
        example = corpus.examples(group, row, np.zeros(len(corpus.elements)))
        present, cell, frame = example.present, example.cell, Frame.at(corpus, group, row)
        forces = example.forces[present]
        proposals = [
            squeezed(frame, forces, kinds[present], shortest, rng),
            stretched(frame, rng),
            opened(frame, rng),
        ]
        picks = rng.choice(len(proposals), present.sum(), p=[0.3, 0.55, 0.15]), np.arange(present.sum())
        moves = Moves._make(np.stack(field)[picks] for field in zip(*proposals, strict=True))
        positions, floors = np.zeros((2, len(present), 3), np.float32)
        positions[present], floors[present] = _applied(frame, moves, rng)
        _, found, distances = group.search.survey(positions, cell, present)
        if floors.any() and group.search.holds(found) and (distances > limits).all():
            codes = tuple(
                code[:, : old.shape[1]].astype(old.dtype) for code, old in zip(found.codes, example.codes, strict=True)
            )
            virial = None if example.virial is None else example.virial * np.nan
            inside = (positions - found.wraps @ cell).astype(np.float32)
            made[place] = Example(inside, example.cell, codes, present, np.nan, floors, virial)
    if not made:
        return None
    examples = jax.tree.map(lambda *arrays: np.stack(arrays), *made.values())
    return Group(group.search, examples, group.frames[rows[list(made)]])


def _applied(frame: Frame, moves: Moves, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The positions and floors after as many moves as keep clear of each other."""
    positions, floors = frame.positions.copy(), np.zeros(frame.positions.shape)
    near, blocked = within(frame.positions, frame.cell, _APART), ~(moves.least > _SMALLEST_FLOOR)
    for atom in rng.permutation(len(positions)):
        if not blocked[atom]:
            blocked[near.index[near.start[atom] : near.start[atom + 1]]] = True
            positions[frame.owners == frame.owners[atom]] += moves.carried[atom]
            positions[atom] += moves.own[atom]
            floors[atom] = moves.least[atom] * moves.back[atom]
    return positions, floors


def squeezed(
    frame: Frame, forces: np.ndarray, kinds: np.ndarray, shortest: np.ndarray, rng: np.random.Generator
) -> Moves:
    """Towards the nearest atom of some element, to below the shortest such distance in the data."""
    chosen = rng.choice(np.unique(kinds), len(kinds))
    partners, vectors = np.zeros(len(kinds), int), np.zeros(frame.positions.shape)
    for kind in np.unique(chosen):
        atoms, members = np.flatnonzero(chosen == kind), np.flatnonzero(kinds == kind)
        found = nearest(frame.positions[atoms], frame.cell, 3, frame.positions[members])
        # The second nearest is often in another molecule. An atom is its own nearest of its element.
        rank = np.arange(len(atoms)), rng.integers(2, size=len(atoms)) + (kinds[atoms] == kind)
        partners[atoms], vectors[atoms] = members[found.index[rank]], found.vector[rank]
    before = np.linalg.norm(vectors, axis=1)
    after = np.maximum(shortest[kinds, chosen] * rng.uniform(*_SQUEEZED, len(kinds)), 0.58)
    pair = frame.numbers, frame.numbers[partners]
    added, back = repulsion(*pair, after) - repulsion(*pair, before), -vectors / before[:, None]
    alone = (frame.owners == frame.owners[partners])[:, None]
    # A hydrogen that is pushed onto another molecule is attracted before it is repelled.
    bonding = ~alone[:, 0] & ((pair[0] == 1) != (pair[1] == 1))
    possible = (added > 1) & (before - after < _LONGEST_MOVE) & ~bonding
    shift = (after - before)[:, None] * back
    return Moves(shift * alone, shift * ~alone, back, np.where(possible, _dot(forces, back) + _SHARE * added, np.nan))


def stretched(frame: Frame, rng: np.random.Generator) -> Moves:
    """A hydrogen of water along its bond, in open space or towards other water. Ions keep their proton transfer."""
    hydrogen, count = frame.is_water & (frame.numbers == 1), len(frame.numbers)
    if not hydrogen.any():
        return Moves._make([*np.zeros((3, count, 3)), np.full(count, np.nan)])
    before = np.where(hydrogen, np.linalg.norm(frame.bonds, axis=1), 1)
    out, after = frame.bonds / before[:, None], _STRETCHED[0] + np.ptp(_STRETCHED) * rng.random(count) ** 1.5
    own = (after - before)[:, None] * out
    carried = rng.uniform(-0.25, 0.4, (count, 1)).clip(0) * out  # protons cross where hydrogen bonds are short
    heavy = np.flatnonzero(frame.numbers != 1)
    found = nearest(frame.positions + own + carried, frame.cell, 2, frame.positions[heavy])
    other = np.arange(count), (heavy[found.index[:, 0]] == frame.owners).astype(int)
    gap, acceptors = found.distance[other], heavy[found.index[other]]
    possible = hydrogen & (gap > 0.9) & (frame.is_water[acceptors] | (gap > 2))
    # Near the acceptor a quarter is left: a pair of ions made in one jump falls back without a barrier.
    least = _SHARE * bond_pull(after) * (1 - 0.75 * np.exp(-(((gap - 1).clip(0) / 0.5) ** 2)))
    return Moves(own, carried, -out, np.where(possible, least, np.nan))


def opened(frame: Frame, rng: np.random.Generator) -> Moves:
    """A hydrogen of water away from the other, in the molecule's plane."""
    hydrogen, sums = frame.is_water & (frame.numbers == 1), np.zeros(frame.bonds.shape)
    np.add.at(sums, frame.owners, frame.bonds)
    length, angle = np.linalg.norm(frame.bonds, axis=1, keepdims=True), rng.uniform(*_OPENED, (len(sums), 1))
    fixed = _unit(sums[frame.owners] - frame.bonds)
    across = _unit(frame.bonds - _dot(frame.bonds, fixed)[:, None] * fixed)
    own = length * (np.cos(angle) * fixed + np.sin(angle) * across) - frame.bonds
    stiffness, rest = _BEND
    torque = stiffness * (np.cos(rest) - np.cos(angle)) * np.sin(angle) / np.sin(rest) ** 2
    back = np.sin(angle) * fixed - np.cos(angle) * across
    return Moves(own, 0 * own, back, np.where(hydrogen, _SHARE * torque[:, 0], np.nan))


def bond_pull(length: Any) -> Any:
    """eV/Å with which a lone O-H bond contracts."""
    depth, steepness, rest = MORSE
    decay = np.exp(-steepness * (length - rest))
    return 2 * depth * steepness * decay * (1 - decay)


def repulsion(first: np.ndarray, second: np.ndarray, distance: np.ndarray) -> np.ndarray:
    """eV/Å between screened nuclei of these atomic numbers (Ziegler, Biersack and Littmark, 1985)."""
    decays = _ZBL[1][:, None] * (first**0.23 + second**0.23) / 0.4685
    terms = _ZBL[0][:, None] * np.exp(-decays * distance) * (1 / distance + decays)
    return 14.3996 * first * second / distance * terms.sum(axis=0)


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.sum(first * second, axis=-1)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12)
