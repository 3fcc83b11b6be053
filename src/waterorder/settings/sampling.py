"""The config's `md`, `trajectories` and `quench` sections: where snapshots come from, and how they are relaxed."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, model_validator

from waterorder.core import limits
from waterorder.settings.section import Section

METHOD_NAMES = {"lbfgs": "L-BFGS", "cg": "conjugate gradient", "steepest": "steepest descent"}


def existing(path: str) -> str:
    found = Path(path).expanduser()
    if not found.is_file():
        raise ValueError(f"there is no file {found.absolute()}")
    return str(found)


File = Annotated[str, AfterValidator(existing)]
Temperature = Annotated[float, Field(gt=limits.TEMPERATURE[0], le=limits.TEMPERATURE[1])]


class MdSettings(Section):
    molecules: Annotated[int, Field(ge=2, le=limits.BOX_MOLECULES)] = 128
    density_g_cm3: Annotated[float, Field(gt=limits.DENSITY[0], le=limits.DENSITY[1])] = 1.001
    timestep_fs: Annotated[float, Field(gt=0, le=2)] = 0.5
    thermostat_time_fs: PositiveFloat = 100.0
    equilibration_ps: NonNegativeFloat = 2.5
    production_ps: PositiveFloat = 15.0
    snapshot_spacing_fs: PositiveFloat = 25.0
    segment_snapshots: Annotated[int, Field(ge=1)] = 300

    @model_validator(mode="after")
    def _times_divide(self) -> Self:
        for key, unit in (
            ("snapshot_spacing_fs", self.timestep_fs),
            ("equilibration_ps", self.snapshot_spacing_fs / 1000),
            ("production_ps", self.snapshot_spacing_fs / 1000),
        ):
            value = getattr(self, key)
            if not math.isclose(value / unit, round(value / unit)):
                part = "time steps" if key.endswith("fs") else "snapshot spacings"
                raise ValueError(f"{key} must be a whole number of {part}. Try {math.ceil(value / unit) * unit:g}")
        if self.thermostat_time_fs <= (least := limits.THERMOSTAT_STEPS * self.timestep_fs):
            raise ValueError(f"thermostat_time_fs must be above {least:g} at this time step. Try 100")
        return self

    def snapshots(self, phase: str) -> int:
        """How many the phase "equilibration" or "production" records."""
        return round(1000 * getattr(self, f"{phase}_ps") / self.snapshot_spacing_fs)


class TrajectorySettings(Section):
    path: File
    temperature_k: Temperature
    frame_spacing_fs: PositiveFloat
    inherent: File | None = None
    topology: File | None = None
    types: str | dict[int | str, str] | None = None
    cell: str | list[float] | None = None
    frames: Annotated[str, Field(pattern=r"^(-?\d+)?:(-?\d+)?(:([1-9]\d*)?)?$")] | None = None
    length_unit: Literal["angstrom", "bohr", "nm", "pm"] | None = None

    @property
    def spacing_fs(self) -> float:
        """Between the frames that `frames` selects."""
        return self.frame_spacing_fs * int(f"{self.frames or ''}::".split(":")[2] or 1)

    def reading(self) -> dict[str, Any]:
        """The reader's options, for both files. Without a quench, water may share the box with other atoms."""
        options = self.model_dump(mode="json", include={"topology", "types", "cell", "frames", "length_unit"})
        return options | dict.fromkeys(("allow_others", "paired"), self.inherent is not None)

    def companions(self) -> list[str]:
        """The other files that reading depends on."""
        return [path for path in (self.topology, self.cell) if isinstance(path, str) and Path(path).is_file()]


class Check(NamedTuple):
    """Another way to quench some of the snapshots."""

    name: str  # in the report
    snapshots: int
    changes: dict[str, Any]  # to the settings of the quench
    displacement: float = 0.0  # Å, the standard deviation of the noise that is first added to each coordinate


class QuenchSettings(Section):
    method: Literal["lbfgs", "cg", "steepest"] = "lbfgs"
    tolerance_mev_per_angstrom: PositiveFloat = 5.0
    max_evaluations: Annotated[int, Field(ge=1, le=10**9)] | None = None
    check_snapshots: NonNegativeInt = 12
    steepest_snapshots: NonNegativeInt = 1
    check_tolerance_factors: list[Annotated[float, Field(ge=0.01, le=100)]] = Field(default=[0.2])
    check_displacements_angstrom: list[Annotated[float, Field(ge=1e-9, le=0.1)]] = Field(default=[0.001])

    def checks(self, precision: str) -> dict[str, Check]:
        """By the name of their block. "check" is the other minimiser. Tolerances stay within the precision's reach."""
        count, other = self.check_snapshots, "cg" if self.method == "lbfgs" else "lbfgs"
        checks = {"check": Check(METHOD_NAMES[other], count, {"method": other, "max_evaluations": None})}
        if self.method != "steepest":
            changes: dict[str, Any] = {"method": "steepest", "max_evaluations": None}
            checks["check_steepest"] = Check(METHOD_NAMES["steepest"], min(count, self.steepest_snapshots), changes)
        for factor in self.check_tolerance_factors:
            tolerance = max(factor * self.tolerance_mev_per_angstrom, limits.QUENCH_TOLERANCE[precision][0])
            tolerance = float(f"{tolerance:g}")
            changes = {"tolerance_mev_per_angstrom": tolerance}
            checks[f"check_tolerance_{tolerance:g}"] = Check(f"tolerance {tolerance:g} meV/Å", count, changes)
        for size in self.check_displacements_angstrom:
            checks[f"check_displaced_{size:g}"] = Check(f"displaced by {size:g} Å", count, {}, float(f"{size:g}"))
        return {block: check for block, check in checks.items() if check.snapshots}
