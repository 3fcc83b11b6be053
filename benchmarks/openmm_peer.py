"""The yardstick: flexible q-TIP4P/F in OpenMM on one CPU thread, with PME at 5e-4 and a 7 Å cutoff."""

import os
from collections.abc import Callable
from itertools import combinations

os.environ["OPENMM_CPU_THREADS"] = "1"

import numpy as np
import openmm


def stepper(positions: np.ndarray, cell: np.ndarray) -> Callable[[int], None]:
    """A function that takes so many Verlet steps of 0.5 fs. OpenMM's units are nm, ps and kJ/mol."""
    system, pairs = openmm.System(), openmm.NonbondedForce()
    system.setDefaultPeriodicBoxVectors(*cell / 10)
    pairs.setNonbondedMethod(pairs.PME)
    pairs.setCutoffDistance(0.7)
    pairs.setEwaldErrorTolerance(5e-4)
    bonds = openmm.CustomBondForce("485.72 * (x^2 - x^3 + 7/12 * x^4); x = 22.87 * (r - 0.09419)")
    angles = openmm.HarmonicAngleForce()
    molecules = positions.reshape(-1, 3, 3) / 10
    for oxygen in range(0, 4 * len(molecules), 4):
        first, second, m_site = oxygen + 1, oxygen + 2, oxygen + 3
        for mass, charge, depth in ((15.9994, 0, 0.7749), (1.008, 0.5564, 0), (1.008, 0.5564, 0), (0, -1.1128, 0)):
            system.addParticle(mass)
            pairs.addParticle(charge, 0.31589, depth)
        system.setVirtualSite(m_site, openmm.ThreeParticleAverageSite(oxygen, first, second, 0.73612, 0.13194, 0.13194))
        bonds.addBond(oxygen, first)
        bonds.addBond(oxygen, second)
        angles.addAngle(first, oxygen, second, np.radians(107.4), 367.56)
        for pair in combinations(range(oxygen, oxygen + 4), 2):
            pairs.addException(*pair, 0, 1, 0)
    for force in (pairs, bonds, angles):
        system.addForce(force)
    context = openmm.Context(system, openmm.VerletIntegrator(0.0005), openmm.Platform.getPlatformByName("CPU"))
    context.setPositions(molecules[:, [0, 1, 2, 0]].reshape(-1, 3))
    context.computeVirtualSites()
    context.setVelocitiesToTemperature(300, 1)
    return lambda steps: context.getIntegrator().step(steps)
