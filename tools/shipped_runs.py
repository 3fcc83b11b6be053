"""Run and quench one potential's states at constant pressure: as one batch on a GPU, and from hot to cold on a CPU.

    python tools/shipped_runs.py FOLDER POTENTIAL [--ps PS] [--seconds SECONDS] [--states 230_1 210_1000]

Each call goes on from the last. It leaves FOLDER/POTENTIAL/KELVIN_BAR/NNNN.frames.npz, from which shipped_models.py
trains, and beside each a small NNNN.series.npz, from which the run goes on.
"""

import argparse
import math
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from waterorder.core.runtime import configure

configure(threads=1)

import jax
import numpy as np

from waterorder.core.atomic import replacing
from waterorder.core.provenance import seed_for
from waterorder.core.system import System, by_molecule
from waterorder.descriptors import compute
from waterorder.dynamics import launch
from waterorder.dynamics.replicas import advance_together
from waterorder.dynamics.run import NewBox, Run, Structure
from waterorder.io.models.naming import named
from waterorder.minimise import quench, quench_batch

SYSTEM = System.water(216)
CHUNK = 32  # frames
FIRST = "tip4p2005"  # the other potentials start from its runs
SPACING_FS = {"tip4p2005": 2000, "tip4pice": 500, "spce": 500, "qtip4pf": 200, "ttm3f": 100}
WARMER = {"tip4pice": 20, "spce": -20}  # K by which a model's supercooled liquid lies above the first's


def states(potential: str) -> list[tuple[int, int]]:
    """Kelvin and bar."""
    shift = WARMER.get(potential, 0)
    isobars = {
        1: [220 + shift, 235 + shift, 255 + shift, 280, 300, 330, 370],
        1000: [210 + shift, 240 + shift, 300, 370],
        2000: [200 + shift, 225 + shift, 260 + shift, 310, 370],
    }
    if potential == FIRST:
        isobars = {
            1: [220, 225, 230, 235, 240, 250, 260, 280, 298, 330, 370],
            1000: [200, 210, 220, 230, 240, 260, 298, 370],
            1500: [190, 200, 210, 220, 230, 240, 260, 298],
            2000: [200, 230, 260, 310, 370],
        }
    return [(kelvin, bar) for bar, temperatures in isobars.items() for kelvin in temperatures]


def chunks(folder: Path, potential: str, state: tuple[int, int], kind: str) -> list[Path]:
    return sorted(folder.glob(f"{potential}/{state[0]}_{state[1]}/[0-9]*.{kind}.npz"))


def start_of(folder: Path, potential: str, state: tuple[int, int]) -> Structure:
    """The state's last frame, or that of the first potential's nearest state, or a warm box."""
    kelvin = state[0] - WARMER.get(potential, 0)
    begun = [other for other in states(FIRST) if chunks(folder, FIRST, other, "series")] or [state]
    nearest = min(begun, key=lambda other: abs(other[0] - kelvin) + abs(other[1] - state[1]) / 20)
    files = chunks(folder, potential, state, "series") or chunks(folder, FIRST, nearest, "series")
    return load(files[-1]) if files else warm_box(folder)


def warm_box(folder: Path) -> Structure:
    if not (path := folder / "box.npz").exists():
        box = launch.begin(Run(NewBox(SYSTEM.molecules, 1.0), 300, timestep=2.0), named(FIRST))
        box.advance(3000)
        save(path, positions=box.frame()["coordinates"], cell=box.frame()["cell"])
    return load(path)


def load(path: Path) -> Structure:
    with np.load(path) as last:
        return Structure(last["positions"].astype(float), last["cell"].astype(float))


def save(path: Path, **arrays: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as temporary:
        np.savez(temporary, **{name: np.asarray(array, np.float32) for name, array in arrays.items()})


def main(folder: Path, potential: str, chosen: list[tuple[int, int]], ps: float, seconds: float, spacing: int) -> None:
    began, description, frames = time.monotonic(), named(potential), CHUNK
    timestep, system = 1.0 + bool(description.geometry), description.constrained(SYSTEM)
    box = warm_box(folder)
    built = description.build(box.positions, box.cell, system=system).enlarged(box.positions, box.cell)  # for any state
    description = replace(description, builder=lambda *_: built)
    done = [len(chunks(folder, potential, state, "series")) for state in chosen]
    starts, simulations = [start_of(folder, potential, state) for state in chosen], []
    for start, (kelvin, bar), count in zip(starts, chosen, done, strict=True):
        seed = seed_for(folder.name, potential, kelvin, bar, count)
        run = Run(start, kelvin, ensemble="npt", timestep=timestep, thermostat_time=500, pressure=bar, seed=seed)
        simulations.append(launch.begin(run, description))
    rng = np.random.default_rng(seed)
    for _ in range(0 if description.geometry else 12):  # a thermostat would take picoseconds to warm the bonds
        advance_together(simulations, 50)
        for simulation, (kelvin, _) in zip(simulations, chosen, strict=True):
            simulation.draw_velocities(kelvin, rng)

    number, longest = 0, 0.0
    advance = partial(advance_together, simulations) if len(chosen) > 1 else simulations[0].advance
    while number * frames * spacing < 1000 * ps and time.monotonic() + longest < began + seconds:
        before, taken = time.monotonic(), []
        for _ in range(frames):
            advance(round(spacing / timestep))
            taken += jax.device_get([(each.state.positions, each.state.cell) for each in simulations])
        positions, cells = map(np.array, zip(*taken, strict=True))
        between = time.monotonic()
        if len(chosen) > 1:
            minima = quench_batch(built, positions, cells, system=system)
        else:
            minima = [quench(built, *frame, system=system) for frame in taken]
        for place, (kelvin, bar) in enumerate(chosen):
            own = slice(place, None, len(chosen))
            stem = folder / potential / f"{kelvin}_{bar}" / f"{done[place] + number:04}"
            write_chunk(stem, positions[own], cells[own], minima[own])
        now, number = time.monotonic(), number + 1
        longest = now - before if number > 1 else 0  # the first includes compiling
        failed = sum(not minimum.converged for minimum in minima)
        print(
            f"{potential} {chosen[0]}: {number * frames * spacing / 1000:g} ps after {now - began:.0f} s; "
            f"{1000 * (between - before) * timestep / (frames * spacing):.2f} ms per step; "
            f"{1000 * (now - between) / len(minima):.1f} ms per quench, of which {failed} failed",
            flush=True,
        )


def write_chunk(stem: Path, positions: np.ndarray, cells: np.ndarray, minima: list) -> None:
    relaxed = np.array([minimum.coordinates for minimum in minima])
    lsi = np.array(
        [compute(SYSTEM.oxygens(x), None, cell, ["lsi"])["lsi"] for x, cell in zip(relaxed, cells, strict=True)]
    )
    converged = np.array([minimum.converged for minimum in minima])
    lsi[~converged] = np.nan
    save(
        stem.with_suffix(".frames.npz"),
        cells=cells,
        molecules=by_molecule(positions),
        minima=by_molecule(relaxed),
        lsi=lsi,
    )
    save(stem.with_suffix(".series.npz"), positions=positions[-1], cell=cells[-1])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("potential", choices=SPACING_FS)
    parser.add_argument("--ps", type=float, default=math.inf, help="to add to each run")
    parser.add_argument("--seconds", type=float, default=600, help="after which to stop sooner")
    parser.add_argument("--states", nargs="+", type=lambda text: tuple(map(int, text.split("_"))))
    parser.add_argument("--spacing", type=int, help="in fs, if not the potential's usual one")
    given = parser.parse_args()
    every = sorted(given.states or states(given.potential), reverse=True)
    for batch in [[state] for state in every] if jax.default_backend() == "cpu" else [every]:
        main(
            given.folder, given.potential, batch, given.ps, given.seconds, given.spacing or SPACING_FS[given.potential]
        )
