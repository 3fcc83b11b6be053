"""The report's chapter on deep potentials: the data, errors against its size, the folds and the correlated control."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from waterorder.fitting.data import Labelled
from waterorder.fitting.splitting import memory
from waterorder.io.labelled.reading import read_systems
from waterorder.io.netcdf import read_dataset
from waterorder.pipeline.page import Chapter
from waterorder.studies.data_size import figures as deep_figures
from waterorder.studies.data_size.figures import ENERGY, ERRORS, FORCE
from waterorder.studies.data_size.subsets import Need, frames_needed

_HEADINGS = {
    "energy_rmse_mev_per_atom": "energy RMSE (meV/atom)",
    "energy_mae_mev_per_atom": "energy MAE (meV/atom)",
    "force_rmse_mev_per_angstrom": "force RMSE (meV/Å)",
    "force_mae_mev_per_angstrom": "force MAE (meV/Å)",
}


def write_chapter(
    fit_files: Sequence[str], data_files: Sequence[str], settings: Mapping[str, Any], path: str | Path
) -> None:
    """`data_files` are the main data set and, if there is a control, its data."""
    fits = {Path(file).stem: read_dataset(file) for file in fit_files}
    table = pd.DataFrame([_row(name, fit) for name, fit in fits.items()])
    chapter = Chapter("Deep potentials: how much data?", Path(path).parents[1])
    sweep = table[table.kind.isin(["scaled", "fixed"])].sort_values(["kind", "frames"]).dropna(axis=1)
    _summary(chapter, sweep, settings)
    _data(chapter, [read_systems(file) for file in data_files], settings["origin"])
    _sweep(chapter, sweep, fits)
    _folds(chapter, table[table.kind == "fold"].reindex(columns=sweep.columns))
    _control(chapter, table[table.kind.isin(["consecutive", "decorrelated"])], settings["control_labeller"])
    chapter.write(path)


def _row(name: str, fit: xr.Dataset) -> dict[str, Any]:
    about = {key: fit.attrs[key] for key in ("kind", "fraction", "frames", "test_frames", "fitting")}
    errors = {str(key): float(fit[key]) for key in fit if not fit[key].ndim}
    return {"model": name, **about, "steps": int(fit.step[-1]), **errors}


def _shown(table: pd.DataFrame, columns: Mapping[str, str]) -> pd.DataFrame:
    """Some columns under their headings, with three digits of each error."""
    rounded = table[list(columns)].map(
        lambda cell: f"{cell:#.3g}".rstrip(".") if isinstance(cell, float) and cell < 1e3 else cell
    )
    return rounded.map(lambda cell: f"{cell:.0f}" if isinstance(cell, float) else cell).rename(columns=columns)


def _test_errors() -> dict[str, str]:
    return {f"test_{name}": _HEADINGS[name] for name in ERRORS}


def _summary(chapter: Chapter, sweep: pd.DataFrame, settings: Mapping[str, Any]) -> None:
    fixed = sweep[sweep.kind == "fixed"]
    full = fixed[fixed.model == "full"].iloc[0]
    lines = [
        f"Trained on {full.frames} frames ({settings['recipe']} recipe, {full.steps} steps), deep/models/full.dp "
        f"misses {full.test_frames} held-out frames by {full[f'test_{FORCE}']:.1f} meV/Å and "
        f"{full[f'test_{ENERGY}']:.2f} meV/atom (RMSE)."
    ]
    needs = []
    for name, error, unit in (("force", FORCE, "meV/Å"), ("energy", ENERGY, "meV/atom")):
        target = settings["targets"][name]
        need = frames_needed(fixed.frames.to_numpy(), fixed[f"test_{error}"].to_numpy(), target)
        needs.append({"error": error, "target": target, **need._asdict()})
        line = f"The {name} target of {target:g} {unit} {_verdict(need, full.frames, len(fixed))}"
        if full[f"train_{error}"] > target:
            line += " Even the training frames miss it, so the steps or the network are a limit: raise those first."
        lines.append(line)
    lines.append(
        "These counts hold for this recipe and this number of steps. A low error does not prove a model stable."
    )
    chapter.bullets(lines)
    chapter.csv("deep_frames_needed", pd.DataFrame(needs))


def _verdict(need: Need, largest: int, sizes: int) -> str:
    if need.basis == "at most":
        return f"is met already with {need.frames:.0f} frames, the fewest tried."
    if need.basis == "out of reach":
        more = "ten times as many would not do, by the trend" if sizes > 1 else "one size shows no trend"
        return f"is not met with {largest} frames, and {more}."
    about = f"about {float(f'{need.frames:.2g}'):.0f} frames"
    if need.basis == "interpolated":
        return f"takes {about}, by interpolation."
    return f"is not met with {largest} frames. A power law suggests {about}, or more, since errors level off."


def _data(chapter: Chapter, sets: Sequence[Sequence[Labelled]], origin: str) -> None:
    rows = [
        (system.name, name, len(system), len(system.symbols), *(times := memory(system)), len(system) / times.stride)
        for name, systems in zip(("main", "control"), sets, strict=False)
        for system in systems
    ]
    columns = {
        "source": "source",
        "set": "set",
        "frames": "frames",
        "atoms": "atoms",
        "energy_correlation_frames": "τ of the energy",
        "structure_correlation_frames": "τ of the structure",
        "effective_frames": "effective size",
    }
    table = pd.DataFrame(rows, columns=list(columns))
    main = table[table["set"] == "main"]
    chapter.heading("The data")
    chapter.text(
        f"{origin} The {main.frames.sum()} frames are worth about {main.effective_frames.sum():.0f} independent ones."
    )
    chapter.table(
        _shown(table, columns).replace("nan", None),
        "Integrated autocorrelation times τ in frames (0.5 for independent frames), and frames / 2τ for the longer. "
        "A source shorter than about 20 τ has even fewer independent frames than shown. Test frames are held out in "
        "blocks, with a gap where frames are correlated.",
        folded=len(table) > 20,
    )
    chapter.csv("deep_data", table)


def _sweep(chapter: Chapter, sweep: pd.DataFrame, fits: Mapping[str, xr.Dataset]) -> None:
    chapter.heading("Errors against the size of the training set")
    shown = dict.fromkeys(["full", *sweep[sweep.kind == "scaled"].model[:1]])
    chapter.figure(
        "deep_parity",
        deep_figures.parity({name: fits[name] for name in shown}),
        "Predictions against labels, for a sample of the training and the test frames.",
    )
    chapter.figure(
        "deep_errors_by_size",
        deep_figures.by_size(sweep),
        "Test errors. The scaled network grows with the data, as in the paper. The fixed one isolates the data.",
    )
    about = {"model": "model", "frames": "frames", "fitting": "fitting network"}
    chapter.table(
        _shown(sweep, about | _test_errors() | {f"train_{FORCE}": "training force RMSE"}),
        "Errors on one set of held-out frames. For comparison, Gomes-Filho et al. (2023) reach 0.53 meV/atom and "
        "46 meV/Å with 16,200 SCAN frames and 2,000,000 steps.",
    )
    chapter.csv("deep_sweep", sweep)
    chapter.figure(
        "deep_learning_curves",
        deep_figures.learning({name: fits[name] for name in sweep[sweep.kind == "fixed"].model}),
        "Errors of the fixed network during training, on a few training (dashed) and test (solid) frames.",
    )


def _folds(chapter: Chapter, folds: pd.DataFrame) -> None:
    chapter.csv("deep_folds", folds)
    if len(folds):
        overall = (
            folds[list(_test_errors())].agg(["mean", "std"]).assign(model=["mean", "standard deviation"], frames="")
        )
        chapter.heading("Cross-validation")
        chapter.table(
            _shown(pd.concat([folds, overall]), {"model": "fold", "frames": "frames"} | _test_errors()),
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
