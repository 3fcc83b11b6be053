"""Training data of our own: frames of a simulation, and their labels."""

from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any

import numpy as np
from ase import Atoms
from ase.calculators.calculator import PropertyNotImplementedError
from ase.symbols import Symbols

from waterorder.api.calculator import calculator
from waterorder.core.errors import SimulationError
from waterorder.core.system import System
from waterorder.dynamics.launch import begin
from waterorder.dynamics.run import NewBox, Run
from waterorder.fitting.data import Labelled
from waterorder.fitting.widening import widened
from waterorder.io.models.calculators import started
from waterorder.io.models.naming import named
from waterorder.settings.deep_potential import Labeller
from waterorder.studies.data_size.tasks import Sampling


def sample(task: Sampling) -> tuple[np.ndarray, np.ndarray]:
    """The frames of one canonical run of TTM3-F, and its cell."""
    rng = np.random.default_rng(task.seed)
    box = NewBox(task.molecules, task.density_g_cm3)
    run = Run(box, task.temperature_k, timestep=task.timestep_fs, seed=task.seed, beads=task.beads)
    simulation = begin(run, named("ttm3f"), rng)
    simulation.advance(round(1000 * task.equilibration_ps / task.timestep_fs))
    frames = np.concatenate([chunk["coordinates"] for chunk in simulation.record(task.frames * task.every, task.every)])
    return widened(frames, rng, *task.spreads), simulation.frame()["cell"]


def label(
    name: str,
    positions: np.ndarray,
    cells: np.ndarray,
    labeller: Labeller,
    first: int = 0,
    folder: str | Path | None = None,
) -> Labelled:
    """Energies, forces and, where the labeller has a stress, virials for frames of pure water.

    Frames are numbered from `first`. `folder` takes the files of a calculator that writes any.
    """
    symbols = tuple(Symbols(System.filling(positions).numbers))
    cells = np.broadcast_to(cells, (len(positions), 3, 3))
    energies, forces, virials = np.zeros(len(positions)), np.zeros(positions.shape), np.full(cells.shape, np.nan)
    if log := Path(folder, "cp2k.out") if folder else None:
        log.unlink(missing_ok=True)  # an earlier attempt's, which CP2K would append to
    with _opened(labeller, folder) as engine:
        for frame, (sites, cell) in enumerate(zip(positions, cells, strict=True)):
            atoms = Atoms(symbols, sites, cell=cell, pbc=True, calculator=engine)
            try:
                with suppress(PropertyNotImplementedError):  # asked first, so that one calculation gives all three
                    virials[frame] = -atoms.get_stress(voigt=False) * atoms.get_volume()
                forces[frame], energies[frame] = atoms.get_forces(), atoms.get_potential_energy()
            except Exception as error:  # another program's, of any kind
                where = f"{labeller.calculator} failed on frame {first + frame} of {name}"
                raise SimulationError(f"{where}: {type(error).__name__}: {error}") from error
            # CP2K before 2024 only warns of this, and ASE hands on its numbers.
            if log and log.exists() and b"SCF run NOT converged" in log.read_bytes():
                raise SimulationError(f"CP2K's SCF did not converge on frame {first + frame} of {name}. See {log}.")
    known = None if np.isnan(virials).all() else virials
    return Labelled(name, symbols, positions, cells, energies, forces, known, first + np.arange(len(positions)))


def _opened(labeller: Labeller, folder: str | Path | None) -> AbstractContextManager[Any]:
    if labeller.is_ours:
        return nullcontext(calculator(labeller.calculator))
    engine = started(labeller.calculator, labeller.arguments)
    if folder is not None and hasattr(engine, "directory"):  # jobs side by side must not share their files
        Path(folder).mkdir(parents=True, exist_ok=True)
        engine.directory = type(engine.directory)(folder)
    return engine if isinstance(engine, AbstractContextManager) else nullcontext(engine)
