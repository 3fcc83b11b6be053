"""The states of the local-order study: the config's `states` and `trajectories`, and the names that they get."""

# ruff: noqa: RUF012  (pydantic copies mutable defaults)

import math
import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from waterorder.settings.classifiers import OneOrMore
from waterorder.settings.sampling import Density, File, MdSettings, Molecules, Potential, Pressure, Temperature
from waterorder.settings.section import Section


class State(Section):
    """The identity of one run, and the conditions that it samples."""

    name: str  # such as "300", "260_1000bar_spce_r2" or the user's own
    temperature_k: float
    potential: str | dict[str, Any] | None  # that quenches its frames. It may be unknown if the minima are the user's.
    made_by: str | dict[str, Any] | None = None  # the potential that made them, if that is known
    pressure_bar: float | None = None  # if the run is at constant pressure
    density_g_cm3: float | None = None  # if it is at constant volume, and simulated here
    replica: int = 1
    supplied: bool = False  # whether its frames are the user's

    @property
    def folder(self) -> str:
        return f"T{self.name}" if self.name[0].isdigit() else self.name

    @property
    def title(self) -> str:
        """For a legend or a sentence: "300 K", "260 K, 1000 bar, spce, r2", or the user's name."""
        if not self.name[0].isdigit():
            return self.name
        temperature, *rest = re.sub(r"(?<=\d)gcm3", " g/cm³", re.sub(r"(?<=\d)bar", " bar", self.name)).split("_")
        return ", ".join([f"{temperature} K", *rest])

    def order(self) -> tuple[float, float, str]:
        """Coldest first, then by pressure."""
        return self.temperature_k, -math.inf if self.pressure_bar is None else self.pressure_bar, self.name


def _name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_.-]{0,63}", name) or name == "pooled":
        raise ValueError(f"'{name}' cannot name a folder of results. Take a letter, then letters, digits, _, - and .")
    return re.sub(r"^T(?=\d)", "", name)


Name = Annotated[str, AfterValidator(_name)]


class Simulated(NamedTuple):
    state: State
    md: MdSettings


class StateGroup(Section):
    """Every combination of the values listed under its first five keys. What it leaves out is as in `md`."""

    temperature_k: OneOrMore[Temperature]
    pressure_bar: OneOrMore[Pressure] | None = None
    density_g_cm3: OneOrMore[Density] | None = None
    potential: OneOrMore[Potential] | None = None
    replica: OneOrMore[PositiveInt] = [1]
    name: Name | None = None
    molecules: Molecules | None = None
    equilibration_ps: NonNegativeFloat | None = None
    production_ps: PositiveFloat | None = None
    snapshot_spacing_fs: PositiveFloat | None = None

    @model_validator(mode="after")
    def _one_ensemble(self) -> Self:
        if self.pressure_bar and self.density_g_cm3:
            raise ValueError("give either pressure_bar or density_g_cm3")
        return self

    def runs(self, md: MdSettings, usual: str | dict[str, Any]) -> Iterator[Simulated]:
        """A name holds only what the entry itself gives, so that no other entry can change it."""
        sizes = {"molecules", "equilibration_ps", "production_ps", "snapshot_spacing_fs"}
        choices: list[Any] = [self.pressure_bar or [None], self.density_g_cm3 or [None], self.potential or [None]]
        for kelvin, (bar, density, given), replica in product(self.temperature_k, product(*choices), self.replica):
            changes = self.model_dump(include=sizes, exclude_none=True) | {"density_g_cm3": density or md.density_g_cm3}
            run = md.model_copy(update=changes).resolved(potential := given or usual, kelvin)
            state = State(
                name=self.name or state_name(kelvin, bar, density, given, replica),
                temperature_k=kelvin,
                potential=potential,
                made_by=potential,
                pressure_bar=bar,
                density_g_cm3=run.density_g_cm3 if bar is None else None,
                replica=replica,
            )
            yield Simulated(state, run)


class TrajectorySettings(Section):
    path: File | Annotated[list[File], Field(min_length=1)]
    temperature_k: Temperature
    pressure_bar: Pressure | None = None
    potential: Potential | None = None
    name: Name | None = None
    frame_spacing_fs: PositiveFloat | None = None
    file_times: bool = True
    inherent: File | None = None
    solute: Literal["free", "frozen"] = "free"
    topology: File | None = None
    types: str | dict[int | str, str] | None = None
    cell: str | list[float] | None = None
    frames: Annotated[str, Field(pattern=r"^(-?\d+)?:(-?\d+)?(:([1-9]\d*)?)?$")] | None = None
    length_unit: Literal["angstrom", "bohr", "nm", "pm"] | None = None

    @property
    def stride(self) -> int:
        return int(f"{self.frames or ''}::".split(":")[2] or 1)

    def reading(self) -> dict[str, Any]:
        """The reader's options."""
        return self.model_dump(mode="json", include={"topology", "types", "cell", "frames", "length_unit"})

    def files(self, structure: str) -> list[str]:
        """All that reading the "thermal" or "inherent" frames depends on."""
        source = self.path if structure == "thermal" else self.inherent
        paths = [*(source if isinstance(source, list) else [source]), self.topology, self.cell]
        return [path for path in paths if isinstance(path, str) and Path(path).is_file()]


def state_name(
    kelvin: float, bar: float | None = None, density: float | None = None, potential: Any = None, replica: int = 1
) -> str:
    parts = [
        f"{kelvin:.10g}",
        None if bar is None else f"{bar:.10g}bar",
        density and f"{density:.10g}gcm3",
        potential and potential_word(potential),
        replica > 1 and f"r{replica}",
    ]
    return "_".join(str(part) for part in parts if part)


def potential_word(potential: str | dict[str, Any]) -> str:
    name = Path(potential).stem if isinstance(potential, str) else re.split("[.:]", potential["calculator"])[-1]
    return re.sub(r"[^A-Za-z0-9.]", "-", name)
