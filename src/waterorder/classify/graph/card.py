"""What a trained network is: its weights, and a card that says what it learned from. This does not load JAX."""

from typing import NamedTuple

import numpy as np

from waterorder.classify.domain import Range

# Each molecule carries VECTORS vectors. The first three are how far its oxygen has been moved, the bisector of its
# H-O-H angle, and the direction from one hydrogen to the other. The network makes up the rest.
VECTORS = 8
RADIAL = 16  # functions of the distances within a pair
OUTPUTS = ("natural", "balanced", "root_lsi")


class Card(NamedTuple):
    origin: str
    temperatures_k: list[float]
    molecules: list[int]  # in each run
    threshold_angstrom2: float
    training_frames: int
    validation_accuracy: float  # balanced within each temperature
    ranges: dict[str, Range]
    note: str = ""  # why there are no weights, if there are none
    potential: str = ""  # whose quench made the labels, if that is known

    def text(self) -> str:
        kelvin = " to ".join(dict.fromkeys(f"{end(self.temperatures_k):g}" for end in (min, max)))
        return (
            f"{self.training_frames:,} frames from {self.origin} at {kelvin} K; LD is an inherent LSI above "
            f"{self.threshold_angstrom2:g} Å²; balanced accuracy {self.validation_accuracy:.2f} on validation frames"
        )


class Model(NamedTuple):
    weights: dict[str, np.ndarray]
    neighbours: int
    card: Card

    @property
    def size(self) -> tuple[int, int]:
        """Layers and width."""
        layers, _, width = self.weights["pair_in"].shape
        return layers, width


def weight_shapes(layers: int, width: int) -> dict[str, tuple[int, ...]]:
    """A molecule's state has `width` numbers, and a pair's half as many. Arrays of three axes are stacked by layer."""
    pair = width // 2
    return {
        "start": (2, width),
        "ends": (layers, width, 2 * width),
        "pair_in": (layers, RADIAL + 3 * VECTORS + pair, width),
        "pair_out": (layers, width, pair + 2 * VECTORS),
        "mixing": (layers, 2 * VECTORS, 2 * VECTORS),
        "molecule_in": (layers, width + pair + 2 * VECTORS + 1, 2 * width),
        "molecule_out": (layers, 2 * width, width + 2 * VECTORS),
        "head_in": (width, 2 * width),
        "head_out": (2 * width, len(OUTPUTS)),
        "pair_head": (pair, 2),
        "calibration": (2, 1),  # the slope and the offset of the natural log odds
    }
