"""The accuracy of the four-site models, and the sizes of the lists and lattices that a box needs to reach it."""

from typing import NamedTuple

import numpy as np

from waterorder.core import cell as cells
from waterorder.core import limits, units
from waterorder.core.errors import InputError
from waterorder.core.system import System
from waterorder.potentials.description import Precision
from waterorder.potentials.ewald_split import Powers, Split
from waterorder.potentials.reciprocal import Reciprocal
from waterorder.potentials.search import Search
from waterorder.potentials.van_der_waals import OXYGENS, VanDerWaals

OXYGEN_REACH = (
    1.0  # Å by which the van der Waals cutoff exceeds the other, for free: O lies nearer to the centre than H
)
_SIZE_AND_SKIN = 2.3  # Å by which the pair list aims to exceed the cutoff
_BALANCE, _LONGEST_FOR_WAVES = 1.25, 6.5  # √Å and Å, by timing
_LIQUID_DENSITY = units.GRAM_PER_CM3 / units.WATER_MASS  # molecules per Å³
_MAX_VOLUME = 2.7e7  # Å³; vacuum costs as many mesh points as water
_MAX_DENSITY = 3.0  # g/cm³
_MIN_WIDTH = 1.5  # Å


class Sum(NamedTuple):
    """How finely one Ewald sum is taken. Spline order and oversampling apply to a mesh."""

    bandwidth: float
    spline_order: int
    oversampling: float


class Accuracy(NamedTuple):
    cutoff: float  # Å; never under 5, where damping ends
    coulomb: Sum
    dispersion: Sum
    dipole_tolerance: float  # e Å
    slack: float  # Å inside the cutoff, where forces are below the error, that the pair list may at worst miss


ACCURACY = {
    "single": Accuracy(5.0, Sum(14.0, 6, 1.25), Sum(9.5, 4, 1.4), 2e-5, 0.5),
    "double": Accuracy(7.5, Sum(24.0, 10, 1.6), Sum(18.0, 8, 1.4), 1e-10, 0.0),
}


class Periodic(NamedTuple):
    search: Search
    coulomb: Reciprocal
    dispersion: tuple[Reciprocal, ...]  # for each van der Waals term
    growth: int  # how many times the buffers have overflowed

    @classmethod
    def of(
        cls, terms: tuple[VanDerWaals, ...], precision: Precision, molecules: int, cell: np.ndarray, growth: int = 0
    ) -> "Periodic":
        volume = cells.volume(cell)
        accuracy = _balanced(ACCURACY[precision], cell)
        # A slab is as dense as the liquid, whatever its mean density.
        density = max(molecules / volume, _LIQUID_DENSITY) * 1.15**growth
        radius = accuracy.cutoff + _SIZE_AND_SKIN - accuracy.slack
        expected = density * 4 / 3 * np.pi * radius**3
        search = Search.plan((molecules,), radius + 0.1 + 0.3 * growth, 0.97 * cells.widths(cell), volume)
        room = search.sized([0], [1.5 * density * volume / np.prod(search.bins)]).room
        search = search._replace(room=room).or_all_pairs(0.97 * cells.widths(cell))
        slots = 4 * round((expected + 2.5 * expected ** (1 / 3)) / 4) - 1

        def reciprocal(powers: Powers, cutoff: float, fineness: Sum) -> Reciprocal:
            grown = cell * (1.03 if growth else 1)
            return Reciprocal.for_cell(
                Split(powers, cutoff, fineness.bandwidth), grown, fineness.spline_order, fineness.oversampling
            )

        return cls(
            search._replace(slots=(slots,)),
            reciprocal(((1.0, 1),), accuracy.cutoff, accuracy.coulomb),
            tuple(
                reciprocal(term.powers, accuracy.cutoff + OXYGEN_REACH * (term.sites == OXYGENS), accuracy.dispersion)
                for term in terms
            ),
            growth,
        )


def _balanced(accuracy: Accuracy, cell: np.ndarray) -> Accuracy:
    """Per molecule, pairs cost as cutoff³ and plane waves as volume / cutoff³. A mesh keeps the short one."""
    cutoff = max(accuracy.cutoff, round(2 * _BALANCE * cells.volume(cell) ** (1 / 6)) / 2)
    return accuracy._replace(cutoff=cutoff) if cutoff <= _LONGEST_FOR_WAVES else accuracy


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
