"""A potential from what the user calls it: a built-in name, or the path of a `.dp` model."""

import numpy as np

from waterorder.errors import InputError, suggestion
from waterorder.potentials import classical
from waterorder.potentials.contract import DTYPES, Potential, Precision


def check_potential(name: str, precision: str = "single") -> None:
    if precision not in DTYPES:
        raise InputError(f"The precision '{precision}' is not known. {suggestion(str(precision), DTYPES)}")
    if name not in classical.MODELS and not name.endswith(".dp"):
        hint = suggestion(name.lower(), classical.MODELS)
        raise InputError(f"The potential '{name}' is neither built in nor the path of a .dp model. {hint}")


def load_potential(
    name: str,
    positions: np.ndarray,
    cell: np.ndarray | None,
    precision: Precision = "single",
    numbers: np.ndarray | None = None,
) -> Potential:
    """The potential, sized for this system. Atoms are ordered O, H, H, unless a deep model is given their `numbers`."""
    check_potential(name, precision)
    if name in classical.MODELS:
        return classical.build(name, len(positions) // 3, cell, precision)

    from waterorder.io.dp_model import read_model
    from waterorder.potentials import deep

    numbers = np.resize([8, 1, 1], len(positions)) if numbers is None else numbers
    return deep.build(read_model(name), numbers, positions, cell, precision)
