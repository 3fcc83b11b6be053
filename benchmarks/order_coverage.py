"""How often the local-order study's 95% intervals, from pieces of one long run, cover the value of the whole run.

python benchmarks/order_coverage.py TRAJECTORY POTENTIAL TEMPERATURE SPACING_FS LENGTHS_PS [TOPOLOGY]

Commas separate the lengths. The quenches are kept in the working folder, under the trajectory's name with .npz.
"""

import sys
from pathlib import Path

from waterorder.core.runtime import configure

configure(threads=1)

import numpy as np
import pandas as pd
import xarray as xr

import waterorder
from waterorder.classify.accuracy import score
from waterorder.classify.labels import classes
from waterorder.classify.samples import Labelled, balanced_draw, values_at
from waterorder.core.series import COVERAGE, mean
from waterorder.io.frames import load_water, system_of
from waterorder.observables.motion import displacements
from waterorder.observables.paths import renewal_time
from waterorder.settings.state import State
from waterorder.studies.local_order.analysis.study import Run
from waterorder.two_state.bimodality import TOO_SHORT, TWO_PEAKS, valley_test
from waterorder.two_state.dwell import Dwell, dwell_times

THRESHOLD, THERMAL_CUT, SMOOTHING = 0.13, 0.04, 0.003  # Å²


def quenched(trajectory, potential, topology=None):
    frames = load_water(trajectory, topology=topology)
    minima = waterorder.quench(frames, potential=potential, threads=1)
    thermal, inherent = (waterorder.describe(each, ["lsi"], threads=1)["lsi"].values for each in (frames, minima))
    return {"thermal": thermal, "inherent": inherent, "energy": minima["energy"].values, "paths": paths_of(frames)}


def paths_of(frames):
    moments = list(zip(system_of(frames).oxygens(frames["coordinates"].values), frames["cell"].values, strict=True))
    paths = np.cumsum([displacements(*a, *b) for a, b in zip([moments[0], *moments], moments, strict=False)], axis=0)
    return paths - paths.mean(axis=1, keepdims=True)


def estimates(arrays, spacing_fs, temperature):
    """Each quantity's value and error, from the arrays of `quenched`; and the verdicts on two peaks."""
    per_frame = {
        "time": ("frame", spacing_fs * np.arange(len(arrays["energy"]))),
        "energy": ("frame", arrays["energy"]),
    }
    both = (xr.Dataset(per_frame | {"lsi": (("frame", "molecule"), arrays[key])}) for key in ("thermal", "inherent"))
    state = State(name="run", temperature_k=temperature, potential=None)
    observed = xr.Dataset(attrs={"renewal_ps": renewal_time(arrays["paths"]) * spacing_fs / 1000})
    run = Run(state, *both, THRESHOLD, SMOOTHING, observed=observed)
    found = {"share": run.share, "inherent energy": mean(run.energy_mev("inherent"), run.memory)}
    for name in ("delta", "barrier_from_hd", "barrier_from_ld", "population"):
        found[name] = getattr(run.landscape, name, None)
    labels = classes(run.lsi, THRESHOLD)
    dwell = dwell_times(labels, spacing_fs, run.memory)
    found |= {name: getattr(dwell, name, None) for name in Dwell._fields[:4]}
    # The last quarter is tested, as in the honest split.
    for name, first in (("accuracy", 3 * run.frames // 4), ("accuracy on all frames", 0)):
        test = balanced_draw([Labelled(labels, spacing_fs)], [range(first, run.frames)], np.random.default_rng(0))
        scored = score(test, values_at(test, [arrays["thermal"]]) > THERMAL_CUT)
        found[name] = scored.accuracy, (scored.high - scored.low) / 2 / COVERAGE
    verdicts = {
        "inherent": run.valley.verdict,
        "thermal": valley_test(run.values("thermal", "lsi"), run.memory).verdict,
    }
    return {name: tuple(each[:2]) if each else (np.nan, np.nan) for name, each in found.items()}, verdicts


def coverage(arrays, spacing_fs, temperature, length_ps):
    """Pieces start a fifth of their length apart. The truth's own error narrows their misses, which is undone."""
    frames, size = len(arrays["energy"]), round(1000 * length_ps / spacing_fs)
    truth, _ = estimates(arrays, spacing_fs, temperature)
    truth["accuracy"] = truth["accuracy on all frames"]
    cuts = [slice(start, start + size) for start in range(0, frames - size + 1, size // 5)]
    pieces, verdicts = zip(
        *(estimates({key: values[cut] for key, values in arrays.items()}, spacing_fs, temperature) for cut in cuts),
        strict=True,
    )
    print(f"\n{len(cuts)} pieces of {length_ps:g} ps, out of {frames * spacing_fs / 1000:g} ps")
    rows = {}
    for name, (true, _) in truth.items():
        values, errors = np.transpose([piece[name] for piece in pieces])
        covered = abs(values - true) / np.sqrt(1 - size / frames) <= COVERAGE * errors
        rows[name] = {"whole run": true, "with an error": np.isfinite(errors).sum(), "covered": covered.sum()}
    print(pd.DataFrame(rows).T.to_string(float_format="{:.4g}".format))
    for name, column in pd.DataFrame(verdicts).items():
        print(f"{name} LSI: two peaks in {sum(column == TWO_PEAKS)} of the {sum(column != TOO_SHORT)} with a verdict")


if __name__ == "__main__":
    trajectory, potential, temperature, spacing, lengths, *topology = sys.argv[1:]
    if not (kept := Path(Path(trajectory).stem + ".npz")).exists():
        np.savez(kept, **quenched(trajectory, potential, *topology))
    for length in lengths.split(","):
        coverage(dict(np.load(kept)), float(spacing), float(temperature), float(length))
