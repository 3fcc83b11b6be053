"""Ewald's split of an inverse power into a part that ends at a cutoff and a part with few Fourier modes.

The smooth part equals r⁻ⁿ beyond the cutoff. Inside, it is a polynomial in t = 1 - (r/cutoff)² that joins on with three
continuous derivatives, and is otherwise chosen to leave the least force beyond the largest wave number kept. That
needs about half the modes per axis of a Gaussian split, and the short-range part vanishes exactly at the cutoff, so
truncation costs no energy conservation.
"""

from functools import cache
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from numpy.polynomial import Chebyshev, Polynomial, legendre

from waterorder.core.lanes import horner, where

Powers = tuple[tuple[float, int], ...]  # the (c, n) of Σ c r⁻ⁿ

_MATCHED_TERMS = 4  # the value and three derivatives, which keeps even dipole-dipole forces continuous


class Split(NamedTuple):
    """The smooth part of Σ c r⁻ⁿ, in real and reciprocal space."""

    powers: Powers
    cutoff: float  # Å
    bandwidth: float  # the cutoff times the largest wave number

    @property
    def wave_number(self) -> float:
        return self.bandwidth / self.cutoff

    def rest(self, whole: Any, squared_distance: Any, order: int) -> Any:
        """What the smooth part leaves of a kernel, which is (-1/r d/dr)^order of the energy."""
        smooth = horner(_smooth(self, order), 1 - squared_distance * self.cutoff**-2)
        return where(squared_distance < self.cutoff**2, whole - smooth, 0)

    def spectrum(self, squared_wave_number: Array) -> Array:
        """The Fourier transform of the smooth part. That of 1/r is zero at k = 0: conducting boundaries."""
        origin = squared_wave_number == 0
        k = jnp.sqrt(jnp.where(origin, 1, squared_wave_number)) * self.cutoff
        x = jnp.where(origin, -1, jnp.minimum(2 * k / self.bandwidth - 1, 1))
        total = jnp.zeros_like(k)
        for c, n in self.powers:
            value = c * self.cutoff ** (3 - n) * horner(_fit(n, self.bandwidth)[1], x)
            total += jnp.where(origin, 0, value / k**2) if n == 1 else value
        return jnp.where(x < 1, total, 0)


@cache
def _smooth(split: Split, order: int) -> np.ndarray:
    polynomial = sum(c / split.cutoff**n * _fit(n, split.bandwidth)[0] for c, n in split.powers)
    return (polynomial.deriv(order) * (2 / split.cutoff**2) ** order).coef  # type: ignore[union-attr]


@cache
def _fit(power: int, bandwidth: float) -> tuple[Polynomial, np.ndarray]:
    """For a unit cutoff: the polynomial in t, and its transform (times k² for 1/r) in powers of 2k/bandwidth - 1."""
    terms = _MATCHED_TERMS + round(bandwidth / 3)
    taylor = np.cumprod([1.0] + [(power / 2 + j) / (j + 1) for j in range(_MATCHED_TERMS - 1)])
    beyond = np.linspace(bandwidth, 5 * bandwidth, 240)
    inner = _inner_transforms(beyond, terms) * beyond[:, None] ** 2
    fixed = inner[:, :_MATCHED_TERMS] @ taylor + _tail_transform(beyond, power) * beyond**2
    coefficients = np.concatenate([taylor, np.linalg.lstsq(inner[:, _MATCHED_TERMS:], -fixed)[0]])

    def transform(x: np.ndarray) -> np.ndarray:
        k = bandwidth * (x + 1) / 2
        return (_inner_transforms(k, terms) @ coefficients + _tail_transform(k, power)) * (k**2 if power == 1 else 1)

    return Polynomial(coefficients), Chebyshev.interpolate(transform, 22).convert(kind=Polynomial).coef


def _inner_transforms(k: np.ndarray, terms: int) -> np.ndarray:
    """The transforms of t⁰, t¹, ... over the unit ball."""
    nodes, weights = legendre.leggauss(64)
    r = (nodes + 1) / 2
    return 2 * np.pi * (np.sinc(np.outer(k, r) / np.pi) * weights * r**2) @ np.vander(1 - r**2, terms, increasing=True)


def _tail_transform(k: np.ndarray, power: int) -> np.ndarray:
    """The transform of r⁻ⁿ outside the unit ball, integrated along r = 1 + iy, where nothing oscillates."""
    step = 0.125
    y = np.exp(np.arange(-36, 12, step))
    integral = 1j * np.exp(1j * k) * (np.exp(-np.outer(k, y)) @ ((1 + 1j * y) ** (1 - power) * y * step))
    return 4 * np.pi * integral.imag / k
