"""An ASE calculator as the engine of a potential. It sees the atoms in their source's order."""

from contextlib import suppress
from typing import Any

import numpy as np
from ase import Atoms
from ase.calculators.calculator import PropertyNotImplementedError

from waterorder.core.system import System
from waterorder.potentials.external import Engine


class Ase(Engine):
    def __init__(self, calculator: Any, system: System) -> None:
        self.name = f"The calculator {type(calculator).__name__}"
        self.order = np.argsort(system.places)
        self.atoms = Atoms(system.numbers[self.order], masses=system.masses[self.order], calculator=calculator)

    def __call__(self, positions: np.ndarray, cell: np.ndarray | None) -> tuple[float, np.ndarray]:
        atoms, forces = self._placed(positions, cell), np.empty_like(positions)
        forces[self.order] = atoms.get_forces()
        with suppress(PropertyNotImplementedError):  # with electronic smearing, forces derive from the free energy
            return atoms.get_potential_energy(force_consistent=True), forces
        return atoms.get_potential_energy(), forces

    def virial(self, positions: np.ndarray, cell: np.ndarray | None) -> np.ndarray:
        if cell is not None:
            with suppress(PropertyNotImplementedError):
                return -self._placed(positions, cell).get_stress(voigt=False) * self.atoms.get_volume()
        return super().virial(positions, cell)

    def _placed(self, positions: np.ndarray, cell: np.ndarray | None) -> Atoms:
        self.atoms.positions, self.atoms.pbc = positions[self.order], cell is not None
        self.atoms.cell = np.zeros((3, 3)) if cell is None else cell
        return self.atoms
