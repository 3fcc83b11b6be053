"""What is only drawn: distributions, g(r), quantities over time, and the molecules of one frame."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import xarray as xr

from waterorder.classify.labels import classes, usable, window_mean
from waterorder.core.rows import stacked
from waterorder.io.frames import system_of
from waterorder.studies.local_order.analysis.study import Run, Study

_TRACED_MOLECULES, _TRACED_PS, _TRACED_FRAMES = 4, 10.0, 100
_BOTH, _BINS = ("thermal", "inherent"), 60
_HISTOGRAMS = {**dict.fromkeys(("voro_rho", "voro_eta", "q", "log_sk", "d5"), _BOTH), "zeta": ("thermal",)}


def tables(study: Study) -> dict[str, xr.Dataset]:
    traces = (run.key | trace for run in study.runs for trace in _traces(run))
    return {
        "distributions": stacked(_histograms(study.runs), ["state", "quantity", "structure", "value", "density"]),
        "pair_distributions": stacked(_in_space(study.runs), ["state", "quantity", "r_angstrom", "value"]),
        "traces": stacked(traces, ["state", "quantity", "structure", "molecule", "time_ps", "value"]),
        "picture": stacked(
            _atoms(study), ["state", "molecule", "atom", "kind", "x_angstrom", "y_angstrom", "z_angstrom"]
        ),
    }


def _histograms(runs: Sequence[Run]) -> Iterator[dict[str, Any]]:
    """All curves of a quantity share their range, which spans the middle 99.6% of each. A short run has wider bins."""
    for name, structures in _HISTOGRAMS.items():
        found = [(run, structure, _values(run, structure, name)) for run in runs for structure in structures]
        found = [(run, structure, x[np.isfinite(x)]) for run, structure, x in found if np.isfinite(x).any()]
        ends = [np.quantile(values, [0.002, 0.998]) for *_, values in found]
        for run, structure, values in found:
            counts, edges = np.histogram(
                values, min(_BINS, round(2 * np.cbrt(len(values)))), (np.min(ends), np.max(ends))
            )
            curve = {"value": (edges[1:] + edges[:-1]) / 2, "density": counts / len(values) / np.diff(edges)}
            yield run.key | {"quantity": name, "structure": structure} | curve
    for run in runs:
        bonds = run.values("thermal", "n_donated") + run.values("thermal", "n_accepted")
        if len(bonds := bonds[np.isfinite(bonds)]):
            counts, samples = np.unique(bonds, return_counts=True)
            curve = {"value": counts, "density": samples / len(bonds)}
            yield run.key | {"quantity": "hydrogen_bonds", "structure": "thermal"} | curve


def _in_space(runs: Sequence[Run]) -> Iterator[dict[str, Any]]:
    for run in runs:
        for name in (name for name in ("g_oo", "q_space") if name in run.observed):
            curve = run.observed[name]
            yield run.key | {"quantity": name, "r_angstrom": curve[curve.dims[0]].values, "value": curve.values}


def _values(run: Run, structure: str, name: str) -> np.ndarray:
    """S_k crowds against 1, so it is shown as the logarithm of what it lacks."""
    if name == "log_sk":
        return np.log10(np.maximum(1 - run.values(structure, "sk"), 1e-9))
    return run.values(structure, name)


def _traces(run: Run) -> Iterator[dict[str, Any]]:
    start = run.scalar("time")[0]
    time, energy = (run.scalar("time") - start) / 1000, run.energy_mev("thermal")
    first = slice(max(int(np.sum(time <= _TRACED_PS)), _TRACED_FRAMES))
    for structure in _BOTH:
        for molecule, lsi in enumerate(usable(getattr(run, structure), "lsi")[first, :_TRACED_MOLECULES].T):
            yield {
                "quantity": "lsi",
                "structure": structure,
                "molecule": molecule,
                "time_ps": time[first],
                "value": lsi,
            }
    yield {"quantity": "energy", "structure": "inherent", "time_ps": time, "value": run.energy_mev("inherent")}
    if run.equilibration is not None:
        time = np.concatenate([(run.equilibration["time"].values - start) / 1000, time])
        energy = np.concatenate([1000 * run.equilibration["energy"].values / run.molecules, energy])
    for name, values in (("energy", energy), ("mean energy", window_mean(energy, len(energy) // 40))):
        yield {"quantity": name, "structure": "thermal", "time_ps": time, "value": values}


def _atoms(study: Study) -> Iterator[dict[str, Any]]:
    """Whole molecules, with their oxygens in the cell."""
    if study.first_frame is None:
        return
    run, system = study.runs[0], system_of(study.first_frame)
    positions, cell = study.first_frame["coordinates"].values[0], study.first_frame["cell"].values[0]
    water, others = system.waters(positions), positions[3 * system.molecules :, None]
    kinds = np.array(["HD", "LD", "no label"])[classes(usable(run.inherent, "lsi")[0], run.threshold)]
    for atoms, names, kind, number in ((water, "OHH", kinds, range(len(water))), (others, ["other"], "not water", -1)):
        inside = atoms - np.floor(atoms[:, :1] @ np.linalg.inv(cell)) @ cell
        for site, name in enumerate(names):
            places = dict(zip(("x_angstrom", "y_angstrom", "z_angstrom"), inside[:, site].T, strict=True))
            yield run.key | {"molecule": number, "atom": name, "kind": kind} | places
