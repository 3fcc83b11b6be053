"""Several simulations of one system stepped as a batch, which costs a GPU little more than one of them."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from waterorder.core.compiling import compiled
from waterorder.dynamics.simulation import STRETCH, Simulation, stretch


@compiled
def _stretch_together(integrators: Any, potential: Any, states: Any, steps: jax.Array) -> tuple[list[Any], jax.Array]:
    integrator, state = jax.tree.map(lambda *leaves: jnp.stack(leaves), *zip(integrators, states, strict=True))
    state, _ = jax.vmap(stretch, (0, None, 0, None))(integrator, potential, state, steps)
    return [jax.tree.map(lambda leaf: leaf[n], state) for n in range(len(states))], state.field.status.any()  # noqa: B023


def advance_together(simulations: Sequence[Simulation], steps: int) -> None:
    """`advance` for simulations that share a potential and a kind of integrator, such as a range of temperatures.

    Whatever is not routine, be it a barostat, a grown buffer or a failure, is left to each one's own `advance`.
    """
    potential = simulations[0].potential
    for simulation in simulations:
        simulation.advance(0)
    for done in range(0, steps, STRETCH):
        count, failed = min(STRETCH, steps - done), True
        if all(simulation.potential is potential and not simulation.barostat for simulation in simulations):
            integrators, states = zip(*((each.integrator, each.state) for each in simulations), strict=True)
            with jax.enable_x64():
                states, failed = _stretch_together(integrators, potential, states, count)
        for index, simulation in enumerate(simulations):
            if failed:
                simulation.advance(count)
            else:
                simulation.state, simulation.step = states[index], simulation.step + count
