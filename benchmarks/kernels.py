"""The cost of an MD step and of a quench, beside OpenMM where it is installed. Needs only the array libraries.

python benchmarks/kernels.py [MOLECULES ...]     multiples of 128; on one core, or on the GPU that JAX finds
"""

import os
import resource
import sys
import time
from collections.abc import Callable
from importlib.util import find_spec

from waterorder.core.runtime import configure

configure(threads=1)

import jax
import numpy as np

from waterorder.core import units
from waterorder.core.system import by_molecule
from waterorder.dynamics.integrators import NoseHooverChain
from waterorder.dynamics.simulation import Simulation
from waterorder.dynamics.start import start_box
from waterorder.io.models.naming import named
from waterorder.minimise import quench

ROOM = 300.0


def liquid(molecules: int) -> tuple[np.ndarray, np.ndarray]:
    """The equilibrated box, doubled along one axis after another until it is large enough, and shuffled as by a run."""
    positions, cell = start_box(128, 1.001, ROOM, np.random.default_rng(0))
    while len(positions) < 3 * molecules:
        axis = np.argmin(np.diag(cell))
        positions = np.concatenate([positions, positions + cell[axis]])
        cell[axis] *= 2
    return np.random.default_rng(0).permutation(by_molecule(positions)).reshape(-1, 3), cell


def started(model: str, positions: np.ndarray, cell: np.ndarray, kelvin: float = ROOM) -> Simulation:
    potential = named(model).build(positions, cell).for_dynamics(cell)
    simulation = Simulation(NoseHooverChain(0.5, units.BOLTZMANN * kelvin, 100.0), potential, positions, cell)
    simulation.draw_velocities(kelvin, np.random.default_rng(0))
    return simulation


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def clock() -> float:
    return cpu_seconds() if jax.default_backend() == "cpu" else time.perf_counter()


def milliseconds_per_step(steppers: dict[str, Callable[[int], None]], steps: int, rounds: int = 5) -> dict[str, float]:
    """The median of some rounds, in which the programs take turns. One more round before them compiles."""
    times: dict[str, list[float]] = {name: [] for name in steppers}
    for _ in range(rounds + 1):
        for name, advance in steppers.items():
            start = clock()
            advance(steps)
            times[name].append(1000 * (clock() - start) / steps)
    return {name: float(np.median(each[1:])) for name, each in times.items()}


def steps_table(sizes: list[int]) -> None:
    print("| molecules | program | ms per step | OpenMM steps |\n|---|---|---|---|")
    for molecules in sizes:
        positions, cell = liquid(molecules)
        steppers = {model: started(model, positions, cell).advance for model in ("ttm3f", "qtip4pf")}
        if find_spec("openmm"):
            from openmm_peer import stepper

            steppers["OpenMM q-TIP4P/F"] = stepper(positions, cell)
        times = milliseconds_per_step(steppers, max(20, 32_000 // molecules), rounds=3)
        for name, value in times.items():
            ratio = value / times.get("OpenMM q-TIP4P/F", np.nan)
            print(f"| {len(positions) // 3} | {name} | {value:.2f} | {ratio:.2f} |", flush=True)


def quench_table() -> None:
    print("\n| minimiser | TTM3-F snapshots, 300 K | force calls | ms per quench |\n|---|---|---|---|")
    positions, cell = liquid(128)
    simulation = started("ttm3f", positions, cell)
    snapshots = np.concatenate([chunk["coordinates"] for chunk in simulation.record(60 * 100, 100)])
    for method, frames in (("lbfgs", snapshots), ("cg", snapshots[::6])):
        quench(simulation.potential, positions, cell, method, max_evaluations=1)
        start = clock()
        calls = [quench(simulation.potential, frame, cell, method).evaluations for frame in frames]
        cost, error = 1000 * (clock() - start) / len(frames), np.std(calls) / np.sqrt(len(calls) - 1)
        print(f"| {method} | {len(frames)} | {np.mean(calls):.0f} ± {error:.0f} | {cost:.0f} |", flush=True)


if __name__ == "__main__":
    if hasattr(os, "sched_setaffinity") and jax.default_backend() == "cpu":
        # OpenMM hands each step to a worker thread, and takes nearly twice as long if that sits on another core.
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    print(f"JAX {jax.__version__} on {jax.devices()[0].device_kind}\n")
    steps_table([int(size) for size in sys.argv[1:]] or [128])
    quench_table()
