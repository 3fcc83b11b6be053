"""Inherent structures of frames: one frame per core on a CPU, and in batches on a GPU."""

import logging
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import xarray as xr

from waterorder.core.cell import is_similar
from waterorder.io.frames import water_frames
from waterorder.io.models.naming import named
from waterorder.minimise import Quenched, quench, quench_batch
from waterorder.potentials.contract import Potential, Status
from waterorder.potentials.description import Precision

log = logging.getLogger(__name__)


def frames_per_chunk(threads: int = 1) -> int:
    """How many frames keep the device busy."""
    return 32 * threads if jax.default_backend() == "cpu" else 1024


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
    goal = method, tolerance_mev_per_angstrom / 1000, max_evaluations
    sized: Potential | None = None
    sized_for: np.ndarray | None = None

    def relax(sized: Potential, positions: np.ndarray, cell: np.ndarray | None) -> Quenched:
        result = quench(sized, positions, cell, *goal)
        progress(1)
        return result

    on_cpu = jax.default_backend() == "cpu"
    with ThreadPoolExecutor(threads if on_cpu else 1) as pool:
        for frames in chunks:
            coordinates = frames["coordinates"].values
            cells = frames["cell"].values if "cell" in frames else [None] * len(coordinates)
            fixed = "cell" not in frames or np.all(cells == cells[0])
            potentials = []
            for positions, cell in zip(coordinates, cells, strict=True):
                if sized is None or not is_similar(cell, sized_for):
                    roomy = (
                        cell if cell is None or fixed else 1.02 * cell
                    )  # so that a breathing cell needs one compilation
                    sized, sized_for = named(potential).build(positions, roomy, precision), cell
                potentials.append(sized)
            if fixed and not on_cpu:
                results = quench_batch(potentials[0], coordinates, cells[0], *goal)
                progress(len(results))
            else:
                results = list(pool.map(relax, potentials, coordinates, cells))
            yield _minima(frames, results)


def _minima(frames: xr.Dataset, results: list[Quenched]) -> xr.Dataset:
    for result in results:
        if not result.converged:
            cause = Status(int(result.status)).explain()
            cause = cause or f"it ran out of force calls at {1000 * result.max_force:.3g} meV/Å"
            log.warning("A quench did not converge, even when retried, and is marked: %s.", cause)
    kept = {name: frames[name].values for name in ("time", "source_index") if name in frames}
    columns = {
        name: np.stack(column) for name, column in zip(Quenched._fields, zip(*results, strict=True), strict=True)
    }
    del columns["status"]
    return water_frames(cell=frames.get("cell"), **kept, **columns)
