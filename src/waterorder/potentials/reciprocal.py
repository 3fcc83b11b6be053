"""The reciprocal-space half of an Ewald sum, in any cell.

The smooth potential is held as plane waves (`waves.py`). Sites reach them through a mesh (`mesh.py`) or, in a small
cell on a GPU, directly.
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
from waterorder.potentials.mesh_loops import SplineLoops
from waterorder.potentials.search import inverse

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
    mesh: Mesh

    @classmethod
    def for_cell(cls, split: Split, cell: np.ndarray, order: int, oversampling: float, parts: int) -> "Reciprocal":
        harmonics = split.wave_number * np.linalg.norm(cell, axis=1) / (2 * np.pi)
        return cls(split, Mesh.covering(harmonics, order, oversampling, parts))

    def weights(self, cell: Array, dtype: DTypeLike) -> Array:
        volume, indices = jnp.abs(jnp.sum(cell[0] * jnp.cross(cell[1], cell[2]))), self.mesh.waves.indices()
        squared = sum((2 * np.pi * sum(row[axis] * indices[axis] for axis in range(3))) ** 2 for row in inverse(cell))
        spectrum = lax.optimization_barrier((self.split.spectrum(jnp.asarray(squared)) / volume).astype(dtype))
        return self.mesh.waves.weights(spectrum)

    def covers(self, cell: Array) -> Array:
        """Whether the waves cover the band, which ends when a cell has grown."""
        return jnp.all(self.split.wave_number * jnp.linalg.norm(cell, axis=1) < 2 * np.pi * self.mesh.waves.capacity)

    def potential(self, weights: Array, sources: Coefficients) -> Coefficients:
        return lax.optimization_barrier(self.mesh.waves.convolve(weights, lax.optimization_barrier(sources)))


class Sites:
    """Points in a cell, as sources and as probes. Built while tracing."""

    def __init__(self, reciprocal: Reciprocal, to_fractions: Array, positions: Float[Array, "3 site"]) -> None:
        mesh, dtype = reciprocal.mesh, positions.dtype
        fractions = sum(to_fractions[c, :, None] * positions[c] for c in range(3))
        fractions, self._inverse = fractions - jnp.floor(fractions), to_fractions.astype(dtype)
        direct = math.prod(mesh.waves.shape) < _MODES_PER_MESH_POINT * mesh.order**3
        self._functions = (
            SplineLoops(mesh, fractions.astype(dtype))
            if mesh.parts
            else (mesh.waves if direct else mesh).at(lax.optimization_barrier(fractions), dtype)
        )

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
