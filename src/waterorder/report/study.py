"""What the sections of the local-order chapter read, and the remarks that they hand to its summary."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import colormaps

from waterorder.classify.labels import confusion, spacing, time_blocks, usable
from waterorder.io.frames import read_scalars
from waterorder.io.netcdf import read_dataset
from waterorder.series import Estimate
from waterorder.shards import Paths, Shards, join
from waterorder.two_state import Distribution

DESCRIPTORS = ("lsi", "voro_rho", "voro_eta", "q", "sk")


@dataclass
class Run:
    """One temperature: DESCRIPTORS over (frame, molecule) and what per-frame scalars there are."""

    temperature: float
    thermal: xr.Dataset
    inherent: xr.Dataset
    requenched: xr.Dataset | None = None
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
    potential: str
    supplied: bool  # the thermal frames are the user's, not simulated here
    threshold: float
    gap_fs: float
    classify_block_fs: float
    smoothing_angstrom2: float
    block_fs: float
    frequencies_thz: Sequence[float]
    findings: list[str] = field(default_factory=list)
    limits: list[str] = field(default_factory=list)

    def blocks(self, run: Run) -> np.ndarray:
        return time_blocks(run.frames, run.spacing_fs, self.block_fs)

    def distribution(self, run: Run, lsi: np.ndarray) -> Distribution:
        return Distribution(lsi, self.blocks(run), self.smoothing_angstrom2)

    def confusion(self, run: Run) -> np.ndarray:
        if run.requenched is None:
            return np.zeros((2, 2), int)
        return confusion(run.inherent, run.requenched, self.threshold)

    def colour(self, run: Run) -> tuple[float, ...]:
        """Blue for the coldest run, through purple, to orange for the hottest."""
        place = [other.temperature for other in self.runs].index(run.temperature)
        return colormaps["plasma"](0.75 * place / max(len(self.runs) - 1, 1))

    @property
    def examples(self) -> list[Run]:
        """The coldest, middle and hottest runs, for figures with a panel per temperature."""
        return [self.runs[place] for place in sorted({0, len(self.runs) // 2, len(self.runs) - 1})]


def read_study(files: Mapping[str, Paths], temperatures: Sequence[str], **settings: Any) -> Study:
    """A study from its files: "accuracies", and for 300 K "thermal_300", "inherent_300" and, where there are any,
    "requenched_300" and "equilibration_300"."""
    load, runs = Shards(files), []
    for name in sorted(temperatures, key=float):
        run = Run(float(name), load("thermal", name, DESCRIPTORS), load("inherent", name, DESCRIPTORS))
        if paths := files.get(f"requenched_{name}"):
            run.requenched = join(paths, ["lsi"], ["converged"])
        if paths := files.get(f"equilibration_{name}"):
            run.equilibration = xr.concat([read_scalars(path)[["time", "energy"]] for path in paths], "frame")
        if "surface_share" in (imported := join(files[f"thermal_{name}"], [], ["surface_share"])):
            run.surface_share = float(imported["surface_share"].mean())
        runs.append(run)
    accuracies = pd.concat([read_dataset(path).to_dataframe() for path in files["accuracies"]], ignore_index=True)
    return Study(runs, accuracies, **settings)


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


def listing(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def span(values: Iterable[float], form: str = "g") -> str:
    """'3' or '3 to 5'."""
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(format(value, form) for value in (ordered[0], ordered[-1])))
