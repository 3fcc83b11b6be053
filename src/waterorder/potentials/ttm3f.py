"""TTM3-F: Fanourgakis and Xantheas, J. Chem. Phys. 128, 074506 (2008).

The monomer's energy and dipole surfaces are those of Partridge and Schwenke, J. Chem. Phys. 106, 4618 (1997), without
the isotope correction. `partridge_schwenke.json` lists their series as rows (i, j, k, coefficient), with all scale
factors applied. The first row of each is a constant that stands outside the Gaussian.
"""

import json
from functools import cache
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from waterorder.core.units import KCAL_PER_MOL
from waterorder.potentials.electrostatics import Thole
from waterorder.potentials.four_site import Model
from waterorder.potentials.van_der_waals import VanDerWaals

_WAVENUMBER = 0.002859143751006429 * KCAL_PER_MOL
_LENGTH, _COSINE = 0.958649, -0.24780227221366463  # about which the series are expanded
_HYDROGEN_WEIGHT = 0.46


@cache
def _tables() -> tuple[float, float, np.ndarray]:
    """Both constants, and the coefficients over (i, j, k) of the energy and of the two hydrogens' dipole charges."""
    rows = json.loads(Path(__file__).with_name("partridge_schwenke.json").read_text())
    energy, dipole = np.zeros((2, 9, 9, 15))
    for table, name in ((energy, "energy"), (dipole, "dipole")):
        for i, j, k, coefficient in rows[name][1:]:
            table[i, j, k] += coefficient
    tables = np.stack([energy + energy.swapaxes(0, 1), dipole, dipole.swapaxes(0, 1)])
    return rows["energy"][0][3], rows["dipole"][0][3], tables


def _powers(x: Array, count: int) -> tuple[Array, Array]:
    """1, x, x², ... and their derivatives."""
    exponents = np.arange(count)[:, None]
    powers, lowered = jnp.ones((2, count, len(x)), x.dtype)
    for bit in range((count - 1).bit_length()):
        powers *= jnp.where(exponents >> bit & 1, x**2**bit, 1)
        lowered *= jnp.where(exponents - 1 >> bit & 1, x**2**bit, 1)
    return lax.optimization_barrier((powers, lowered * exponents))


def _series_and_slopes(s: Array, t: Array, c: Array) -> tuple[Array, Array, Array, Array]:
    tables = _tables()[2]
    (s_powers, s_slopes), (t_powers, t_slopes), (c_powers, c_slopes) = map(_powers, (s, t, c), tables.shape[1:])
    i, j = np.nonzero(tables.any(axis=(0, 3)))
    by_pair = jnp.asarray(tables[:, i, j].transpose(0, 2, 1).reshape(-1, len(i)))

    def by_angle(first: Array, second: Array) -> Array:
        return (by_pair @ (first[i] * second[j])).reshape(3, -1, len(s))

    value = by_angle(s_powers, t_powers)
    return (
        jnp.sum(value * c_powers, axis=1),
        jnp.sum(by_angle(s_slopes, t_powers) * c_powers, axis=1),
        jnp.sum(by_angle(s_powers, t_slopes) * c_powers, axis=1),
        jnp.sum(value * c_slopes, axis=1),
    )


@jax.custom_jvp
def _series(s: Array, t: Array, c: Array) -> Float[Array, "3 molecule"]:
    """Σ coefficient sⁱ tʲ cᵏ for each table."""
    return _series_and_slopes(s, t, c)[0]


@_series.defjvp
def _series_jvp(point: tuple[Array, ...], step: tuple[Array, ...]) -> tuple[Array, Array]:
    value, by_s, by_t, by_c = _series_and_slopes(*point)
    return value, by_s * step[0] + by_t * step[1] + by_c * step[2]


def monomer(lengths: Float[Array, "2 molecule"], cosine: Array) -> tuple[Array, Float[Array, "2 molecule"]]:
    """The monomer energy, and the hydrogen charges that give the model's dipole moment."""
    energy_constant, dipole_constant, _ = _tables()
    r1, r2 = lengths
    series = _series(r1 / _LENGTH - 1, r2 / _LENGTH - 1, cosine - _COSINE)
    gaussian = jnp.exp(-((r1 - _LENGTH) ** 2) - (r2 - _LENGTH) ** 2)

    y = jnp.exp(-2.587949757553683 * (lengths - 0.9519607159623009))
    morse = 42277.29765312496 * y * (y - 2)
    repulsion = 5358231.389742945 * jnp.exp(-12.66426998162947 * jnp.sqrt(r1**2 + r2**2 - 2 * r1 * r2 * cosine))
    energy = morse[0] + morse[1] + repulsion + 2 * energy_constant + gaussian**2 * series[0] + 0.44739574026257

    radial = jnp.exp(-0.6932 * jnp.log(lengths))
    angular = 1.0099 - 0.1801 * cosine + 0.0892 * (3 * cosine**2 - 1) / 2
    gas_phase = 0.529177249 * 0.2999 * (radial[0] + radial[1]) * angular + dipole_constant + gaussian * series[1:]
    charges = gas_phase + 0.5 * (lengths - 0.9578) + 0.012 * (jnp.arccos(cosine) - 1.82400520401573)
    # The negative charge moves from O to M at constant dipole moment.
    return energy * _WAVENUMBER, charges + _HYDROGEN_WEIGHT / (2 * (1 - _HYDROGEN_WEIGHT)) * (charges[0] + charges[1])


MODEL = Model(
    monomer,
    hydrogen_weight=_HYDROGEN_WEIGHT,
    coulomb_constant=332.05382 * KCAL_PER_MOL,  # the authors' value, 3e-5 below today's
    van_der_waals=(
        VanDerWaals(((-722.98855 * KCAL_PER_MOL, 6),), amplitude=102118.29 * KCAL_PER_MOL, decay=3.7170376),
    ),
    thole=Thole(strength=0.175, volumes=(0.496, 0.496, 0.837)),
    polarizability=1.444,
)
