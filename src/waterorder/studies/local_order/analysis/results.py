"""All the analyses of the local-order study, by the names of their tables."""

import xarray as xr

from waterorder.studies.local_order.analysis import (
    curves,
    equilibration,
    peaks,
    populations,
    requenching,
    scores,
    stays,
)
from waterorder.studies.local_order.analysis.study import Study


def analyse(study: Study) -> dict[str, xr.Dataset]:
    """Each is a Dataset over `row`. NaN marks what the runs cannot give."""
    analyses = (equilibration, populations, peaks, curves, stays, requenching, scores)
    return {name: table for analysis in analyses for name, table in analysis.tables(study).items()}
