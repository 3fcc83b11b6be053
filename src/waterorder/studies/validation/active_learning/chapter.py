"""The report's chapter on active learning."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from waterorder.io.frames import read_scalars
from waterorder.io.netcdf import read_dataset
from waterorder.observables.tables import with_error
from waterorder.pipeline.page import Chapter, panels

_ERRORS = {
    "thermal_force_rmse_mev_per_angstrom": "forces, thermal (meV/Å)",
    "widened_force_rmse_mev_per_angstrom": "forces, widened (meV/Å)",
    "thermal_energy_rmse_mev_per_atom": "energy, thermal (meV/atom)",
    "widened_energy_rmse_mev_per_atom": "energy, widened (meV/atom)",
}


def write_chapter(
    scores: Sequence[str], explorations: Sequence[str], settings: Mapping[str, Any], results: Path, path: Path
) -> None:
    """`settings["fits"]` has the sampling, round and member of each file of scores."""
    errors = pd.DataFrame(
        dict(zip(("sampling", "round", "member"), fit, strict=True))
        | {"labels": data.attrs["frames"]}
        | {name: float(data[name]) for name in _ERRORS}
        for fit, data in zip(settings["fits"], map(read_dataset, scores), strict=True)
    )
    chapter = Chapter("Active learning", results)
    chapter.text(
        f"All start from {errors['labels'].min()} frames ({settings['initial']}), and add equal numbers, labelled by "
        f"{settings['labeller']}. Active sampling adds those that a committee disagrees on in its own dynamics. Random "
        "sampling adds decorrelated snapshots with widened bonds, and correlated sampling adds consecutive MD steps. "
        "The test frames are decorrelated snapshots of all the states, either as they are (thermal) or widened."
    )
    chapter.csv("active_errors", errors)
    _comparison(chapter, errors)
    _curves(chapter, errors)
    rounds = pd.DataFrame(
        (number, 1000 * float(found["median_disagreement"][0]), int(found["breakdowns"][0]))
        for number, found in enumerate(map(read_scalars, explorations), start=1)
    )
    chapter.csv(
        "active_rounds", rounds.set_axis(["round", "median_disagreement_mev_per_angstrom", "breakdowns"], axis=1)
    )
    chapter.table(
        rounds.round(0).set_axis(["round", "median disagreement (meV/Å)", "breakdowns"], axis=1),
        "The committee's exploration in each round. To test the last models by MD, add `active` to validation.models.",
    )
    chapter.write(path)


def _comparison(chapter: Chapter, errors: pd.DataFrame) -> None:
    ends = errors[errors["round"].isin([0, errors["round"].max()])].groupby(["sampling", "labels"], sort=False)
    table = ends[list(_ERRORS)].agg(lambda values: with_error(values.mean(), values.sem()))
    chapter.table(
        table.rename(columns=_ERRORS).reset_index(),
        "Test RMSE at the start and at the end. Errors are over the models' seeds, not over choices of frames.",
    )


def _curves(chapter: Chapter, errors: pd.DataFrame) -> None:
    figure, axes = panels(2, 2, sharex=True)
    for axis, (name, label) in zip(axes.flat, _ERRORS.items(), strict=True):
        for sampling in errors.loc[errors["round"] > 0, "sampling"].unique():
            means = errors[errors["sampling"].isin(["initial", sampling])].groupby("labels")[name].mean()
            axis.plot(means, "o-", label=sampling)
        axis.set(ylabel=label, yscale="log")
    for axis in axes[-1]:
        axis.set_xlabel("labelled frames")
    axes[0, 0].legend(frameon=False)
    chapter.figure("active_errors", figure, "Test RMSE against the number of labels.")
