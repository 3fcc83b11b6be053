"""`waterorder classify` beside the TTM3-F quench that it stands in for, on one core: per frame, and as commands."""

from entry_points import seconds  # isort: skip (it sets the threads, so it comes first)

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from kernels import liquid, started

import waterorder
from waterorder.dynamics.start import start_box, warm_up
from waterorder.io.frames import water_frames, write_frames
from waterorder.minimise import quench

CASES = [(32, 300), (64, 300), (128, 240), (128, 300), (128, 360), (512, 300), (4096, 300)]  # molecules and kelvin


def trajectory(molecules: int, kelvin: float, count: int):
    """Frames 100 fs apart, their cell and their potential."""
    rng = np.random.default_rng(0)
    positions, cell = liquid(molecules) if molecules > 128 else start_box(molecules, 1.001, kelvin, rng)
    simulation = started("ttm3f", positions, cell, kelvin)
    if molecules < 128:  # a random packing, where the others are equilibrated already
        warm_up(simulation, kelvin, rng)
    simulation.advance(600)
    return np.concatenate([c["coordinates"] for c in simulation.record(200 * count, 200)]), cell, simulation.potential


def command(*words) -> float:
    line = ["waterorder", *map(str, words), "--threads", "1"]
    return seconds(lambda: subprocess.run(line, check=True, capture_output=True))


with TemporaryDirectory() as folder:
    path, output = Path(folder, "md.nc"), Path(folder, "out.nc")
    print("| molecules | K | quench (ms) | classify (ms) | µs per molecule | ratio |\n|---|---|---|---|---|---|")
    for molecules, kelvin in CASES:
        frames, cell, potential = trajectory(molecules, kelvin, min(max(4000 // molecules, 2), 40))
        quench(potential, frames[0], cell, max_evaluations=1)
        slow = sum(seconds(quench, potential, frame, cell) for frame in frames) / len(frames)
        write_frames(water_frames(np.tile(frames, (10, 1, 1)), cell), path, {})
        waterorder.predict(path, threads=1)
        fast = seconds(lambda: waterorder.predict(path, threads=1)) / (10 * len(frames))
        row = f"{1e3 * slow:.1f} | {1e3 * fast:.2f} | {1e6 * fast / molecules:.0f} | {slow / fast:.0f}"
        print(f"| {molecules} | {kelvin} | {row} |", flush=True)

    print("\n| frames of 128 molecules, 300 K | `quench` (s) | `classify` (s) | ratio |\n|---|---|---|---|")
    frames, cell, _ = trajectory(128, 300, 100)
    for number, count in enumerate((1, 1, 100, 1000)):
        write_frames(water_frames(np.resize(frames, (count, *frames.shape[1:])), cell), path, {})
        slow = command("quench", path, "--potential", "ttm3f", "-o", output)
        fast = command("classify", path, "-o", output)
        if number:  # the first fills the caches
            print(f"| {count} | {slow:.1f} | {fast:.2f} | {slow / fast:.1f} |", flush=True)
