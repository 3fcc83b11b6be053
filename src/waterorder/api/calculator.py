"""Our potentials as ASE calculators."""

import os
from collections import Counter
from collections.abc import Sequence

import jax
import numpy as np
from ase import Atoms
from ase.calculators.calculator import Calculator, PropertyNotImplementedError, all_changes
from ase.stress import full_3x3_to_voigt_6_stress

from waterorder.core.bonding import in_file_order, made_whole
from waterorder.core.cell import is_similar, volume
from waterorder.core.errors import InputError
from waterorder.core.runtime import compilation_cache
from waterorder.core.system import System, by_molecule
from waterorder.io.models.naming import named
from waterorder.potentials.description import Description, Precision, checked_precision
from waterorder.potentials.evaluator import Evaluator


def calculator(potential: str | os.PathLike[str], precision: Precision = "single") -> Calculator:
    """An ASE calculator of energy, forces and stress for a built-in potential or the path of a model.

    Atoms may come in any order, and molecules may be cut by the boundary. `precision="double"` also tightens the Ewald
    sum and the dipole solver. If JAX has no compilation cache yet, it is given ours.
    """
    description, precision = named(potential), checked_precision(precision)
    if not jax.config.jax_compilation_cache_dir:  # type: ignore[attr-defined]
        jax.config.update("jax_compilation_cache_dir", compilation_cache())
    return WaterCalculator(description, precision)


class WaterCalculator(Calculator):
    implemented_properties = ["energy", "free_energy", "forces", "stress"]  # noqa: RUF012

    def __init__(self, potential: Description, precision: Precision) -> None:
        super().__init__()
        self.potential, self.precision = potential, precision
        self._evaluator: Evaluator | None = None
        self._built_for, self._order = Atoms(), np.zeros(0, int)

    def calculate(
        self,
        atoms: Atoms | None = None,
        properties: Sequence[str] = ("energy",),
        system_changes: Sequence[str] = all_changes,
    ) -> None:
        self.results = {}  # `get_properties` comes here without the reset that the other getters make
        super().calculate(atoms, properties, system_changes)
        atoms = self.atoms
        assert atoms is not None
        cell = _cell(atoms)
        if "stress" in properties and cell is None:
            raise PropertyNotImplementedError("A cluster has no stress.")
        if not np.isfinite(atoms.positions).all():
            raise InputError("A position is not a finite number.")
        if self._evaluator is None or not self._still_fits(atoms):
            self._evaluator, self._order = None, np.zeros(0, int)
        if self.potential.molecular:
            self._order, positions = _whole_molecules(atoms, cell, self._order)
        else:
            self._order, positions = np.arange(len(atoms)), atoms.positions
        if self._evaluator is None:
            molecules = System.filling(positions).molecules * self.potential.molecular
            system = System(atoms.numbers[self._order], atoms.get_masses()[self._order], molecules, self._order)
            self._evaluator = Evaluator(self.potential.build(positions, cell, self.precision, system))
            self._built_for = atoms

        field = self._evaluator(positions, cell, virial="stress" in properties)
        forces = np.empty_like(positions)
        forces[self._order] = field.forces
        self.results.update(energy=float(field.energy), free_energy=float(field.energy), forces=forces)
        if field.virial is not None and cell is not None:
            self.results["stress"] = full_3x3_to_voigt_6_stress(-field.virial / volume(cell))

    def _still_fits(self, atoms: Atoms) -> bool:
        old = self._built_for
        return np.array_equal(old.numbers, atoms.numbers) and is_similar(_cell(atoms), _cell(old))


def _cell(atoms: Atoms) -> np.ndarray | None:
    if not atoms.pbc.any():
        return None
    if not atoms.pbc.all() or not volume(atoms.cell.array) > 0:
        raise InputError(
            "The atoms must be periodic in no direction, or in all three with a cell. A slab needs vacuum."
        )
    return atoms.cell.array


def _whole_molecules(atoms: Atoms, cell: np.ndarray | None, guess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The atoms' indices in O, H, H order, and their positions as whole molecules. A right `guess` saves a search."""
    oxygens, hydrogens = np.flatnonzero(atoms.numbers == 8), np.flatnonzero(atoms.numbers == 1)
    if len(hydrogens) != 2 * len(oxygens) or len(atoms) != 3 * len(oxygens) or not len(atoms):
        listed = ", ".join(f"{count} {symbol}" for symbol, count in Counter(atoms.get_chemical_symbols()).items())
        raise InputError(f"The potential knows only pure water, H2O, but the atoms are: {listed or 'none'}.")
    order = by_molecule(guess[:, None])[..., 0] if len(guess) else in_file_order(oxygens, hydrogens)
    if (molecules := made_whole(atoms.positions, order, cell)) is not None:
        return order.ravel(), molecules.reshape(-1, 3)
    from waterorder.neighbours.water import bonded_molecules

    found = bonded_molecules(atoms.positions, oxygens, hydrogens, cell, longest=np.inf)
    if len(odd := np.flatnonzero(found.counts != 2)):
        raise InputError(
            f"The potential knows no ions, but oxygen {oxygens[odd[0]]} holds {found.counts[odd[0]]} hydrogens."
        )
    return found.atoms.ravel(), found.positions.reshape(-1, 3)
