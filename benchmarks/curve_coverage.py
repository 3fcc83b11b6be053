"""How often the 95% intervals of `profile` and `correlate`, from pieces of one long run, cover the whole run's values.

python benchmarks/curve_coverage.py TRAJECTORY SPACING_FS LENGTHS_PS [TOPOLOGY]

Commas separate the lengths. A curve counts with each of its points.
"""

from error_bars import starts_of, table  # isort: skip (it sets the threads, so it comes first)

import logging
import sys

import xarray as xr

import waterorder
from waterorder.io.frames import load_water


def results_of(frames: xr.Dataset) -> xr.Dataset:
    profile = waterorder.profile(frames, "q,density", along="z", threads=1)
    profile = profile.assign_coords(z=profile["z"] / profile["z"].mean())  # the cell breathes
    return xr.merge([profile, waterorder.correlate(frames, "q,hbond", reach=5.8, threads=1)])


logging.disable(logging.WARNING)
trajectory, spacing, lengths, *topology = sys.argv[1:]
run, cuts = load_water(trajectory, topology=topology[0] if topology else None), {}
for length in map(int, lengths.split(",")):
    size = round(1000 * length / float(spacing))
    starts = starts_of(run.sizes["frame"], size)
    cuts[length] = [results_of(run.isel(frame=slice(start, start + size))) for start in starts]
table(results_of(run), cuts, run.sizes["frame"] * float(spacing) / 1000)
