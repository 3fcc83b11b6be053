"""Potentials, fields and forces among three charged sites per molecule (H, H, M) and a point dipole on M.

Everything is in units of the Coulomb constant. With d pointing from source to receiver, the kernels obey
K[n+1] = -1/r dK[n]/dr, starting from the damped 1/r. In a box the smooth part of 1/r is subtracted from every listed
pair, a molecule's own sites included, and returns through reciprocal space.

Each pair is visited from both ends, which trades a scatter for a sum. Arrays over pairs have the axes (source site,
slot, receiving site, molecule), and the barriers stop XLA from computing a kernel again in each of its consumers.
"""

from functools import cache
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from waterorder.potentials.ewald_split import horner
from waterorder.potentials.pairs import PairList
from waterorder.potentials.reciprocal import Coefficients, Lattice, Sites

Charges = Float[Array, "site molecule"]
Vectors = Float[Array, "3 molecule"]

_ALL, _M = slice(None), slice(2, 3)
_UNDAMPED = 3.2  # the value of u^(1/3) beyond which exp(-u) is lost even in double precision


class Thole(NamedTuple):
    """Smeared sites: the kernels fall short of the bare ones by multiples of exp(-u), u = a r³/√(vᵢvⱼ)."""

    strength: float
    volumes: tuple[float, float, float]  # Å³

    def scales(self) -> np.ndarray:
        """u^(1/3)/r for each pair of sites."""
        return np.cbrt(self.strength / np.sqrt(np.outer(self.volumes, self.volumes)))


class Response(NamedTuple):
    """What some sources cause at the sites through the listed pairs, and their smooth potential."""

    potential: Charges
    field: Float[Array, "3 site molecule"]
    smooth: Coefficients | None


class Electrostatics:
    """The interactions of one configuration. Built while tracing; what a caller leaves unused is compiled away."""

    def __init__(
        self,
        sites: Float[Array, "3 site molecule"],
        partner_sites: Float[Array, "3 site slot molecule"],
        pairs: PairList,
        thole: Thole | None,
        lattice: Lattice | None,
    ) -> None:
        self.pairs, self.thole, self.lattice = pairs, thole, lattice
        self.sites, self.partner_sites = sites, partner_sites
        self.k0, self.k1 = (self._kernel(order, _ALL, _ALL) for order in (0, 1))
        self.k2_from_m = self._kernel(2, _M, _ALL)
        if lattice is not None:
            self.charge_sites, self.dipole_sites = Sites(lattice, sites.reshape(3, -1)), Sites(lattice, sites[:, 2])

    def _separations(self, sources: slice, receivers: slice) -> list[Array]:
        return [self.sites[c, receivers] - self.partner_sites[c, sources, :, None] for c in range(3)]

    def _kernel(self, order: int, sources: slice, receivers: slice) -> Array:
        d = self._separations(sources, receivers)
        squared = _dot(d, d)
        own = (jnp.arange(squared.shape[1]) == 0)[:, None, None]
        safe = jnp.where(own, 1, squared)
        inverse = lax.rsqrt(safe)
        kernel = (1, 1, 3, 15)[order] * inverse ** (2 * order + 1)
        if self.thole is not None:
            scales = self.thole.scales()[sources, None, receivers, None].astype(squared.dtype)
            root = jnp.minimum(scales * safe * inverse, _UNDAMPED)
            u = root**3
            if order == 0:
                shortfall = horner(_gamma_fit(squared.dtype.itemsize), root * (2 / _UNDAMPED) - 1)
            else:
                shortfall = horner((1, 1, 0.6)[:order], u)
            kernel *= 1 - shortfall * jnp.exp(-u)
        kernel = jnp.where(own, 0, kernel)
        if self.lattice is not None:
            split = self.lattice.split
            kernel = jnp.where(squared < split.cutoff**2, kernel - split.smooth(squared, order), 0)
        return lax.optimization_barrier(kernel)

    def _partners(self, values: Array) -> Array:
        return lax.optimization_barrier(self.pairs.gather(values))[..., None, :]

    def of_charges(self, charges: Charges) -> Response:
        """Charges that are the same in every molecule may come as one column."""
        q = charges[..., None, None] if charges.shape[1] == 1 else self._partners(charges)
        field = [_total(q * self.k1 * d) for d in self._separations(_ALL, _ALL)]
        smooth = None
        if self.lattice is not None:
            smooth = self.lattice.potential(
                self.charge_sites.of_charges(jnp.broadcast_to(charges, self.sites.shape[1:]).ravel())
            )
        return Response(_total(q * self.k0), jnp.stack(field), smooth)

    def of_dipoles(self, dipoles: Vectors, receivers: slice = _ALL) -> Response:
        mu, d = self._partners(dipoles[:, None]), self._separations(_M, receivers)
        along = _dot(mu, d)
        k1, k2 = self.k1[_M, :, receivers], self.k2_from_m[:, :, receivers]
        field = [_total(k2 * along * d[c] - k1 * mu[c]) for c in range(3)]
        smooth = None
        if self.lattice is not None:
            smooth = self.lattice.potential(self.dipole_sites.of_dipoles(dipoles))
        return Response(_total(k1 * along), jnp.stack(field), smooth)

    def field_at_m(self, response: Response) -> Vectors:
        if response.smooth is None:
            return response.field[:, -1]
        return response.field[:, -1] - self.dipole_sites.gradient(response.smooth)

    def dipole_field(self, dipoles: Vectors) -> Vectors:
        """The field at the dipoles that they cause themselves."""
        return self.field_at_m(self.of_dipoles(dipoles, _M))

    def at_sites(self, response: Response) -> tuple[Charges, Float[Array, "3 site molecule"]]:
        """The whole potential and field."""
        if response.smooth is None:
            return response.potential, response.field
        value, gradient = self.charge_sites.value_and_gradient(response.smooth)
        return response.potential + value.reshape(3, -1), response.field - gradient.reshape(3, 3, -1)

    def force_on_dipoles(self, charges: Charges, dipoles: Vectors, smooth: Coefficients | None) -> Vectors:
        """The gradient of dipole · field, given the smooth potential of all sources."""
        q, d = self._partners(charges), self._separations(_ALL, _M)
        radial = lax.optimization_barrier(q * self._kernel(2, _ALL, _M) * _dot(dipoles, d))
        force = jnp.stack([_total(q * self.k1[:, :, _M] * dipoles[c] - radial * d[c]) for c in range(3)])

        mu, d = self._partners(dipoles[:, None]), self._separations(_M, _M)
        k2, k3 = self.k2_from_m[:, :, _M], self._kernel(3, _M, _M)
        own, other = _dot(dipoles, d), _dot(mu, d)
        radial = k2 * _dot(dipoles, mu) - k3 * own * other
        force += jnp.stack([_total(k2 * (other * dipoles[c] + own * mu[c]) + radial * d[c]) for c in range(3)])

        if smooth is None:
            return force[:, 0]
        return force[:, 0] - self.dipole_sites.curvature_along(smooth, dipoles)


def _dot(a: Array | list[Array], b: Array | list[Array]) -> Array:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def _total(terms: Array) -> Array:
    """The sum over source sites and slots."""
    return lax.optimization_barrier(sum(terms[1:], terms[0])).sum(axis=0)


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
