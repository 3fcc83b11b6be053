"""The kernels between charges and point dipoles, in units of the Coulomb constant.

They obey K[n+1] = -1/r dK[n]/dr, starting from the damped 1/r. In a box the smooth part of 1/r is subtracted from every
listed pair, a molecule's own sites included, and returns through reciprocal space.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from waterorder.core.lanes import exp, horner, minimum
from waterorder.potentials.ewald_split import Split

_UNDAMPED = 3.2  # the value of u^(1/3) beyond which exp(-u) is lost even in double precision


class Thole(NamedTuple):
    """Smeared sites: the kernels fall short of the bare ones by multiples of exp(-u), u = a r³/√(vᵢvⱼ)."""

    strength: float
    volumes: tuple[float, float, float]  # Å³

    def scale(self, a: int, b: int) -> float:
        """u^(1/3)/r between two sites."""
        return math.cbrt(self.strength / math.sqrt(self.volumes[a] * self.volumes[b]))


class Coulomb(NamedTuple):
    thole: Thole | None
    split: Split | None
    float_bytes: int

    def kernels(self, a: int, b: int, squared: Any, inverse: Any, orders: range) -> dict[int, Any]:
        """Between two sites. Within a molecule, `inverse` is zero."""
        kernels = {order: (1, 1, 3, 15)[order] * inverse ** (2 * order + 1) for order in orders}
        if self.thole is not None:
            root = minimum(self.thole.scale(a, b) * squared * inverse, _UNDAMPED)
            decay = exp(-(u := root**3))
            for order in orders:
                fit = _gamma_fit(self.float_bytes), root * (2 / _UNDAMPED) - 1
                kernels[order] *= 1 - decay * horner(*(((1, 1, 0.6)[:order], u) if order else fit))
        if self.split is None:
            return kernels
        return {order: self.split.rest(kernel, squared, order) for order, kernel in kernels.items()}


@cache
def _gamma_fit(float_bytes: int) -> np.ndarray:
    """1 - u^(1/3) exp(u) Γ(2/3, u) as a polynomial in u^(1/3), mapped to [-1, 1]. It is used times exp(-u)."""
    from scipy import special

    x = np.cos(np.linspace(0, np.pi, 400))
    root = (x + 1) * _UNDAMPED / 2
    u = root**3
    exact = 1 - root * np.exp(u) * special.gamma(2 / 3) * special.gammaincc(2 / 3, u)
    fit = np.polynomial.chebyshev.chebfit(x, exact, 12 if float_bytes == 4 else 26, w=np.exp(-u) + 1e-6)
    return np.polynomial.chebyshev.cheb2poly(fit)
