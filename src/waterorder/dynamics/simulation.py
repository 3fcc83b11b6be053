"""A running simulation: its stretches of steps, their failures, its frames and exact restarts."""

from collections.abc import Iterator, Mapping
from typing import Any

import jax
import numpy as np

from waterorder.core import limits, units
from waterorder.core.compiling import compiled
from waterorder.core.errors import InputError, SimulationError
from waterorder.core.system import System
from waterorder.dynamics.barostat import Barostat, Move
from waterorder.dynamics.free_motion import Motion
from waterorder.dynamics.integrators import CHAIN_LENGTH, Integrator
from waterorder.dynamics.long_steps import LongSteps
from waterorder.dynamics.microstate import Counts, Microstate
from waterorder.dynamics.stretch import STRETCH, stretch
from waterorder.potentials.contract import MAX_ENLARGEMENTS, Field, Potential, Status

_DRIFT_STEPS = 500  # between looks at the conserved energy

_stretch = compiled(stretch)


class BreakdownError(SimulationError):
    """A simulation that could not go on."""

    def __init__(self, step: int, timestep: float, cause: str, advice: str = "") -> None:
        super().__init__(step, timestep, cause, advice)
        self.step, self.time, self.cause = step, step * timestep, cause
        self.advice = advice or "Check the time step, the temperature and the starting structure."

    def __str__(self) -> str:
        if self.step == 0:
            return f"The starting structure cannot be simulated: {self.cause}."
        return f"The simulation blew up at step {self.step} ({self.time:g} fs): {self.cause}. {self.advice}"


@compiled
def _first_carry(motion: Motion, potential: Potential, state: Microstate) -> Any:
    return motion.carry(potential, state)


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
        self.barostat: Barostat | None = None
        self.advice = ""  # what to check after a breakdown
        self.step = 0
        self._first = {"first_positions": positions} | ({} if cell is None else {"first_cell": cell})
        self._enlarged_at: list[tuple[np.ndarray, np.ndarray | None]] = []
        self._drift_origin = np.full(2, np.nan)  # a time, and the conserved energy then
        frozen = np.zeros(len(positions), bool) if self.system.frozen is None else self.system.frozen
        # Momentum is held at zero, and so is a cluster's angular momentum, unless frozen atoms take them up.
        held = integrator.motion.constraints + (3 * int(frozen.sum()) or (6 if cell is None else 3))
        if positions.size <= held:
            raise InputError("Nothing can move in this system. Give it more molecules.")
        masses, still = np.where(frozen, np.inf, units.DALTON * self.system.masses)[:, None], np.zeros(positions.shape)
        parts: Any = (
            *(positions, still, masses, cell, Field(np.float64(0), still, None, np.int32(0))),  # type: ignore[arg-type]
            *(np.zeros((2, CHAIN_LENGTH)), np.float64(0), Counts(self.system.molecules, positions.size - held)),
        )
        self.state = integrator.motion.prepared(Microstate(*parts))
        self._primed = False  # whether the field belongs to the state

    def change(self, **parts: Any) -> None:
        """Replace parts of the state on which the forces depend."""
        self.state, self._primed = self.state._replace(**parts), False

    def draw_velocities(self, temperature: float, rng: np.random.Generator) -> None:
        """Draw from the Maxwell distribution, and clear the thermostat."""
        masses = np.asarray(self.state.masses)
        self.set_velocities(rng.normal(size=(len(masses), 3)) * np.sqrt(units.BOLTZMANN * temperature / masses))
        self.state = self.state._replace(chain=np.zeros((2, CHAIN_LENGTH)))  # type: ignore[arg-type]

    def set_velocities(self, velocities: np.ndarray) -> None:
        """Take velocities in Å/fs, less the motion of the whole. The next step removes what constraints forbid."""
        masses, positions = np.asarray(self.state.masses), np.asarray(self.state.positions)
        if np.isfinite(masses).all():
            velocities = velocities - np.average(velocities, axis=0, weights=masses[:, 0])
            if self.state.cell is None:
                arms = positions - np.average(positions, axis=0, weights=masses[:, 0])
                inertia = np.sum(masses * arms**2) * np.eye(3) - (masses * arms).T @ arms
                spin = np.linalg.lstsq(inertia, np.cross(arms, masses * velocities).sum(axis=0))[0]
                velocities = velocities - np.cross(spin, arms)
        self.state = self.state._replace(momenta=np.nan_to_num(masses, posinf=0) * velocities)
        self._primed &= not self.integrator.motion.constraints
        self._drift_origin = np.full(2, np.nan)

    def hold_pressure(self, barostat: Barostat) -> None:
        """Let the cell change from now on."""
        if self.state.cell is None:
            raise InputError("A cluster has no pressure. Simulate it at constant temperature or energy.")
        if np.isinf(self.state.masses).any():
            raise InputError("The cell cannot change around frozen atoms. Free them, or keep the volume constant.")
        self.barostat = barostat

    def advance(self, steps: int) -> None:
        """Take some steps, or raise `BreakdownError` with the step that failed and the cause."""
        goal = self.step + steps
        with jax.enable_x64():
            while self.step < goal or not self._primed:
                if self._primed:
                    count, *move = self.next_stretch(self.step, goal)
                    self._adopt(*_stretch(self.integrator, self.potential, self.state, count, *move))
                else:
                    self._adopt(self._evaluated(), 0)

    def next_stretch(self, step: int, goal: int) -> tuple[int, Move | None, bool]:
        """The number of steps of the call that starts at a step, the barostat's move, and whether that is due."""
        if not self.barostat:
            return min(goal - step, STRETCH), None, False
        interval = self.barostat.interval
        count = min(goal - step, STRETCH, interval - step % interval)
        return count, self.barostat.move(self.state, step + count), (step + count) % interval == 0

    def record(self, steps: int, every: int) -> Iterator[dict[str, np.ndarray]]:
        """Advance, and yield the frames after every so many steps and after the last, stacked a hundred at a time."""
        counts = np.diff([*range(0, steps, every), steps])
        for first in range(0, len(counts), 100):
            frames = []
            for count in counts[first : first + 100].tolist():
                self.advance(count)
                frames.append(self.frame())
            yield {name: np.stack([frame[name] for frame in frames]) for name in frames[0]}

    def frame(self) -> dict[str, np.ndarray]:
        """The present moment. `conserved_energy` includes the baths', and ring polymers have none."""
        self.advance(0)
        state = jax.device_get(self.state._replace(field=self.state.field._replace(carry=None)))
        baths = self.integrator.bath_energy(state) + state.barostat_energy
        return {
            "coordinates": state.positions,
            **({} if state.cell is None else {"cell": state.cell}),
            "velocities": state.momenta / state.masses,
            "time": np.float64(self.step * self.integrator.timestep),  # type: ignore[dict-item]
            "energy": state.field.energy,
            "kinetic_energy": state.kinetic_energy,
            **({} if state.ring else {"conserved_energy": state.field.energy + state.kinetic_energy + baths}),
            **self.integrator.motion.shown(state),
        }

    def checkpoint(self) -> dict[str, np.ndarray]:
        """Everything that `restore` needs to go on bit for bit."""
        self.advance(0)
        arrays = {_name(path): np.asarray(leaf) for path, leaf in jax.tree.leaves_with_path(self.state)}
        for number, (positions, cell) in enumerate(self._enlarged_at):
            arrays |= {f"enlarged_{number}": positions} | ({} if cell is None else {f"enlarged_{number}_cell": cell})
        return arrays | self._first | {"step": np.array(self.step), "drift_origin": self._drift_origin}

    def restore(self, saved: Mapping[str, np.ndarray]) -> None:
        """Go on from a checkpoint of a simulation that was made as this one was.

        If the potential's buffers differ from the saved ones, as after an upgrade, its carry is started anew.
        """
        with jax.enable_x64():
            while (name := f"enlarged_{len(self._enlarged_at)}") in saved:
                self.enlarge(saved[name], saved.get(f"{name}_cell"))
            carry = jax.eval_shape(self.integrator.motion.carry, self.potential, self.state)
        template = self.state._replace(field=self.state.field._replace(carry=carry))
        leaves = {_name(path): leaf for path, leaf in jax.tree.leaves_with_path(template)}
        fitting = {name: saved[name] for name in leaves if name in saved and saved[name].shape == leaves[name].shape}
        self.state = jax.tree.map_with_path(lambda path, leaf: fitting.get(_name(path), leaf), template)
        self.step, self._primed = int(saved["step"]), len(fitting) == len(leaves)
        self._drift_origin = saved.get("drift_origin", self._drift_origin)

    @property
    def can_enlarge(self) -> bool:
        return len(self._enlarged_at) < MAX_ENLARGEMENTS

    def enlarge(self, positions: np.ndarray, cell: np.ndarray | None) -> None:
        """Give the potential bigger buffers, which suit this configuration."""
        self.potential, self._primed = self.potential.enlarged(positions, cell), False
        self._enlarged_at.append((positions, cell))

    def reach(self, state: Microstate, steps: int) -> None:
        """Take on a sound state that lies some steps ahead."""
        before = self.step
        self.state, self.step, self._primed = state, before + steps, True
        if type(self.integrator.motion) is LongSteps and before // _DRIFT_STEPS < self.step // _DRIFT_STEPS:
            self._watch_drift()

    def _adopt(self, state: Microstate, steps: Any) -> None:
        status, steps = Status(int(state.field.status)), int(steps)
        if not status:
            self.reach(state, steps)
        elif status == Status.OVERFLOW and self.can_enlarge:
            self.enlarge(*jax.device_get((state.positions, state.cell)))
        else:
            boiled = status == Status.OVERFLOW and self.barostat
            cause = "the box boiled away or collapsed" if boiled else status.explain()
            raise BreakdownError(self.step + steps, self.integrator.timestep, cause, self.advice)

    def _evaluated(self) -> Microstate:
        """With a new field, from a step of no length, which needs no second compilation."""
        state = self.state._replace(field=self.state.field._replace(carry=None))
        carry = _first_carry(self.integrator.motion, self.potential, state)
        state, move = state._replace(field=state.field._replace(carry=carry)), self.next_stretch(0, 0)[1]
        return _stretch(self.integrator._replace(timestep=0.0), self.potential, state, 1, move, False)[0]

    def _watch_drift(self) -> None:
        """Long steps that resonate with the O-H stretch heat it steadily, which a thermostat would hide."""
        frame, molecules = self.frame(), self.system.molecules
        now = np.array([frame["time"], frame["conserved_energy"] / molecules])
        self._drift_origin = now if np.isnan(self._drift_origin[0]) else self._drift_origin
        time, gain = now - self._drift_origin
        if abs(gain) > limits.DRIFT * time + limits.DRIFT_NOISE * (0.1 + molecules**-0.5):
            cause = f"its energy drifts by {1e6 * gain / time:.2g} meV per molecule and ps"
            advice = "Either long steps resonate, or the potential has a hole. Take a shorter time step to tell which."
            raise BreakdownError(self.step, self.integrator.timestep, cause, advice)


def _name(path: jax.tree_util.KeyPath) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="_")
