"""A k-d tree over the points of one cell, searched once for each periodic image that is within reach.

Unlike a grid of bins, a tree costs nothing for empty space and finds a far neighbour as fast as a near one. It is
balanced: node m has the children 2m and 2m + 1, the root is 1, and the second half of the nodes are the leaves.
"""

import numpy as np

from waterorder.core.loops import helper, kernel

LEAF_SIZE = 16
SPARE = 14  # candidates beyond those wanted that may gather before the list is cut down
SLACK = 1e-9  # Å²: rounding must not hide a box that holds a point just inside the bound
GROW = 1.3  # a query first looks this much farther, in squared distance, than the previous one had to
U = np.uint64  # an unsigned index spares numba's test for a negative one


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
def _to_box(boxes: np.ndarray, node: np.uint64, x: float, y: float, z: float) -> float:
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


@helper
def _collect(
    xyz: np.ndarray,
    spans: np.ndarray,
    boxes: np.ndarray,
    query: tuple[float, float, float],
    shift: tuple[float, float, float],
    itself: int,
    bound: float,
    wanted: int,
    found: int,
    stack: np.ndarray,
    squares: np.ndarray,
    kept: np.ndarray,
) -> tuple[int, float]:
    """Add one image's points inside the squared distance `bound` to those kept. Returns their number and the bound.

    A full list is cut down to the `wanted` nearest, which tightens the bound. If none are wanted, points are counted.
    `kept[0]` holds each point's vector and its place in the tree; `kept[1]` is room for sorting.
    """
    (x, y, z), (sx, sy, sz) = query, shift
    stack[0], depth = 1, U(_to_box(boxes, U(1), x - sx, y - sy, z - sz) < bound + SLACK)
    while depth:
        depth -= U(1)
        node = stack[depth]
        if node < len(spans) // 2:
            left = _to_box(boxes, U(2) * node, x - sx, y - sy, z - sz)
            right = _to_box(boxes, U(2) * node + U(1), x - sx, y - sy, z - sz)
            stack[depth] = U(2) * node + U(left <= right)
            depth += U(max(left, right) < bound + SLACK)
            stack[depth] = U(2) * node + U(left > right)
            depth += U(min(left, right) < bound + SLACK)
            continue
        for p in range(U(spans[node, 0]), U(spans[node, 1])):
            # In this order the vector from j to i is exactly minus that from i to j.
            dx, dy, dz = (xyz[0, p] - x) + sx, (xyz[1, p] - y) + sy, (xyz[2, p] - z) + sz
            row, square = U(found if wanted else 0), dx * dx + dy * dy + dz * dz
            squares[row], kept[0, row, 0], kept[0, row, 1], kept[0, row, 2], kept[0, row, 3] = square, dx, dy, dz, p
            found += (square < bound) & (p != U(itself))  # or else the next point overwrites the row
        if wanted and found > wanted + SPARE:
            _sort(squares, kept, found)
            found, bound = wanted, squares[wanted - 1]
    return found, bound


@helper
def _sort(squares: np.ndarray, kept: np.ndarray, count: int) -> None:
    """Sort by counting each entry's smaller ones, which has no branches and so is the fastest way for short lists."""
    for i in range(U(count)):
        square, rank = squares[i], U(0)
        for j in range(U((count + 15) & -16)):  # whole SIMD registers
            rank += U((j < count) & ((squares[j] < square) | ((squares[j] == square) & (j < i))))
        for column in range(4):
            kept[1, rank, column] = kept[0, i, column]
    for i in range(U(count)):
        for column in range(4):
            kept[0, i, column] = kept[1, i, column]
        squares[i] = kept[0, i, 0] * kept[0, i, 0] + kept[0, i, 1] * kept[0, i, 1] + kept[0, i, 2] * kept[0, i, 2]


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
    room = 0
    for i in range(len(queries)):
        room = max(room, start[i + 1] - start[i] + SPARE + LEAF_SIZE + 16)
    stack, squares, kept = np.empty(64, np.uint64), np.empty(room), np.empty((2, room, 4))
    turn, guess = 0, np.inf
    while turn < len(queries):
        i = order[turn] if same else turn
        query = queries[i, 0], queries[i, 1], queries[i, 2]
        first, wanted, found, bound = start[i], start[i + 1] - start[i], 0, min(guess, cutoff * cutoff)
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
                    shift = (
                        a * cell[0, 0] + b * cell[1, 0] + c * cell[2, 0],
                        a * cell[0, 1] + b * cell[1, 1] + c * cell[2, 1],
                        a * cell[0, 2] + b * cell[1, 2] + c * cell[2, 2],
                    )
                    itself = turn if same and a == 0 and b == 0 and c == 0 else -1
                    found, bound = _collect(
                        xyz, spans, boxes, query, shift, itself, bound, wanted, found, stack, squares, kept
                    )
        if found < wanted and guess < np.inf:
            guess = np.inf  # it was too short: search again
            continue
        tally[i], turn = found, turn + 1
        _sort(squares, kept, found if wanted else 0)
        for k in range(U(wanted)):
            row, missing = U(first) + k, k >= found
            index[row] = -1 if missing else order[int(kept[0, k, 3])]
            distance[row] = np.nan if missing else np.sqrt(squares[k])
            for axis in range(3):
                vector[row, axis] = np.nan if missing else kept[0, k, axis]
        if cutoff == np.inf and found >= wanted:
            guess = GROW * squares[wanted - 1]
