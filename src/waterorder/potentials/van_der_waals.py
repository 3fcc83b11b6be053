"""Repulsion and dispersion. In a box, Ewald's method sums the inverse powers over all images."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Scalar

from waterorder.potentials.ewald_split import Powers, Split
from waterorder.potentials.reciprocal import Lattice, Sites

# Among a molecule's sites H, H, M and O.
OXYGENS, HYDROGENS, ATOMS = (3,), (0, 1), (0, 1, 3)


def lennard_jones(sigma: float, epsilon: float) -> Powers:
    return (4 * epsilon * sigma**12, 12), (-4 * epsilon * sigma**6, 6)


class VanDerWaals(NamedTuple):
    """φ(r) = A exp(-b r) + Σ c r⁻ⁿ, in eV, between any two of the `sites` that are in different molecules."""

    powers: Powers
    sites: tuple[int, ...] = OXYGENS
    amplitude: float = 0.0
    decay: float = 0.0

    def __call__(
        self,
        sites: Float[Array, "3 site molecule"],
        partners: Float[Array, "3 site slot molecule"],
        lattice: Lattice | None,
    ) -> tuple[Scalar, Float[Array, "3 site molecule"]]:
        """The energy, and the forces on all the sites."""
        energies, forces = jnp.zeros_like(sites[0, 0]), [jnp.zeros_like(sites[:, 0])] * sites.shape[1]
        for receiver in self.sites:
            for source in self.sites:
                energy, force = self._listed(
                    sites[:, receiver], partners[:, source], lattice.split if lattice else None
                )
                energies, forces[receiver] = energies + energy, forces[receiver] + force
        if lattice is not None:
            points = Sites(lattice, jnp.concatenate([sites[:, site] for site in self.sites], axis=1))
            ones = jnp.ones(len(self.sites) * sites.shape[-1], sites.dtype)
            value, gradient = points.value_and_gradient(lattice.potential(points.of_charges(ones)))
            energies += value.reshape(len(self.sites), -1).sum(axis=0)
            for site, part in zip(self.sites, jnp.split(gradient, len(self.sites), axis=1), strict=True):
                forces[site] -= part
        return 0.5 * jnp.sum(energies, dtype=jnp.float64), jnp.stack(forces, axis=1)

    def _listed(
        self, receivers: Float[Array, "3 molecule"], sources: Float[Array, "3 slot molecule"], split: Split | None
    ) -> tuple[Float[Array, " molecule"], Float[Array, "3 molecule"]]:
        d = [receivers[c] - sources[c] for c in range(3)]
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
        return energies, jnp.stack([jnp.sum(push * component, axis=0) for component in d])
