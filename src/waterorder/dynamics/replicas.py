"""Several simulations of one system stepped as a batch, which costs a GPU little more than one of them."""

from collections.abc import Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from waterorder.core.compiling import compiled
from waterorder.dynamics.simulation import Simulation
from waterorder.dynamics.stretch import STRETCH, stretch
from waterorder.potentials.contract import Status

_LEG = 10 * STRETCH  # steps between looks at whether all is well

_stretch_together = compiled(jax.vmap(stretch, (0, None, 0, None, 0, None)))
_stacked = compiled(lambda trees: jax.tree.map(lambda *leaves: jnp.stack(leaves), *trees))


@compiled
def _apart(tree: Any) -> list[Any]:
    return [jax.tree.map(lambda leaf, n=n: leaf[n], tree) for n in range(len(tree.positions))]


def advance_together(simulations: Sequence[Simulation], steps: int) -> None:
    """`advance` for simulations of one potential and one kind of run, such as a range of temperatures and pressures.

    Their potentials must be equal, as `launch.built_once` makes them. Those that differ, and any failure, are left
    to each one's own `advance`.
    """
    for done in range(0, steps, _LEG):
        count = min(_LEG, steps - done)
        if not (_alike(simulations) and _leg(simulations, count)):
            for simulation in simulations:
                simulation.advance(count)


def _alike(simulations: Sequence[Simulation]) -> bool:
    def kind(each: Simulation) -> Any:
        each.advance(0)
        phase = each.barostat and (each.barostat.interval, each.step % each.barostat.interval)
        return phase, jax.tree.structure((each.integrator, each.state))

    first = simulations[0].potential
    return len(set(map(kind, simulations))) == 1 and all(
        each.potential is first or eqx.tree_equal(each.potential, first) for each in simulations
    )


def _leg(simulations: Sequence[Simulation], steps: int) -> bool:
    """Whether they could take these steps together. If not, none has moved."""
    with jax.enable_x64():
        integrators, states = _stacked([(each.integrator, each.state) for each in simulations])
        done = 0
        while done < steps:
            plans = [each.next_stretch(each.step + done, each.step + steps) for each in simulations]
            counts, moves, dues = zip(*plans, strict=True)
            move = jax.tree.map(lambda *leaves: np.stack(leaves), *moves)
            states, _ = _stretch_together(integrators, simulations[0].potential, states, counts[0], move, dues[0])
            done += counts[0]
        statuses, apart = np.asarray(states.field.status), _apart(states)
        if not statuses.any():
            for simulation, state in zip(simulations, apart, strict=True):
                simulation.reach(state, steps)
            return True
        if set(statuses.tolist()) - {0, Status.OVERFLOW} or not simulations[0].can_enlarge:
            return False
        crowded = apart[statuses.argmax()]
        for simulation in simulations:
            simulation.enlarge(*jax.device_get((crowded.positions, crowded.cell)))
            simulation.potential = simulations[0].potential
    return _alike(simulations) and _leg(simulations, steps)
