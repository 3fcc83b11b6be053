"""A k-d tree over the points of one cell, searched once for each periodic image that is within reach.

Unlike a grid of bins, a tree costs nothing for empty space and finds a far neighbour as fast as a near one. It is
balanced: node m has the children 2m and 2m + 1, the root is 1, and the second half of the nodes are the leaves.
"""

import numpy as np

from waterorder.neighbours.compiled import helper, kernel

LEAF_SIZE = 16


def build(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The points in tree order (3, n), their former indices, and each node's range of points and bounding box."""
    nodes = 2 << ((len(points) - 1) // LEAF_SIZE).bit_length()
    tree = points.T.copy(), np.arange(len(points)), np.zeros((nodes, 2), np.int64), np.empty((nodes, 6))
    _split(*tree)
    return tree


@kernel
def _split(xyz: np.ndarray, order: np.ndarray, spans: np.ndarray, boxes: np.ndarray) -> None:
    spans[1, 1] = len(order)
    for node in range(1, len(spans)):
        begin, end = spans[node, 0], spans[node, 1]
        longest, extent = 0, -1.0
        for axis in range(3):
            low, high = np.inf, -np.inf
            for p in range(begin, end):
                low, high = min(low, xyz[axis, p]), max(high, xyz[axis, p])
            boxes[node, axis], boxes[node, 3 + axis] = low, high
            if high - low > extent:
                longest, extent = axis, high - low
        if 2 * node >= len(spans):
            continue
        middle = (begin + end) // 2
        spans[2 * node, 0], spans[2 * node, 1] = begin, middle
        spans[2 * node + 1, 0], spans[2 * node + 1, 1] = middle, end
        end -= 1
        while begin < end:  # Hoare's selection of the median
            pivot, left, right = xyz[longest, middle], begin, end
            while left <= right:
                while xyz[longest, left] < pivot:
                    left += 1
                while xyz[longest, right] > pivot:
                    right -= 1
                if left <= right:
                    for axis in range(3):
                        xyz[axis, left], xyz[axis, right] = xyz[axis, right], xyz[axis, left]
                    order[left], order[right] = order[right], order[left]
                    left, right = left + 1, right - 1
            if right < middle:
                begin = left
            if middle < left:
                end = right


@helper
def _to_box(boxes: np.ndarray, node: int, x: float, y: float, z: float) -> float:
    """The squared distance from a point to a node's box."""
    dx = max(max(boxes[node, 0] - x, x - boxes[node, 3]), 0.0)
    dy = max(max(boxes[node, 1] - y, y - boxes[node, 4]), 0.0)
    dz = max(max(boxes[node, 2] - z, z - boxes[node, 5]), 0.0)
    return dx * dx + dy * dy + dz * dz


@helper
def _image(step: int, fraction: float, width: float) -> tuple[int, float]:
    """The step-th nearest copy of the cell along one axis, and the squared distance to it, never too high."""
    shift = (step + 1) // 2 if (step % 2 == 1) == (fraction > 0.5) else -((step + 1) // 2)
    gap = max(max(shift - fraction, fraction - shift - 1.0) - 1e-9, 0.0) * width
    return shift, gap * gap


@kernel
def search(
    xyz: np.ndarray,
    order: np.ndarray,
    spans: np.ndarray,
    boxes: np.ndarray,
    cell: np.ndarray,
    widths: np.ndarray,
    queries: np.ndarray,
    fractions: np.ndarray,
    same: bool,
    cutoff: float,
    start: np.ndarray,
    index: np.ndarray,
    vector: np.ndarray,
    distance: np.ndarray,
    tally: np.ndarray,
) -> None:
    """Fill rows start[i]:start[i + 1] with query i's nearest points inside the cutoff, nearest first.

    Where that leaves a query no rows, its points inside the cutoff are only counted, in `tally`. All points lie
    inside the cell, which is all zeros for a cluster. `same` says that the queries are the tree's own points.
    """
    steps = 1 << 62 if cell[0, 0] != 0 or cell[0, 1] != 0 or cell[0, 2] != 0 else 1
    stack, stacked = np.empty(64, np.int64), np.empty(64)  # one entry for each level of the tree
    for turn in range(len(queries)):
        i = order[turn] if same else turn
        x, y, z = queries[i, 0], queries[i, 1], queries[i, 2]
        first, wanted, found, bound = start[i], start[i + 1] - start[i], 0, cutoff * cutoff
        for step_c in range(steps):
            c, gap = _image(step_c, fractions[i, 2], widths[2])
            if gap > bound:
                break
            for step_b in range(steps):
                b, gap = _image(step_b, fractions[i, 1], widths[1])
                if gap > bound:
                    break
                for step_a in range(steps):
                    a, gap = _image(step_a, fractions[i, 0], widths[0])
                    if gap > bound:
                        break
                    sx = a * cell[0, 0] + b * cell[1, 0] + c * cell[2, 0]
                    sy = a * cell[0, 1] + b * cell[1, 1] + c * cell[2, 1]
                    sz = a * cell[0, 2] + b * cell[1, 2] + c * cell[2, 2]
                    itself = turn if same and a == 0 and b == 0 and c == 0 else -1
                    stack[0], stacked[0], depth = 1, _to_box(boxes, 1, x - sx, y - sy, z - sz), 1
                    while depth > 0:
                        depth -= 1
                        node = stack[depth]
                        if stacked[depth] > bound + 1e-9:
                            continue
                        if 2 * node < len(spans):
                            left = _to_box(boxes, 2 * node, x - sx, y - sy, z - sz)
                            right = _to_box(boxes, 2 * node + 1, x - sx, y - sy, z - sz)
                            stack[depth], stacked[depth] = 2 * node + (left <= right), max(left, right)
                            stack[depth + 1], stacked[depth + 1] = 2 * node + (left > right), min(left, right)
                            depth += 2
                            continue
                        for p in range(spans[node, 0], spans[node, 1]):
                            # In this order the vector from j to i is exactly minus that from i to j.
                            dx, dy, dz = (xyz[0, p] - x) + sx, (xyz[1, p] - y) + sy, (xyz[2, p] - z) + sz
                            square = dx * dx + dy * dy + dz * dz
                            if square >= bound or p == itself:
                                continue
                            found += 1
                            if wanted == 0:
                                continue
                            row = first + min(found, wanted) - 1
                            while row > first and distance[row - 1] > square:
                                distance[row], index[row] = distance[row - 1], index[row - 1]
                                for axis in range(3):
                                    vector[row, axis] = vector[row - 1, axis]
                                row -= 1
                            distance[row], index[row] = square, order[p]
                            vector[row, 0], vector[row, 1], vector[row, 2] = dx, dy, dz
                            if found >= wanted:
                                bound = distance[first + wanted - 1]
        tally[i] = found
        for row in range(first, first + wanted):
            if row < first + found:
                distance[row] = np.sqrt(distance[row])
            else:
                index[row] = -1
                distance[row] = vector[row, 0] = vector[row, 1] = vector[row, 2] = np.nan
