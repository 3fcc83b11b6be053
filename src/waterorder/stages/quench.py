"""Inherent structures of frames, on as many threads as there are cores to use."""

import logging
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import xarray as xr

from waterorder.io.frames import water_frames
from waterorder.io.potential import load_potential
from waterorder.potentials.contract import Potential, Precision, Status
from waterorder.quench import Quenched, quench

log = logging.getLogger(__name__)


def inherent_structures(
    chunks: Iterable[xr.Dataset],
    *,
    potential: str,
    precision: Precision,
    method: str,
    tolerance_mev_per_angstrom: float,
    max_evaluations: int | None,
    threads: int = 1,
    progress: Callable[[float], None] = lambda frames: None,
) -> Iterator[xr.Dataset]:
    """Quench each chunk of frames. One that does not converge is kept, with `converged` false."""
    sized: Potential | None = None
    sized_for: np.ndarray | None = None

    def relax(positions: np.ndarray, cell: np.ndarray | None, sized: Potential) -> Quenched:
        result = quench(sized, positions, cell, method, tolerance_mev_per_angstrom / 1000, max_evaluations)
        progress(1)
        return result

    with ThreadPoolExecutor(threads) as pool:
        for frames in chunks:
            coordinates = frames["coordinates"].values
            cells = frames["cell"].values if "cell" in frames else [None] * len(coordinates)
            potentials = []
            for positions, cell in zip(coordinates, cells, strict=True):
                if sized is None or not np.array_equal(cell, sized_for):  # type: ignore[arg-type]
                    sized, sized_for = load_potential(potential, positions, cell, precision), cell
                potentials.append(sized)
            results = Quenched(*map(np.stack, zip(*pool.map(relax, coordinates, cells, potentials), strict=True)))
            for status, force in zip(
                results.status[~results.converged], results.max_force[~results.converged], strict=True
            ):
                cause = Status(int(status)).explain() or f"it ran out of force calls at {1000 * force:.3g} meV/Å"
                log.warning("A quench did not converge, even when retried, and is marked: %s.", cause)
            kept = {name: frames[name].values for name in ("time", "source_index") if name in frames}
            measured = {name: getattr(results, name) for name in ("energy", "converged", "evaluations", "max_force")}
            yield water_frames(results.coordinates, frames.get("cell"), **kept, **measured)
