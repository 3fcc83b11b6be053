"""The LD share of each state, and the two-state model: the paper's Figure 10 and Tables 4 and 5."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import xarray as xr

from waterorder.classify.labels import usable
from waterorder.core.rows import cells, stacked, tabulated
from waterorder.core.series import mean
from waterorder.studies.local_order.analysis import published
from waterorder.studies.local_order.analysis.study import Run, Study
from waterorder.two_state.free_energy import CENTRES, refit_threshold, waiting_time

_FREE_ENERGY = ["state", "temperature_k", "lsi_angstrom2", "density", "f_mev", "f_mev_error"]


def tables(study: Study) -> dict[str, xr.Dataset]:
    frequencies = study.task.two_state.frequencies_thz
    return {
        "shares": tabulated(row for replicas in _replicas(study.runs) for row in _shares(replicas)),
        "free_energy": stacked(map(_free_energy, study.runs), _FREE_ENERGY),
        "table4_populations": tabulated(_populations(study.runs)),
        "table5_waiting_times": tabulated(_waits(run, frequency) for run in study.runs for frequency in frequencies),
    }


def _replicas(runs: Sequence[Run]) -> list[list[Run]]:
    """Runs count as one only if they are numbered as replicas of the same conditions and size."""
    groups: list[list[Run]] = []
    for run in runs:
        for group in groups:
            first, numbers = group[0], [other.state.replica for other in group]
            alike = run.state.model_copy(update={"name": first.state.name, "replica": numbers[0]}) == first.state
            if alike and run.molecules == first.molecules and run.state.replica not in numbers:
                group.append(run)
                break
        else:
            groups.append([run])
    return groups


def _shares(replicas: Sequence[Run]) -> Iterator[dict[str, Any]]:
    first, length = replicas[0], sum(run.length_ps for run in replicas)
    labels = np.concatenate([run.above(run.threshold, usable(run.inherent, "lsi")) for run in replicas])
    interfacial = np.concatenate([np.broadcast_to(run.interfacial, run.lsi.shape) for run in replicas])
    numbers = np.repeat(range(len(replicas)), [run.frames for run in replicas])
    parts = {"bulk": ~interfacial, "interfacial": interfacial} if interfacial.any() else {}
    for water, chosen in (parts | {"all": np.ones_like(interfacial)}).items():
        share = mean(np.where(chosen, labels, np.nan), max(run.memory for run in replicas), numbers)
        yield first.key | {
            "pressure_bar": np.nan if first.state.pressure_bar is None else first.state.pressure_bar,
            "density_g_cm3": first.state.density_g_cm3 or np.nan,
            "made_by": first.made_by,
            "quenched_by": first.quenched_by,
            "other_model": first.other_model,
            "replicas": len(replicas),
            "water": water,
            "share_of_molecules": chosen.mean(),
            **cells("n_lsi", share),
            "length_ps": length,
            "needed_ps": share.needed * length,
        }


def _free_energy(run: Run) -> dict[str, Any]:
    curve = run.distribution(run.lsi)
    energy = cells("f_mev", curve.free_energy(run.temperature), 1000)
    return run.key | {"lsi_angstrom2": CENTRES, "density": curve.density} | energy


def _populations(runs: Sequence[Run]) -> Iterator[dict[str, Any]]:
    """The threshold is refitted for each potential, over its states that have two minima."""
    thresholds = {}
    for potential in {run.quenched_by for run in runs if run.landscape}:
        found = [(run, run.landscape) for run in runs if run.landscape and run.quenched_by == potential]
        curves = [run.distribution(run.lsi) for run, _ in found]
        thresholds[potential] = refit_threshold(curves, [landscape.population for _, landscape in found])
    for run in runs:
        threshold, error = thresholds.get(run.quenched_by, (np.nan, np.nan))
        row: dict[str, Any] = run.key | {"verdict": run.valley.verdict, "blocks": run.share.blocks}
        for name in ("hd_lsi", "barrier_lsi", "ld_lsi"):
            row[f"{name}_angstrom2"] = getattr(run.landscape, name, np.nan)
        for name in ("delta", "barrier_from_hd", "barrier_from_ld"):
            row |= cells(f"{name}_mev", getattr(run.landscape, name, None), 1000)
        row |= cells("n_lsi", run.share) | cells("n_fe", getattr(run.landscape, "population", None))
        row |= cells("n_refitted", mean(run.above(threshold), run.memory) if np.isfinite(threshold) else None)
        row |= {"refitted_threshold_angstrom2": threshold, "refitted_threshold_angstrom2_error": error}
        printed = published.POPULATIONS.get(run.temperature) if run.comparable else None
        row |= {
            f"published_{name}": x for name, x in zip(published.POPULATION_FIELDS, printed or [np.nan] * 4, strict=True)
        }
        yield row | {"p_value_against_published": _against(run, row["published_n_lsi"])}


def _against(run: Run, printed: float) -> float:
    """The paper states no error. It is taken as ours would be for a run of its size."""
    size = run.length_ps * run.molecules / (published.PRODUCTION_PS * published.MOLECULES)
    return run.share._replace(value=run.share.value - printed, error=run.share.error * np.sqrt(1 + size)).p_value


def _waits(run: Run, frequency: float) -> dict[str, Any]:
    row = run.key | {"frequency_thz": frequency}
    printed = published.WAITS.get((run.temperature, frequency)) if run.comparable else None
    for name, value in zip(("hd_to_ld_fs", "ld_to_hd_fs"), printed or [np.nan] * 2, strict=True):
        barrier = getattr(run.landscape, f"barrier_from_{name[:2]}", None)
        row |= cells(name, barrier and waiting_time(barrier, run.temperature, frequency)) | {f"published_{name}": value}
    return row
