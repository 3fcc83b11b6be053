"""Which form of a model runs in single precision."""

import jax
import numpy as np
from jaxtyping import Float

from waterorder.potentials.deep.expansion import Domain, ExpandedModel, closest, expand, sizes_needed
from waterorder.potentials.deep.model import DeepModel
from waterorder.potentials.deep.pieces import PiecewiseModel, in_pieces

Kernel = DeepModel | ExpandedModel | PiecewiseModel
_LONGEST = 96  # terms of one polynomial. Beyond, pieces are faster.


def single_precision(model: DeepModel, nearest: Float[np.ndarray, "type type"], loops: bool = False) -> Kernel:
    """A float64 model in float32: tabulated, unless that would not hold for atoms as near to each other as these.

    Where `loops` will run it, pieces are always the faster.
    """
    domain, kernel = Domain.of(model.form), None
    if (nearest > closest(model.form.elements)).all():
        sizes = None if loops else sizes_needed(model, domain, most=_LONGEST)
        kernel = expand(model, domain, sizes, np) if sizes else in_pieces(model)
    return jax.device_put(jax.tree.map(lambda array: np.asarray(array, np.float32), kernel or model))
