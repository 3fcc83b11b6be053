"""The report's chapter on deep potentials: the data, errors against its size, the folds and the correlated control."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from waterorder.pipeline.page import Chapter
from waterorder.studies.data_size import figures
from waterorder.studies.data_size.analysis import ENERGY, FARTHEST, FORCE, Need
from waterorder.studies.data_size.tasks import DataSizeStudy

_TEST_ERRORS = {
    f"test_{ENERGY}": "energy RMSE (meV/atom)",
    "test_energy_mae_mev_per_atom": "energy MAE (meV/atom)",
    f"test_{FORCE}": "force RMSE (meV/Å)",
    "test_force_mae_mev_per_angstrom": "force MAE (meV/Å)",
}
_TARGETS = {FORCE: "The force target of {:g} meV/Å", ENERGY: "The energy target of {:g} meV/atom"}


def write_chapter(found: xr.Dataset, task: DataSizeStudy, path: str | Path) -> None:
    chapter = Chapter("Deep potentials: how much data?", Path(path).parents[1])
    table = _over(found, "model")
    sweep = table[table.kind.isin(["scaled", "fixed"])].sort_values(["kind", "frames", "repeat"]).dropna(axis=1)
    _answer(chapter, sweep[sweep.kind == "fixed"], _over(found, "error", "needed_"))
    _data(chapter, _over(found, "source", "source_"), task.origin)
    _sweep(chapter, sweep, found)
    _folds(chapter, table[table.kind == "fold"].reindex(columns=sweep.columns))
    _control(chapter, table[table.kind.isin(["consecutive", "decorrelated"])], task.control_labeller.described())
    chapter.write(path)


def _over(found: xr.Dataset, dimension: str, prefix: str = "") -> pd.DataFrame:
    table = found[[name for name in found if found[name].dims == (dimension,)]].to_dataframe().reset_index()
    return table.rename(columns=lambda name: name.removeprefix(prefix))


def _shown(table: pd.DataFrame, columns: Mapping[str, str]) -> pd.DataFrame:
    """Some columns under their headings, with three digits of each error."""

    def rounded(cell: object) -> object:
        return format(cell, "#.3g" if cell < 999 else ".0f").rstrip(".") if isinstance(cell, float) else cell

    return table[list(columns)].map(rounded, na_action="ignore").rename(columns=columns)


def _answer(chapter: Chapter, fixed: pd.DataFrame, needs: pd.DataFrame) -> None:
    full = fixed.set_index("model").loc["full"]
    sentences = [
        f"Trained on {full.frames} frames for {full.steps} steps, deep/models/full.dp misses {full.test_frames} "
        f"held-out frames by {full[f'test_{FORCE}']:.0f} meV/Å and {full[f'test_{ENERGY}']:.2f} meV/atom (RMSE)."
    ]
    if (needs.basis == "withheld").all():
        unfinished = f"{sum(~fixed.converged)} of {len(fixed)} trainings stopped before their error levelled off"
        reason = "each size was trained with one seed" if fixed.converged.all() else unfinished
        sentences.append(f"How many frames are needed is not known, because {reason}.")
        chapter.limit(
            "How many frames an error target needs. That takes converged trainings with several seeds: set "
            "deep_potential.training.steps and deep_potential.study.seeds to null."
        )
    else:
        for row in needs.itertuples():
            need = Need(*(getattr(row, name) for name in Need._fields))
            sentences.append(f"{_TARGETS[str(row.error)].format(row.target)} {_worded(need, fixed.frames)}")
        chapter.limit(
            f"What another network or other test frames would need. The intervals are over {fixed.repeat.max()} seeds "
            f"of the {full.recipe} recipe, each with its own choice of training frames."
        )
    chapter.answer(" ".join(sentences))
    chapter.limit("Whether a model is stable in a simulation. A low test error does not prove that.")
    chapter.csv("deep_frames_needed", needs[["error", "target", *Need._fields]].replace(np.inf, np.nan))


def _worded(need: Need, sizes: pd.Series) -> str:
    def about(frames: float) -> str:
        if frames == sizes.min():
            return f"{frames:.0f} or fewer"
        return f"{float(f'{frames:.2g}'):.0f}" if np.isfinite(frames) else f"over {FARTHEST * sizes.max()}"

    if need.most <= sizes.min():
        return f"is met already with {sizes.min()} frames, the fewest tried."
    if sizes.nunique() == 1:
        return f"is not reliably met with {sizes.max()} frames, and one size shows no trend."
    trend = ", if the trend goes on" if need.frames > sizes.max() else ""
    interval = f" (95% interval: {about(need.least)} to {about(need.most)})" if np.isfinite(need.least) else ""
    hedge = "about " if sizes.min() < need.frames < np.inf else ""
    return f"takes {hedge}{about(need.frames)} frames{interval}{trend}."


def _data(chapter: Chapter, sources: pd.DataFrame, origin: str) -> None:
    table = sources.assign(source=sources.pop("name"))
    main = table[table["set"] == "main"]
    headings = {name: name for name in ("source", "set", "frames", "atoms")} | {
        "energy_correlation_frames": "τ of the energy",
        "structure_correlation_frames": "τ of the structure",
        "effective_frames": "effective size",
    }
    chapter.heading("The data")
    chapter.text(
        f"{origin} The {main.frames.sum()} frames are worth about {main.effective_frames.sum():.0f} independent ones."
    )
    chapter.table(
        _shown(table, headings),
        "τ is an integrated autocorrelation time in frames, and is 0.5 for independent frames. The effective size is "
        "the number of frames over twice the longer τ. A source shorter than about 20 τ has even fewer independent "
        "frames than shown. Test frames are held out in blocks, with a gap where frames are correlated.",
        folded=len(table) > 20,
    )
    chapter.csv("deep_data", table)


def _sweep(chapter: Chapter, sweep: pd.DataFrame, found: xr.Dataset) -> None:
    fixed = sweep.query("kind == 'fixed' and repeat == 1").model.tolist()
    chapter.heading("Errors against the size of the training set")
    chapter.terms(
        {
            "RMSE, MAE": "The root-mean-square and the mean absolute difference between predictions and labels.",
            "fixed network": "The same network at every size, so that only the data changes.",
            "scaled network": "A fitting network that grows with the data, as in Gomes-Filho et al. (2023).",
        }
    )
    chapter.figure(
        "deep_errors_by_size",
        figures.by_size(found.sel(model=sweep.model.tolist())),
        "Errors on held-out frames. Where there are several seeds, the bars span them.",
        key=True,
    )
    about = {"model": "model", "frames": "frames", "fitting": "fitting network", "converged": "converged"}
    worded = sweep.assign(converged=sweep.converged.map({True: "yes", False: "no"}))
    chapter.table(
        _shown(worded, about | _TEST_ERRORS | {f"train_{FORCE}": "training force RMSE"}),
        "Errors on one set of held-out frames. For comparison, Gomes-Filho et al. (2023) reach 0.53 meV/atom and "
        "46 meV/Å with 16,200 SCAN frames and 2,000,000 steps.",
    )
    chapter.csv("deep_sweep", sweep)
    chapter.figure(
        "deep_parity",
        figures.parity(found.sel(model=list(dict.fromkeys([fixed[0], "full"])))),
        "Prediction minus label on held-out frames, for the fixed network with the least and the most data.",
    )
    chapter.figure(
        "deep_learning_curves",
        figures.learning(found.sel(model=fixed)),
        "Errors of the fixed network during training, on a few training (dashed) and test (solid) frames.",
    )


def _folds(chapter: Chapter, folds: pd.DataFrame) -> None:
    chapter.csv("deep_folds", folds)
    if len(folds):
        overall = folds[[*_TEST_ERRORS]].agg(["mean", "std"]).assign(model=["mean", "standard deviation"], frames="")
        chapter.heading("Cross-validation")
        chapter.table(
            _shown(pd.concat([folds, overall]), {"model": "fold", "frames": "frames"} | _TEST_ERRORS),
            "Test errors of each fold, whose frames are held out in blocks.",
        )


def _control(chapter: Chapter, control: pd.DataFrame, labeller: str) -> None:
    chapter.csv("deep_control", control)
    if len(control):
        consecutive, decorrelated = control[f"decorrelated_{FORCE}"]
        chapter.heading("Consecutive steps against decorrelated frames")
        chapter.text(
            f"Two sets of TTM3-F water differ only in the spacing of their frames. Both are labelled by {labeller}. On "
            f"decorrelated frames that neither model has seen, the one trained on consecutive steps has "
            f"{consecutive / decorrelated:.2f} times the force error of the other."
        )
        places = {"train": "training frames", "test": "own held-out frames", "decorrelated": "decorrelated frames"}
        errors = {f"{part}_{FORCE}": f"force, {place}" for part, place in places.items()}
        errors |= {f"{part}_{ENERGY}": f"energy, {place}" for part, place in places.items()}
        chapter.table(
            _shown(control, {"model": "trained on", "frames": "frames"} | errors), "RMSE in meV/Å and meV/atom."
        )
