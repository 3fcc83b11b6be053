"""The section on how the graph networks do on other potentials and sizes."""

import pandas as pd

from waterorder.classify.assessment import COLUMNS, Assessment
from waterorder.classify.predictions import unpack
from waterorder.pipeline.page import Chapter
from waterorder.studies.local_order.chapter.learned import MODELS, scores_and_shares
from waterorder.studies.local_order.chapter.study import POTENTIALS, Study, shown, span

_RUN = ["potential", "molecules", "temperature_k"]
_SETTLED_PS = 10.0


def write(chapter: Chapter, study: Study, at_home: pd.DataFrame) -> None:
    """`at_home` holds the same models' results on the study's own test frames, those from one frame first."""
    rows = []
    for model, dataset in study.transfer.items():
        for name, run in ({} if dataset.attrs["note"] else unpack(dataset)).items():
            assessment = Assessment({name: run}, study.splitting, study.threshold, study.seed, whole=True)
            *_, row = assessment.rows(assessment.column("balanced"), calibrated=True)
            rows.append({"model": model} | dict(zip(_RUN, study.transfer_runs[name], strict=True)) | row)
    table = pd.DataFrame(rows, columns=["model", *_RUN, *COLUMNS]).drop(columns=["scope", "validation_accuracy"])
    home = at_home.groupby(["model", "temperature_k"])["accuracy"].first()
    table["study_accuracy"] = [home.get(key) for key in zip(table["model"], table["temperature_k"], strict=True)]
    table["minimiser_agreement"] = table["temperature_k"].map(study.minimiser_agreement)
    table = table.astype({"study_accuracy": float})
    chapter.csv("transfer", table)
    if not len(table):
        return

    chapter.heading("Does the network transfer?")
    systems = table["potential"].map(POTENTIALS) + table["molecules"].map(", {} molecules".format)
    display = {"Model": table["model"].map(MODELS), "System": systems, "T": table["temperature_k"].map("{:g} K".format)}
    display["Accuracy in the study"] = shown(table, "study_accuracy", 3)
    chapter.table(
        pd.DataFrame(display | scores_and_shares(table)),
        "New runs, each quenched with its own potential and scored without retraining. Every frame is a test frame. "
        "The minimiser agreement is the study's at that temperature.",
    )
    first = table[table["model"] == table["model"].iloc[0]].dropna(subset="accuracy")
    if len(first):
        parts = (
            f"{span(group['accuracy'], '.3f')} on {system}, with its mean p_ld at most "
            f"{group['excess_share'].abs().max():.3f} from the quenched share"
            for system, group in first.groupby(systems, sort=False)
        )
        study.findings.append(
            f"Without retraining, the {MODELS[first['model'].iloc[0]].lower()} scores {'; '.join(parts)}."
        )
    if study.transfer_equilibration_ps < _SETTLED_PS:
        study.limits.append(
            f"The transfer runs had only {study.transfer_equilibration_ps:g} ps to equilibrate. They test the network, "
            "but their LD shares are not those of equilibrium."
        )
