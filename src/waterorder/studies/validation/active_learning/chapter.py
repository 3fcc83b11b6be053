"""The report's chapter on active learning."""

from pathlib import Path

import pandas as pd
import xarray as xr

from waterorder.observables.tables import with_error
from waterorder.pipeline.page import Chapter, panels
from waterorder.pipeline.wording import listing
from waterorder.studies.validation.active_learning.tasks import ActiveLearning

_ERRORS = {
    "thermal_force_rmse_mev_per_angstrom": "forces, thermal (meV/Å)",
    "widened_force_rmse_mev_per_angstrom": "forces, widened (meV/Å)",
    "thermal_energy_rmse_mev_per_atom": "energy, thermal (meV/atom)",
    "widened_energy_rmse_mev_per_atom": "energy, widened (meV/atom)",
}


def write_chapter(found: xr.Dataset, task: ActiveLearning, path: str | Path) -> None:
    errors, rounds = (found.drop_dims(other).to_dataframe() for other in ("exploration", "fit"))
    chapter = Chapter("Active learning", Path(path).parents[1])
    ends = errors[errors["round"].isin([0, errors["round"].max()])].groupby(["sampling", "labels"], sort=False)
    means = ends["thermal_force_rmse_mev_per_angstrom"].mean()
    chapter.answer(
        f"Going from {errors['labels'].min()} to {errors['labels'].max()} labels takes the force error on thermal "
        f"frames from {means.iloc[0]:.0f} meV/Å to "
        f"{listing(f'{error:.0f} with {sampling} sampling' for (sampling, _), error in means.iloc[1:].items())}."
    )
    chapter.text(
        f"All samplings start from the same frames ({task.initial}) and add equal numbers, labelled by "
        f"{task.labeller.described()}."
    )
    chapter.terms(
        {
            "active": "Adds the frames that a committee of models disagrees on in its own dynamics.",
            "random": "Adds decorrelated snapshots with widened bonds.",
            "correlated": "Adds consecutive MD steps.",
            "thermal, widened": "Decorrelated test frames of all the states, as they are and with widened bonds.",
        }
    )
    chapter.csv("active_errors", errors)
    table = ends[list(_ERRORS)].agg(lambda values: with_error(values.mean(), values.sem()))
    chapter.table(table.rename(columns=_ERRORS).reset_index(), "Test RMSE at the start and at the end.")
    _curves(chapter, errors)
    rounds = rounds.rename_axis("round").reset_index()
    chapter.csv("active_rounds", rounds)
    chapter.table(
        rounds.round(0).set_axis(["round", "median disagreement (meV/Å)", "breakdowns"], axis=1),
        "The committee's exploration in each round.",
    )
    chapter.limit("Which sampling wins in general. The errors are over the models' seeds, for one choice of frames.")
    chapter.limit("Whether the last models are stable. To simulate them, add `active` to validation.models.")
    chapter.write(path)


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
    chapter.figure("active_errors", figure, "Test RMSE against the number of labels.", key=True)
