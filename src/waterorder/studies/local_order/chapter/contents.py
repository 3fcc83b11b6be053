"""The report's chapter on the local-order study."""

from pathlib import Path

import numpy as np

from waterorder.pipeline.page import Chapter
from waterorder.studies.local_order.chapter import accuracies, distributions, learned, published, transfer
from waterorder.studies.local_order.chapter import equilibration as checks
from waterorder.studies.local_order.chapter import label_checks as labels
from waterorder.studies.local_order.chapter import populations as free_energy
from waterorder.studies.local_order.chapter import stays as dwell
from waterorder.studies.local_order.chapter import two_peaks as bimodality
from waterorder.studies.local_order.chapter.study import POTENTIALS, Study, listing, span

_TITLE = "Two kinds of local order in water?"
_BULK_NOISE = 0.02  # the share of molecules that passes for a surface in bulk water at 520 K


def write_chapter(study: Study, results: str | Path, path: str | Path) -> None:
    """Write the chapter to `path`, and its tables and figures under `results`."""
    body = Chapter(_TITLE, results)
    _limits_of_size(study)
    distributions.write_distributions(body, study)
    bimodality.write(body, study)
    free_energy.write(body, study)
    labels.write(body, study)
    accuracies.write(body, study)
    transfer.write(body, study, learned.write(body, study))
    distributions.write_time_series(body, study)
    dwell.write(body, study)
    checks.write(body, study)

    chapter = Chapter(_TITLE, results)
    chapter.text(
        "Liquid water may be a mixture of two local arrangements: an open, tetrahedral, low-density one (LD), and a "
        "crowded, distorted, high-density one (HD). Thermal motion blurs the difference. So each frame of a simulation "
        "(a thermal frame) is quenched: relaxed to a nearby minimum of the energy, its inherent structure. There the "
        "local structure index (LSI) measures how clear the gap is between a molecule's first and second shells of "
        f"neighbours. A molecule is labelled LD when its inherent LSI is above {study.threshold:g} Å², and HD "
        "otherwise. This chapter asks whether the two classes are distinct, and whether they can be recognised without "
        "the quench."
    )
    chapter.text(
        f"It follows {published.CITATION}, called the paper below. Numbered figures and tables carry the paper's "
        f"numbers, and the others go beyond it. {_description(study)}"
    )
    chapter.heading("What this run shows")
    chapter.bullets(study.findings)
    chapter.heading("What this run cannot show")
    chapter.bullets(study.limits)
    chapter.extend(body)
    chapter.write(path)


def _description(study: Study) -> str:
    runs, potential = study.runs, POTENTIALS.get(study.potential, study.potential)
    quenched = [run.name for run in runs if run.quenched_here]
    text = (
        f"This run covers {span(run.molecules for run in runs)} molecules for "
        f"{span((run.length_ps for run in runs), '.4g')} ps at {listing(run.name for run in runs)}."
    )
    if not study.supplied:
        return f"{text} It was simulated and quenched with {potential}."
    text += " Its frames were supplied, with their temperatures taken as stated."
    if quenched:
        text += f" Quenches with {potential} gave the inherent structures at {listing(quenched)}."
    if len(quenched) < len(runs):
        text += " Supplied inherent structures count as converged unless marked otherwise."
    return text


def _limits_of_size(study: Study) -> None:
    runs = study.runs
    samples = sum(int(np.isfinite(run.lsi).sum()) for run in runs)
    size = (
        f"It has {samples:,} samples from {span((run.length_ps for run in runs), '.4g')} ps at {len(runs)} "
        f"temperature{'s' * (len(runs) > 1)}; the paper has {published.SAMPLES:,} from {published.PRODUCTION_PS} ps at "
        f"{published.TEMPERATURE_COUNT}. Changes slower than the run, which are likeliest in cold water, escape both "
        "the averages and their errors."
    )
    if samples < published.SAMPLES / 2:
        size = f"This is a reduced run: it can neither confirm nor refute the paper's values in detail. {size}"
    study.limits.append(size)
    if len(runs) == 1:
        study.limits.append("One temperature shows no trend, and the temperature baseline is 0.5 by construction.")
    elif len(runs) != published.TEMPERATURE_COUNT or (runs[0].temperature, runs[-1].temperature) != (240, 370):
        study.limits.append(
            "Pooled accuracies and the refitted threshold depend on which temperatures are pooled, and these are not "
            "the paper's seven from 240 to 370 K."
        )
    if mixed := [run.name for run in runs if "other_atoms" in run.thermal and run.thermal["other_atoms"].any()]:
        study.limits.append(
            f"At {listing(mixed)} the water shares its box with other atoms, so it is not all bulk. Every figure here "
            "mixes bulk water with water beside those atoms, which the descriptors do not see: there a large LSI or "
            "Voronoi cell can mean missing neighbours, not low-density order."
        )
    if exposed := [f"{run.surface_share:.0%} at {run.name}" for run in runs if run.surface_share > _BULK_NOISE]:
        study.limits.append(
            f"Some molecules lie at a surface ({listing(exposed)}), so this is not bulk water. Every figure here "
            "includes them, and their LSI, Voronoi cells and distances reflect missing neighbours."
        )
    differences = {
        "its source of frames": study.supplied,
        "its potential": study.potential != published.POTENTIAL and any(run.quenched_here for run in runs),
        "its number of molecules": any(run.molecules != published.MOLECULES for run in runs),
        "its threshold": study.threshold != published.THRESHOLD,
    }
    if any(differences.values()):
        study.limits.append(
            f"The published values are for {published.MOLECULES} TTM3-F molecules and a threshold of "
            f"{published.THRESHOLD} Å². This run differs in {listing(k for k, v in differences.items() if v)}, so it "
            "need not match them."
        )
