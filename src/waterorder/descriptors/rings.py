"""Shortest-path rings of the hydrogen-bond network (Franzblau): closed paths that no shortcut crosses.

Seen from any one member, such a ring is two shortest paths that end on the same node, or on two bonded ones. Each
ring is sought from its lowest-numbered molecule only, so most of the network is left out of most searches. A
candidate of n members is a ring if every two opposite members are n // 2 bonds apart in the whole network.
"""

import math

import numpy as np

from waterorder.core.loops import helper, kernel
from waterorder.descriptors.bond_network import network
from waterorder.descriptors.frame import Frame

LARGEST = 12  # members; at most network.LONGEST
DEPTH = LARGEST // 2
# A ring through m images of its lowest molecule is found m times, so each find counts WHOLE / m.
WHOLE = math.lcm(*range(1, LARGEST + 1))
# The columns of a path: its last node, its first after the root, the path that it extends, and the previous path to
# the same node, or NONE.
END, FIRST, PARENT, RIVAL = range(4)
NONE = 1 << 62
U = np.uint64  # an unsigned index spares numba's test for a negative one


def ring_counts(frame: Frame) -> np.ndarray:
    """Column n counts the shortest-path rings of n members that contain the molecule."""
    links, copies, places = frame.once(network, "either")
    capacity = 1 << 10
    while True:
        counts = np.zeros((len(frame.oxygens), LARGEST + 1), np.int64)
        paths, meetings = np.empty((capacity, 4), np.int64), np.empty((capacity, 2), np.int64)
        latest, ring = np.full(len(links), NONE), np.empty(2 * LARGEST, np.uint32)
        marks, queue = np.zeros(len(links), np.int64), np.empty(len(links) + 1, np.uint32)
        if _count_rings(links, copies, paths, meetings, latest, ring, marks, queue, counts):
            return counts[places] // WHOLE
        capacity *= 8


@helper
def _mark_ball(links: np.ndarray, centre: int, radius: int, marks: np.ndarray, queue: np.ndarray) -> bool:
    """Stamp the nodes up to `radius` bonds from the centre. Returns whether the previous ball held any of them."""
    stamp = marks[len(links) - 1] = marks[len(links) - 1] + 1  # the padding node keeps the latest stamp
    met, marks[centre] = marks[centre] == stamp - 1, stamp
    queue[0], begin, end = centre, U(0), U(1)
    for _ in range(radius):
        size = end
        for position in range(begin, end):
            node = queue[position]
            for column in range(links.shape[1]):
                target = queue[size] = links[node, column]
                met |= marks[target] == stamp - 1
                size += U(marks[target] != stamp)
                marks[target] = stamp
        begin, end = end, size
    return met


@helper
def _is_ring(links: np.ndarray, ring: np.ndarray, members: int, marks: np.ndarray, queue: np.ndarray) -> bool:
    """Whether a closed path, written twice over in `ring`, has no shortcut."""
    half, touching = members // 2, False
    for k in range(1, members - half):  # the quickest way to refuse most candidates
        touching |= ring[k] == ring[members - k]
    if touching:
        return False
    for k in range(half // 2, half // 2 + (members if members % 2 else half)):
        _mark_ball(links, ring[k], (half - 1) // 2, marks, queue)
        if _mark_ball(links, ring[k + half], half // 2, marks, queue):  # the two radii add up to half - 1
            return False
    return True


@helper
def _join(paths: np.ndarray, p: int, q: int, depth: int, members: int, ring: np.ndarray) -> None:
    """Write down, twice over, the nodes out along path p, which has `depth` bonds, and back along path q."""
    for k in range(depth, -1, -1):
        ring[k] = ring[members + k] = paths[p, END]
        p = paths[p, PARENT]
    for k in range(depth + 1, members):
        ring[k] = ring[members + k] = paths[q, END]
        q = paths[q, PARENT]


@kernel
def _count_rings(
    links: np.ndarray,
    copies: int,
    paths: np.ndarray,
    meetings: np.ndarray,
    latest: np.ndarray,
    ring: np.ndarray,
    marks: np.ndarray,
    queue: np.ndarray,
    counts: np.ndarray,
) -> bool:
    """Returns False if the buffers are too short for the shortest paths from some root.

    `latest[node]` is the last path found to a node, NONE if there is none yet, or -1 if the node is left out.
    """
    latest[len(links) - 1] = -1
    for i in range(len(counts)):
        root = i * copies
        paths[0, END], paths[0, RIVAL], latest[root], begin, end = root, NONE, 0, 0, 1
        for depth in range(DEPTH):  # paths begin:end have `depth` bonds
            # Every step is written down, and kept only if it counts: branches here would be unpredictable.
            size, met = end, 0
            for p in range(begin, end):
                if max(size, met) + links.shape[1] > len(paths):
                    return False
                node, first = paths[U(p), END], paths[U(p), FIRST]
                for column in range(links.shape[1]):
                    target = links[U(node), column]
                    q = latest[target]
                    paths[U(size), END], paths[U(size), FIRST] = target, first if depth else target
                    paths[U(size), PARENT], paths[U(size), RIVAL] = p, q
                    meetings[U(met), 0], meetings[U(met), 1] = p, q
                    latest[target] = size if q >= end else q
                    # A bond between two paths of equal length is seen from both ends, and kept once.
                    met += (q >= begin) & (q != NONE) & ((q >= end) | (target < node))
                    size += q >= end
            for meeting in range(met):
                p, q = meetings[meeting, 0], meetings[meeting, 1]
                members = 2 * depth + 1 + (q >= end)
                while q != NONE:
                    if paths[p, FIRST] != paths[q, FIRST]:
                        _join(paths, p, q, depth, members, ring)
                        if _is_ring(links, ring, members, marks, queue):
                            images = 0
                            for k in range(members):
                                images += ring[k] < root + copies
                            for k in range(members):
                                counts[ring[k] // copies, members] += WHOLE // images
                    q = paths[q, RIVAL]
            begin, end = end, size
        for p in range(end):
            latest[paths[p, END]] = NONE
        for node in range(root, root + copies):
            latest[node] = -1
    return True
