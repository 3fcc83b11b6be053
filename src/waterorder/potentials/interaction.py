"""The energy between the molecules of a four-site model, from the listed pairs and from reciprocal space."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Scalar

from waterorder.potentials import terms
from waterorder.potentials.columns import Partners
from waterorder.potentials.induction import History, Induced, Vectors, induce
from waterorder.potentials.pairs import Listed
from waterorder.potentials.reciprocal import Coefficients, Reciprocal, Sites
from waterorder.potentials.search import inverse
from waterorder.potentials.terms import M

Charges = Float[Array, "site molecule"]


class Lattice(NamedTuple):
    """An Ewald sum in one cell."""

    sum: Reciprocal
    weights: Array
    cell: Array

    def sites(self, sites: Float[Array, "3 site molecule"], chosen: Sequence[int]) -> Sites:
        return Sites(self.sum, inverse(self.cell), jnp.concatenate([sites[:, site] for site in chosen], axis=1))

    def potential(self, sources: Coefficients) -> Coefficients:
        return self.sum.potential(self.weights, sources)


class Interaction(NamedTuple):
    energy: Scalar
    site_forces: Float[Array, "3 site molecule"]
    charge_derivatives: Charges | None
    induced: Induced | None
    virial: Array | None  # but for what comes from the charges' and the lattices' weights' change with strain
    sources: list[Coefficients]  # of each lattice's energy, which is half their product with their potential


class Polarisation(NamedTuple):
    polarizability: float  # Å³
    history: History
    tolerance: float  # e Å


def interaction(
    forces: terms.Forces,
    pairs: Listed | Partners,
    lattices: Sequence[Lattice],
    sites: Float[Array, "3 site molecule"],
    charges: Charges | None,
    polarisation: Polarisation | None,
) -> Interaction:
    """The sites lie in the cell, and have the precision of the kernels. Fixed charges come with `forces`."""
    (count, molecules), dtype, constant = sites.shape[1:], sites.dtype, forces.constant
    values, induced, sources = [], None, []
    if charges is None:
        charges = jnp.repeat(np.array([[1], [1], [-2]], dtype) * forces.charge, molecules, axis=1)
    if lattices:
        charged, polarised = lattices[0].sites(sites, range(3)), lattices[0].sites(sites, [M])
        sources.append(charged.of_charges(charges.ravel()))
    if polarisation:

        def dipole_field(dipoles: Vectors) -> Vectors:
            field = pairs.summed(terms.dipole_field(forces.coulomb), sites[:, M : M + 1], list(dipoles))[0]
            return (
                field - polarised.gradient(lattices[0].potential(polarised.of_dipoles(dipoles))) if lattices else field
            )

        field = pairs.summed(terms.charge_field(forces.coulomb), sites[:, :3], list(charges))[0]
        if lattices:
            field -= polarised.gradient(lattices[0].potential(sources[0]))
        induced = induce(polarisation.polarizability, field, dipole_field, *polarisation[1:])
        values = [*charges, *induced.dipoles]

    gains, totals = pairs.summed(forces.term(count), sites, values)
    on_sites, potentials = list(gains[: 3 * count].reshape(count, 3, -1)), gains[3 * count :]
    energy, virial = totals[0], totals[1:].reshape(3, 3) if forces.virial else None
    if induced and polarisation:
        energy += constant / (2 * polarisation.polarizability) * jnp.sum(induced.dipoles**2, dtype=jnp.float64)
    if not lattices:
        return Interaction(energy, jnp.stack(on_sites, axis=1), potentials if values else None, induced, virial, [])

    if induced:
        sources[0] += polarised.of_dipoles(induced.dipoles)
    smooth = constant * lattices[0].potential(sources[0])
    value, gradient = charged.value_and_gradient(smooth)
    value, gradient = value.reshape(3, -1), gradient.reshape(3, 3, -1)
    energies: Any = sum(charges[site] * value[site] for site in range(3))
    for site in range(3):
        on_sites[site] -= charges[site] * gradient[:, site]
    if induced:
        energies += sum(induced.dipoles[c] * gradient[c, M] for c in range(3))
        on_sites[M] -= polarised.curvature_along(smooth, induced.dipoles)
        if virial is not None:
            virial += jnp.sum(induced.dipoles[:, None] * gradient[:, M], axis=-1, dtype=jnp.float64)

    for (term, _), lattice in zip(forces.van_der_waals, lattices[1:], strict=True):
        points = lattice.sites(sites, term.sites)
        sources.append(points.of_charges(jnp.ones(len(term.sites) * molecules, dtype)))
        own_value, gradient = points.value_and_gradient(lattice.potential(sources[-1]))
        for number, site in enumerate(term.sites):
            energies += own_value.reshape(-1, molecules)[number]
            on_sites[site] -= gradient.reshape(3, -1, molecules)[:, number]
    energy += 0.5 * jnp.sum(energies, dtype=jnp.float64)
    derivatives = potentials + value if values else None
    return Interaction(energy, jnp.stack(on_sites, axis=1), derivatives, induced, virial, sources)
