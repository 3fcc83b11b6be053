"""The sizes that a box of ice Ih can have. The config is checked against them, so this loads no array library."""

import itertools

from waterorder.core.errors import InputError

ICE_DENSITY = 0.917  # g/cm³
EDGES = (1.0, 3**0.5, (8 / 3) ** 0.5)  # of the orthorhombic cell of eight molecules in ideal tetrahedra, in units of a


def ice_repeats(molecules: int) -> tuple[int, ...]:
    """How often the eight-molecule cell repeats along each axis, in the box of this size nearest to a cube."""
    if not (shapes := _shapes(molecules)):
        below = next((size for size in range(molecules // 8 * 8, 0, -8) if _shapes(size)), None)
        above = next(size for size in itertools.count(molecules // 8 * 8 + 8, 8) if _shapes(size))
        raise InputError(f"No box of ice Ih holds {molecules} molecules. Try {f'{below} or ' if below else ''}{above}.")
    return min(shapes, key=_aspect)


def _shapes(molecules: int) -> list[tuple[int, ...]]:
    cells, left = divmod(molecules, 8)
    divisors = [number for number in range(2, cells + 1) if cells % number == 0 and not left]
    shapes = [(a, b, cells // (a * b)) for a, b in itertools.product(divisors, repeat=2) if cells % (a * b) == 0]
    return [shape for shape in shapes if shape[2] >= 2 and _aspect(shape) < 2]


def _aspect(repeats: tuple[int, ...]) -> float:
    edges = [edge * count for edge, count in zip(EDGES, repeats, strict=True)]
    return max(edges) / min(edges)
