"""The shape of a rigid water molecule. The config uses it, so it loads no array library."""

from typing import NamedTuple


class Geometry(NamedTuple):
    bond: float  # Å
    angle: float  # degrees
