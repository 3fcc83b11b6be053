"""An OpenMM system as the engine of a potential. OpenMM gives forces only: our own code moves and constrains atoms."""

import logging
import math
from dataclasses import replace
from typing import Any

import numpy as np
import openmm
from openmm.unit import dalton, kilojoule_per_mole, nanometer
from scipy.sparse import coo_array, csgraph

from waterorder.core.errors import InputError
from waterorder.core.geometry import Geometry
from waterorder.core.system import System
from waterorder.core.units import KJ_PER_MOL
from waterorder.potentials.description import Precision
from waterorder.potentials.external import Engine

_NM = 10.0  # Å
_SPRING = 40.0  # eV/Å², as stiff as a bond to hydrogen
_HEAVIEST_HYDROGEN = 4.5  # Da, with repartitioned masses
_LIGHTEST_ION = 17.1  # Da; masses of C, N and O vary with repartitioning and united atoms


class Match:
    """Which particle of a force field each atom of a system is, and what the force field holds fixed."""

    def __init__(self, name: str, model: Any, system: System) -> None:
        self.name, self.system, count = name, system, model.getNumParticles()
        real = np.array([index for index in range(count) if not model.isVirtualSite(index)])
        if len(real) != len(system):
            raise InputError(
                f"{name} describes {len(real)} atoms, without virtual sites, but the frames have {len(system)}."
            )
        self.particles = real[np.argsort(np.argsort(system.places))]
        self.masses = np.array([model.getParticleMass(int(index)) / dalton for index in self.particles])
        self._check_elements()
        rows = [model.getConstraintParameters(index) for index in range(model.getNumConstraints())]
        self.constraints = {frozenset((a, b)): _NM * (length / nanometer) for a, b, length in rows}
        waters = system.waters(self.particles[:, None])[..., 0].tolist()
        sides = [[self.constraints.pop(frozenset(pair), 0) for pair in ((o, a), (o, b), (a, b))] for o, a, b in waters]
        self.geometry = self._geometry(np.reshape(sides, (-1, 3)))

    def constrained(self) -> System:
        """With the force field's rigidity and masses. Deuterium stays, and an atom without mass is frozen."""
        system, frozen = self.system, self.masses == 0
        kept = frozen | ((system.numbers == 1) & (system.masses > 1.5))
        if frozen[: 3 * system.molecules].any():
            raise InputError(f"{self.name} has water atoms without mass. Only atoms other than water can be frozen.")
        frozen = frozen if system.frozen is None else frozen | system.frozen
        masses = np.where(kept, system.masses, self.masses)
        return replace(system, masses=masses, geometry=self.geometry, frozen=frozen if frozen.any() else None)

    def _check_elements(self) -> None:
        ours, theirs = self.system.masses, self.masses
        differ = (self.system.numbers == 1) != (theirs < _HEAVIEST_HYDROGEN)
        differ |= (np.minimum(ours, theirs) > _LIGHTEST_ION) & (abs(ours - theirs) > 3)
        if len(odd := np.flatnonzero(differ & (theirs > 0) & (self.system.numbers > 0))):
            first = odd[np.argmin(self.system.places[odd])]
            raise InputError(
                f"{self.name} does not list the atoms in the frames' order: atom {self.system.places[first]}, counted "
                f"from 0, has a mass of {ours[first]:.4g} in the frames and of {theirs[first]:.4g} there."
            )

    def _geometry(self, sides: np.ndarray) -> Geometry | None:
        if not sides.any():
            return None
        bond, _, span = sides[0]
        if not sides.all() or not np.allclose(sides, [bond, bond, span], atol=1e-4):
            raise InputError(f"In {self.name} all water must be flexible, or all rigid with one shape, but it is not.")
        return Geometry(float(bond), math.degrees(2 * math.asin(span / (2 * bond))))


class OpenMM(Engine):
    def __init__(self, name: str, model: Any, system: System, periodic: bool, precision: Precision) -> None:
        """It changes the model, which must be its own."""
        if model.usesPeriodicBoundaryConditions() != periodic:
            raise InputError(f"Of {name} and the frames, one is periodic and the other is not.")
        match = Match(name, model, system)
        self.name, self.particles, self.anchors = name, match.particles, _anchors(model)
        frozen = match.particles[system.frozen] if system.frozen is not None else ()
        model.addForce(_springs(name, match.constraints, set(frozen)))
        for force in model.getForces() if periodic else ():  # bonds may cross the cell's faces
            for switch in ("setUsesPeriodicBoundaryConditions", "setExceptionsUsePeriodicBoundaryConditions"):
                if hasattr(force, switch):
                    getattr(force, switch)(True)
        for index in reversed(range(model.getNumConstraints())):
            model.removeConstraint(index)
        platform = [openmm.Platform.getPlatformByName("Reference")] if precision == "double" else []
        try:
            self.context = openmm.Context(model, openmm.VerletIntegrator(0), *platform)
        except openmm.OpenMMException as error:
            raise InputError(f"OpenMM cannot use {name}: {error}") from error

    def __call__(self, positions: np.ndarray, cell: np.ndarray | None) -> tuple[float, np.ndarray]:
        sites, turn = np.zeros((len(self.anchors), 3)), np.eye(3)
        sites[self.particles] = positions
        if cell is not None:
            box, turn = reduced(cell)
            sites -= np.round((sites - sites[self.anchors]) @ np.linalg.inv(cell)) @ cell
            self.context.setPeriodicBoxVectors(*box / _NM)
        self.context.setPositions(sites @ turn / _NM)
        self.context.computeVirtualSites()
        state = self.context.getState(getEnergy=True, getForces=True)
        forces = state.getForces(asNumpy=True).value_in_unit(kilojoule_per_mole / nanometer)[self.particles]
        return KJ_PER_MOL * (state.getPotentialEnergy() / kilojoule_per_mole), KJ_PER_MOL / _NM * forces @ turn.T


def reduced(cell: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same lattice in the form that OpenMM demands, and the rotation that takes positions there."""
    cell = cell * np.sign(np.linalg.det(cell))  # a reflection would turn a protein into its mirror image
    box = np.linalg.cholesky(cell @ cell.T)
    turn = np.linalg.solve(cell, box)
    for row, other in ((2, 1), (2, 0), (1, 0)):
        box[row] -= box[other] * np.round(box[row, other] / box[other, other])
    return box, turn


def _anchors(model: Any) -> np.ndarray:
    """For each particle, the one that it must share an image with, since OpenMM places virtual sites without a cell."""
    count = model.getNumParticles()
    sites = [model.getVirtualSite(index) for index in range(count) if model.isVirtualSite(index)]
    pairs = [(site.getParticle(0), site.getParticle(k)) for site in sites for k in range(site.getNumParticles())]
    links = coo_array((np.ones(len(pairs)), np.array(pairs, int).reshape(-1, 2).T), (count, count))
    groups = csgraph.connected_components(links, directed=False)[1]
    return np.unique(groups, return_index=True)[1][groups]


def _springs(name: str, constraints: dict[frozenset[int], float], frozen: set[int]) -> Any:
    """What stands in for the constraints outside water, which have no term of their own."""
    springs = openmm.HarmonicBondForce()
    for pair, length in constraints.items():
        if not pair <= frozen:
            springs.addBond(*pair, length / _NM, _SPRING * _NM**2 / KJ_PER_MOL)
    if count := springs.getNumBonds():
        logging.getLogger(__name__).warning(
            f"{count} constraints of {name} are not in water, and become springs of {_SPRING:g} eV/Å²."
        )
    return springs
