"""A running simulation: compiled stretches of steps, their failures, and exact restarts."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Scalar

from waterorder.core import limits, units
from waterorder.core.compiling import compiled
from waterorder.core.errors import InputError, SimulationError
from waterorder.core.system import System, by_molecule
from waterorder.dynamics.barostat import Barostat
from waterorder.dynamics.integrators import CHAIN_LENGTH, Integrator, State
from waterorder.potentials import evaluator
from waterorder.potentials.contract import MAX_ENLARGEMENTS, Field, Potential, Status

STRETCH = 50  # steps per compiled call
_RUNAWAY_TEMPERATURE = 20_000.0  # K
_VALUES_PER_CHUNK = 2**20  # bounds the memory of recorded frames


class BreakdownError(SimulationError):
    """A simulation that could not go on."""

    def __init__(self, step: int, timestep: float, cause: str) -> None:
        super().__init__(step, timestep, cause)
        self.step, self.time, self.cause = step, step * timestep, cause

    def __str__(self) -> str:
        if self.step == 0:
            return f"The starting structure cannot be simulated: {self.cause}."
        return (
            f"The simulation blew up at step {self.step} ({self.time:g} fs): {self.cause}. "
            "Check the time step, the temperature and the starting structure."
        )


def stretch(integrator: Integrator, potential: Potential, state: State, steps: Scalar) -> tuple[State, Scalar]:
    """Take up to `STRETCH` steps, stopping at the first that fails. Also returns how many were taken."""

    def step(state: State) -> State:
        state = integrator.step(potential, state)
        runaway = state.kinetic_energy > 0.5 * state.degrees_of_freedom * units.BOLTZMANN * _RUNAWAY_TEMPERATURE
        molecules = by_molecule(state.positions)
        broken = jnp.sum((molecules[:, 1:] - molecules[:, :1]) ** 2, axis=2).max() > limits.BROKEN_BOND**2
        status = state.field.status | runaway * jnp.int32(Status.RUNAWAY) | broken * jnp.int32(Status.BROKEN_MOLECULE)
        return state._replace(field=state.field._replace(status=status))

    def step_if_due(state: State, index: Scalar) -> tuple[State, Scalar]:
        due = (index < steps) & (state.field.status == 0)
        return lax.cond(due, step, lambda state: state, state), due

    state, taken = lax.scan(step_if_due, state, jnp.arange(STRETCH))
    return state, taken.sum()


_advance = compiled(stretch)


class Simulation:
    """Molecular dynamics of a system, by default light water. It starts at rest, and at constant volume."""

    def __init__(
        self,
        integrator: Integrator,
        potential: Potential,
        positions: np.ndarray,
        cell: np.ndarray | None,
        system: System | None = None,
    ) -> None:
        self.integrator, self.potential, self.system = integrator, potential, system or System.filling(positions)
        self._first = {"first_positions": positions} | ({} if cell is None else {"first_cell": cell})
        self.barostat: Barostat | None = None
        self.step = 0
        self._barostat_energy = 0.0  # what the accepted moves took out of the potential energy
        self._enlarged_at: list[tuple[np.ndarray, np.ndarray | None]] = []
        masses = units.DALTON * self.system.masses
        still = np.zeros(positions.shape)
        field = Field(np.float64(0), still, None, np.int32(0))  # type: ignore[arg-type]
        self.state = State(positions, still, masses[:, None], cell, field, np.zeros((2, CHAIN_LENGTH)))  # type: ignore[arg-type]
        self._primed = False  # whether the field belongs to the positions

    def draw_velocities(self, temperature: float, rng: np.random.Generator) -> None:
        """Draw from the Maxwell distribution, and clear the thermostat."""
        masses = np.asarray(self.state.masses)
        self.set_velocities(rng.normal(size=(len(masses), 3)) * np.sqrt(units.BOLTZMANN * temperature / masses))
        self.state = self.state._replace(chain=np.zeros((2, CHAIN_LENGTH)))  # type: ignore[arg-type]

    def set_velocities(self, velocities: np.ndarray) -> None:
        """Take velocities in Å/fs, less the motion of the whole."""
        masses, positions = np.asarray(self.state.masses), np.asarray(self.state.positions)
        velocities = velocities - np.average(velocities, axis=0, weights=masses[:, 0])
        if self.state.cell is None:
            arms = positions - np.average(positions, axis=0, weights=masses[:, 0])
            inertia = np.sum(masses * arms**2) * np.eye(3) - (masses * arms).T @ arms
            spin = np.linalg.lstsq(inertia, np.cross(arms, masses * velocities).sum(axis=0))[0]
            velocities = velocities - np.cross(spin, arms)
        self.state = self.state._replace(momenta=masses * velocities)

    def hold_pressure(self, barostat: Barostat) -> None:
        """Let the cell change from now on."""
        if self.state.cell is None:
            raise InputError("A cluster has no pressure. Simulate it at constant temperature or energy.")
        self.barostat = barostat

    def advance(self, steps: int) -> None:
        """Take some steps, or raise `BreakdownError` with the step that failed and the cause."""
        goal = self.step + steps
        with jax.enable_x64():
            self._attempt(lambda: (self.state, 0))
            while self.step < goal:
                interval = self.barostat.interval if self.barostat else goal
                self._attempt(partial(self._stretch, min(goal - self.step, STRETCH, interval - self.step % interval)))
                if self.barostat and self.step % interval == 0:
                    self._attempt(partial(self._move_cell, self.barostat))

    def record(
        self, steps: int, every: int, progress: Callable[[float], None] = lambda steps: None
    ) -> Iterator[dict[str, np.ndarray]]:
        """Advance, and yield in chunks the frame after every so many steps and after the last."""
        goal, frames = self.step + steps, []
        while self.step < goal:
            stop = min(self.step + every, goal)
            while count := min(stop - self.step, 10 * STRETCH):
                self.advance(count)
                progress(count)
            frames.append(self.frame())
            if self.step == goal or len(frames) * (self.state.positions.size + 500) > _VALUES_PER_CHUNK:
                yield {name: np.stack([frame[name] for frame in frames]) for name in frames[0]}
                frames = []

    def frame(self) -> dict[str, np.ndarray]:
        """The present moment. `conserved_energy` includes the thermostat's and the barostat's."""
        self.advance(0)
        state = jax.device_get(self.state._replace(field=self.state.field._replace(carry=None)))
        baths = self.integrator.bath_energy(state) + self._barostat_energy
        return {
            "coordinates": state.positions,
            **({} if state.cell is None else {"cell": state.cell}),
            "velocities": state.momenta / state.masses,
            "time": np.float64(self.step * self.integrator.timestep),  # type: ignore[dict-item]
            "energy": state.field.energy,
            "kinetic_energy": state.kinetic_energy,
            "conserved_energy": state.field.energy + state.kinetic_energy + baths,
        }

    def checkpoint(self) -> dict[str, np.ndarray]:
        """Everything that `resume` needs to go on bit for bit."""
        self.advance(0)
        arrays = {_name(path): np.asarray(leaf) for path, leaf in jax.tree.leaves_with_path(self.state)}
        for number, (positions, cell) in enumerate(self._enlarged_at):
            arrays |= {f"enlarged_{number}": positions} | ({} if cell is None else {f"enlarged_{number}_cell": cell})
        return arrays | self._first | {"step": np.array(self.step), "barostat_energy": np.array(self._barostat_energy)}

    @classmethod
    def resume(
        cls, integrator: Integrator, potential: Potential, saved: Mapping[str, np.ndarray], system: System | None = None
    ) -> "Simulation":
        """Continue from a checkpoint, given the potential as it was first built. Give it its barostat again."""
        self = cls(integrator, potential, saved["positions"], saved.get("cell"), system)
        self._first |= {name: saved[name] for name in self._first if name in saved}
        with jax.enable_x64():
            while (name := f"enlarged_{len(self._enlarged_at)}") in saved:
                self._enlarge(saved[name], saved.get(f"{name}_cell"))
            carry = jax.eval_shape(self.potential.start, self.state.positions, self.state.cell)
        template = self.state._replace(field=self.state.field._replace(carry=carry))
        self.state = jax.tree.map_with_path(lambda path, _: saved[_name(path)], template)
        self.step, self._barostat_energy = int(saved["step"]), float(saved["barostat_energy"])
        # Buffers of another size, as after an upgrade, cannot take the saved carry. It is then started anew.
        self._primed = jax.tree.all(jax.tree.map(lambda a, b: a.shape == b.shape, carry, self.state.field.carry))
        return self

    def _attempt(self, action: Callable[[], tuple[State, int]]) -> None:
        """Adopt the state that an action reaches and count its steps, growing the potential's buffers if it must."""
        while True:
            primed = self._primed
            state, taken = action() if primed else (self._prime(), 0)
            status = Status(int(state.field.status))
            if not status:
                self.state, self.step, self._primed = state, self.step + taken, True
                if primed:
                    return
            elif status == Status.OVERFLOW and len(self._enlarged_at) < MAX_ENLARGEMENTS:
                self._enlarge(*jax.device_get((state.positions, state.cell)))
            elif status == Status.OVERFLOW and self.barostat:
                raise BreakdownError(self.step + taken, self.integrator.timestep, "the box boiled away or collapsed")
            else:
                raise BreakdownError(self.step + taken, self.integrator.timestep, status.explain())

    def _stretch(self, steps: int) -> tuple[State, int]:
        state, taken = _advance(self.integrator, self.potential, self.state, steps)
        return state, int(taken)

    def _move_cell(self, barostat: Barostat) -> tuple[State, int]:
        old = self.state
        move = barostat.propose(self.system, np.asarray(old.positions), np.asarray(old.cell), self.step)
        new = self._evaluated(old._replace(positions=move.positions, cell=move.cell))  # type: ignore[arg-type]
        if int(new.field.status):
            return new, 0
        rise = float(new.field.energy) - float(old.field.energy)
        if rise >= move.allowance:
            return old, 0
        self._barostat_energy -= rise
        return new._replace(field=new.field._replace(carry=old.field.carry)), 0  # no time has passed for a history

    def _prime(self) -> State:
        carry = evaluator.start(self.potential, self.state.positions, self.state.cell)
        return self._evaluated(self.state._replace(field=self.state.field._replace(carry=carry)))

    def _evaluated(self, state: State) -> State:
        """Evaluate the field by a step of no length, which needs no second compilation."""
        return _advance(self.integrator._replace(timestep=0.0), self.potential, state, 1)[0]

    def _enlarge(self, positions: np.ndarray, cell: np.ndarray | None) -> None:
        self.potential, self._primed = self.potential.enlarged(positions, cell), False
        self._enlarged_at.append((positions, cell))


def _name(path: jax.tree_util.KeyPath) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="_")
