"""The report's chapter on validation by simulation."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from waterorder.observables import tables
from waterorder.observables.structure import EXTREMA
from waterorder.observables.verdicts import AGREES, DIFFERS, TOO_SHORT, UNDECIDED, UNSTABLE
from waterorder.pipeline.page import Chapter
from waterorder.pipeline.wording import listing
from waterorder.studies.validation import figures
from waterorder.studies.validation.answers import answer, rounded_up
from waterorder.studies.validation.judging import EXPERIMENT, REFERENCE, ZERO, properties, run_label
from waterorder.studies.validation.tasks import Validation

_MOST_SENTENCES = 2  # on the opening screen. More models are listed by their answer.
_HEADLINES = {UNSTABLE: "Broke down", DIFFERS: "Stable, but off", UNDECIDED: "No answer yet", AGREES: "Trusted"}


def write_chapter(found: xr.Dataset, study: Validation, path: str | Path) -> None:
    settings, chapter = study.section, Chapter("Validation by simulation", Path(path).parents[1])
    chapter.text(
        f"Each model ran {settings.molecules} molecules at {settings.liquid.temperature_k:g} K and "
        f"{settings.liquid.density_g_cm3:g} g/cm³ for {settings.duration_ps('liquid'):g} ps, equilibration included. "
        f"Densities are at {settings.pressure_bar:g} bar. A value ± twice its error is a 95% interval."
    )
    _answers(chapter, found, study)
    _stability(chapter, found, study)
    _verdicts(chapter, found)
    _convergence(chapter, found, study)
    _values(chapter, found, study)
    figures.draw(chapter, found, settings)
    _limits(chapter, found, study)
    chapter.write(path)


def _answers(chapter: Chapter, found: xr.Dataset, study: Validation) -> None:
    table = found[["answer", "standard"]].to_dataframe().dropna().reset_index()
    table["sentence"] = [answer(found, label) for label in table["model"]]
    chapter.csv("validation_answers", table)
    judged = table[~table["model"].isin(table["standard"])]
    if len(judged) <= _MOST_SENTENCES:
        chapter.answer(" ".join(judged["sentence"]))
    else:
        groups = {text: judged["model"][judged["answer"] == kind] for kind, text in _HEADLINES.items()}
        chapter.answer(" ".join(f"{text}: {listing(labels)}." for text, labels in groups.items() if len(labels)))
    if len(table) > 1:
        chapter.heading("The answer for each model")
        chapter.bullets(table["sentence"])


def _stability(chapter: Chapter, found: xr.Dataset, study: Validation) -> None:
    table = found[["planned_ps", "breakdown_ps", "cause"]].to_dataframe(["model", "run"])
    table = table.dropna(subset="planned_ps").reset_index()
    table.insert(2, "temperature_k", table["run"].map(study.section.runs))
    table.insert(4, "stable", table["breakdown_ps"].isna())
    cells = [
        f"stable for {row.planned_ps:g} ps" if row.stable else f"UNSTABLE after {row.breakdown_ps:.3g} ps: {row.cause}"
        for row in table.itertuples()
    ]
    chapter.heading("Stability")
    chapter.csv("validation_stability", table)
    chapter.table(
        _grid(table.assign(cell=cells, run=table["run"].map(run_label)), "model", "run"),
        "The liquid is at constant volume, and the other runs are at constant pressure.",
    )


def _verdicts(chapter: Chapter, found: xr.Dataset) -> None:
    columns = ["verdict", "deviation", "least", "most", "tolerance", "allowance", "units", "needs_ps", "standard"]
    table = found[columns].to_dataframe(["model", "against", "property"]).dropna(subset="verdict").reset_index()
    standards = table.pop("standard").where(table["against"] == REFERENCE, table["against"])
    chapter.heading("Verdicts")
    chapter.csv("validation_verdicts", table.assign(against=standards))
    chapter.terms(
        {
            AGREES: "The whole 95% interval of the deviation lies within the tolerance.",
            DIFFERS: "The whole interval lies outside the tolerance.",
            UNDECIDED: "The interval straddles the tolerance. The cell says about how long the run should be.",
            TOO_SHORT: "The run is too short to give an error, and the cell says how long it must be at least.",
            "curve": "The rms difference of two g(r) up to 6 Å, less noise, in percent of g or, if more, of 1.",
        }
    )
    cells = [
        row.verdict
        + ("" if np.isnan(row.deviation) else f" ({float(f'{row.deviation:.2g}'):+g})")
        + ("" if np.isnan(row.needs_ps) else f", needs {rounded_up(row.needs_ps):g} ps")
        for row in table.itertuples()
    ]
    limits = (table["tolerance"] + table["allowance"] * (table["against"] == EXPERIMENT)).groupby(
        [table["against"], table["property"]]
    )
    names = table["property"] + limits.transform("max").map(" (±{:.2g} ".format) + table["units"] + ")"
    shown = table.assign(cell=cells, property=names.str.replace(" )", ")"))
    for standard in standards[table["against"] == REFERENCE].unique():
        chapter.table(
            _grid(shown[standards == standard], "property", "model"),
            f"Against the model {standard}, with the deviation in brackets.",
        )
    for against, caption in (
        (EXPERIMENT, "Against experiment, whose own uncertainty is added to the tolerances."),
        (ZERO, "The drift of the conserved energy, against zero."),
    ):
        chapter.table(_grid(shown[table["against"] == against], "property", "model"), caption)


def _convergence(chapter: Chapter, found: xr.Dataset, study: Validation) -> None:
    columns = ["converged_from_frames", "fails_up_to_frames"]
    table = pd.DataFrame(columns=["series", "property", *columns])
    if "series" in found.dims:
        table = found[columns].to_dataframe(["series", "property"]).dropna(how="all").reset_index()
    chapter.csv("validation_convergence", table)
    chapter.heading("How much data each property needs")
    shown = table.astype(dict.fromkeys(columns, "Int64"))
    chapter.table(
        shown.set_axis(["series", "property", "agrees from (frames)", "fails up to (frames)"], axis=1),
        "The smallest training set from which every model agrees with the largest one of its series, and the largest "
        "whose model differs or broke down. A property that is missing is undecided.",
    )
    if unfinished := [series for series in study.series if series not in found.coords.get("series", ())]:
        chapter.limit(
            f"How much data each property needs with the {listing(unfinished)}, since not all trainings converged. "
            "Set deep_potential.training.steps to null."
        )
    elif study.series and not any("seed" in series for series in study.series):
        chapter.limit("How the sizes above vary between trainings. Add `seeds` to validation.models to see that.")


def _values(chapter: Chapter, found: xr.Dataset, study: Validation) -> None:
    measures = found[[name for name, variable in found.items() if "units" in variable.attrs]]
    parts = [
        tables.long_table(measures.sel(model=label, drop=True)).assign(model=label) for label in found.model.values
    ]
    table = pd.concat(parts).dropna(subset="value").set_index("model").reset_index()
    chapter.heading("Properties")
    chapter.csv("validation_properties", table[table["axis"].isna()].iloc[:, :5])
    chapter.csv("validation_curves", table[table["axis"].notna()])
    labels = {item.name: item.label for item in properties(study.section)}
    labels = {name: tables.LABELS[name] for name in EXTREMA} | labels | {"dimer_well": "well of the dimer"}
    numbers, rows = table[table["axis"].isna()].set_index(["quantity", "model"]), []
    for name in (name for name in labels if name in numbers.index):
        units = tables.units_of(found, name)
        for label, row in numbers.loc[name].iterrows():
            place = f" at {numbers['value'][f'{name}_r', label]:.2f} Å" if f"{name}_r" in numbers.index else ""
            cell = tables.with_error(row["value"], row["error"]) + place
            rows.append((labels[name] + f" ({units})" * bool(units), label, cell))
    grid = _grid(pd.DataFrame(rows, columns=["property", "model", "cell"]), "property", "model")
    chapter.table(
        grid.reindex(columns=["property", *found.model.values]),
        "A simulated value without ± comes from a run that is too short for an error. "
        "A run counts up to its breakdown.",
    )
    notes = found["notes"].to_series().dropna().str.split("\n").explode().rename("note").reset_index()
    chapter.bullets(
        f"{listing(rows['model'])}, {run_label(run)}: {note}"
        for (run, note), rows in notes[notes["note"] != ""].groupby(["run", "note"], sort=False)
    )


def _limits(chapter: Chapter, found: xr.Dataset, study: Validation) -> None:
    chapter.limit("Stability beyond the times, the states and the size of box that were run.")
    if study.section.beads == 1:
        chapter.limit("Quantum effects. Nuclei are classical, so g_OH and g_HH are not judged against experiment.")
    else:
        chapter.limit(f"The spectrum and the energy drift, since nuclei are rings of {study.section.beads} beads.")
    if not study.section.experiment_rdf:
        chapter.limit("The whole measured g_OO. Only its extrema are built in, and `experiment_rdf` takes the curve.")
    if found["density_maximum"].drop_sel(model=EXPERIMENT).isnull().all() if "density_maximum" in found else True:
        chapter.limit("The density maximum, which takes long runs at three or more temperatures on both sides of it.")
    if "low_density_share" not in found:
        chapter.limit("The low-density share, since quenches begin after 10 ps of the liquid's run.")
    for model in study.models.values():
        if len(study.section.runs) > 1 and model.at_pressure and (doubt := found["pressure_doubt"].loc[model.label]):
            chapter.warn(doubt.item())
    if holed := found.model[found["dimer_well_r"] == found["separation"][0]].values.tolist():
        chapter.warn(f"Two lone molecules of {listing(holed)} collapse into each other. See the dimer's energy.")


def _grid(table: pd.DataFrame, rows: str, columns: str) -> pd.DataFrame:
    """The column `cell` spread over rows and columns in the order in which they first occur."""
    grid = table.pivot(index=rows, columns=columns, values="cell")
    return grid.loc[table[rows].unique(), table[columns].unique()].reset_index()
