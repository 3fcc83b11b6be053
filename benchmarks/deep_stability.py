"""Default trainings on public DFT sets, three seeds each, and 50 ps of 128 molecules at 300 and 350 K with each model.

python benchmarks/deep_stability.py DATA OUT [CORES [SET ...]]

DATA holds the folders in SETS, and OUT gets the models and results. A second call goes on from the first.
"""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

SETS = {
    "cheng2019": ["cheng2019/train", "--test", "cheng2019/test"],
    "scan_piaggi2021": ["scan_piaggi2021"],
    "revpbe_d3_64": ["revpbe_d3_64"],
    "scan_torres2021": ["scan_torres2021"],
    "pbe0_ts_aimd_64": ["pbe0_ts_aimd_64"],
}
SEEDS, TEMPERATURES = 3, (300, 350)
RUN = ["--molecules", 128, "--timestep", 1.5, "--steps", 33_400, "--every", 100]


def waterorder(data, record, *arguments):
    """Run a command once, and keep what it printed and how long it took."""
    if not record.exists():
        start, command = time.monotonic(), ["waterorder", *map(str, arguments), "--threads", "1"]
        done = subprocess.run(command, cwd=data, capture_output=True, text=True)
        if done.returncode < 0:
            sys.exit("Interrupted.")
        kept = {"failed": bool(done.returncode), "out": done.stdout, "log": done.stderr}
        record.write_text(json.dumps(kept | {"seconds": time.monotonic() - start}))
    return json.loads(record.read_text())


def tried(data, out, name, seed):
    model, row = out / f"{name}_{seed}.dp", {"set": name, "seed": seed}
    training = waterorder(data, model.with_suffix(".json"), "train", *SETS[name], "--seed", seed, "-o", model)
    if training["failed"]:
        return row
    found = json.loads(training["out"])
    row |= {"steps": found["steps"], "seconds": training["seconds"]}
    row |= {key: value for key, value in found["test"].items() if "rmse" in key}
    for kelvin in TEMPERATURES:
        path = out / f"{name}_{seed}_{kelvin}.nc"
        state = "--potential", model, "--temperature", kelvin, "--seed", seed
        row[f"stable at {kelvin} K"] = not waterorder(
            data, path.with_suffix(".json"), "simulate", *state, *RUN, "-o", path
        )["failed"]
        if path.exists():
            water = xr.load_dataset(path)["coordinates"].values.reshape(-1, 3, 3)
            row[f"longest O-H at {kelvin} K"] = float(np.linalg.norm(water[:, 1:] - water[:, :1], axis=-1).max())
    print(json.dumps(row), file=sys.stderr, flush=True)
    return row


def main(data, out, cores=1, *names):
    (out := Path(out).resolve()).mkdir(exist_ok=True)
    with ThreadPoolExecutor(int(cores)) as pool:
        jobs = [pool.submit(tried, data, out, name, seed) for seed in range(SEEDS) for name in names or SETS]
    print(pd.DataFrame([job.result() for job in jobs]).sort_values(["set", "seed"]).to_markdown(index=False))


if __name__ == "__main__":
    main(*sys.argv[1:])
