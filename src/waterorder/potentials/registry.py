"""The built-in potentials. One entry here makes a model known to every command, to the config and to the tests."""

from __future__ import annotations

from functools import partial
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from waterorder.potentials.description import Description, Precision
from waterorder.potentials.rigid_models import RIGID_MODELS

if TYPE_CHECKING:
    import numpy as np

    from waterorder.core.system import System
    from waterorder.potentials.contract import Potential


def _flexible(name: str, system: System, _: np.ndarray, cell: np.ndarray | None, precision: Precision) -> Potential:
    """The four-site `MODEL` of the module with this name, which loads JAX."""
    from waterorder.potentials.four_site import FourSite

    return FourSite.for_system(name, resolve_name(f"{__package__}.{name}:MODEL"), system, cell, precision)


def _rigid(name: str, system: System, _: np.ndarray, cell: np.ndarray | None, precision: Precision) -> Potential:
    from waterorder.potentials.fixed_charges import four_site_model
    from waterorder.potentials.four_site import FourSite

    return FourSite.for_system(name, four_site_model(RIGID_MODELS[name]), system, cell, precision)


BUILT_IN = {
    entry.name: entry
    for entry in (
        Description("ttm3f", "TTM3-F", partial(_flexible, "ttm3f"), milliseconds=3.0),
        Description("qtip4pf", "q-TIP4P/F", partial(_flexible, "qtip4pf"), milliseconds=1.5),
        *(
            Description(name, model.title, partial(_rigid, name), milliseconds=1.5, geometry=model.geometry)
            for name, model in RIGID_MODELS.items()
        ),
    )
}
