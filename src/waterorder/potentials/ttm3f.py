"""TTM3-F: Fanourgakis and Xantheas, J. Chem. Phys. 128, 074506 (2008).

The monomer's energy and dipole surfaces are those of Partridge and Schwenke, J. Chem. Phys. 106, 4618 (1997), without
the isotope correction. `partridge_schwenke.json` lists their series as rows (i, j, k, coefficient), with all scale
factors applied. The first row of each is a constant that stands outside the Gaussian.
"""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from waterorder.core import machine_code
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


def _series_and_slopes(s: Any, t: Any, c: Any) -> list[Any]:
    """For each table, Σ coefficient sⁱ tʲ cᵏ and its three derivatives."""

    def polynomial(coefficients: Sequence[Any], x: Any) -> tuple[Any, Any]:
        value, slope = coefficients[-1], 0.0
        for coefficient in reversed(coefficients[:-1]):
            value, slope = value * x + coefficient, slope * x + value
        return value, slope

    def trimmed(table: np.ndarray) -> np.ndarray:
        return table[: np.nonzero(table)[0].max(initial=0) + 1]

    in_angle, results = cache(lambda coefficients: polynomial(coefficients, c)), []
    for table in _tables()[2]:
        rows = []
        for plane in trimmed(table):
            values, by_c = zip(*(in_angle(tuple(trimmed(line).tolist())) for line in trimmed(plane)), strict=True)
            rows.append((*polynomial(values, t), polynomial(by_c, t)[0]))
        values, by_t, by_c = zip(*rows, strict=True)
        results += [*polynomial(values, s), polynomial(by_t, s)[0], polynomial(by_c, s)[0]]
    return results


@jax.custom_jvp
def _series(s: Array, t: Array, c: Array) -> Float[Array, "3 molecule"]:
    return machine_code.mapped(_series_and_slopes, (s, t, c), 12)[::4]


@_series.defjvp
def _series_jvp(point: tuple[Array, ...], step: tuple[Array, ...]) -> tuple[Array, Array]:
    rows = machine_code.mapped(_series_and_slopes, point, 12)
    return rows[::4], rows[1::4] * step[0] + rows[2::4] * step[1] + rows[3::4] * step[2]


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
