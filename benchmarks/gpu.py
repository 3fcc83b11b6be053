"""The paper's MD and quenches in batches, projected from timed parts. Needs only the array libraries."""

from kernels import started  # isort: skip (it sets the threads, so it comes first)

import time

import jax
import numpy as np

from waterorder.core import units
from waterorder.dynamics.replicas import advance_together
from waterorder.dynamics.start import start_box
from waterorder.minimise import quench_batch

TEMPERATURES = (240, 260, 280, 300, 330, 360, 370)
STEPS, QUENCHES = 200_000, 14_000
TIMED_FRAMES = 292  # per temperature, 50 steps apart

rng, replicas = np.random.default_rng(0), []
for temperature in TEMPERATURES:
    positions, cell = start_box(128, 1.001, temperature, rng)
    replica = started("ttm3f", positions, cell)
    replica.integrator = replica.integrator._replace(thermal_energy=units.BOLTZMANN * temperature)
    replica.potential = replicas[0].potential if replicas else replica.potential
    replica.draw_velocities(temperature, rng)
    replicas.append(replica)
print(f"JAX {jax.__version__} on {jax.devices()[0].device_kind}\n", flush=True)

begun = time.perf_counter()
advance_together(replicas, 100)
compiling, begun, snapshots = time.perf_counter() - begun, time.perf_counter(), []
for _ in range(TIMED_FRAMES):
    advance_together(replicas, 50)
    snapshots += [np.asarray(replica.state.positions) for replica in replicas]
step = (time.perf_counter() - begun) / (50 * TIMED_FRAMES)
print("| work | compiling (s) | timed | the paper's amount (s) |\n|---|---|---|---|")
print(f"| MD of 7 temperatures | {compiling:.0f} | {1000 * step:.2f} ms per step | {STEPS * step:.0f} |", flush=True)

begun = time.perf_counter()
quench_batch(replicas[0].potential, np.stack(snapshots), cell, tolerance=1e3)
compiling, begun = time.perf_counter() - begun, time.perf_counter()
results = quench_batch(replicas[0].potential, np.stack(snapshots), cell)
each = (time.perf_counter() - begun) / len(results)
calls, converged = np.mean([result.evaluations for result in results]), sum(result.converged for result in results)
summary = f"{1000 * each:.1f} ms each; {calls:.0f} force calls; {converged} of {len(results)} converged"
print(f"| quenches | {compiling:.0f} | {summary} | {QUENCHES * each:.0f} |")
