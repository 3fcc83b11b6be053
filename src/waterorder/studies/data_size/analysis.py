"""What the fits show: each model's errors, the data's effective size, and how many frames an error target takes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from waterorder.fitting.data import Labelled
from waterorder.fitting.splitting import memory
from waterorder.studies.data_size.tasks import DataSizeStudy, Fit

ENERGY, FORCE = "energy_rmse_mev_per_atom", "force_rmse_mev_per_angstrom"
FARTHEST = 10  # times the largest set: an extrapolation beyond it says nothing
_DRAWS = 1000


class Need(NamedTuple):
    """A number of frames with its 95% interval. It is infinite where the trend does not reach the target."""

    frames: float = np.nan
    least: float = np.nan
    most: float = np.nan
    basis: str = "withheld"  # or "at most", "interpolated", "extrapolated" or "out of reach"


def analyse(scores: Mapping[str, xr.Dataset], sets: Sequence[Sequence[Labelled]], task: DataSizeStudy) -> xr.Dataset:
    """Variables over `model`, over `source` (the main set's, then the control's) and over `error` (the targets)."""
    models = [_model(scores[name], fit).expand_dims(model=[name]) for name, fit in task.fits.items()]
    fits = xr.concat(models, "model", join="outer")
    fixed = fits.isel(model=fits["kind"] == "fixed")
    targets = {FORCE: task.study.target_force_mev_per_angstrom, ENERGY: task.study.target_energy_mev_per_atom}
    needs = pd.DataFrame([_need(fixed, error, target) for error, target in targets.items()], [*targets])
    needs = needs.add_prefix("needed_").assign(target=targets.values()).rename_axis("error")
    return xr.merge([fits, _sources(sets), xr.Dataset.from_dataframe(needs)], combine_attrs="drop_conflicts")


def _model(scores: xr.Dataset, fit: Fit) -> xr.Dataset:
    about = {name: scores.attrs[name] for name in ("frames", "test_frames", "fitting")}
    about |= {"steps": int(scores["step"][-1]), "converged": bool(scores.attrs.get("converged"))}
    points = {name: np.arange(size) for name, size in scores.sizes.items() if str(name).endswith("_point")}
    about |= fit.model_dump(include={"kind", "fraction", "repeat", "recipe"})
    return scores.drop_attrs(deep=False).assign(about).assign_coords(points)


def _sources(sets: Sequence[Sequence[Labelled]]) -> xr.Dataset:
    rows = [
        (system.name, name, len(system), len(system.symbols), *(times := memory(system)), len(system) / times.stride)
        for name, systems in zip(("main", "control"), sets, strict=False)
        for system in systems
    ]
    names = "name set frames atoms energy_correlation_frames structure_correlation_frames effective_frames".split()  # noqa: SIM905
    return xr.Dataset.from_dataframe(pd.DataFrame(rows, columns=names).add_prefix("source_").rename_axis("source"))


def _need(fixed: xr.Dataset, error: str, target: float) -> Need:
    """An unfinished training says how far the optimiser got, and nothing about the data."""
    if not fixed["converged"].all() or fixed["repeat"].max() < 2:
        return Need()
    table = fixed[["frames", "repeat", f"test_{error}"]].to_dataframe()
    errors = table.pivot_table(f"test_{error}", "frames", "repeat")
    return frames_needed(errors.index.to_numpy(), errors.to_numpy(), target)


def frames_needed(sizes: np.ndarray, errors: np.ndarray, target: float) -> Need:
    """From errors over (rising size, seed). Curves are drawn from Student's distribution of each size's mean."""
    logs, seeds = np.log(errors / target), errors.shape[1]
    noise = np.random.default_rng(0).standard_t(seeds - 1, (_DRAWS, len(sizes)))
    curves = logs.mean(axis=1) + noise * logs.std(axis=1, ddof=1) / np.sqrt(seeds)
    least, most = np.quantile([_crossing(sizes, curve) for curve in curves], [0.025, 0.975], method="nearest")
    frames = _crossing(sizes, logs.mean(axis=1))
    bases = {"at most": sizes[0], "interpolated": sizes[-1], "extrapolated": FARTHEST * sizes[-1]}
    return Need(frames, least, most, next((name for name, size in bases.items() if frames <= size), "out of reach"))


def _crossing(sizes: np.ndarray, logs: np.ndarray) -> float:
    """The size from which the logarithm of error over target stays below zero, with a power law between the sizes."""
    failing = np.flatnonzero(logs > 0)
    if not len(failing):
        return float(sizes[0])
    last = failing[-1]
    if last < len(sizes) - 1:
        return float(sizes[last] * (sizes[last + 1] / sizes[last]) ** (logs[last] / (logs[last] - logs[last + 1])))
    upper = min(np.searchsorted(sizes, sizes[-1] / 3), last - 1)  # errors level off, so only these show their trend
    slope = np.polyfit(np.log(sizes[upper:]), logs[upper:], 1)[0] if last else 0.0
    return float(sizes[-1] * np.exp(-logs[-1] / slope)) if logs[-1] < -slope * np.log(FARTHEST) else np.inf
