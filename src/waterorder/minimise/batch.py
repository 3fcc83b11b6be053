"""Many snapshots at once, to fill a GPU. A slot takes the next snapshot as soon as its own is finished."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Scalar

from waterorder.core.compiling import compiled
from waterorder.minimise.driver import METHODS, Attempt, Quenched, quench
from waterorder.potentials.contract import Cell, Potential

_ATOMS_AT_ONCE = 100_000


@partial(compiled, static=("method", "slots"))
def _minimise_queue(
    method: str,
    slots: int,
    potential: Potential,
    queue: Float[Array, "snapshot atom 3"],
    count: Scalar,
    cell: Cell,
    tolerance: Scalar,
    limit: Scalar,
) -> Quenched:
    """One attempt at each of the first `count` snapshots."""
    begin = jax.vmap(lambda positions: Attempt.begin(method, potential, positions, cell, jnp.float64(1)))

    def turn(loop: tuple[Attempt, Array, Quenched]) -> tuple[Attempt, Array, Quenched]:
        attempts, held, results = loop
        attempts = jax.vmap(lambda attempt: attempt.turn(potential, cell, tolerance))(attempts)
        finished = ~attempts.is_unfinished(limit)
        places = jnp.where(finished & (held < count), held, len(queue))
        results = jax.tree.map(lambda stored, new: stored.at[places].set(new, mode="drop"), results, attempts.result)
        held = jnp.where(finished, held.max() + jnp.cumsum(finished), held)
        fresh = begin(queue[held % count])  # past the end of the queue, a slot's work is thrown away
        return jax.tree.map(partial(jax.vmap(jnp.where), finished), fresh, attempts), held, results

    held = jnp.arange(slots)
    return lax.while_loop(
        lambda loop: loop[1].min() < count, turn, (begin(queue[held % count]), held, begin(queue).result)
    )[2]


def quench_batch(
    potential: Potential,
    snapshots: np.ndarray,
    cell: np.ndarray | None,
    method: str = "lbfgs",
    tolerance: float = 0.005,
    max_evaluations: int | None = None,
    slots: int | None = None,
) -> list[Quenched]:
    """`quench` for each of some snapshots in one cell. The few that fail go through it one by one."""
    count, limit = len(snapshots), max_evaluations or METHODS[method][1]
    queue = np.resize(snapshots, (2 ** (count - 1).bit_length(), *snapshots.shape[1:]))  # few shapes to compile
    slots = slots or max(1, min(_ATOMS_AT_ONCE // snapshots.shape[1], len(queue) // 4))
    with jax.enable_x64():
        arrays: Any = jax.device_get(_minimise_queue(method, slots, potential, queue, count, cell, tolerance, limit))
    results = [Quenched(*(array[index] for array in arrays)) for index in range(count)]
    return [
        result if result.converged else quench(potential, snapshot, cell, method, tolerance, max_evaluations)
        for result, snapshot in zip(results, snapshots, strict=True)
    ]
