"""A short trial of a trained model where errors on test frames say nothing: beyond its data, and in hot dynamics."""

from typing import Any, NamedTuple

import numpy as np

from waterorder.core import units
from waterorder.core.system import System
from waterorder.dynamics.launch import begin
from waterorder.dynamics.run import Run, Structure
from waterorder.dynamics.simulation import BreakdownError
from waterorder.fitting import walls
from waterorder.fitting.corpus import Corpus, Progress, ignore
from waterorder.fitting.scoring import predicted
from waterorder.potentials.deep.model import DeepModel
from waterorder.potentials.deep.tabulating import single_precision
from waterorder.potentials.description import Description

SCAN = (0.7, 0.8, 0.9, 0.97, 1.1, 1.2, 1.3, 1.4)  # Å of an O-H bond
STEPS = 8000  # of 0.5 fs, for up to
_ATOMS = 200  # so many atoms. A larger frame runs for less, down to a quarter.
_HOTTER, _TEMPERATURES = 1.2, (350.0, 700.0)  # than the data, within these K
_FRAMES = 16
_YIELDING = 0.03  # the share of distortions that may go unresisted: a few are ill-made, or really reactive
_NUDGE = 0.01  # Å
_EVERY = 100  # steps between looks at the molecules
_BROKEN = 5  # looks in a row with more ions than any frame of the data has


class Probe(NamedTuple):
    findings: list[str]  # why the model failed, in sentences
    oh_scan_ev: dict[float, float]  # by length in Å, the median energy of a water's bond over that at 0.97 Å
    unresisted_share: float  # of distortions like those of the walls
    temperature_k: float
    stable_fs: float

    @property
    def passed(self) -> bool:
        return not self.findings


def probed(model: DeepModel, potential: Description, corpus: Corpus, seed: int, progress: Progress = ignore) -> Probe:
    """`potential` runs the model. `progress` counts to `STEPS`."""
    rng, kernel = np.random.default_rng([seed, 2]), single_precision(model, corpus.nearest.min(axis=0))
    group = max(corpus.groups, key=lambda group: group.examples.present.sum())  # the largest part stands for the data
    rows = np.arange(len(group.frames))
    sample, findings = np.resize(rng.permutation(rows), _FRAMES), []
    frames = [walls.Frame.at(corpus, group, row) for row in sample]

    def run(row: int, positions: np.ndarray) -> tuple[float, np.ndarray]:
        """With the row's own neighbour list: a pair that a small move brings inside the cutoff adds next to nothing."""
        example = corpus.examples(group, row, model.offsets)
        moved = example.positions.copy()
        moved[example.present] = positions
        energy, forces, _ = predicted(kernel, group.search, example._replace(positions=moved))
        return float(energy), forces[example.present]

    scans = np.array(
        [_scan(run, row, frame, rng) for row, frame in zip(sample, frames, strict=True) if frame.is_water.any()]
    )
    scan = dict(zip(SCAN, np.median(scans, axis=0).round(2).tolist(), strict=True)) if len(scans) else {}
    if scan and (falling := np.mean((np.diff(scans[:, :3]) > 0).any(1) | (np.diff(scans[:, 4:]) < 0).any(1))) > 0.25:
        findings.append(f"For {falling:.0%} of O-H bonds the energy falls on the way to 0.7 or 1.4 Å.")

    pushes = [np.ones(1)]
    if made := walls.distorted(corpus, group, sample, rng):
        for example in (corpus.examples(made, row, model.offsets) for row in range(len(made.frames))):
            forces = predicted(kernel, made.search, example)[1]
            pushes.append(np.sum(forces * example.forces, axis=1)[example.forces.any(axis=1)])
    if (unresisted := float(np.mean(np.concatenate(pushes) <= 0))) > _YIELDING:
        findings.append(f"{unresisted:.0%} of stretched, bent or squeezed atoms are not pushed back.")

    temperature = float(np.clip(round(_HOTTER * temperature_of(run, sample, frames, rng), -1), *_TEMPERATURES))
    start = frames[np.argsort(group.examples.energy[sample] / [len(frame.numbers) for frame in frames])[_FRAMES // 2]]
    ions = max(_ions(walls.Frame.at(corpus, group, row)) for row in rng.permutation(rows)[:200])
    stable, cause = _heated(potential, start, temperature, ions, seed, progress)
    if cause:
        findings.append(f"At {temperature:g} K it broke down after {stable:g} fs: {cause}.")
    return Probe(findings, scan, round(unresisted, 3), temperature, stable)


def _scan(run: Any, row: int, frame: walls.Frame, rng: np.random.Generator) -> np.ndarray:
    atom = rng.choice(np.flatnonzero(frame.is_water & (frame.numbers == 1)))
    bond = np.where(np.arange(len(frame.numbers))[:, None] == atom, frame.bonds, 0)
    energies = np.array([run(row, frame.positions + (length / np.linalg.norm(bond) - 1) * bond)[0] for length in SCAN])
    return energies - energies[SCAN.index(0.97)]


def temperature_of(run: Any, rows: np.ndarray, frames: list[walls.Frame], rng: np.random.Generator) -> float:
    """The data's configurational temperature, <F²> / <-div F>, over moves that leave bonds to hydrogen alone, since
    those are often widened by zero-point motion. The divergence is taken along random directions."""
    squares = stiffness = 0.0
    for row, frame in zip(rows, frames, strict=True):
        direction = rng.choice([-1, 1], frame.positions.shape)[frame.owners]
        less, more = (run(row, frame.positions + sign * _NUDGE * direction)[1] for sign in (-1, 1))
        totals = np.zeros(less.shape)
        np.add.at(totals, frame.owners, (less + more) / 2)
        squares, stiffness = squares + np.sum(totals**2), stiffness + np.sum((less - more) * direction) / (2 * _NUDGE)
    return squares / stiffness / units.BOLTZMANN if stiffness > 0 else 0.0


def _ions(frame: walls.Frame) -> int:
    """Oxygens that do not hold two hydrogens, and hydrogens that nothing holds."""
    held = np.bincount(frame.owners, minlength=len(frame.owners))
    return int(np.sum((frame.numbers == 8) & (held != 3)) + np.sum((frame.numbers == 1) & (held > 0)))


def _heated(
    potential: Description, start: walls.Frame, temperature: float, ions: int, seed: int, progress: Progress
) -> tuple[float, str]:
    """The fs for which dynamics held, and the cause if it then failed."""
    atoms = len(start.numbers)
    masses = np.where(start.numbers == 1, units.HYDROGEN_MASS, 2.0 * start.numbers)  # they change no probability
    system = System(start.numbers, masses, 0, np.arange(atoms))  # no molecules, so that protons are free to move
    run = Run(Structure(start.positions, start.cell, system), temperature, seed=seed)
    looks, broken = round(STEPS / _EVERY * np.clip(_ATOMS / atoms, 0.25, 1)), 0
    try:
        simulation = begin(run, potential)
        for _ in range(looks):
            simulation.advance(_EVERY)
            progress(STEPS / looks)
            now = walls.Frame.of(start.numbers, simulation.frame()["coordinates"], start.cell)
            if (broken := (broken + 1) * (_ions(now) > ions)) == _BROKEN:
                return (simulation.step - _BROKEN * _EVERY) * run.timestep, "a molecule came apart"
    except BreakdownError as error:
        return error.time, error.cause
    return simulation.step * run.timestep, ""
