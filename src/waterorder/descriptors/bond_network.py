"""The infinite periodic network of hydrogen bonds, and the descriptors that follow paths through it.

A finite graph stands in for the network: the cell, repeated until no path of LONGEST bonds can lead around the
supercell and back. Node `place * copies + copy` is one image of a molecule, and copy 0 is the molecule itself.
Places number the molecules so that neighbours in space are near in memory, which keeps large frames in the cache.
"""

import math
from typing import NamedTuple

import numpy as np

from waterorder.core.cell import widths
from waterorder.core.errors import InputError
from waterorder.core.loops import helper, kernel
from waterorder.descriptors.bonds import BOND_LENGTH, hydrogen_bonds
from waterorder.descriptors.frame import Frame

LONGEST = 12  # bonds in the longest loop


class Network(NamedTuple):
    """`links[node]` lists the nodes that a bond leads to, padded with a last, extra node that leads only to itself."""

    links: np.ndarray
    copies: int
    places: np.ndarray  # of each molecule


def network(frame: Frame, direction: str) -> Network:
    """The graph of the bonds that are "donated", "accepted", or "either"."""
    found, donated, accepted, counts = frame.once(hydrogen_bonds)
    row = ("donated", "accepted", "either").index(direction)
    chosen = (donated, accepted)[row] if row < 2 else donated | accepted
    inverse, repeats, places = frame.once(_supercell)
    copies = int(repeats.prod())
    nodes = len(chosen) * copies
    links = np.full((nodes + 1, max(counts[row].max(), 1)), nodes, np.uint32)
    _link(frame.oxygens, inverse, repeats, places, found.index, found.vector, chosen, links)
    return Network(links, copies, places)


def closed_walks(frame: Frame) -> np.ndarray:
    """Column n counts the walks of n bonds, each from donor to acceptor, that return to the molecule itself."""
    forward, copies, places = frame.once(network, "donated")
    backward = frame.once(network, "accepted").links
    walks = np.zeros((len(frame.oxygens), LONGEST + 1), np.int64)
    ways, reached = np.zeros((4, len(forward)), np.int64), np.empty((4, len(forward) + 1), np.uint32)
    _count_walks(forward, backward, copies, ways, reached, walks)
    return walks[places]


def psi(frame: Frame) -> np.ndarray:
    """The shortest distance to a molecule that is exactly four bonds away (Foffi and Sciortino); NaN if none is."""
    found, donated, accepted, _ = frame.once(hydrogen_bonds)
    links, copies, places = frame.once(network, "either")
    columns = np.argsort(~(donated | accepted), axis=1, kind="stable")[:, : links.shape[1], None]
    steps = np.empty((len(places), links.shape[1], 3))  # the vector of each link
    steps[places] = np.take_along_axis(found.vector, columns, axis=1)
    result, seen = np.empty(len(steps)), np.full(len(links), -1, np.int64)
    most = min(len(links), links.shape[1] ** 4 * 2 + 4) + 1
    _fourth_shell(links, copies, steps, seen, np.empty(most, np.uint32), np.zeros((most, 3)), result)
    return result[places]


def _supercell(frame: Frame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The inverse of the cell, its repeats along each vector, and the molecules' places."""
    inverse, repeats, points = np.zeros((3, 3)), np.ones(3, np.int64), frame.oxygens
    if frame.cell is not None:
        inverse = np.linalg.inv(frame.cell)
        repeats += (LONGEST * BOND_LENGTH / widths(frame.cell)).astype(np.int64)
        points = points - np.floor(points @ inverse) @ frame.cell
    if len(points) * math.prod(repeats.tolist()) >= 2**32 - 1:
        raise InputError(f"{len(points)} molecules are too many to trace hydrogen bonds in so narrow a cell.")
    places = np.empty(len(points), np.int64)
    places[(np.floor(points / 16) @ [1e8, 1e4, 1]).argsort(kind="stable")] = np.arange(len(points))  # by 16 Å cubes
    return inverse, repeats, places


@kernel
def _link(
    oxygens: np.ndarray,
    inverse: np.ndarray,
    repeats: np.ndarray,
    places: np.ndarray,
    index: np.ndarray,
    vector: np.ndarray,
    chosen: np.ndarray,
    links: np.ndarray,
) -> None:
    na, nb, nc = repeats[0], repeats[1], repeats[2]
    for i in range(len(index)):
        column = 0
        for k in range(index.shape[1]):
            if not chosen[i, k]:
                continue
            j = index[i, k]
            fa = fb = fc = 0.0  # the lattice vector from j to its bonded image
            for axis in range(3):
                offset = oxygens[i, axis] + vector[i, k, axis] - oxygens[j, axis]
                fa, fb, fc = (
                    fa + offset * inverse[axis, 0],
                    fb + offset * inverse[axis, 1],
                    fc + offset * inverse[axis, 2],
                )
            sa, sb, sc = round(fa) % na, round(fb) % nb, round(fc) % nc
            node = places[i] * na * nb * nc
            for a in range(sa, sa + na):
                for b in range(sb, sb + nb):
                    row = ((places[j] * na + a - na * (a >= na)) * nb + b - nb * (b >= nb)) * nc
                    for c in range(sc, sc + nc):
                        links[node, column] = row + c - nc * (c >= nc)
                        node += 1
            column += 1


@helper
def _advance(links: np.ndarray, ways: np.ndarray, reached: np.ndarray, old: int, new: int, count: int) -> int:
    """Extend the walks in row `old` by one bond into row `new`, clear the old row, and return the new count."""
    size, padding = 0, len(links) - 1
    for position in range(count):
        node = reached[old, position]
        number, ways[old, node] = ways[old, node], 0
        for column in range(links.shape[1]):
            target = links[node, column]
            reached[new, size] = target
            size += (ways[new, target] == 0) & (target != padding)
            ways[new, target] += number * (target != padding)
    return size


@kernel
def _count_walks(
    forward: np.ndarray, backward: np.ndarray, copies: int, ways: np.ndarray, reached: np.ndarray, walks: np.ndarray
) -> None:
    # Walks out of the molecule meet walks into it half way. Each side alternates between two rows of `ways`, which
    # holds the number of walks to each node, and of `reached`, which lists the nodes that have any.
    for i in range(len(walks)):
        root, out, back, out_count, back_count = i * copies, 0, 2, 1, 1
        reached[out, 0] = reached[back, 0] = root
        ways[out, root] = ways[back, root] = 1
        for length in range(1, LONGEST + 1):
            if length % 2:
                out_count, out = _advance(forward, ways, reached, out, out ^ 1, out_count), out ^ 1
            else:
                back_count, back = _advance(backward, ways, reached, back, back ^ 1, back_count), back ^ 1
            total = 0
            for position in range(out_count):
                total += ways[out, reached[out, position]] * ways[back, reached[out, position]]
            walks[i, length] = total
        for position in range(out_count):
            ways[out, reached[out, position]] = 0
        for position in range(back_count):
            ways[back, reached[back, position]] = 0


@kernel
def _fourth_shell(
    links: np.ndarray,
    copies: int,
    steps: np.ndarray,
    seen: np.ndarray,
    queue: np.ndarray,
    offsets: np.ndarray,
    result: np.ndarray,
) -> None:
    for i in range(len(result)):
        queue[0], begin, end = i * copies, 0, 1
        seen[i * copies] = seen[len(links) - 1] = i
        for _ in range(4):
            size = end
            for position in range(begin, end):
                node = queue[position]
                molecule = node // np.uint32(copies)
                for column in range(links.shape[1]):
                    target = queue[size] = links[node, column]
                    for axis in range(3):
                        offsets[size, axis] = offsets[position, axis] + steps[molecule, column, axis]
                    size += seen[target] != i
                    seen[target] = i
            begin, end = end, size
        closest = np.inf
        for position in range(begin, end):
            x, y, z = offsets[position, 0], offsets[position, 1], offsets[position, 2]
            closest = min(closest, x * x + y * y + z * z)
        result[i] = np.sqrt(closest) if end > begin else np.nan
