"""One run's properties with their errors, as a line of JSON, to compare time steps, isotopes and numbers of beads.

python benchmarks/one_run.py ttm3f --timestep 2 --picoseconds 500
python benchmarks/one_run.py qtip4pf --beads 32 --temperature 298 --density 0.997 --replicas 8

Replicas are stepped as one batch, which suits a GPU.
"""

import argparse
import json
import time
from dataclasses import replace

from waterorder.core.runtime import configure

configure(threads=1)

import numpy as np
import xarray as xr

import waterorder
from waterorder import descriptors
from waterorder.api.simulate import chunk_of
from waterorder.core import series, units
from waterorder.dynamics import launch
from waterorder.dynamics.replicas import advance_together
from waterorder.dynamics.run import NewBox, Run, Structure, usual_timestep
from waterorder.io.models.naming import named

SPACING = 200  # fs between frames
PIECE = 4  # ps between quenching and looks at the clock

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("potential")
parser.add_argument("--molecules", type=int, default=128)
parser.add_argument("--temperature", type=float, default=300)
parser.add_argument("--density", type=float, help="as of light water; without it the pressure is 1 bar")
parser.add_argument("--timestep", type=float)
parser.add_argument("--beads", type=int, default=1)
parser.add_argument("--contraction", type=int)
parser.add_argument("--heavy", action="store_true")
parser.add_argument("--replicas", type=int, default=1)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument(
    "--equilibration", type=float, default=10, help="in ps; ring polymers take an eighth more, after it"
)
parser.add_argument("--picoseconds", type=float, default=100)
parser.add_argument("--seconds", type=float, default=np.inf, help="end the run early after so long")
parser.add_argument("--spectrum", type=float, default=0, help="the ps of a last stretch with frames 4 fs apart")
parser.add_argument("--quench-every", type=float, default=0, help="in ps")
given = parser.parse_args()


def advance(picoseconds):
    steps = round(1000 * picoseconds / run.timestep)
    advance_together(simulations, steps) if len(simulations) > 1 else simulations[0].advance(steps)


def frames(picoseconds, spacing):
    """A Dataset for each replica."""
    count = round(1000 * picoseconds / spacing)
    taken = [advance(spacing / 1000) or [each.frame() for each in simulations] for _ in range(count)]
    return [chunk_of(simulations[0], own).drop_vars("velocities") for own in zip(*taken, strict=True)]


def observed(runs, wanted=lambda name: True):
    found = waterorder.observe(runs, replicas=len(runs) > 1)
    names = [name for name in found if not found[name].dims and f"{name}_error" in found and wanted(name)]
    return {name: [float(found[name]), float(found[f"{name}_error"])] for name in names}


def low_density(thermal):
    """Over (replica, frame, molecule)."""
    minima = waterorder.quench(iter([xr.concat(thermal, "frame", data_vars="minimal")]), potential=potential, threads=1)
    each = zip(simulations[0].system.oxygens(minima["coordinates"].values), minima["cell"].values, strict=True)
    lsi = np.array([descriptors.compute(oxygens, None, cell, ["lsi"])["lsi"] for oxygens, cell in each])
    return np.where(minima["converged"].values[:, None], lsi > 0.13, np.nan).reshape(len(thermal), -1, given.molecules)


def mean(values):
    """Of values over (replica, frame, ...)."""
    return list(series.mean(np.concatenate(values), runs=np.repeat(range(len(values)), len(values[0])))[:2])


potential, began = named(given.potential), time.monotonic()
density = (given.density or 1.0) * (units.HEAVY_WATER_MASS / units.WATER_MASS if given.heavy else 1)
run = Run(
    NewBox(given.molecules, density, heavy=given.heavy),
    given.temperature,
    ensemble="nvt" if given.density else "npt",
    timestep=given.timestep or usual_timestep(potential),
    beads=given.beads,
    contraction=given.contraction,
)
shared = launch.built_once(potential, launch.new_box(run.start, run.temperature, np.random.default_rng(given.seed)))
runs = [replace(run, seed=given.seed + number) for number in range(given.replicas)]
simulations = [launch.begin(replace(each, beads=1, contraction=None), shared) for each in runs]
advance(given.equilibration)
if given.beads > 1:
    starts = [Structure(*map(each.frame().get, ("coordinates", "cell")), each.system) for each in simulations]
    simulations = [launch.begin(replace(each, start=start), shared) for each, start in zip(runs, starts, strict=True)]
    advance(given.equilibration / 8)
found = observed(frames(given.spectrum, 4), lambda name: name.endswith("band")) if given.spectrum else {}
pieces, shares, cpu, wall = [], [], 0.0, 0.0
while PIECE * len(pieces) < given.picoseconds and time.monotonic() < began + given.seconds:
    cpu, wall = cpu - time.process_time(), wall - time.monotonic()
    pieces.append(frames(PIECE, SPACING))
    cpu, wall = cpu + time.process_time(), wall + time.monotonic()
    if given.quench_every:
        every = round(1000 * given.quench_every / SPACING)
        shares.append(low_density([each.isel(frame=slice(None, None, every)) for each in pieces[-1]]))

runs = [xr.concat(own, "frame", data_vars="minimal") for own in zip(*pieces, strict=True)]
waters = simulations[0].system.waters(np.array([each["coordinates"] for each in runs]))
found["bond"] = mean(np.linalg.norm(waters[..., 1:, :] - waters[..., :1, :], axis=-1).mean(axis=(2, 3)))
for name in {"energy", "quantum_kinetic_energy"} & set(runs[0]):
    found[f"{name}_per_molecule"] = mean([each[name].values / given.molecules for each in runs])
if shares:
    found["low_density_share"] = mean(shares := np.concatenate(shares, axis=1))
    found["shares_of_replicas"] = np.nanmean(shares, axis=(1, 2)).round(4).tolist()
ps = PIECE * len(pieces)
costs = {"picoseconds": ps, "cpu_s_per_ps": cpu / ps, "wall_s_per_ps": wall / ps}
print(json.dumps(vars(given) | costs | {"found": found | observed(runs)}))
