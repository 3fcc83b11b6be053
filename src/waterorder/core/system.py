"""What is simulated or analysed: elements, masses, which atoms form which molecule, and constraints.

Every kernel takes the atoms in one layout: water first, as O, H, H, and then all other atoms. `System.arranged` puts a
file's atoms into it, and `System.restored` back.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from waterorder.core import units
from waterorder.core.cell import volume
from waterorder.core.geometry import Geometry

WATER_NUMBERS = (8, 1, 1)


@dataclass(frozen=True, eq=False)
class System:
    """Every array has one entry per atom, in the kernels' layout."""

    numbers: np.ndarray  # atomic numbers
    masses: np.ndarray  # Da
    molecules: int  # of water
    places: np.ndarray  # where each atom stands in its source
    geometry: Geometry | None = None  # if the water is rigid
    frozen: np.ndarray | None = None  # which of the other atoms never move, if any

    @classmethod
    def water(cls, molecules: int, heavy: bool = False) -> "System":
        hydrogen = units.DEUTERIUM_MASS if heavy else units.HYDROGEN_MASS
        masses = np.tile([units.OXYGEN_MASS, hydrogen, hydrogen], molecules)
        return cls(np.tile(WATER_NUMBERS, molecules), masses, molecules, np.arange(3 * molecules))

    @classmethod
    def filling(cls, positions: Any) -> "System":
        """Light water with as many atoms as these positions over (..., atom, 3)."""
        return cls.water(positions.shape[-2] // 3)

    @classmethod
    def of(cls, numbers: np.ndarray, masses: np.ndarray, water: np.ndarray, others: np.ndarray) -> "System":
        """From a source's atoms, given the places of each molecule's O, H and H, and of the other atoms to keep."""
        places = np.concatenate([water.ravel(), others]).astype(int)
        return cls(numbers[places], masses[places], len(water), places)

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def is_pure(self) -> bool:
        return len(self) == 3 * self.molecules

    @property
    def has_loose_hydrogen(self) -> bool:
        """Whether a hydrogen that is no part of a water molecule can move."""
        moving = self.numbers if self.frozen is None else self.numbers * ~self.frozen
        return 1 in moving[3 * self.molecules :]

    def with_solute_frozen(self) -> "System":
        return self if self.is_pure else replace(self, frozen=np.arange(len(self)) >= 3 * self.molecules)

    def arranged(self, vectors: np.ndarray) -> np.ndarray:
        """Values over (..., atom, 3), from the source's order into the layout."""
        return vectors[..., self.places, :]

    def restored(self, vectors: np.ndarray) -> np.ndarray:
        """Values over (..., atom, 3), from the layout into the source's order."""
        return vectors[..., np.argsort(self.places), :]

    def waters(self, vectors: Any) -> Any:
        """The water's part of values over (..., atom, 3), over (..., molecule, site, 3)."""
        return by_molecule(vectors[..., : 3 * self.molecules, :])

    def oxygens(self, vectors: Any) -> Any:
        return self.waters(vectors)[..., 0, :]

    def centres(self, positions: Any) -> Any:
        """The water molecules' centres of mass."""
        masses = self.waters(self.masses[:, None])
        return (masses * self.waters(positions)).sum(axis=-2) / masses.sum(axis=-2)

    def density(self, cell: np.ndarray) -> float:
        """Of all the atoms, in g/cm³."""
        return float(self.masses.sum()) / (volume(cell) * units.GRAM_PER_CM3)


def by_molecule(water: Any) -> Any:
    """Values of water atoms over (..., atom, 3), over (..., molecule, site, 3). The sites are O, H and H."""
    return water.reshape(*water.shape[:-2], water.shape[-2] // 3, 3, water.shape[-1])
