"""The test errors of every model of active learning, and how each round's exploration went."""

from collections.abc import Sequence

import pandas as pd
import xarray as xr

from waterorder.studies.data_size.analysis import ENERGY, FORCE
from waterorder.studies.validation.active_learning.plan import TESTS
from waterorder.studies.validation.active_learning.tasks import ActiveLearning


def analyse(scores: Sequence[xr.Dataset], explorations: Sequence[xr.Dataset], task: ActiveLearning) -> xr.Dataset:
    """Variables over `fit`, in the task's order, and over `exploration`."""
    fits = pd.DataFrame(task.fits, columns=["sampling", "round", "member"]).rename_axis("fit")
    fits["labels"] = [fit.attrs["frames"] for fit in scores]
    for name in (f"{test}_{error}" for error in (FORCE, ENERGY) for test in TESTS):
        fits[name] = [float(fit[name]) for fit in scores]
    rounds = pd.DataFrame(
        [(1000 * float(found["median_disagreement"][0]), int(found["breakdowns"][0])) for found in explorations],
        pd.RangeIndex(1, len(explorations) + 1, name="exploration"),
        ["median_disagreement_mev_per_angstrom", "breakdowns"],
    )
    return xr.merge([xr.Dataset.from_dataframe(fits), xr.Dataset.from_dataframe(rounds)])
