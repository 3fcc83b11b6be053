"""The config's `md` and `quench` sections, and the types of key that several sections share."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from waterorder.core import limits, units
from waterorder.core.errors import InputError
from waterorder.dynamics.run import NewBox, Run, check_run, usual_timestep
from waterorder.io.models.naming import is_file, named
from waterorder.potentials.registry import BUILT_IN
from waterorder.settings.messages import with_keys
from waterorder.settings.section import Section

METHOD_NAMES = {"lbfgs": "L-BFGS", "cg": "conjugate gradient", "steepest": "steepest descent"}
TRAINED_POTENTIALS = ("trained", "active")  # those that the workflow makes itself
_PAPER_DENSITY = 1.001  # g/cm³
# Below each temperature: the ps of a run, and the fs between snapshots. They suffice for the test for two peaks in 128
# TTM3-F molecules.
_USUAL_RUNS = ((255.0, 720.0, 800.0), (285.0, 300.0, 300.0), (330.0, 120.0, 120.0), (math.inf, 75.0, 50.0))
_COSTLY_RUN = (15.0, 50.0)  # of path integrals, and of any potential that is not built in
_MOST_USUAL_SNAPSHOTS = 1500
_HEAVIER = (units.OXYGEN_MASS + 2 * units.DEUTERIUM_MASS) / (units.OXYGEN_MASS + 2 * units.HYDROGEN_MASS)


def existing(path: str) -> str:
    found = Path(path).expanduser()
    if not found.is_file():
        raise ValueError(f"there is no file {found.absolute()}")
    return str(found)


def _known(potential: Any) -> Any:
    if isinstance(potential, str) and is_file(potential):
        potential = existing(potential)
    if potential not in TRAINED_POTENTIALS:
        named(potential)
    return potential


def _meant(kelvin: Any) -> Any:
    """[273,15] is two temperatures to YAML, and 25 is more likely Celsius than a glass."""
    if str(kelvin).isdecimal() and 0 < (kelvin := int(kelvin)) < 100:
        raise ValueError(
            f"is {kelvin} K meant? Temperatures are in kelvin, and decimals take a point, as in 273.15. "
            f"If it is, write {kelvin}.0"
        )
    return kelvin


File = Annotated[str, AfterValidator(existing)]
Potential = Annotated[str | dict[str, Any], BeforeValidator(_known)]
Temperature = Annotated[float, Field(gt=limits.TEMPERATURE[0], le=limits.TEMPERATURE[1]), BeforeValidator(_meant)]
Pressure = Annotated[float, Field(gt=limits.PRESSURE[0], le=limits.PRESSURE[1])]
Density = Annotated[float, Field(gt=limits.DENSITY[0], le=limits.DENSITY[1])]
Molecules = Annotated[int, Field(ge=2, le=limits.BOX_MOLECULES)]


class MdSettings(Section):
    molecules: Molecules = 128
    density_g_cm3: Density | None = None
    timestep_fs: Annotated[float, Field(gt=0, le=10)] | None = None
    thermostat_time_fs: PositiveFloat = 100.0
    beads: Annotated[int, Field(ge=1, le=1024)] = 1
    heavy: bool = False
    equilibration_ps: NonNegativeFloat = 2.5
    production_ps: PositiveFloat | None = None
    snapshot_spacing_fs: PositiveFloat | None = None
    segment_snapshots: Annotated[int, Field(ge=1)] = 300

    def integration(self, potential: Any, kelvin: float = math.inf) -> dict[str, Any]:
        """How any box is run with this potential, up to a temperature."""
        long = self.production_ps is None and self.beads == 1
        trained = potential in TRAINED_POTENTIALS
        usual = limits.INNER_STEP if trained else usual_timestep(named(potential), long, kelvin=kelvin)
        fields = self.model_dump(include={"thermostat_time_fs", "beads", "heavy"})
        density = self.density_g_cm3 or _PAPER_DENSITY * (_HEAVIER if self.heavy else 1)
        timestep = self.timestep_fs or usual
        if usual > limits.INNER_STEP and not self.timestep_fs and self.snapshot_spacing_fs:
            timestep = self.snapshot_spacing_fs / math.ceil(self.snapshot_spacing_fs / usual)
        try:
            check_run(Run(NewBox(self.molecules, density), 300, timestep=timestep, beads=self.beads), _rigid(potential))
        except InputError as error:
            raise InputError(f"md: {with_keys(str(error))}") from None
        if self.thermostat_time_fs <= (least := limits.THERMOSTAT_STEPS * timestep):
            raise InputError(f"md: thermostat_time_fs must be above {least:g} at this time step. Try 100.")
        return fields | {"density_g_cm3": density, "timestep_fs": timestep}

    def resolved(self, potential: Any, kelvin: float) -> Self:
        """With no key left to the potential or the temperature."""
        fields = self.integration(potential, kelvin)
        cheap = self.beads == 1 and potential not in TRAINED_POTENTIALS and named(potential).name in BUILT_IN
        usual, spacing = next(run[1:] for run in _USUAL_RUNS if kelvin < run[0]) if cheap else _COSTLY_RUN
        spacing = self.snapshot_spacing_fs or ((50.0 if _rigid(potential) else 25.0) if self.production_ps else spacing)

        def whole_spacings(picoseconds: float) -> float:
            return math.ceil(round(1000 * picoseconds / spacing, 6)) * spacing / 1000

        length = self.production_ps or whole_spacings(min(usual, _MOST_USUAL_SNAPSHOTS * spacing / 1000))
        settling = self.equilibration_ps
        if not (self.production_ps or self.snapshot_spacing_fs):
            settling = whole_spacings(settling)
        for key, value, unit in (
            ("snapshot_spacing_fs", spacing, fields["timestep_fs"]),
            ("equilibration_ps", settling, spacing / 1000),
            ("production_ps", length, spacing / 1000),
        ):
            if not math.isclose(value / unit, round(value / unit)):
                part, whole = "time steps" if key.endswith("fs") else "snapshot spacings", math.ceil(value / unit)
                raise InputError(f"md: {key} must be a whole number of {part}. Try {whole * unit:g}.")
        fields |= {"snapshot_spacing_fs": spacing, "equilibration_ps": settling, "production_ps": length}
        return self.model_copy(update=fields)

    @property
    def spacing(self) -> float:
        """In fs, once it is resolved."""
        assert self.snapshot_spacing_fs
        return self.snapshot_spacing_fs

    def snapshots(self, phase: str) -> int:
        """How many the phase "equilibration" or "production" records."""
        return round(1000 * getattr(self, f"{phase}_ps") / self.spacing)


def _rigid(potential: Any) -> bool:
    return potential not in TRAINED_POTENTIALS and named(potential).geometry is not None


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
    steepest_snapshots: NonNegativeInt = 0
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
