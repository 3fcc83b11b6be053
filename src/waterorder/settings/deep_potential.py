"""The config's `deep_potential` section: where labelled frames come from, how models are trained, and the study."""

# ruff: noqa: RUF012  (pydantic copies mutable defaults)

import os
import re
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeFloat, field_validator, model_validator

from waterorder.core.errors import suggestion
from waterorder.fitting import WIDEST_LAYER
from waterorder.io.models.naming import is_file, named
from waterorder.potentials.registry import BUILT_IN
from waterorder.settings.classifiers import OneOrMore
from waterorder.settings.sampling import Density, Temperature, existing
from waterorder.settings.section import Section

PUBLISHED = "published"
PUBLISHED_ADDRESS = (
    "https://raw.githubusercontent.com/marciosampaio/Water-Deep-Potential-Training-Data-Set-/"
    "c4b8ed3ef390c16ad6d087016f294fb7dba9fe1a"
)
# Programs that solve for the electrons, as the names of their ASE calculators have them. MD with them is out of reach.
_FIRST_PRINCIPLES = re.compile(
    r"\b(abacus|abinit|aims|castep|cp2k|crystal|dftb|dftk|elk|espresso|exciting|gaussian|gpaw|jdftx|nwchem|octopus"
    r"|onetep|openmx|orca|psi4|pyscf|qchem|siesta|socketio|sparc|turbomole|vasp)\b",
    re.IGNORECASE,
)

BadFrames = Literal["stop", "drop", "keep", "keep-outliers"]
Beads = Annotated[int, Field(ge=1, le=256)]
Spacing = Annotated[int, Field(ge=1, le=10**6)]


class Labeller(Section):
    """One of our potentials, or the dotted name of an ASE calculator. A bare name stands for `calculator`."""

    calculator: str = "ttm3f"
    arguments: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"calculator": value} if isinstance(value, str) else value

    @field_validator("calculator")
    @classmethod
    def _named(cls, name: str) -> str:
        if "." not in name and name not in BUILT_IN:
            raise ValueError(
                f"'{name}' is neither built in nor a class such as ase.calculators.cp2k.CP2K. "
                f"{suggestion(name.lower(), BUILT_IN)}"
            )
        return existing(name) if is_file(name) else name

    @model_validator(mode="after")
    def _arguments_are_used(self) -> Self:
        if self.arguments and self.is_ours:
            raise ValueError(f"{self.calculator} takes no arguments")
        return self

    @property
    def is_ours(self) -> bool:
        return self.calculator in BUILT_IN or is_file(self.calculator)

    @property
    def is_fast(self) -> bool:
        """Whether it can be simulated."""
        return self.is_ours or not _FIRST_PRINCIPLES.search(self.calculator)

    @property
    def potential(self) -> str | dict[str, Any]:
        """As `named` takes it."""
        return self.calculator if self.is_ours else self.model_dump()

    @property
    def files(self) -> list[str]:
        """Its own, and those that its arguments name, be it inside a text such as CP2K's input."""
        words = re.findall(r"[^\s'\",=\[\]{}]+", str([*self.arguments.values()]).replace("\\n", " "))
        return list(dict.fromkeys([*named(self.potential).files, *filter(os.path.isfile, words)]))

    def described(self) -> str:
        if self.is_ours:
            return f"{named(self.calculator).title} (model labels, not DFT)"
        return f"the ASE calculator {self.calculator}"


def _flexible(labeller: Labeller) -> Labeller:
    if labeller.calculator in BUILT_IN and BUILT_IN[labeller.calculator].geometry:
        raise ValueError(f"{labeller.calculator} is rigid, so it cannot label frames whose bonds vary. Try qtip4pf")
    return labeller


class ReadingSettings(Section):
    types: str | dict[int | str, str] | None = None
    cell: str | list[float] | None = None
    length_unit: Literal["angstrom", "bohr", "nm", "pm"] | None = None
    energy_unit: Literal["ev", "hartree", "rydberg", "kcal/mol", "kj/mol"] | None = None
    force_unit: str | None = None
    key_prefix: str | None = None
    format: str | None = None


class SamplingSettings(Section):
    molecules: Annotated[int, Field(ge=2, le=1024)] = 64
    temperatures_k: OneOrMore[Temperature] = [300.0, 600.0]
    densities_g_cm3: OneOrMore[Density] = [0.88, 1.0, 1.2]
    frames_per_state: Annotated[int, Field(ge=2, le=10**5)] = 30
    spacing_fs: Spacing = 500
    equilibration_ps: NonNegativeFloat = 2.0
    bond_spread_angstrom: Annotated[float, Field(ge=0, le=0.09)] = 0.071
    angle_spread_degrees: Annotated[float, Field(ge=0, le=12)] = 8.0
    beads: Beads = 1

    @property
    def states(self) -> list[tuple[float, float]]:
        return list(product(sorted(self.temperatures_k), sorted(self.densities_g_cm3)))


class TrainingSettings(Section):
    recipe: Literal["fast", "paper"] = "fast"
    steps: Annotated[int, Field(ge=1, le=10**9)] | None = 1000
    fitting: OneOrMore[Annotated[int, Field(ge=1, le=WIDEST_LAYER)]] | None = None


class StudySettings(Section):
    test_share: Annotated[float, Field(gt=0, le=0.5)] = 0.1
    fractions: list[Annotated[float, Field(ge=1e-4, le=1)]] = [0.1, 0.3, 1.0]
    folds: Annotated[int, Field(ge=0, le=100)] = 3
    seeds: Annotated[int, Field(ge=1, le=20)] | None = None
    target_force_mev_per_angstrom: Annotated[float, Field(gt=0)] = 50.0
    target_energy_mev_per_atom: Annotated[float, Field(gt=0)] = 1.0

    @field_validator("folds")
    @classmethod
    def _several(cls, folds: int) -> int:
        if folds == 1:
            raise ValueError("one fold leaves nothing to train on. Give 2 or more, or 0 for no cross-validation")
        return folds


class ControlSettings(Section):
    frames: Annotated[int, Field(ge=0, le=10**5)] = 40
    temperature_k: Temperature = 330.0
    spacing_fs: Spacing = 500
    labeller: Annotated[Labeller, AfterValidator(_flexible)] = Labeller()

    @field_validator("frames")
    @classmethod
    def _enough(cls, frames: int) -> int:
        if 0 < frames < 10:
            raise ValueError("the control needs 10 frames or more, or 0 to leave it out")
        return frames


class DeepPotentialSettings(Section):
    data: OneOrMore[str] | None = None
    published_source: str = PUBLISHED_ADDRESS
    reading: ReadingSettings = ReadingSettings()
    bad_frames: BadFrames = "stop"
    labeller: Annotated[Labeller, AfterValidator(_flexible)] = Labeller()
    block_frames: Annotated[int, Field(ge=1)] = 100
    sampling: SamplingSettings = SamplingSettings()
    training: TrainingSettings = TrainingSettings()
    study: StudySettings = StudySettings()
    control: ControlSettings = ControlSettings()

    @property
    def seeds(self) -> int:
        """Trainings of each size. Several are worth their time only if each goes on until it has converged."""
        return self.study.seeds or (1 if self.training.steps else 3)

    @field_validator("data")
    @classmethod
    def _present(cls, paths: list[str] | None) -> list[str] | None:
        return paths if paths in (None, [PUBLISHED]) else [_existing_path(path) for path in paths or []]

    @field_validator("published_source")
    @classmethod
    def _address_or_folder(cls, source: str) -> str:
        return source if source.startswith(("http://", "https://")) else _existing_path(source)


def _existing_path(path: str) -> str:
    found = Path(path).expanduser()
    if not found.exists():
        raise ValueError(f"there is no file or folder {found.absolute()}")
    return str(found)
