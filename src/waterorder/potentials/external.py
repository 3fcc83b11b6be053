"""Another program as a `Potential`: compiled loops call back into Python for its energy and forces."""

import logging
from abc import ABC, abstractmethod
from functools import partial
from threading import RLock

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from waterorder.core.errors import InputError
from waterorder.potentials.contract import Cell, Field, Positions, Potential, Status

_STRAIN = 1e-3  # for a virial by differences, well above the noise of single precision
_FARTHEST = 1e7  # Å: only a run that blew up has larger coordinates
_IN_USE = RLock()  # programs keep state between calls, and two potentials may share one


class Engine(ABC):
    """The program, for one system in the kernels' layout. Units are eV and Å."""

    name: str

    @abstractmethod
    def __call__(self, positions: np.ndarray, cell: np.ndarray | None) -> tuple[float, np.ndarray]:
        """The energy and the forces."""

    def virial(self, positions: np.ndarray, cell: np.ndarray | None) -> np.ndarray:
        """-dE/dε, by central differences."""
        virial = np.zeros((3, 3))
        for i, j in zip(*np.triu_indices(3), strict=True):
            for sign in (1, -1):
                stretch = np.eye(3)
                stretch[i, j] += sign * _STRAIN
                energy, _ = self(positions @ stretch, None if cell is None else cell @ stretch)
                virial[i, j] = virial[j, i] = virial[i, j] - sign * energy / (2 * _STRAIN)
        return virial


class External(Potential):
    """It takes one configuration at a time, on as many cores as the program itself uses."""

    engine: Engine = eqx.field(static=True)

    @classmethod
    def tried(cls, engine: Engine, positions: np.ndarray, cell: np.ndarray | None) -> "External":
        """The potential, once the engine has shown that it takes this system."""
        try:
            with _IN_USE:
                engine(positions, cell)
        except Exception as error:  # another program's, of any kind
            raise InputError(_complaint(engine, error)) from error
        return cls(engine)

    def start(self, positions: Positions, cell: Cell) -> None:
        return None

    def __call__(self, positions: Positions, cell: Cell, carry: None, *, virial: bool = False) -> Field:
        # JAX's 64-bit mode holds only in the calling thread, so doubles cross over as pairs of 32-bit words.
        words = jax.tree.map(lambda array: lax.bitcast_convert_type(jnp.float64(array), jnp.uint32), (positions, cell))
        shape = jax.ShapeDtypeStruct((len(positions) + 4, 3, 2), jnp.uint32)
        answer = jax.pure_callback(partial(_answer, self.engine, virial), shape, *words, vmap_method="sequential")
        rows = lax.bitcast_convert_type(answer, jnp.float64)
        energy, failed = rows[0, 0], rows[0, 1] > 0
        status = jnp.select([failed, ~jnp.isfinite(rows.sum())], [int(Status.FAILED), int(Status.NOT_FINITE)])
        return Field(energy, rows[4:], None, jnp.int32(status), rows[1:4] if virial else None)


def _answer(engine: Engine, virial: bool, *words: jax.Array | None) -> np.ndarray:
    """A row with the energy and whether the engine failed, three with the virial, and the forces."""
    positions, cell = (None if each is None else np.array(each).view(np.float64)[..., 0] for each in words)
    assert positions is not None
    rows = np.zeros((len(positions) + 4, 3))
    if not all(each is None or abs(each).max() < _FARTHEST for each in (positions, cell)):
        rows[0, 0] = np.nan  # with such numbers OpenMM's mesh writes beyond its memory
        return rows[..., None].view(np.uint32)
    try:
        with _IN_USE:
            if virial:  # first, so that one calculation can give everything
                rows[1:4] = engine.virial(positions, cell)
            rows[0, 0], rows[4:] = engine(positions, cell)
    except Exception as error:  # none can pass through compiled code
        logging.getLogger(__name__).warning(_complaint(engine, error))
        rows[0, 1] = 1
    return rows[..., None].view(np.uint32)


def _complaint(engine: Engine, error: Exception) -> str:
    return f"{engine.name} failed on a structure: {type(error).__name__}: {error}"
