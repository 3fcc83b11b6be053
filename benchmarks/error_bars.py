"""How often the 95% intervals cover the truth: one long run is cut into pieces, and each is held against the whole.

    python benchmarks/error_bars.py --potential ttm3f --temperature 300 --picoseconds 2000 --pieces 10,30,100
    python benchmarks/error_bars.py --trajectory run.xtc --topology run.gro --pieces 100,300

A piece without an error is not counted. A curve counts with each of its points. `--keep FILE.nc` writes
a frame every 0.5 ps, for order_coverage.py.
"""

import argparse
import itertools
import time
from collections.abc import Iterator

from waterorder.core.runtime import configure

configure(threads=1)

import numpy as np
import xarray as xr

from waterorder import descriptors
from waterorder.api.observed_run import ObservedRun
from waterorder.api.simulate import chunk_of
from waterorder.core import series
from waterorder.dynamics import launch
from waterorder.dynamics.run import NewBox, Run
from waterorder.io.frames import frame_writer
from waterorder.io.models.naming import named
from waterorder.io.trajectories.continuity import Timeline
from waterorder.io.trajectories.trajectory import Trajectory
from waterorder.observables.blocks import Samples, measured
from waterorder.observables.bulk import Filling
from waterorder.observables.moment import Moment
from waterorder.observables.paths import Paths
from waterorder.observables.sampler import Sampler
from waterorder.observables.summary import join, summarise

SEGMENT = 10  # ps: pieces are made of these
KEPT_FS = 500
FULL = ("density", "pairs", "structure_factor", "energy")
DESCRIPTORS = ("q", "lsi", "d5")
Fed = tuple[Moment, tuple[str, ...]]


def simulated(options: argparse.Namespace) -> Iterator[Fed]:
    """Steps of 2 fs, sampled as in a validation run: the spectrum every 4 fs, g(r) every 20, the rest every 100."""
    ensemble = "npt" if options.npt else "nvt"
    run = Run(NewBox(options.molecules, 0.997), options.temperature, 0, 2, ensemble, 2.0, seed=options.seed)
    simulation = launch.begin(run, named(options.potential))
    simulation.advance(500 * options.equilibration)
    end, kept = time.monotonic() + options.seconds, []
    for step in range(4, 1000 * options.picoseconds + 1, 4):
        simulation.advance(2)
        wanted, frame = FULL if step % 100 == 0 else ("pairs",) if step % 20 == 0 else (), simulation.frame()
        kept += [frame] * (step % KEPT_FS == 0)
        yield Moment.of(simulation.system, frame), ("vibrations", *wanted)
        if time.monotonic() > end:
            break
    if options.keep:
        with frame_writer(options.keep, {"potential": options.potential}) as append:
            append(chunk_of(simulation, kept).drop_vars("velocities"))


def read(options: argparse.Namespace) -> Iterator[Fed]:
    timeline = Timeline(Trajectory(options.trajectory, topology=options.topology, frames=options.frames))
    return ((moment, FULL) for moment in ObservedRun(timeline, Filling()).moments(lambda frames: None))


def segments_of(fed: Iterator[Fed]) -> list[Samples]:
    """Their samples, with one set of paths through all of them."""
    segments, paths, origin = [], Paths(), None

    def place(item: Fed) -> int:
        nonlocal origin
        origin = item[0].tick if origin is None else origin
        return int((item[0].tick - origin) * item[0].stretch.spacing / (1000 * SEGMENT) + 1e-6)

    for _, items in itertools.groupby(fed, place):
        sampler, described = Sampler(), []
        for moment, wanted in items:
            sampler.add(moment, wanted)
            if "energy" in wanted:
                paths.add(moment)
                values = descriptors.compute(moment.molecules[:, 0], None, moment.cell, DESCRIPTORS)
                described.append([values[name] for name in DESCRIPTORS])
        if segments and len(described) < len(segments[0]["described"]):
            break
        segments.append(sampler.samples() | {"described": np.array(described)})
    followed = paths.samples()
    for segment in segments:
        own = (followed["centre_time"] >= segment["time"][0]) & (followed["centre_time"] <= segment["time"][-1])
        segment |= {name: followed[name][own] for name in ("centres", "centre_time")}
    return segments


def results_of(segments: list[Samples]) -> xr.Dataset:
    samples = join(segments)
    results = summarise(samples)
    for column, name in enumerate(DESCRIPTORS):
        results = results.assign(measured(f"mean_{name}", *series.mean(samples["described"][:, column])[:2], "1"))
    return results


def starts_of(total: int, size: int) -> range:
    """Pieces start a fifth of their length apart, so that the count does not depend on where the cuts fall."""
    return range(0, total - size + 1, max(size // 5, 1))


def coverage(pieces: list[xr.Dataset], whole: xr.Dataset, name: str, share: float) -> tuple[float, float, float]:
    """The share of pieces with an error, the share of those that cover the truth, and their rms error over the miss."""
    misses, errors = [], []
    for piece in (piece for piece in pieces if name in piece):
        truth = whole[name]
        for axis in truth.dims:
            truth = truth.interp({axis: piece[axis]})
        kept = np.isfinite(piece[f"{name}_error"]) & (abs(truth) > 0.02 * abs(truth).max() if truth.dims else True)
        if kept.any():
            # A piece is part of the whole, and so lies a little nearer to it than to the truth.
            misses.append((piece[name] - truth).values[kept.values] / np.sqrt(1 - share))
            errors.append(piece[f"{name}_error"].values[kept.values])
    if not misses:
        return 0.0, np.nan, np.nan
    miss, error = np.concatenate(misses), np.concatenate(errors)
    size = np.sqrt(np.sum(error**2) / np.sum(miss**2))
    return len(misses) / len(pieces), np.mean(abs(miss) <= series.COVERAGE * error), size


def table(whole: xr.Dataset, cuts: dict[int, list[xr.Dataset]], picoseconds: float) -> None:
    """`cuts` holds the results of the pieces, by their length in ps."""
    print("Pieces with an error / of those, covering the truth / error over true scatter\n")
    print("| quantity |", *(f"{length} of {picoseconds:g} ps |" for length in cuts))
    print("|---" * (1 + len(cuts)) + "|")
    for name in whole:
        if f"{name}_error" in whole and name != "diffusion_so_far" and (whole[f"{name}_error"] != 0).any():
            found = (coverage(pieces, whole, name, length / picoseconds) for length, pieces in cuts.items())
            cells = ("{:.0%} / {:.0%} / {:.1f} |".format(*each) for each in found)
            print(f"| {name} |", *(cell.replace("0% / nan% / nan", "none") for cell in cells))


def report(segments: list[Samples], lengths: list[int]) -> None:
    from waterorder.studies.validation.judging import verdicts_between

    cuts = {}
    for length in lengths:
        size = length // SEGMENT
        cuts[length] = [results_of(segments[start : start + size]) for start in starts_of(len(segments), size)]
    table(results_of(segments), cuts, SEGMENT * len(segments))
    for length, pieces in cuts.items():
        placed = zip(starts_of(len(segments), length // SEGMENT), pieces, strict=True)
        pairs = [(a, b) for (i, a), (j, b) in itertools.combinations(placed, 2) if SEGMENT * (j - i) >= length]
        pairs = pairs[:: 1 + len(pairs) // 1000]
        differing = sum("differs" in verdicts_between(*pair).values() for pair in pairs)
        print(f"\nOf {len(pairs)} pairs of pieces of {length} ps, {differing} differ.")


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("trajectory", "topology", "frames", "keep"):
        parser.add_argument(f"--{name}")
    defaults = {"potential": "ttm3f", "temperature": 300.0, "molecules": 64, "seed": 0, "pieces": "10,30,100"}
    for name, default in (defaults | {"equilibration": 20, "picoseconds": 1000, "seconds": np.inf}).items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    parser.add_argument("--npt", action="store_true")
    return parser.parse_args()


if __name__ == "__main__":
    options = parse()
    found = segments_of(read(options) if options.trajectory else simulated(options))
    report(found, [int(length) for length in options.pieces.split(",")])
