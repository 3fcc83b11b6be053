"""Whether a deep potential, and plain operations of JAX, repeat their answers while threads share one GPU.

    python benchmarks/gpu_clients.py MODEL.dp [SECONDS]

Each thread has JAX's one client, as in our commands, or a client of its own, which only JAX's private functions make.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Barrier

from waterorder.core.runtime import configure

configure(threads=1)

import jax
import jax.numpy as jnp
import numpy as np
from jax._src import xla_bridge

from waterorder.core.compiling import OPTIONS
from waterorder.dynamics.start import start_box
from waterorder.io.models.naming import named

THREADS, CALLS = 8, 32  # the calls are made in one compiled loop
jax.config.update("jax_enable_x64", True)
jax.config.update("jax_default_matmul_precision", "highest")
seconds, rng = float(sys.argv[2]) if sys.argv[2:] else 5, np.random.default_rng(0)
positions, cell = start_box(128, 1.0, 300, rng)
potential = named(sys.argv[1]).build(positions, cell)


def deep(potential, positions):
    field = potential(positions, cell, potential.start(positions, cell))
    return {"energy": field.energy, "forces": field.forces}


def plain(arrays, rows):
    square, column, places = arrays
    return {
        "matrix times matrix": rows @ square,
        "matrix times column": rows @ column,
        "column times matrix": rows[:, :1].T @ rows,
        "sum": rows.astype(float).sum(),
        "scatter": jnp.zeros(len(rows), rows.dtype).at[places].add(rows),
    }


def wrong(function, fixed, inputs, options, start, device):
    """The number of calls, and the size of each answer's departures from the usual one."""
    fixed, inputs = jax.device_put((fixed, inputs), device)
    loop = jax.jit(lambda fixed, inputs: jax.lax.map(partial(function, fixed), inputs), compiler_options=options)
    usual = jax.tree.map(lambda *each: jnp.median(jnp.stack(each), axis=0), *(loop(fixed, inputs) for _ in range(3)))
    misses = jax.jit(partial(jax.tree.map, lambda new, old: abs(new - old).reshape(CALLS, -1).max(axis=1)))
    found = [jax.device_get(misses(usual, usual))]
    start.wait(120)
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        found.append(jax.device_get(misses(loop(fixed, inputs), usual)))
    return {name: np.concatenate([each[name] for each in found[1:]]) for name in usual}


def normal(*shape):
    return rng.normal(size=shape).astype(np.float32)


backend = jax.default_backend()
factory = xla_bridge._backend_factories["cuda" if backend == "gpu" else backend].factory
devices = {"one": jax.devices()[:1] * THREADS, "one each": [factory().devices()[0] for _ in range(THREADS)]}
work = {
    deep: (potential, lambda: positions + 0.02 * normal(CALLS, *positions.shape)),
    plain: ((normal(400, 64), normal(400, 1), rng.integers(256, size=(256, 400))), lambda: normal(CALLS, 256, 400)),
}
ours = OPTIONS[backend]
variants = [("one each", "ours", ours), ("one", "ours", ours)]
variants += [("one each", "no CUDA graphs", ours | {"xla_gpu_enable_command_buffer": ""}), ("one each", "JAX's", None)]
print("| clients | options | answer | calls | wrong | largest miss |\n" + "|---" * 6 + "|")
for clients, title, options in variants:
    for function, (fixed, inputs) in work.items():
        with ThreadPoolExecutor(THREADS) as pool:
            start = Barrier(THREADS)
            jobs = [pool.submit(wrong, function, fixed, inputs(), options, start, each) for each in devices[clients]]
        for name in jobs[0].result():
            misses = np.concatenate([job.result()[name] for job in jobs])
            cells = clients, title, name, len(misses), np.sum(~(misses < 0.01)), f"{misses.max():.1g}"
            print("|", " | ".join(map(str, cells)), "|", flush=True)
