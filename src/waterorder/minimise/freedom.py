"""The moves that a system is free to make, in coordinates of about equal stiffness.

A water molecule has a translation of its oxygen, a rotation vector about it and, unless it is rigid, two bond lengths
and an angle. Any other atom has a translation. Each is scaled by the square root of its typical stiffness. A rotation
then stretches no bond, however large.
"""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from waterorder.core.system import System, by_molecule
from waterorder.potentials.contract import Positions

Move = Float[Array, " coordinate"]  # in √eV
Waters = Float[Array, "3 site molecule"]

_WATER_STIFFNESS = np.array([1.5] * 3 + [0.8] * 3 + [40.0] * 2 + [4.0])  # eV/Å², eV/rad², eV/Å², eV/rad²
_COVALENT_ELEMENTS = (1, 5, 6, 7, 8, 14, 15, 16)
_COVALENT_STIFFNESS, _IONIC_STIFFNESS = 30.0, 3.0  # eV/Å²


class Freedom(eqx.Module):
    molecules: int = eqx.field(static=True)
    rigid: bool = eqx.field(static=True)
    reach: Float[np.ndarray, "other 1"]  # Å per √eV for each atom that is not water, and zero if it is frozen

    @classmethod
    def of(cls, system: System) -> "Freedom":
        covalent = np.isin(system.numbers[3 * system.molecules :], _COVALENT_ELEMENTS)
        reach = np.where(covalent, _COVALENT_STIFFNESS, _IONIC_STIFFNESS) ** -0.5
        if system.frozen is not None:
            reach[system.frozen[3 * system.molecules :]] = 0
        return cls(system.molecules, system.geometry is not None, reach[:, None])

    @property
    def size(self) -> int:
        return self._per_molecule * self.molecules + 3 * len(self.reach)

    @property
    def safe_compliance(self) -> float:
        """Half the step, in Å²/eV, at which descent along the stiffest mode diverges: a stretch, or a libration."""
        return 0.06 if self.rigid and not len(self.reach) else 0.01

    def moved(self, positions: Positions, move: Move) -> Positions:
        (atoms, others), count = self._parted(positions), self._per_molecule
        of_water, of_others = jnp.split(move, [count * self.molecules])
        scaled = of_water.reshape(count, 1, -1) / np.sqrt(_WATER_STIFFNESS[:count, None, None])
        shift, turn, stretch, bend = scaled[:3], scaled[3:6], scaled[6:8], scaled[8:]
        bonds = atoms[:, 1:] - atoms[:, :1]
        if not self.rigid:
            bonds *= 1 + stretch[:, 0] / jnp.sqrt(_dot(bonds, bonds))
            normal = _cross(bonds[:, :1], bonds[:, 1:])
            bonds = _rotated(bonds, bend * np.array([[-0.5], [0.5]]) * normal / jnp.sqrt(_dot(normal, normal)))
        oxygens = atoms[:, :1] + shift
        atoms = jnp.concatenate([oxygens, oxygens + _rotated(bonds, turn)], axis=1)
        return _joined(atoms, others + self.reach * of_others.reshape(-1, 3))

    def gradient(self, positions: Positions, forces: Positions) -> Move:
        """The energy's derivative with respect to a move from these positions."""
        return jax.vjp(lambda move: self.moved(positions, move), jnp.zeros(self.size))[1](-forces)[0]

    def unconstrained(self, positions: Positions, forces: Positions) -> Positions:
        """What is left of the forces when the constraints have taken their part: an orthogonal projection."""
        on_water, on_others = self._parted(forces)
        if self.rigid:
            _, arms, shift, turn = _rigid_part(self._parted(positions)[0], on_water)
            on_water = shift + _cross(turn, arms)
        return _joined(on_water, on_others * (self.reach > 0))

    def displaced(self, positions: Positions, displacements: Positions) -> Positions:
        """The positions after Cartesian displacements, of which rigid water takes the nearest rigid motion."""
        if not self.rigid:
            return positions + displacements
        (atoms, others), (of_water, of_others) = self._parted(positions), self._parted(displacements)
        centres, arms, shift, turn = _rigid_part(atoms, of_water)
        return _joined(centres + shift + _rotated(arms, turn), others + of_others)

    @property
    def _per_molecule(self) -> int:
        return 6 if self.rigid else 9

    def _parted(self, vectors: Positions) -> tuple[Waters, Array]:
        water, others = jnp.split(vectors, [len(vectors) - len(self.reach)])
        return jax.lax.optimization_barrier(by_molecule(water).T), others


def _joined(water: Waters, others: Array) -> Positions:
    return jnp.concatenate([jax.lax.optimization_barrier(water).T.reshape(-1, 3), others])


def _rigid_part(atoms: Waters, vectors: Waters) -> tuple[Array, Waters, Array, Array]:
    """Each molecule's centre and its atoms' arms, and the translation and rotation that best fit the vectors."""
    centres = _total(atoms) / 3
    arms = atoms - centres
    torque = _total(_cross(arms, vectors))
    bisector, span = arms[:, :1], arms[:, 1:2] - arms[:, 2:]
    turn = jnp.zeros_like(torque)
    for axis in (bisector, span, _cross(bisector, span)):  # the principal axes, by symmetry
        levers = _cross(axis, arms)
        turn += axis * _dot(axis, torque) / _total(_dot(levers, levers))
    return centres, arms, _total(vectors) / 3, jax.lax.optimization_barrier(turn)


def _rotated(vectors: Array, turn: Array) -> Array:
    """Cayley's form: an exact rotation, by an angle that is |turn| to second order, without trigonometry."""
    swept = _cross(turn, vectors)
    return vectors + (swept + 0.5 * _cross(turn, swept)) / (1 + 0.25 * _dot(turn, turn))


def _cross(a: Array, b: Array) -> Array:
    return jnp.cross(a, b, axis=0)


def _dot(a: Array, b: Array) -> Array:
    return a[:1] * b[:1] + a[1:2] * b[1:2] + a[2:] * b[2:]


def _total(values: Array) -> Array:
    """Over the sites."""
    return values[:, :1] + values[:, 1:2] + values[:, 2:]
