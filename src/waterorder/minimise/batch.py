"""Many snapshots at once, to fill a GPU. A slot takes the next snapshot as soon as its own is finished."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Scalar

from waterorder.core.compiling import compiled
from waterorder.core.system import System
from waterorder.minimise.driver import Attempt, Quenched, call_limit, on_constraints, quench
from waterorder.minimise.freedom import Freedom
from waterorder.potentials.contract import Potential

_ATOMS_AT_ONCE = 100_000


@partial(compiled, static=("method", "slots"))
def _minimise_queue(
    method: str,
    slots: int,
    potential: Potential,
    freedom: Freedom,
    queue: Float[Array, "snapshot atom 3"],
    count: Scalar,
    cells: Array | None,
    tolerance: Scalar,
    limit: Scalar,
) -> Quenched:
    """One attempt at each of the first `count` snapshots."""

    def cell(index: Scalar) -> Array | None:
        return cells if cells is None or cells.ndim == 2 else cells[index % count]

    @jax.vmap
    def begin(index: Scalar) -> Attempt:
        return Attempt.begin(method, potential, freedom, queue[index % count], cell(index), jnp.float64(1))

    def turn(loop: tuple[Attempt, Array, Quenched]) -> tuple[Attempt, Array, Quenched]:
        attempts, held, results = loop
        attempts = jax.vmap(lambda attempt, index: attempt.turn(potential, freedom, cell(index), tolerance))(
            attempts, held
        )
        finished = ~attempts.is_unfinished(limit)
        places = jnp.where(finished & (held < count), held, len(queue))
        results = jax.tree.map(lambda stored, new: stored.at[places].set(new, mode="drop"), results, attempts.result)
        held = jnp.where(finished, held.max() + jnp.cumsum(finished), held)
        fresh = begin(held)  # past the end of the queue, a slot's work is thrown away
        return jax.tree.map(partial(jax.vmap(jnp.where), finished), fresh, attempts), held, results

    held = jnp.arange(slots)
    start = begin(held), held, begin(jnp.arange(len(queue))).result
    return lax.while_loop(lambda loop: loop[1].min() < count, turn, start)[2]


def quench_batch(
    potential: Potential,
    snapshots: np.ndarray,
    cell: np.ndarray | None,
    method: str = "lbfgs",
    tolerance: float = 0.005,
    max_evaluations: int | None = None,
    system: System | None = None,
    slots: int | None = None,
) -> list[Quenched]:
    """`quench` for each of some snapshots, in one cell or in one each. The few that fail go through it one by one."""
    system, count = system or System.filling(snapshots), len(snapshots)
    freedom = Freedom.of(system)
    limit = max_evaluations or call_limit(method, freedom)
    padded = np.arange(2 ** (count - 1).bit_length()) % count  # few shapes to compile
    queue = on_constraints(snapshots, system)[padded]
    cells = cell if cell is None or cell.ndim == 2 else cell[padded]
    slots = slots or max(1, min(_ATOMS_AT_ONCE // snapshots.shape[1], len(queue) // 4))
    with jax.enable_x64():
        arrays: Any = _minimise_queue(method, slots, potential, freedom, queue, count, cells, tolerance, limit)
        arrays = jax.device_get(arrays)
    results = [Quenched(*(array[index] for array in arrays)) for index in range(count)]
    own_cells: Any = [None] * count if cell is None else np.broadcast_to(cell, (count, 3, 3))
    return [
        result if result.converged else quench(potential, snapshot, own, method, tolerance, max_evaluations, system)
        for result, snapshot, own in zip(results, snapshots, own_cells, strict=True)
    ]
