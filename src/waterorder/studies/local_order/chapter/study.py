"""What the sections of the local-order chapter read, and the remarks that they hand to its summary."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import colormaps

from waterorder.classify.agreement import agreement, compare
from waterorder.classify.labels import spacing, time_blocks, usable
from waterorder.classify.samples import Splitting
from waterorder.core.series import Estimate
from waterorder.descriptors.sets import DISTANCES
from waterorder.io.frames import read_scalars
from waterorder.io.netcdf import read_dataset
from waterorder.studies.local_order.jobs.shards import Paths, Shards, join
from waterorder.two_state.free_energy import Distribution

POTENTIALS = {"ttm3f": "TTM3-F", "qtip4pf": "q-TIP4P/F"}
DESCRIPTORS = ("lsi", "voro_rho", "voro_eta", "q", "sk")


@dataclass
class Run:
    """One temperature: DESCRIPTORS and the inherent DISTANCES over (frame, molecule), and any per-frame scalars."""

    temperature: float
    thermal: xr.Dataset
    inherent: xr.Dataset
    requenched: dict[str, xr.Dataset] = field(default_factory=dict)  # by the block of each check
    equilibration: xr.Dataset | None = None
    surface_share: float = 0.0  # of the molecules in a supplied trajectory

    @property
    def name(self) -> str:
        return f"{self.temperature:g} K"

    @property
    def quenched_here(self) -> bool:
        """False where the user supplied the inherent structures."""
        return "evaluations" in self.inherent

    @property
    def frames(self) -> int:
        return self.inherent.sizes["frame"]

    @property
    def molecules(self) -> int:
        return self.inherent.sizes["molecule"]

    @property
    def spacing_fs(self) -> float:
        return spacing(self.inherent)

    @property
    def length_ps(self) -> float:
        return self.frames * self.spacing_fs / 1000

    @property
    def time_ps(self) -> np.ndarray:
        return (self.inherent["time"].values - self.inherent["time"].values[0]) / 1000

    @cached_property
    def lsi(self) -> np.ndarray:
        """The inherent LSI, NaN in frames whose quench failed."""
        return usable(self.inherent, "lsi")


@dataclass
class Study:
    runs: Sequence[Run]  # coldest first
    accuracies: pd.DataFrame  # with the columns of `classify.evaluate`
    predictions: Mapping[str, xr.Dataset]  # of each learned order parameter, as in `classify.predictions`
    transfer: Mapping[str, xr.Dataset]  # the same for the transfer runs
    transfer_runs: Mapping[str, Sequence[Any]]  # the potential, molecules and temperature of each
    transfer_equilibration_ps: float
    potential: str
    minimiser: str
    checks: Mapping[str, str]  # what each block of requenched snapshots is called
    supplied: bool  # the thermal frames are the user's, not simulated here
    threshold: float
    splitting: Splitting
    seed: int
    smoothing_angstrom2: float
    block_fs: float
    frequencies_thz: Sequence[float]
    cutoffs_angstrom: Sequence[float]
    shipped_withheld: bool = False  # because it may have learned from these frames
    findings: list[str] = field(default_factory=list)
    limits: list[str] = field(default_factory=list)

    def blocks(self, run: Run) -> np.ndarray:
        return time_blocks(run.frames, run.spacing_fs, self.block_fs)

    def distribution(self, run: Run, lsi: np.ndarray) -> Distribution:
        return Distribution(lsi, self.blocks(run), self.smoothing_angstrom2)

    def minimiser_agreement(self, temperature: float) -> float:
        """The balanced agreement with the other minimiser at a temperature, or over all of them for NaN."""
        counts = (
            compare(run.inherent, run.requenched["check"], self.threshold).counts
            for run in self.runs
            if "check" in run.requenched and (run.temperature == temperature or np.isnan(temperature))
        )
        return agreement(sum(counts, np.zeros((2, 2), int)))["balanced_agreement"]

    def colour(self, run: Run) -> tuple[float, ...]:
        """Blue for the coldest run, through purple, to orange for the hottest."""
        place = [other.temperature for other in self.runs].index(run.temperature)
        return colormaps["plasma"](0.75 * place / max(len(self.runs) - 1, 1))

    @property
    def examples(self) -> list[Run]:
        """The coldest, middle and hottest runs, for figures with a panel per temperature."""
        return [self.runs[place] for place in sorted({0, len(self.runs) // 2, len(self.runs) - 1})]


def read_study(files: Mapping[str, Paths], temperatures: Sequence[str], **settings: Any) -> Study:
    """A study from its files: "accuracies", "predictions" and "transfer", and for 300 K "thermal_300", "inherent_300"
    and, where there are any, "equilibration_300" and those of the checks, such as "check_300"."""
    load, runs = Shards(files), []
    for name in sorted(temperatures, key=float):
        run = Run(float(name), load("thermal", name, DESCRIPTORS), load("inherent", name, DESCRIPTORS + DISTANCES))
        for block in settings["checks"]:
            if paths := files.get(f"{block}_{name}"):
                run.requenched[block] = join(paths, ["lsi"], ["converged", "evaluations"])
        if paths := files.get(f"equilibration_{name}"):
            run.equilibration = xr.concat([read_scalars(path)[["time", "energy"]] for path in paths], "frame")
        if "surface_share" in (imported := join(files[f"thermal_{name}"], [], ["surface_share"])):
            run.surface_share = float(imported["surface_share"].mean())
        runs.append(run)
    accuracies = pd.concat([read_dataset(path).to_dataframe() for path in files["accuracies"]], ignore_index=True)
    predictions, transfer = (
        {Path(path).stem: read_dataset(path) for path in files.get(key, [])} for key in ("predictions", "transfer")
    )
    settings["splitting"] = Splitting(**settings["splitting"])
    return Study(runs, accuracies, predictions, transfer, **settings)


def number(value: float, digits: int) -> str:
    return f"{value:.{digits}f}" if np.isfinite(value) else "–"


def with_error(value: float, error: float, digits: int) -> str:
    return number(value, digits) + (f" ± {error:.{digits}f}" if np.isfinite(value + error) else "")


def shown(table: pd.DataFrame, name: str, digits: int) -> list[str]:
    """A numeric column as text, with its `_error` column if there is one."""
    errors = table.get(f"{name}_error", np.full(len(table), np.nan))
    return [with_error(value, error, digits) for value, error in zip(table[name], errors, strict=True)]


def columns(name: str, estimate: Estimate | None, scale: float = 1.0) -> dict[str, float]:
    """An estimate as the two cells that `shown` reads."""
    value, error = estimate or (np.nan, np.nan)
    return {name: scale * value, f"{name}_error": scale * error}


def interval(row: pd.Series) -> str:
    """An accuracy with its 95% interval."""
    if np.isnan(row["accuracy"]):
        return "not available"
    return f"{row['accuracy']:.3f} [{number(row['low'], 3)}, {number(row['high'], 3)}]"


def listing(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def span(values: Iterable[float], form: str = "g") -> str:
    """'3' or '3 to 5'."""
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(format(value, form) for value in (ordered[0], ordered[-1])))
