"""The reciprocal-space half of an Ewald sum, in any cell.

The smooth potential is held in a basis that factorises over the three fractional coordinates. There are two, with the
same methods: plane waves (`waves.py`) for small cells and a mesh (`mesh.py`) for large ones.
"""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from waterorder.potentials.ewald_split import Split
from waterorder.potentials.mesh import Mesh
from waterorder.potentials.search import inverse
from waterorder.potentials.waves import Waves

Coefficients = Float[Array, "l m n"]

# Derivatives are named by their order along each fractional coordinate.
_VALUE = (0, 0, 0)
_SLOPES = ((1, 0, 0), (0, 1, 0), (0, 0, 1))
_CURVATURES = ((2, 0, 0), (1, 1, 0), (1, 0, 1), (0, 2, 0), (0, 1, 1), (0, 0, 2))
_SYMMETRIC = np.array([[0, 1, 2], [1, 3, 4], [2, 4, 5]])
_MODES_PER_MESH_POINT = 50  # what costs as much per site as one point of a spline's support


class Reciprocal(NamedTuple):
    """The fixed sizes of a sum."""

    split: Split
    basis: Waves | Mesh

    @classmethod
    def for_cell(cls, split: Split, cell: np.ndarray, spline_order: int, oversampling: float) -> "Reciprocal":
        """Whichever basis is cheaper."""
        harmonics = split.wave_number * np.linalg.norm(cell, axis=1) / (2 * np.pi)
        bases = Waves(tuple(map(int, harmonics))), Mesh.covering(harmonics, spline_order, oversampling)
        return min((cls(split, basis) for basis in bases), key=lambda each: each.cost)

    @property
    def cost(self) -> float:
        """Per site, in plane waves."""
        return (
            math.prod(self.basis.shape)
            if isinstance(self.basis, Waves)
            else _MODES_PER_MESH_POINT * self.basis.order**3
        )


class Lattice:
    """The smooth interaction in one cell. Built while tracing."""

    def __init__(self, reciprocal: Reciprocal, cell: Array, dtype: DTypeLike) -> None:
        self.split, self.basis = reciprocal
        self.inverse, self.dtype = inverse(cell), dtype
        volume = jnp.abs(jnp.sum(cell[0] * jnp.cross(cell[1], cell[2])))
        indices = self.basis.indices()
        squared = sum((2 * np.pi * sum(row[axis] * indices[axis] for axis in range(3))) ** 2 for row in self.inverse)
        spectrum = lax.optimization_barrier((self.split.spectrum(jnp.asarray(squared)) / volume).astype(dtype))
        self.weights = lax.optimization_barrier(self.basis.weights(spectrum))
        # Whether the basis covers the band, which ends when a cell has grown.
        self.complete = jnp.all(
            self.split.wave_number * jnp.linalg.norm(cell, axis=1) < 2 * np.pi * self.basis.capacity
        )

    def potential(self, sources: Coefficients) -> Coefficients:
        return lax.optimization_barrier(self.basis.convolve(self.weights, lax.optimization_barrier(sources)))


class Sites:
    """Points in a lattice, as sources and as probes."""

    def __init__(self, lattice: Lattice, positions: Float[Array, "3 site"]) -> None:
        fractions = sum(lattice.inverse[c, :, None] * positions[c] for c in range(3))
        self._functions = lattice.basis.at(lax.optimization_barrier(fractions - jnp.floor(fractions)), lattice.dtype)
        self._inverse = lattice.inverse.astype(lattice.dtype)

    def of_charges(self, charges: Float[Array, " site"]) -> Coefficients:
        return self._functions.spread((_VALUE,), charges[None])

    def of_dipoles(self, dipoles: Float[Array, "3 site"]) -> Coefficients:
        return self._functions.spread(_SLOPES, _times(self._inverse.T, dipoles))

    def gradient(self, function: Coefficients) -> Float[Array, "3 site"]:
        return _times(self._inverse, self._functions.sample(_SLOPES, function))

    def value_and_gradient(self, function: Coefficients) -> tuple[Float[Array, " site"], Float[Array, "3 site"]]:
        samples = self._functions.sample((_VALUE, *_SLOPES), function)
        return samples[0], _times(self._inverse, samples[1:])

    def curvature_along(self, function: Coefficients, vectors: Float[Array, "3 site"]) -> Float[Array, "3 site"]:
        """The Hessian times each site's vector."""
        hessian, along = self._functions.sample(_CURVATURES, function)[_SYMMETRIC], _times(self._inverse.T, vectors)
        return _times(self._inverse, hessian[0] * along[0] + hessian[1] * along[1] + hessian[2] * along[2])


def _times(matrix: Float[Array, "3 3"], vectors: Float[Array, "3 site"]) -> Float[Array, "3 site"]:
    return lax.optimization_barrier(sum(matrix[:, column, None] * vectors[column] for column in range(3)))
