"""One run's properties with their errors, as a line of JSON, to compare time steps, isotopes and numbers of beads.

python benchmarks/one_run.py ttm3f --timestep 2 --picoseconds 500
python benchmarks/one_run.py qtip4pf --beads 32 --temperature 298 --density 0.997
"""

import argparse
import json
import time

from waterorder.core.runtime import configure

configure(threads=1)

import numpy as np
import xarray as xr

import waterorder
from waterorder.api.simulate import chunk_of
from waterorder.core import series, units
from waterorder.dynamics import launch
from waterorder.dynamics.run import NewBox, Run, usual_timestep
from waterorder.io.models.naming import named

SPACING = 100  # fs between frames

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("potential")
parser.add_argument("--molecules", type=int, default=128)
parser.add_argument("--temperature", type=float, default=300)
parser.add_argument("--density", type=float, help="as of light water; without it the pressure is 1 bar")
parser.add_argument("--timestep", type=float)
parser.add_argument("--beads", type=int, default=1)
parser.add_argument("--contraction", type=int)
parser.add_argument("--heavy", action="store_true")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--equilibration", type=float, default=10, help="in ps")
parser.add_argument("--picoseconds", type=float, default=100)
parser.add_argument("--seconds", type=float, default=np.inf, help="end the run early after so long")
parser.add_argument("--spectrum", type=float, default=0, help="the ps of a last stretch with frames 4 fs apart")
parser.add_argument("--quench-every", type=float, default=0, help="in ps")
given = parser.parse_args()


def frames(simulation, picoseconds, spacing):
    every = round(spacing / run.timestep)
    taken = [simulation.advance(every) or simulation.frame() for _ in range(round(1000 * picoseconds / spacing))]
    return chunk_of(simulation, taken).drop_vars("velocities")


def scalars(observed, wanted=lambda name: True):
    names = [name for name in observed if not observed[name].dims and f"{name}_error" in observed and wanted(name)]
    return {name: [float(observed[name]), float(observed[f"{name}_error"])] for name in names}


potential, began = named(given.potential), time.monotonic()
density = (given.density or 1.0) * (units.HEAVY_WATER_MASS / units.WATER_MASS if given.heavy else 1)
run = Run(
    NewBox(given.molecules, density, heavy=given.heavy),
    given.temperature,
    ensemble="nvt" if given.density else "npt",
    timestep=given.timestep or usual_timestep(potential),
    seed=given.seed,
    beads=given.beads,
    contraction=given.contraction,
)
simulation = launch.begin(run, potential)
simulation.advance(round(1000 * given.equilibration / run.timestep))
found = {}
if given.spectrum:
    found |= scalars(waterorder.observe(frames(simulation, given.spectrum, 4)), lambda name: name.endswith("band"))
pieces, shares, cpu = [], [], 0.0
while len(pieces) < given.picoseconds and time.monotonic() < began + given.seconds:
    cpu -= time.process_time()
    pieces.append(frames(simulation, 1, SPACING))
    cpu += time.process_time()
    if given.quench_every and len(pieces) % max(given.quench_every, 1) == 0:
        thermal = pieces[-1].isel(frame=slice(None, None, round(1000 * given.quench_every / SPACING)))
        minima = waterorder.quench(iter([thermal]), potential=potential, threads=1)
        shares.extend(waterorder.describe(minima, "lsi", threads=1)["lsi"].values > 0.13)

whole = xr.concat(pieces, "frame", data_vars="minimal")
waters = simulation.system.waters(whole["coordinates"].values)
each = {"bond": np.linalg.norm(waters[:, :, 1:] - waters[:, :, :1], axis=-1).mean(axis=(1, 2))}
each |= {name: whole[name].values / given.molecules for name in ("energy", "quantum_kinetic_energy") if name in whole}
each |= {"low_density_share": np.array(shares, float)} if shares else {}
found |= scalars(waterorder.observe(whole)) | {name: list(series.mean(each[name])[:2]) for name in each}
print(json.dumps(vars(given) | {"picoseconds": len(pieces), "cpu_s_per_ps": cpu / len(pieces), "found": found}))
