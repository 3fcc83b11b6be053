"""The built-in force fields, by name."""

import numpy as np

from waterorder import cell as cells
from waterorder import limits, units
from waterorder.errors import InputError
from waterorder.potentials import qtip4pf, ttm3f
from waterorder.potentials.contract import Precision
from waterorder.potentials.four_site import FourSite

MODELS = {"ttm3f": ttm3f.MODEL, "qtip4pf": qtip4pf.MODEL}

_MAX_VOLUME = 2.7e7  # Å³; vacuum costs as many mesh points as water
_MAX_DENSITY = 3.0  # g/cm³
_MIN_WIDTH = 1.5  # Å


def build(name: str, molecules: int, cell: np.ndarray | None, precision: Precision = "single") -> FourSite:
    """A force field for so many molecules, ordered O, H, H, in a cell of about this size."""
    limit, kind = (limits.CLUSTER_MOLECULES, "cluster") if cell is None else (limits.BOX_MOLECULES, "box")
    if not 1 <= molecules <= limit:
        raise InputError(f"{name} takes a {kind} of 1 to {limit} molecules, not {molecules}.")
    if cell is not None:
        volume = cells.volume(cell)
        capacity = volume * units.GRAM_PER_CM3 / units.WATER_MASS
        if not molecules <= _MAX_DENSITY * capacity or cells.widths(cell).min() < _MIN_WIDTH:
            raise InputError(f"The cell ({volume:.4g} Å³) is too small or too flat for {molecules} molecules of water.")
        if volume > _MAX_VOLUME:
            raise InputError(
                f"The cell ({volume:.4g} Å³) is over the limit of {_MAX_VOLUME:g} Å³ for {name}. "
                "Remove vacuum, or treat the system as a cluster."
            )
    return FourSite.for_system(MODELS[name], molecules, cell, precision)
