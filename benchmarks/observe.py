"""All of `observe` beside g(r) alone by MDAnalysis and freud, and S(k) alone by freud: python benchmarks/observe.py"""

import tempfile
import time
import warnings
from functools import partial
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


def waves_by_freud(frames: np.ndarray, cell: np.ndarray) -> None:
    """With as many wave vectors as we draw in a frame."""
    box, curve = freud.Box.from_matrix(cell), freud.diffraction.StaticStructureFactorDirect(160, 8, 0, 8000)
    for positions in frames:
        curve.compute((box, box.wrap(positions[::3])), reset=False)


warnings.simplefilter("ignore")
freud.set_num_threads(1)
print(
    "| molecules | frames apart (fs) | ours, everything (ms per frame) | MDAnalysis, g(r) | freud, g(r) | freud, S(k) |"
)
print("|---|---|---|---|---|---|")
for molecules, count in (128, 1000), (4096, 40):
    positions, cell = liquid(molecules)
    frames = positions + np.random.default_rng(0).normal(0, 0.002, (count, *positions.shape)).cumsum(axis=0)
    with tempfile.TemporaryDirectory() as folder:
        path, few = Path(folder, "run.nc"), count // 20
        write_frames(water_frames(frames, cell), path, {})
        reach = float(observe(path, frame_spacing=4, select=":8")["r"][-1])
        theirs = (
            per_frame(few, by_mdanalysis, path, reach, few),
            per_frame(few, by_freud, frames[:few], cell, reach),
            per_frame(few, waves_by_freud, frames[:few], cell),
        )
        for spacing in 4, 1000:  # close frames give the spectrum, and distant ones S(k) in every frame
            ours = per_frame(count, partial(observe, frame_spacing=spacing), path)
            print(f"| {molecules} | {spacing} | {ours:.2f} |", *(f"{cost:.1f} |" for cost in theirs), flush=True)
