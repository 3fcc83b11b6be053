"""The report's chapter on the local-order study. It only shows what `analysis` has found."""

from collections.abc import Mapping
from pathlib import Path

import xarray as xr

from waterorder.pipeline.page import Chapter
from waterorder.studies.local_order.analysis import published
from waterorder.studies.local_order.analysis.request import AnalysisTask
from waterorder.studies.local_order.chapter import (
    accuracies,
    fluctuations,
    label_checks,
    learned,
    liquid_structure,
    overview,
    run_checks,
    two_peaks,
    two_states,
)
from waterorder.studies.local_order.chapter.view import View

_DRAWN_ONLY = ("distributions", "lsi_distributions", "pair_distributions", "traces", "picture", "survival", "roc")


def write_chapter(results: Mapping[str, xr.Dataset], task: AnalysisTask, path: Path) -> None:
    """Write the chapter to `path`, which is in the results' `chapters`, and its tables and figures beside that."""
    chapter = Chapter("Two kinds of local order?", path.parents[1])
    view = View(chapter, results, task)
    for name in results.keys() - _DRAWN_ONLY:
        chapter.csv(name, view[name])
    chapter.answer(f"{overview.answer(view)} {two_peaks.answer(view)}")
    chapter.text(
        "Liquid water may be a mixture of two local arrangements: an open, tetrahedral one and a crowded, distorted "
        "one. This chapter measures how common each is, and asks whether the two are distinct. Its method is that of "
        f"{published.CITATION}."
        + view.paper("That is “the paper” below, whose values stand beside runs of the same water.")
    )
    chapter.terms(
        {
            "State": "One run, with its temperature, its pressure or density, and its potential.",
            "Thermal frame": "A frame as the simulation gave it, blurred by thermal motion.",
            "Quench": "Relaxing a thermal frame to a nearby minimum of the energy, which is its inherent structure.",
            "LSI": "The local structure index. It is the variance of the gaps between the distances to a molecule's "
            "successive neighbours, out to a cutoff of 3.7 Å, and is large where the first shell stands clear of the "
            "second. The thermal LSI is that of a thermal frame, and the inherent LSI that after the quench.",
            "LD and HD": "The two classes. A molecule is low-density (LD) if its inherent LSI is above "
            f"{task.threshold:g} Å², and high-density (HD) otherwise. A sample is one molecule in one frame.",
            "±": "One standard error, from blocks of time that are several correlation times long. Twice it spans the "
            "95% interval. A value stands alone where the run is too short for such blocks.",
        }
    )
    sections = (
        overview,
        liquid_structure,
        two_peaks,
        two_states,
        fluctuations,
        label_checks,
        accuracies,
        learned,
        run_checks,
    )
    for section in sections:
        section.write(view)
    chapter.write(path)
