"""A rigid model's parameters as a four-site model. Whoever moves the molecules keeps their shape."""

import math

import jax.numpy as jnp
from jaxtyping import Array, Float

from waterorder.core.units import KCAL_PER_MOL, KJ_PER_MOL
from waterorder.potentials.four_site import Model
from waterorder.potentials.rigid_models import RigidModel
from waterorder.potentials.van_der_waals import ATOMS, HYDROGENS, VanDerWaals, lennard_jones

_COULOMB = 332.0637133 * KCAL_PER_MOL


def _no_monomer(lengths: Float[Array, "2 molecule"], cosine: Array) -> tuple[Array, None]:
    return jnp.zeros_like(cosine), None


def four_site_model(rigid: RigidModel) -> Model:
    """With three sites, M is the oxygen."""
    return Model(_no_monomer, rigid.hydrogen_weight, _COULOMB, _van_der_waals(rigid), rigid.charge)


def _van_der_waals(rigid: RigidModel) -> tuple[VanDerWaals, ...]:
    oxygens = lennard_jones(rigid.sigma, rigid.epsilon * KJ_PER_MOL)
    if not rigid.hydrogen_epsilon:
        return (VanDerWaals(oxygens),)
    hydrogens = lennard_jones(rigid.hydrogen_sigma, rigid.hydrogen_epsilon * KJ_PER_MOL)
    depth = math.sqrt(rigid.epsilon * rigid.hydrogen_epsilon) * KJ_PER_MOL
    mixed = lennard_jones((rigid.sigma + rigid.hydrogen_sigma) / 2, depth)
    # A term acts among all of its sites. So the O-H term acts among all atoms, and like pairs give it back.
    returned = tuple((-c, n) for c, n in mixed)
    return VanDerWaals(oxygens + returned), VanDerWaals(mixed, ATOMS), VanDerWaals(hydrogens + returned, HYDROGENS)
