"""All of `observe` beside g(r) alone by MDAnalysis and by freud, on one core: python benchmarks/observe.py"""

import tempfile
import time
import warnings
from pathlib import Path

from kernels import liquid  # isort: skip (it sets the threads, so it comes first)

import freud
import MDAnalysis
import numpy as np
from MDAnalysis.analysis.rdf import InterRDF

from waterorder import observe
from waterorder.io.frames import water_frames, write_frames


def per_frame(frames: int, work, *arguments) -> float:
    start = time.process_time()
    work(*arguments)
    return 1000 * (time.process_time() - start) / frames


def by_mdanalysis(path: Path, reach: float, frames: int) -> None:
    atoms = MDAnalysis.Universe(path, format="NCDF").atoms
    oxygens, hydrogens = atoms[::3], atoms - atoms[::3]
    for pair, own in ((oxygens, oxygens), (1, 1)), ((oxygens, hydrogens), (1, 2)), ((hydrogens, hydrogens), (2, 2)):
        InterRDF(*pair, round(reach / 0.02), (0, reach), exclusion_block=own).run(stop=frames)


def by_freud(frames: np.ndarray, cell: np.ndarray, reach: float) -> None:
    box, curves = freud.Box.from_matrix(cell), [freud.density.RDF(round(reach / 0.02), reach) for _ in range(3)]
    for positions in frames:
        molecules = box.wrap(positions).reshape(-1, 3, 3)
        oxygens, hydrogens = molecules[:, 0], molecules[:, 1:].reshape(-1, 3)
        for curve, points, others in zip(curves, (oxygens, oxygens, hydrogens), (None, hydrogens, None), strict=True):
            curve.compute((box, points), others, reset=False)


warnings.simplefilter("ignore")
freud.set_num_threads(1)
print("| molecules | ours, everything (ms per frame) | MDAnalysis, g(r) | freud, g(r) |\n|---|---|---|---|")
for molecules, count in (128, 1000), (4096, 40):
    positions, cell = liquid(molecules)
    frames = positions + np.random.default_rng(0).normal(0, 0.002, (count, *positions.shape)).cumsum(axis=0)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.nc")
        write_frames(water_frames(frames, cell, time=4.0 * np.arange(count)), path, {})
        reach = float(observe(path, select=":8")["r"][-1])
        few = count // 20
        ours = per_frame(count, observe, path)
        theirs = per_frame(few, by_mdanalysis, path, reach, few), per_frame(few, by_freud, frames[:few], cell, reach)
    print(f"| {molecules} | {ours:.2f} | {theirs[0]:.1f} | {theirs[1]:.1f} |", flush=True)
