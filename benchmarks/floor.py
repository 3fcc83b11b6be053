"""How far each force kernel is from what the processor can do, by XLA's count of its operations and bytes.

python benchmarks/floor.py [MODEL.dp]
"""

from kernels import liquid  # isort: skip (it sets the threads, so it comes first)

import sys
import time
from unittest.mock import patch

import jax
import jax.numpy as jnp
from jax import lax

from waterorder.core.compiling import OPTIONS
from waterorder.dynamics.integrators import VelocityVerlet
from waterorder.dynamics.simulation import Simulation
from waterorder.io.models.naming import named
from waterorder.potentials import four_site
from waterorder.potentials.deep import potential as deep


def compiled_and_seconds(function, *arguments, repeats):
    """The function compiled on its own, and its best time inside a loop."""

    def loop(first, *rest):
        return lax.fori_loop(0, repeats, lambda _, x: function(x, *rest), first)

    single, looped = (
        jax.jit(each, compiler_options=OPTIONS["cpu"]).lower(*arguments).compile() for each in (function, loop)
    )
    times = []
    for _ in range(4):
        start = time.perf_counter()
        jax.block_until_ready(looped(*arguments))
        times.append((time.perf_counter() - start) / repeats)
    return single, min(times)


def streaming_rate(megabytes):
    values = jnp.ones(int(megabytes * 1e6 / 4), jnp.float32)
    return 2e6 * megabytes / compiled_and_seconds(lambda x: x * 1.0001, values, repeats=int(2000 / megabytes))[1]


def force_call(positions, potential, cell, carry):
    """With no search for neighbours, and with dipoles that have converged. XLA still counts one iteration of those."""
    with patch.object(four_site, "renewed", lambda old, *_: old), patch.object(deep, "renewed", lambda old, *_: old):
        field = potential(positions, cell, carry)
    return positions + 1e-30 * (field.forces + field.energy)


square = jnp.eye(512, dtype=jnp.float32)
flops = 2 * 512**3 / compiled_and_seconds(jnp.matmul, square, square, repeats=50)[1]
rates = {128: streaming_rate(0.5), 4096: streaming_rate(16)}
print(
    f"The processor: {flops / 1e9:.0f} GFLOP/s in a matrix product; {rates[128] / 1e9:.0f} GB/s through 0.5 MB and "
    f"{rates[4096] / 1e9:.0f} GB/s through 16 MB.\n"
)
print("| force call | MFLOP | MB moved | arithmetic alone (ms) | traffic alone (ms) | measured (ms) |")
print("|---|---|---|---|---|---|")
for molecules, rate in rates.items():
    for model in ("ttm3f", "qtip4pf", *sys.argv[1:] * (molecules == 128)):
        positions, cell = liquid(molecules)
        simulation = Simulation(VelocityVerlet(0.5), named(model).build(positions, cell), positions, cell)
        simulation.advance(0)
        with jax.enable_x64():
            arguments = positions, simulation.potential, cell, simulation.potential.forget(simulation.state.field.carry)
            call, seconds = compiled_and_seconds(force_call, *arguments, repeats=max(5, 25_600 // molecules))
        name = "deep" if model.endswith(".dp") else model
        count = call.cost_analysis()
        work, traffic = count["flops"], count["bytes accessed"]
        print(
            f"| {name}, {molecules} | {work / 1e6:.0f} | {traffic / 1e6:.0f} | {1000 * work / flops:.2f} | "
            f"{1000 * traffic / rate:.2f} | {1000 * seconds:.2f} |",
            flush=True,
        )
