"""Default trainings on public DFT sets, three seeds each, and 50 ps of 128 molecules at 300 and 350 K with each model.

python benchmarks/deep_stability.py DATA OUT [CORES]     DATA holds the folders in SETS; OUT gets models and results

Each training has one core. The dynamics runs meanwhile, on a GPU if JAX has one. A second call goes on from the first.
"""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from waterorder.core.runtime import configure

configure(threads=1)

import numpy as np

from waterorder.dynamics import launch
from waterorder.dynamics.replicas import advance_together
from waterorder.dynamics.run import NewBox, Run
from waterorder.dynamics.simulation import BreakdownError
from waterorder.io.models.naming import named

SETS = {
    "revpbe_d3_64": ["revpbe_d3_64"],
    "scan_torres2021": ["scan_torres2021"],
    "cheng2019": ["cheng2019/train", "--test", "cheng2019/test"],
    "scan_piaggi2021": ["scan_piaggi2021"],
    "pbe0_ts_aimd_64": ["pbe0_ts_aimd_64"],
}
MODELS = [(name, seed) for seed in range(3) for name in SETS]
TEMPERATURES = (300, 350)
MOLECULES, STEPS, TIMESTEP = 128, 50_000, 1.0


def train(data, model, name, seed):
    if not (path := model.with_suffix(".json")).exists():
        start, command = time.monotonic(), ["waterorder", "train", *SETS[name], "--seed", str(seed), "-o", model]
        with model.with_suffix(".log").open("w") as log:
            environment = os.environ | {"JAX_PLATFORMS": "cpu"}
            done = subprocess.run(command, cwd=data, env=environment, stdout=subprocess.PIPE, stderr=log)
        result = {"failed": True} if done.returncode else json.loads(done.stdout)
        path.write_text(json.dumps(result | {"set": name, "seed": seed, "seconds": time.monotonic() - start}))
    return model


def simulate(model, start, seed):
    """For each temperature: the ps that it lasted, and the longest O-H bond among looks every 0.5 ps."""
    potential = launch.built_once(named(model), start)
    runs = [launch.begin(Run(start, kelvin, timestep=TIMESTEP, seed=seed), potential) for kelvin in TEMPERATURES]
    longest = 0.0
    try:
        while runs[0].step < STEPS:
            advance_together(runs, 500)
            water = start.system.waters(np.array([run.state.positions for run in runs]))
            longest = max(longest, np.linalg.norm(water[..., 1:, :] - water[..., :1, :], axis=-1).max())
    except BreakdownError as error:
        return {"stable_ps": error.time / 1000, "cause": error.cause}
    return {"stable_ps": runs[0].step * TIMESTEP / 1000, "longest_bond": float(longest)}


def table(results):
    def span(values, digits):
        low, high = (f"{pick(values):.{digits}f}" for pick in (min, max))
        return low if low == high else f"{low} to {high}"

    print("| set | models | steps | seconds | force RMSE (meV/Å) | energy RMSE (meV/atom) | stable (ps) |")
    print("|---|---|---|---|---|---|---|")
    for name in SETS:
        if rows := [row | row["test"] for row in results if row["set"] == name and "stable_ps" in row]:
            columns = {"steps": 0, "seconds": 0, "force_rmse_mev_per_angstrom": 1, "energy_rmse_mev_per_atom": 2}
            cells = [span([row[key] for row in rows], digits) for key, digits in (columns | {"stable_ps": 0}).items()]
            print(f"| {name} | {len(rows)} | {' | '.join(cells)} |")


def main(data, out, cores=1):
    (out := Path(out).resolve()).mkdir(exist_ok=True)
    results = []
    with ThreadPoolExecutor(int(cores)) as pool:
        jobs = [pool.submit(train, data, out / f"{name}_{seed}.dp", name, seed) for name, seed in MODELS]
        start = launch.settled_box(NewBox(MOLECULES, 1.0), 300, np.random.default_rng(0), 2000)
        for job in as_completed(jobs):
            path = job.result().with_suffix(".json")
            result = json.loads(path.read_text())
            if not result.keys() & {"failed", "stable_ps"}:
                began = time.monotonic()
                result |= simulate(job.result(), start, result["seed"]) | {"md_seconds": time.monotonic() - began}
                path.write_text(json.dumps(result))
            results.append(result)
    table(results)


if __name__ == "__main__":
    main(*sys.argv[1:])
