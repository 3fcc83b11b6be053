"""q-TIP4P/F: Habershon, Markland and Manolopoulos, J. Chem. Phys. 131, 024501 (2009)."""

import math

import jax.numpy as jnp
from jaxtyping import Array, Float

from waterorder.core.units import KCAL_PER_MOL
from waterorder.potentials.four_site import Model
from waterorder.potentials.van_der_waals import VanDerWaals, lennard_jones


def monomer(lengths: Float[Array, "2 molecule"], cosine: Array) -> tuple[Array, None]:
    """Quartic stretches and a harmonic bend."""
    x = 2.287 * (lengths - 0.9419)
    stretches = 116.09 * x**2 * (1 - x + 7 / 12 * x**2)
    bend = 87.85 / 2 * (jnp.arccos(cosine) - math.radians(107.4)) ** 2
    return (stretches[0] + stretches[1] + bend) * KCAL_PER_MOL, None


MODEL = Model(
    monomer,
    hydrogen_weight=1 - 0.73612,
    coulomb_constant=332.0637133 * KCAL_PER_MOL,
    van_der_waals=(VanDerWaals(lennard_jones(3.1589, 0.1852 * KCAL_PER_MOL)),),
    charge=0.5564,
)
