"""The accuracy of the four-site models, and the sizes of the lists and lattices that a box needs to reach it."""

from typing import NamedTuple

import numpy as np

from waterorder.core import cell as cells
from waterorder.core import limits, units
from waterorder.core.errors import InputError
from waterorder.core.system import System
from waterorder.potentials.columns import Columns
from waterorder.potentials.ewald_split import Powers, Split
from waterorder.potentials.reciprocal import Reciprocal
from waterorder.potentials.search import Search
from waterorder.potentials.van_der_waals import OXYGENS, VanDerWaals

# Å by which the van der Waals cutoff exceeds the other, for free: O lies nearer to the centre than H.
OXYGEN_REACH = 1.0
_SIZE_AND_SKIN = 2.3  # Å by which the pair list aims to exceed the cutoff
_LIQUID_DENSITY = units.GRAM_PER_CM3 / units.WATER_MASS  # molecules per Å³
_MAX_VOLUME = 2.7e7  # Å³; vacuum costs as many mesh points as water
_MAX_DENSITY = 3.0  # g/cm³
_MIN_WIDTH = 1.5  # Å


class Sum(NamedTuple):
    """How finely one Ewald sum is taken."""

    bandwidth: float
    spline_order: int
    oversampling: float


class Accuracy(NamedTuple):
    dtype: type
    cutoff: float  # Å; never under 5, where damping ends
    coulomb: Sum
    dispersion: Sum
    dipole_tolerance: float  # e Å
    slack: float  # Å inside the cutoff, where forces are below the error, that the pair list may at worst miss


ACCURACY = {
    "single": Accuracy(np.float32, 6.0, Sum(14.0, 6, 1.4), Sum(9.5, 4, 1.4), 2e-5, 0.5),
    "double": Accuracy(np.float64, 7.5, Sum(24.0, 10, 1.6), Sum(18.0, 8, 1.4), 1e-10, 0.0),
}
DYNAMICS = Accuracy(np.float32, 5.5, Sum(11.3, 4, 1.9), Sum(6.0, 4, 1.2), 0.0, 0.7)  # for fixed charges


class Periodic(NamedTuple):
    search: Columns | Search
    sums: tuple[Reciprocal, ...]  # Coulomb's, and then each van der Waals term's
    molecules: int
    growth: int  # how many times the buffers have overflowed

    @classmethod
    def of(
        cls,
        terms: tuple[VanDerWaals, ...],
        accuracy: Accuracy,
        molecules: int,
        cell: np.ndarray,
        parts: int,
        growth: int = 0,
    ) -> "Periodic":
        def reciprocal(powers: Powers, cutoff: float, fineness: Sum) -> Reciprocal:
            split, grown = Split(powers, cutoff, fineness.bandwidth), cell * (1.03 if growth else 1)
            return Reciprocal.for_cell(split, grown, fineness.spline_order, fineness.oversampling, parts)

        cutoff, volume, widths = accuracy.cutoff, cells.volume(cell), 0.97 * cells.widths(cell)
        sums = (
            reciprocal(((1.0, 1),), cutoff, accuracy.coulomb),
            *(reciprocal(t.powers, cutoff + OXYGEN_REACH * (t.sites == OXYGENS), accuracy.dispersion) for t in terms),
        )
        radius = cutoff + _SIZE_AND_SKIN - accuracy.slack
        # A slab is as dense as the liquid, whatever its mean density.
        density = max(molecules / volume, _LIQUID_DENSITY) * 1.15**growth
        expected, widest = density * 4 / 3 * np.pi * radius**3, radius + 0.1 + 0.3 * growth
        search = Search.plan((molecules,), widest, widths, volume)  # which refuses a cell that is too thin
        if parts:
            return cls(Columns.plan(molecules, widest, widths, round(expected) + 8, parts), sums, molecules, growth)
        search = search.sized([0], [1.5 * density * volume / np.prod(search.bins)]).or_all_pairs(widths)
        slots = 4 * round((expected + 2.5 * expected ** (1 / 3)) / 4) - 1
        return cls(search._replace(slots=(slots,)), sums, molecules, growth)


def check_size(name: str, system: System, cell: np.ndarray | None) -> None:
    """Refuse what the built-in force field with this name cannot take."""
    molecules = system.molecules
    limit, kind = (limits.CLUSTER_MOLECULES, "cluster") if cell is None else (limits.BOX_MOLECULES, "box")
    if not system.is_pure:
        raise InputError(f"{name} knows only pure water, without ions, solutes or walls.")
    if not 1 <= molecules <= limit:
        raise InputError(f"{name} takes a {kind} of 1 to {limit} molecules, not {molecules}.")
    if cell is not None:
        volume = cells.volume(cell)
        if not molecules <= _MAX_DENSITY * _LIQUID_DENSITY * volume or cells.widths(cell).min() < _MIN_WIDTH:
            raise InputError(f"The cell ({volume:.4g} Å³) is too small or too flat for {molecules} molecules of water.")
        if volume > _MAX_VOLUME:
            raise InputError(
                f"The cell ({volume:.4g} Å³) is over the limit of {_MAX_VOLUME:g} Å³ for {name}. "
                "Remove vacuum, or treat the system as a cluster."
            )
