"""Rigid water: RATTLE, solved in closed form as by Miyamoto and Kollman (J. Comput. Chem. 13, 952), for any isotopes.

A molecule's three atoms are a linear function of its centre and of two vectors u and v, its principal axes, whose
masses are its two moments in the plane. Being rigid then means that u and v are orthonormal.
"""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from waterorder.core import units
from waterorder.core.geometry import Geometry
from waterorder.core.rigid import body_coordinates
from waterorder.core.system import System
from waterorder.dynamics.free_motion import Motion
from waterorder.dynamics.microstate import Microstate

Axes = Float[Array, "axis 3 molecule"]


class RigidWater(Motion):
    body: Float[np.ndarray, "site axis 1 molecule"]  # each atom is the centre plus these times u and v
    moments: Float[np.ndarray, "axis 1 molecule"]  # eV fs²
    molecules: int = eqx.field(static=True)

    @classmethod
    def of(cls, system: System, geometry: Geometry) -> "RigidWater":
        masses = system.waters(system.masses[:, None])
        body = body_coordinates(geometry, masses[..., 0])
        moments = units.DALTON * (masses * body**2).sum(axis=1)
        return cls(np.moveaxis(body, 0, -1)[:, :, None].copy(), moments.T[:, None].copy(), system.molecules)

    @property
    def constraints(self) -> int:
        return 3 * self.molecules

    def drift(self, state: Microstate, time: float) -> Microstate:
        old = self._axes(state, state.masses * state.positions)
        free = old + time * self._axes(state, state.momenta)
        pull = self._on_atoms(state, _turned(old, free, self.moments[:, 0]) - free)
        state = super().drift(state, time)
        rate = jnp.where(time > 0, 1 / time, 0)
        return state._replace(positions=state.positions + pull, momenta=_gained(state, rate * pull))

    def settle(self, state: Microstate) -> Microstate:
        (u, v), (du, dv) = self._axes(state, state.masses * state.positions), self._axes(state, state.momenta)
        shear = (_dot(u, dv) + _dot(v, du)) / (self.moments[0] + self.moments[1])
        forbidden = [_dot(u, du) * u + self.moments[1] * shear * v, _dot(v, dv) * v + self.moments[0] * shear * u]
        return state._replace(momenta=_gained(state, -self._on_atoms(state, jnp.stack(forbidden))))

    def _axes(self, state: Microstate, weighted: Array) -> Axes:
        """u and v from positions times masses, or their rates from momenta."""
        sites = state.waters(weighted).transpose(1, 2, 0)
        return lax.optimization_barrier(sum(self.body[site] * sites[site] for site in range(3)) / self.moments)

    def _on_atoms(self, state: Microstate, change: Axes) -> Array:
        change = lax.optimization_barrier(change)
        water = (self.body[:, 0] * change[0] + self.body[:, 1] * change[1]).transpose(2, 0, 1).reshape(-1, 3)
        return lax.optimization_barrier(jnp.pad(water, ((0, len(state.positions) - len(water)), (0, 0))))


def _gained(state: Microstate, velocities: Array) -> Array:
    return state.momenta + jnp.where(jnp.isinf(state.masses), 0, state.masses) * velocities


def _dot(first: Any, second: Any) -> Array:
    return first[0] * second[0] + first[1] * second[1] + first[2] * second[2]


def _turned(old: Axes, free: Axes, moments: np.ndarray) -> Axes:
    """The orthonormal axes that forces along the old bonds make of the freely moved ones.

    Such forces change neither the tilt out of the old plane nor the angular momentum about its normal.
    """
    u, v = old
    # Without this Newton step towards orthonormal axes, their rounding errors would grow from step to step.
    uu, uv, vv = lax.optimization_barrier(jnp.stack([_dot(u, u), _dot(u, v), _dot(v, v)]))
    u, v = lax.optimization_barrier(0.5 * jnp.stack([(3 - uu) * u - uv * v, (3 - vv) * v - uv * u]))
    normal = jnp.cross(u, v, axis=0)
    spin = moments[0] * _dot(free[0], v) - moments[1] * _dot(free[1], u)
    a, b, spin = lax.optimization_barrier(jnp.stack([_dot(free[0], normal), _dot(free[1], normal), spin]))
    shrink = 1 / (1 + jnp.sqrt(1 - a * a - b * b))
    uu, uv, vv = 1 - shrink * a * a, -shrink * a * b, 1 - shrink * b * b  # the tilted axes within the old plane
    along, across = moments[0] * uu + moments[1] * vv, (moments[0] - moments[1]) * uv
    square = along * along + across * across
    root = jnp.sqrt(square - spin * spin)
    sine, cosine = (along * spin - across * root) / square, (across * spin + along * root) / square
    x, y = cosine * u + sine * v, cosine * v - sine * u
    return jnp.stack([uu * x + uv * y + a * normal, uv * x + vv * y + b * normal])
