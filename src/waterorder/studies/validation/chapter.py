"""The report's chapter on validation by simulation."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from waterorder.io.arrays import read_arrays
from waterorder.io.netcdf import read_dataset
from waterorder.io.rdf import read_rdf
from waterorder.observables import tables
from waterorder.observables.structure import EXTREMA
from waterorder.pipeline.page import Chapter
from waterorder.studies.validation import analysis as assessment
from waterorder.studies.validation import figures as validation_figures
from waterorder.studies.validation.analysis import EXPERIMENT, Model, Property, run_label


def write_chapter(files: Mapping[str, Any], settings: Mapping[str, Any], results: Path, path: Path) -> None:
    """`files` has the segments of each "MODEL/RUN", and the scores of each "MODEL" of a series of data sizes."""
    models = {
        label: assessment.assess({run: [_samples(file) for file in files[f"{name}/{run}"]] for run in runs})
        for name, (label, runs) in settings["models"].items()
    }
    series = {
        kind: {name: int(read_dataset(files[name], []).attrs["frames"]) for name in names}
        for kind, names in settings["series"].items()
    }
    curves = read_rdf(settings["experiment_rdf"]) if settings["experiment_rdf"] else None
    real, reference = assessment.real_water(settings, curves), settings["reference"]
    wanted = assessment.properties(settings["runs"], settings["tolerances"])
    chapter = Chapter("Validation by simulation", results)
    chapter.text(
        f"Each model ran {settings['molecules']} molecules at {settings['runs']['liquid']:g} K and "
        f"{settings['density_g_cm3']:g} g/cm³ for {settings['durations_ps']['liquid']:g} ps, equilibration included. "
        f"Densities are at {settings['pressure_bar']:g} bar. Nuclei are classical, and errors are standard errors."
    )
    _stability(chapter, models, settings)
    _verdicts(chapter, assessment.judge(models, reference, real, wanted), reference)
    _convergence(chapter, models, series, wanted)
    _values(chapter, models, real, settings["runs"])
    validation_figures.draw(chapter, {label: model.results for label, model in models.items()}, real, settings)
    chapter.write(path)


def _samples(file: str) -> dict[str, Any]:
    return {name: array for name, array in read_arrays(file).items() if not name.startswith("restart_")}


def _stability(chapter: Chapter, models: Mapping[str, Model], settings: Mapping[str, Any]) -> None:
    chapter.heading("Stability")
    rows = [
        (label, run, settings["runs"][run], settings["durations_ps"][run], not broke, *(broke or (None, None)))
        for label, model in models.items()
        for run, broke in model.breakdowns.items()
    ]
    table = pd.DataFrame(
        rows, columns=["model", "run", "temperature_k", "planned_ps", "stable", "breakdown_ps", "cause"]
    )
    chapter.csv("validation_stability", table)
    cells = [
        f"stable for {planned:g} ps" if stable else f"UNSTABLE after {time:.3g} ps: {cause}"
        for *_, planned, stable, time, cause in rows
    ]
    shown = table.assign(cell=cells, run=table["run"].map(run_label))
    chapter.table(_grid(shown, "model", "run"), "Time to the first broken molecule or runaway energy, in each run.")


def _verdicts(chapter: Chapter, table: pd.DataFrame, reference: str) -> None:
    chapter.heading("Verdicts")
    chapter.csv("validation_verdicts", table)
    chapter.text(
        "A property agrees if the 95% interval of its deviation lies within the tolerance, and differs if it lies "
        "outside. Otherwise it is undecided, and needs a longer run. A curve's deviation is its rms relative error up "
        "to 6 Å, less the noise. No model can match experiment better than the labels that it was trained on."
    )
    cells = [
        row.verdict if pd.isna(row.deviation) else f"{row.verdict} ({float(f'{row.deviation:.2g}'):+g})"
        for row in table.itertuples()
    ]
    names = [f"{row.property} (±{row.tolerance:g} {row.units})" for row in table.itertuples()]
    shown = table.assign(cell=cells, property=names)
    for standards, caption in (
        ([reference, "zero"], f"Against the model {reference}, with the deviation in brackets. Drift is against zero."),
        ([EXPERIMENT], "Against experiment, with the deviation in brackets."),
    ):
        if len(part := shown[shown["against"].isin(standards)]):
            chapter.table(_grid(part, "property", "model"), caption)


def _convergence(
    chapter: Chapter, models: Mapping[str, Model], series: Mapping[str, Mapping[str, int]], wanted: Sequence[Property]
) -> None:
    rows = [(kind, *row) for kind, sizes in series.items() for row in assessment.convergence(models, sizes, wanted)]
    columns = ["series", "property", "converged_from_frames", "fails_up_to_frames"]
    chapter.csv("validation_convergence", pd.DataFrame(rows, columns=columns))
    if series:
        chapter.heading("How much data each property needs")
    for kind, sizes in series.items():
        shown = [(label, start or "not shown", fails or "–") for name, label, start, fails in rows if name == kind]
        chapter.table(
            pd.DataFrame(shown, columns=["property", "converged from (frames)", "fails up to (frames)"]),
            f"The {kind}: the smallest training set from which every model agrees with the largest's, and the "
            "largest whose model differs or is unstable. Training frames: "
            f"{', '.join(f'{frames} in {name}' for name, frames in sizes.items())}.",
        )


def _values(chapter: Chapter, models: Mapping[str, Model], real: xr.Dataset, runs: Mapping[str, float]) -> None:
    chapter.heading("Properties")
    sources = {label: model.results for label, model in models.items()} | {EXPERIMENT: real}
    parts = [tables.long_table(results).assign(model=label) for label, results in sources.items() if results.data_vars]
    table = (
        pd.concat(parts) if parts else pd.DataFrame(columns=["model", "quantity", "value", "error", "units", "axis"])
    )
    table = table[["model", *table.columns.drop("model")]]
    chapter.csv("validation_properties", table[table["axis"].isna()].iloc[:, :5])
    chapter.csv("validation_curves", table[table["axis"].notna()])
    labels = {f"density_{run}": f"density, {run_label(run)}" for run in runs} | tables.LABELS
    rows = []
    for name, text in labels.items():
        for label, results in sources.items():
            if name in results:
                cell = tables.shown(results, name)
                if name in EXTREMA:
                    cell += f" at {float(results[f'{name}_r']):.2f} Å"
                    if name in real and label != EXPERIMENT:
                        cell += f" ({float(results[name] / real[name]) - 1:+.0%})"
                units = tables.units_of(results, name)
                rows.append({"property": f"{text} ({units})" if units else text, "model": label, "cell": cell})
    if rows:
        grid = _grid(pd.DataFrame(rows), "property", "model")
        chapter.table(
            grid[["property", *(label for label in sources if label in grid)]],
            "In brackets: a height's relative error against experiment. An unstable run counts up to its breakdown.",
        )
    notes: dict[str, list[str]] = {}
    for label, model in models.items():
        for note in model.notes:
            notes.setdefault(note, []).append(label)
    chapter.bullets(f"{', '.join(labels)}; {note}" for note, labels in notes.items())


def _grid(table: pd.DataFrame, rows: str, columns: str) -> pd.DataFrame:
    """The column `cell` spread over rows and columns in the order in which they first occur."""
    grid = table.pivot(index=rows, columns=columns, values="cell")
    return grid.loc[table[rows].unique(), table[columns].unique()].reset_index()
