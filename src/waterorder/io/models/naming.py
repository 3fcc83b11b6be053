"""A potential's description from what the user calls it. The config uses this, so it loads no array library."""

from __future__ import annotations

import os
from functools import partial
from typing import TYPE_CHECKING, Any

from waterorder.core.errors import InputError, suggestion
from waterorder.potentials.description import Description, Precision
from waterorder.potentials.registry import BUILT_IN

if TYPE_CHECKING:
    import numpy as np

    from waterorder.core.system import System
    from waterorder.potentials.contract import Potential


def named(potential: Any) -> Description:
    """No file is opened until the potential is built."""
    if isinstance(potential, Description):
        return potential
    name = os.fspath(potential)
    if name in BUILT_IN:
        return BUILT_IN[name]
    if is_file(name):
        return Description(name, f"the model {name}", partial(_deep, name), 30.0, (name,), molecular=False, fitted=True)
    hint = suggestion(name.lower(), BUILT_IN)
    raise InputError(f"The potential '{name}' is neither built in nor the path of a .dp model. {hint}")


def is_file(name: str) -> bool:
    """Whether a name is that of a potential's file."""
    return name.endswith(".dp")


def _deep(path: str, system: System, positions: np.ndarray, cell: np.ndarray | None, precision: Precision) -> Potential:
    from waterorder.io.models.dp import read_model
    from waterorder.potentials import deep

    return deep.build(read_model(path), system.numbers, positions, cell, precision)
