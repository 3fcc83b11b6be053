"""Repulsion and dispersion between oxygens. In a box, Ewald's method sums the inverse powers over all images."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Scalar

from waterorder.potentials.ewald_split import Split
from waterorder.potentials.reciprocal import Lattice, Sites


class VanDerWaals(NamedTuple):
    """φ(r) = A exp(-b r) + Σ c r⁻ⁿ, in eV."""

    powers: tuple[tuple[float, int], ...]  # (c, n)
    amplitude: float = 0.0
    decay: float = 0.0

    def __call__(
        self,
        oxygens: Float[Array, "3 molecule"],
        partners: Float[Array, "3 slot molecule"],
        split: Split | None,
        lattice: Lattice | None,
    ) -> tuple[Scalar, Float[Array, "3 molecule"]]:
        """The energy and the forces."""
        d = [oxygens[c] - partners[c] for c in range(3)]
        squared = d[0] ** 2 + d[1] ** 2 + d[2] ** 2
        own = (jnp.arange(len(squared)) == 0)[:, None]
        safe = jnp.where(own, 1, squared)
        inverse = lax.rsqrt(safe)
        wall = self.amplitude * jnp.exp(-self.decay * safe * inverse) if self.amplitude else 0
        energy = jnp.where(own, 0, wall + sum(c * inverse**n for c, n in self.powers))
        push = jnp.where(own, 0, self.decay * wall * inverse + sum(n * c * inverse ** (n + 2) for c, n in self.powers))
        if split is not None:
            energy, push = (
                jnp.where(squared < split.cutoff**2, term - split.smooth(squared, order), 0)
                for order, term in enumerate((energy, push))
            )
        push = lax.optimization_barrier(push)
        energies = lax.optimization_barrier(energy).sum(axis=0)
        forces = jnp.stack([jnp.sum(push * component, axis=0) for component in d])
        if lattice is not None:
            sites = Sites(lattice, oxygens)
            value, gradient = sites.value_and_gradient(lattice.potential(sites.of_charges(jnp.ones_like(energies))))
            energies, forces = energies + value, forces - gradient
        return 0.5 * jnp.sum(energies, dtype=jnp.float64), forces
