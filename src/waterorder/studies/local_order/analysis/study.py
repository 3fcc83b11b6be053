"""What the analyses read: each state's descriptors, and the results of the jobs that learn from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from waterorder.classify.labels import converged, spacing, usable
from waterorder.classify.trials import COLUMNS
from waterorder.core.series import Measured, correlation_time, mean, memory_of
from waterorder.descriptors.sets import DISTANCES
from waterorder.io.frames import read_scalars
from waterorder.io.models.naming import named
from waterorder.io.netcdf import read_dataset
from waterorder.potentials.description import Description
from waterorder.settings.sampling import TRAINED_POTENTIALS
from waterorder.settings.state import State
from waterorder.studies.local_order.analysis import published
from waterorder.studies.local_order.analysis.request import AnalysisTask
from waterorder.studies.local_order.jobs.shards import Paths, Shards, join
from waterorder.studies.local_order.jobs.snapshots import read_block
from waterorder.two_state.bimodality import Valley, valley_test
from waterorder.two_state.free_energy import Distribution, Landscape

DESCRIPTORS = ("lsi", "voro_rho", "voro_eta", "q", "sk")
_THERMAL_ONLY = ("zeta", "d5", "n_donated", "n_accepted")
_BULK_NOISE = 0.02  # the share of molecules that passes for a surface in bulk water at 520 K
_LEAST_BULK = 0.1  # the share of molecules below which too few are left to stand for the run


@dataclass
class Run:
    """One state's descriptors over (frame, molecule), and any values per frame.

    Where not all of its water is bulk, it stands for its bulk molecules, unless there are too few.
    """

    state: State
    thermal: xr.Dataset
    inherent: xr.Dataset
    threshold: float
    smoothing: float
    requenched: dict[str, xr.Dataset] = field(default_factory=dict)  # by the block of each check
    equilibration: xr.Dataset | None = None
    observed: xr.Dataset = field(default_factory=xr.Dataset)  # from `liquid.observed`

    def __post_init__(self) -> None:
        self.frames, self.molecules = self.inherent["lsi"].shape
        self.spacing_fs, self.temperature = spacing(self.inherent), self.state.temperature_k
        self.length_ps = self.frames * self.spacing_fs / 1000
        self.key: dict[str, Any] = {"state": self.state.name, "temperature_k": self.temperature}
        self.made_by = title(self.state.made_by)
        self.quenched_by = title(self.state.potential) if "evaluations" in self.inherent else ""  # else supplied
        flagged = self.thermal["interfacial"].values.astype(bool) if "interfacial" in self.thermal else np.array(False)
        self.interfacial = flagged & (flagged.mean() > _BULK_NOISE or (self.scalar("other_atoms") > 0).any())
        self.left_out = self.interfacial & (self.interfacial.mean() < 1 - _LEAST_BULK)

    def values(self, structure: str, name: str, window_fs: float = 0.0) -> np.ndarray:
        """A descriptor of the "thermal" or "inherent" frames, NaN where it is left out or a quench failed."""
        return np.where(self.left_out, np.nan, usable(getattr(self, structure), name, window_fs))

    def scalar(self, name: str, structure: str = "thermal") -> np.ndarray:
        """A value per frame, NaN where it is not recorded."""
        frames = getattr(self, structure)
        return frames[name].values.astype(float) if name in frames else np.full(self.frames, np.nan)

    def energy_mev(self, structure: str) -> np.ndarray:
        """The potential energy per water molecule."""
        energy = 1000 * self.scalar("energy", structure) / self.molecules
        return np.where(converged(getattr(self, structure)), energy, np.nan)

    @cached_property
    def lsi(self) -> np.ndarray:
        return self.values("inherent", "lsi")

    def above(self, threshold: float, lsi: np.ndarray | None = None) -> np.ndarray:
        lsi = self.lsi if lsi is None else lsi
        return np.where(np.isnan(lsi), np.nan, lsi > threshold)

    @cached_property
    def low_density(self) -> np.ndarray:
        """1 for LD, 0 for HD and NaN without a label."""
        return self.above(self.threshold)

    @cached_property
    def memory(self) -> float:
        """The structure's correlation time in frames, which every error of this run allows for.

        A short run can hide the memory of both its series, but not how slowly its molecules move.
        """
        renewal = 1000 * self.observed.attrs.get("renewal_ps", 0) / self.spacing_fs
        return float(np.nanmax([memory_of(self.low_density), correlation_time(self.energy_mev("inherent")), renewal]))

    @cached_property
    def share(self) -> Measured:
        return mean(self.low_density, self.memory)

    @cached_property
    def valley(self) -> Valley:
        return valley_test(self.lsi, self.memory)

    def distribution(self, lsi: np.ndarray) -> Distribution:
        return Distribution(lsi, self.smoothing, self.memory)

    @cached_property
    def landscape(self) -> Landscape | None:
        return self.distribution(self.lsi).landscape(self.temperature, self.valley)

    @property
    def density(self) -> float:
        return self.state.density_g_cm3 or float(self.observed.get("density", np.nan))

    @property
    def other_model(self) -> bool:
        """Whether another model quenched the frames than made them. A force field's file may hold the same one."""
        quencher = described(self.state.potential)
        known = self.made_by and self.quenched_by and not (quencher and quencher.constrainer)
        return bool(known) and self.made_by != self.quenched_by

    @property
    def comparable(self) -> bool:
        """Whether it is the paper's water, labelled in the paper's way."""
        model = self.made_by == self.quenched_by == title(published.POTENTIAL)
        liquid = abs(self.density - published.DENSITY) < 0.005 and not self.interfacial.any()
        return model and liquid and self.threshold == published.THRESHOLD


def described(potential: Any) -> Description | None:
    """None for a potential that is unknown, or that the workflow trains."""
    return None if potential is None or potential in TRAINED_POTENTIALS else named(potential)


def title(potential: Any) -> str:
    description = described(potential)
    return description.title if description else f"the {potential} model" if potential else ""


@dataclass
class Study:
    task: AnalysisTask
    runs: Sequence[Run]  # in the order of the task's states
    accuracies: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=COLUMNS))
    predictions: Mapping[str, xr.Dataset] = field(default_factory=dict)  # by model, as in `classify.predictions`
    transfer: Mapping[str, xr.Dataset] = field(default_factory=dict)  # the same for the transfer runs
    first_frame: xr.Dataset | None = None  # of the first run


def read_study(files: Mapping[str, Paths], task: AnalysisTask) -> Study:
    """For the state 300 it needs the files "thermal_300" and "inherent_300".

    It also takes "equilibration_300", "observed_300", those of the checks such as "check_300", "accuracies",
    "predictions", "transfer", and "frames", which start with the first state's first thermal frame.
    """
    load, runs = Shards(files), []
    for state in task.states:
        thermal = load("thermal", state.name, DESCRIPTORS + _THERMAL_ONLY)
        thermal.update(join(files[f"thermal_{state.name}"], [], ["interfacial"]))
        inherent = load("inherent", state.name, DESCRIPTORS + DISTANCES)
        run = Run(state, thermal, inherent, task.threshold, task.two_state.smoothing_angstrom2)
        for block in task.checks:
            if paths := files.get(f"{block}_{state.name}"):
                run.requenched[block] = join(paths, ["lsi"], ["converged"])
        if paths := files.get(f"equilibration_{state.name}"):
            run.equilibration = xr.concat([read_scalars(path)[["time", "energy"]] for path in paths], "frame")
        for path in files.get(f"observed_{state.name}", []):
            run.observed = read_dataset(path)
        runs.append(run)
    study = Study(task, runs)
    if paths := files.get("accuracies"):
        study.accuracies = pd.concat([read_dataset(path).to_dataframe() for path in paths], ignore_index=True)
    study.predictions, study.transfer = (
        {Path(path).stem: read_dataset(path) for path in files.get(key, [])} for key in ("predictions", "transfer")
    )
    if paths := files.get("frames"):
        study.first_frame = next(read_block(paths[:1], [":1"]))
    return study
