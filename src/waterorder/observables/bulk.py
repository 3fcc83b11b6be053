"""Whether water fills its cell, as a liquid, a solution or ice does, and along which axes it can travel."""

import numpy as np

from waterorder.neighbours import nearest
from waterorder.observables.motion import lattice_of

_LAYER = 4.5  # Å: a layer without water that is thicker parts it. Those of ice are under 3 Å.
_EMPTY = 4.0  # Å from every atom. Hardly any point in a liquid is so far,
_MOST_EMPTY = 0.002  # and this share of the cell is the core of a void
_DRY = 3.0  # Å from every water oxygen
_PROBE_SPACING = 2.0  # Å
_MOST_PROBES = 32  # along an axis
_LASTING = 0.25  # the share of frames in which a sign must show
_SIGNS = (
    "a layer without water crosses the cell, as at a slab's surface or a wall",
    "the cell holds vacuum or vapour, as around a droplet or in a bubble",
    "a wall runs through the cell, as around a pore",
    "a gap that few hydrogen bonds cross runs through the cell, as when that is too large for its atoms",
)


class Filling:
    """Tallies the signs of an interface. Their size is absolute, so a slab of any thickness shows them."""

    def __init__(self) -> None:
        self._frames, self._signs, self._closed = 0, np.zeros(len(_SIGNS)), np.zeros(3)

    def add(self, oxygens: np.ndarray, others: np.ndarray, cell: np.ndarray, gap: bool = False) -> None:
        """`others` are the positions of the atoms that are not water. `gap` says that a thin one was found."""
        cell, inverse, widths, _ = lattice_of(cell)
        heights = np.sort(oxygens @ inverse % 1, axis=0)
        parted = np.diff(heights, axis=0, append=heights[:1] + 1).max(axis=0) * widths > _LAYER
        counts = np.clip(np.linalg.norm(cell, axis=1) // _PROBE_SPACING, 4, _MOST_PROBES).astype(int)
        probes = (np.indices(counts).reshape(3, -1).T + 0.5) / counts @ cell
        distance = nearest(probes, cell, 1, oxygens).distance[:, 0]
        empty, dry = probes[distance > _EMPTY], (distance > _DRY).reshape(counts)
        if len(others) and len(empty):
            empty = empty[nearest(empty, cell, 1, others).distance[:, 0] > _EMPTY]
        walled = len(others) and any(dry.all(axis=axis).any() for axis in range(3))
        self._frames += 1
        self._signs += [parted.any(), len(empty) > _MOST_EMPTY * len(probes), walled, gap]
        self._closed += (abs(inverse * widths)[:, parted] > 0.05).any(axis=1)

    def why_not_bulk(self) -> str | None:
        lasting = self._signs > _LASTING * self._frames
        return _SIGNS[lasting.argmax()] if lasting.any() else None

    def open_axes(self) -> str:
        """The Cartesian axes that no layer without water crosses."""
        return "".join(
            axis for axis, count in zip("xyz", self._closed, strict=True) if count <= _LASTING * self._frames
        )
