"""A DeePMD model's description. The config uses this, so it loads no array library."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from waterorder.potentials.description import Description, Precision

if TYPE_CHECKING:
    import numpy as np

    from waterorder.core.system import System
    from waterorder.potentials.contract import Potential
    from waterorder.potentials.deep.model import DeepModel

SUFFIXES = (".dp", ".pb", ".pth")


def deep_description(source: str | DeepModel) -> Description:
    """Of a file, which is opened only once the potential is built, or of a model in memory."""
    name, files = (source, (source,)) if isinstance(source, str) else ("trained in memory", ())
    return Description(name, f"the model {name}", partial(_built, source), 30.0, files, molecular=False, fitted=True)


def _built(
    source: str | DeepModel, system: System, positions: np.ndarray, cell: np.ndarray | None, precision: Precision
) -> Potential:
    from waterorder.io.models.dp import read_model
    from waterorder.potentials import deep

    model = read_model(source) if isinstance(source, str) else source
    return deep.build(model, system.numbers, positions, cell, precision)
