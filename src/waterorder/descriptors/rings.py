"""Shortest-path rings of the hydrogen-bond network (Franzblau): closed paths that no shortcut crosses.

Seen from any one member, such a ring is two shortest paths that end on the same node, or on two bonded ones. Each
ring is sought from its lowest-numbered molecule only, so most of the network is left out of most searches. A
candidate of n members is a ring if every two opposite members are n // 2 bonds apart in the whole network.
"""

import math

import numpy as np

from waterorder.descriptors.frame import Frame
from waterorder.descriptors.network import network
from waterorder.neighbours.compiled import helper, kernel

LARGEST = 12  # members; at most network.LONGEST
DEPTH = LARGEST // 2
# A ring through m images of its lowest molecule is found m times, so each find counts WHOLE / m.
WHOLE = math.lcm(*range(1, LARGEST + 1))


def ring_counts(frame: Frame) -> np.ndarray:
    """Column n counts the shortest-path rings of n members that contain the molecule."""
    links, copies = frame.once(network, "either")
    capacity = 1 << 10
    while True:
        counts = np.zeros((len(frame.oxygens), LARGEST + 1), np.int64)
        paths, earlier = np.empty((capacity, 8), np.uint32), np.empty(capacity, np.int64)
        latest, marks = np.full(len(links), -1, np.int64), np.zeros(len(links), np.int64)
        queue, ring = np.empty(len(links) + 2, np.uint32), np.empty(LARGEST, np.uint32)
        if _count_rings(links, copies, paths, earlier, latest, marks, queue, ring, counts):
            return counts // WHOLE
        capacity *= 8


@helper
def _closer(links: np.ndarray, a: int, b: int, bonds: int, marks: np.ndarray, queue: np.ndarray) -> bool:
    """Whether fewer than `bonds` bonds separate two nodes: whether balls grown around the two meet."""
    padding = len(links) - 1
    marks[padding] += 2  # the padding node keeps the running stamp
    stamp = marks[padding]
    marks[a] = stamp
    queue[0], begin, end = a, 0, 1
    for _ in range((bonds - 1) // 2):
        size = end
        for position in range(begin, end):
            node = queue[position]
            for column in range(links.shape[1]):
                target = queue[size] = links[node, column]
                size += marks[target] != stamp
                marks[target] = stamp
        begin, end = end, size
    if marks[b] == stamp:
        return True
    marks[padding] = marks[b] = stamp + 1
    queue[0], begin, end = b, 0, 1
    for _ in range(bonds // 2):
        size = end
        for position in range(begin, end):
            node = queue[position]
            for column in range(links.shape[1]):
                target = queue[size] = links[node, column]
                if marks[target] == stamp:
                    return True
                size += marks[target] != stamp + 1
                marks[target] = stamp + 1
        begin, end = end, size
    return False


@helper
def _try_ring(
    links: np.ndarray,
    copies: int,
    paths: np.ndarray,
    p: int,
    q: int,
    members: int,
    marks: np.ndarray,
    queue: np.ndarray,
    ring: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Count the closed path that leaves the root along path p and returns along q, if it has no shortcut."""
    half = members // 2
    for k in range(1, members - half):
        if paths[p, k] == paths[q, k]:
            return
    for k in range(half + 1):
        ring[k] = paths[p, k]
    for k in range(1, members - half):
        ring[members - k] = paths[q, k]
    pairs = members if members % 2 else half
    for turn in range(pairs):
        k = (turn + half // 2) % pairs
        if _closer(links, ring[k], ring[(k + half) % members], half, marks, queue):
            return
    images = 0
    for k in range(members):
        images += ring[k] < ring[0] + copies
    for k in range(members):
        counts[ring[k] // copies, members] += WHOLE // images


@kernel
def _count_rings(
    links: np.ndarray,
    copies: int,
    paths: np.ndarray,
    earlier: np.ndarray,
    latest: np.ndarray,
    marks: np.ndarray,
    queue: np.ndarray,
    ring: np.ndarray,
    counts: np.ndarray,
) -> bool:
    """Returns False if `paths` is too short for the shortest paths from some root.

    `latest[node]` is the last path found that ends on a node, and `earlier[path]` the one before it, or -1.
    """
    padding = len(links) - 1
    for i in range(len(counts)):
        root = i * copies
        paths[0, 0], paths[0, 7], earlier[0], latest[root] = root, root, -1, 0
        begin, end = 0, 1
        for depth in range(DEPTH):
            size = end
            for p in range(begin, end):
                if size + links.shape[1] > len(paths):
                    return False
                for column in range(links.shape[1]):
                    target = links[paths[p, 7], column]
                    if target < root or target == padding:
                        continue
                    q = latest[target]
                    if q < 0 or q >= end:
                        for k in range(8):
                            paths[size, k] = paths[p, k]
                        paths[size, depth + 1] = paths[size, 7] = target
                        earlier[size], latest[target] = q, size
                        while q >= 0:
                            _try_ring(links, copies, paths, size, q, 2 * depth + 2, marks, queue, ring, counts)
                            q = earlier[q]
                        size += 1
                    elif q >= begin and target < paths[p, 7]:
                        while q >= 0:
                            _try_ring(links, copies, paths, p, q, 2 * depth + 1, marks, queue, ring, counts)
                            q = earlier[q]
            begin, end = end, size
        for p in range(end):
            latest[paths[p, 7]] = -1
    return True
