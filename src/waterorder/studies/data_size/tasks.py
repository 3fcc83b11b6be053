"""What each job of the data-size study is given. Like the plan, it loads no array library."""

# ruff: noqa: RUF012  (pydantic copies mutable defaults)

from collections.abc import Mapping
from typing import Any, Literal, Self

from waterorder.fitting import PAPER_FITTING
from waterorder.pipeline import ledger
from waterorder.pipeline.stages import Task
from waterorder.settings.deep_potential import BadFrames, Labeller, ReadingSettings, StudySettings


class Sampling(Task):
    """One canonical run of TTM3-F, whose frames are to be labelled."""

    stage = "sample"
    released_rules = ("deep_sample",)

    molecules: int
    temperature_k: float
    density_g_cm3: float
    equilibration_ps: float
    timestep_fs: float
    every: int  # steps between frames
    frames: int
    spreads: tuple[float, float]  # to which O-H lengths (Å) and angles (degrees) are widened
    seed: int
    beads: int = 1


def checksums_of(potential: Labeller) -> list[str]:
    return [ledger.checksum(file) for file in potential.files]


class UsingPotential(Task):
    checksums: list[str]  # of its files

    @classmethod
    def from_release(cls, params: Mapping[str, Any]) -> Self:
        """The files that a calculator's arguments name were not recorded, so they are taken to be unchanged."""
        task = super().from_release({"checksums": [*filter(None, [params.get("checksum")])], **params})
        labeller = getattr(task, "labeller", None)
        return (
            task.model_copy(update={"checksums": checksums_of(labeller)}) if labeller and labeller.arguments else task
        )


class Labelling(UsingPotential):
    stage = "label"
    released_rules = ("deep_label",)

    name: str
    frames: tuple[int, int]  # the first, and the one after the last
    labeller: Labeller


class Download(Task):
    stage = "data"
    released_rules = ("deep_download",)

    source: str
    part: str
    checksums: list[str]


class Gathering(Task):
    """Without `paths`, the data set is joined from the job's input files."""

    stage = "data"
    released_rules = ("deep_data",)

    paths: list[str]
    reading: ReadingSettings
    bad_frames: BadFrames
    checksums: list[str] = []


class Training(Task):
    stage = "fit"
    released_rules = ("active_fit",)

    recipe: str
    steps: int | None
    fitting: list[int] | None
    seed: int


class Fit(Training):
    """A training on a `fraction` of the frames that are left when a `fold` of this `share` is held out."""

    released_rules = ("deep_fit",)

    kind: Literal["fixed", "scaled", "fold", "consecutive", "decorrelated"]
    fraction: float
    share: float
    fold: int
    repeat: int = 1  # which of the study's seeds it has

    def same_as(self, other: "Fit") -> bool:
        """Whether both train one network on the same frames."""

        def essence(fit: Fit) -> Fit:
            fitting = fit.fitting or (list(PAPER_FITTING) if fit.recipe == "paper" else None)
            kind = "fixed" if fit.kind in ("scaled", "fold") else fit.kind
            return fit.model_copy(update={"kind": kind, "fitting": fitting})

        return essence(self) == essence(other)


class DataSizeStudy(Task):
    fits: dict[str, Fit]
    study: StudySettings
    origin: str  # a sentence on where the main data comes from
    control_labeller: Labeller
