"""The config's `order_parameter` and `transfer` sections."""

# ruff: noqa: RUF012  (pydantic copies mutable defaults)

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from waterorder.core import limits
from waterorder.settings.classifiers import Fraction, OneOrMore
from waterorder.settings.sampling import Potential, Temperature
from waterorder.settings.section import Section


class TreeSettings(Section):
    leaves: OneOrMore[Annotated[int, Field(ge=2, le=4096)]] = [31]
    learning_rate: Fraction = 0.1
    max_trees: PositiveInt = 200


class GraphSettings(Section):
    layers: Annotated[int, Field(ge=1, le=32)] = 3
    width: Annotated[int, Field(ge=4, le=256)] = 32
    neighbours: Annotated[int, Field(ge=6, le=48)] = 16
    epochs: PositiveFloat = 3.0


class OrderParameterSettings(Section):
    models: list[Literal["trees", "graph", "shipped"]] = ["trees", "graph", "shipped"]
    trees: TreeSettings = TreeSettings()
    graph: GraphSettings = GraphSettings()


class TransferSystem(Section):
    potential: Potential
    molecules: Annotated[int, Field(ge=16, le=limits.BOX_MOLECULES)]


class TransferSettings(Section):
    systems: list[TransferSystem] = [TransferSystem(potential="qtip4pf", molecules=128)]
    temperatures_k: OneOrMore[Temperature] = [300.0]
    equilibration_ps: NonNegativeFloat = 1.0
    snapshots: Annotated[int, Field(ge=3)] = 6
    spacing_fs: Annotated[float, Field(ge=2)] = 250.0
